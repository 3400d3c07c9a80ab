"""Regions, public buckets and failed reads, against a small S3 server on loopback."""

import gzip
import io
import os
import re
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tallygram
from support import rows_of, run
from tallygram.files.paths import open_raw


class Bucket(BaseHTTPRequestHandler):
    """Serves one object, to requests that are signed for its region or, if public, not signed."""

    def do_GET(self):
        server, signature = self.server, self.headers["Authorization"]
        asked = re.match(r"bytes=(\d+)-(\d+)", self.headers["Range"] or "")
        body = server.data[int(asked[1]) : int(asked[2]) + 1] if asked else server.data
        if server.is_public:
            status = 403 if signature else 200
        else:
            status = 403 if not signature else 200 if "/eu-west-2/" in signature else 400
        server.reads += bool(asked)
        if asked and server.reads == server.failing_read:
            status = 400  # one that pyarrow does not try again
        body = body if status == 200 else b""
        self.send_response(206 if asked and status == 200 else status)
        self.send_header("x-amz-bucket-region", "eu-west-2")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body * (self.command == "GET"))

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def bucket(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Bucket) as server:
        server.data, server.is_public, server.reads, server.failing_read = b"a b", False, 0, 0
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        for name, value in {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_REGION": "us-west-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }.items():
            monkeypatch.setenv(name, value)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_a_bucket_in_another_region(bucket):
    assert tallygram.count("s3://far/a.txt").count("a b") == 1


@pytest.mark.parametrize("has_stale_keys", [False, True])
def test_a_public_bucket_needs_no_credentials(bucket, monkeypatch, has_stale_keys):
    bucket.is_public = True
    for name in () if has_stale_keys else ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    run("count", "s3://public/a.txt", "-o", "counts")
    assert tallygram.open("counts").count("a b") == 1


def packed(name, text):
    file = io.BytesIO()
    if name == "a.parquet":
        pq.write_table(pa.table({"text": [text]}), file)
    elif name == "a.zip":
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr("a.txt", text)
    else:
        file.write(gzip.compress(text.encode(), compresslevel=0))
    return file.getvalue()


@pytest.mark.parametrize("name", ["a.parquet", "a.zip", "a.txt.gz"])
def test_a_failed_read_is_not_damage_and_the_job_is_kept(bucket, name):
    bucket.data = packed(name, "one two " * 2000)
    expected = rows_of(tallygram.count(f"s3://flaky/{name}"))
    for read in range(1, bucket.reads + 1):
        bucket.reads, bucket.failing_read = 0, read
        with pytest.raises(ConnectionError, match=f"could not read s3://flaky/{name}"):
            tallygram.count(f"s3://flaky/{name}", "counts")
    assert Path(".counts.tallygram-job/journal").exists()
    assert rows_of(tallygram.count(f"s3://flaky/{name}", "counts")) == expected


@pytest.mark.parametrize("name", ["a.parquet", "a.zip", "a.txt.gz"])
def test_a_remote_file_that_is_cut_off_is_still_damaged(bucket, name):
    bucket.data = packed(name, "one two")[:15]
    with pytest.raises(tallygram.TallygramError, match="cut off or damaged"):
        tallygram.count(f"s3://cut/{name}")


def test_no_parser_can_pass_off_a_failed_read_as_damage(bucket):
    bucket.data, bucket.failing_read = packed("a.zip", "one two"), 1
    with pytest.raises(ConnectionError), open_raw("s3://flaky/a.zip") as file:
        zipfile.ZipFile(file)
