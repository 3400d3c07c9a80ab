import os
import shutil
import sys
from pathlib import Path

# Before numba is imported: in tests, a kernel that reads out of bounds raises an error.
os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")

import pytest
from hypothesis import HealthCheck, settings

import tallygram
from support import COMMAND, TOY, as_text, module, need, zipf_sentences

settings.register_profile(
    "quick",
    max_examples=int(os.getenv("TALLYGRAM_EXAMPLES", "30")),
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def toy_store(tmp_path_factory):
    return tallygram.count_texts([TOY], tmp_path_factory.mktemp("toy") / "counts", order=3)


@pytest.fixture(scope="session")
def toy_model(toy_store, tmp_path_factory):
    return toy_store.build(tmp_path_factory.mktemp("toy") / "toy.tgm")


@pytest.fixture(scope="session")
def zipf_store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("zipf") / "counts"
    text = as_text(zipf_sentences(0, 4000, 2000))
    return tallygram.count_texts([text], folder, order=4, tokenizer="whitespace")


@pytest.fixture
def make_venv():
    """A `venv` that make takes to be ready, and that runs this Python."""
    need(shutil.which("make"), "make")
    os.makedirs("venv/bin")
    for name, command in ("python", [sys.executable]), ("tallygram", COMMAND):
        Path("venv/bin", name).write_text(f'#!/bin/sh\nexec {" ".join(command)} "$@"\n')
        Path("venv/bin", name).chmod(0o755)
    Path("venv/.with-core").touch()


@pytest.fixture
def client():
    distributed = module("distributed")
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, **options) as pool, pool.get_client() as client:
        yield client


@pytest.fixture
def bucket(monkeypatch):
    server = module("moto.server").ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    for name, value in {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }.items():
        monkeypatch.setenv(name, value)
    made = module("boto3").resource("s3", region_name="us-east-1").create_bucket(Bucket="corpus")
    made.objects.all().delete()  # the servers of one process share their buckets
    yield made
    server.stop()


@pytest.fixture(scope="session")
def only_prepared(tmp_path_factory):
    """The path of a prepared store of the toy text, whose Parquet files cannot be read."""
    folder = tmp_path_factory.mktemp("prepared") / "counts"
    tallygram.count_texts([TOY], folder, order=3).prepare()
    for path in folder.glob("ngrams*/*.parquet"):
        path.write_bytes(bytes(path.stat().st_size))
    return folder
