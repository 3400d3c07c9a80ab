"""Damage is refused by name without `verify`, and a sound file is read through only once."""

import json
import os
import shutil
import signal
import subprocess
import sys
import zlib
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import tallygram
import tallygram.index
from support import TOY, as_text, module, rows_of, shrunk, zipf_sentences
from tallygram import TallygramError
from tallygram.files import known_files
from tallygram.model.file import container as model_file
from tallygram.store import tables

RELEASED = Path(__file__).with_name("released") / "v1"
TEXT = as_text(zipf_sentences(0, 600, 200))


@pytest.fixture(autouse=True)
def remember_small_files_here(monkeypatch, tmp_path):
    monkeypatch.setattr(known_files, "SMALLEST", 0)
    monkeypatch.setattr(known_files, "_folder", lambda: tmp_path / "known")


@pytest.fixture
def store():
    with shrunk(partition=100_000):
        store = tallygram.count_texts([TEXT], "counts", order=3, tokenizer="whitespace")
    assert len(store.manifest.table("ngrams3")) > 2
    return store


def flip(path, place=None):
    """Four bytes, keeping the size and the time of modification, as `cp -p` would."""
    status, data = os.stat(path), bytearray(Path(path).read_bytes())
    place = len(data) // 3 if place is None else place
    data[place : place + 4] = bytes(byte ^ 0x11 for byte in data[place : place + 4])
    Path("flipped").write_bytes(data)
    os.utime("flipped", ns=(status.st_atime_ns, status.st_mtime_ns))
    os.replace("flipped", path)


def in_last_page(path):
    counts = pq.read_metadata(path).row_group(0).column(3)
    return counts.dictionary_page_offset + counts.total_compressed_size - 4


def calls_of(monkeypatch, module, name):
    calls, real = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *given: calls.append(given[0]) or real(*given))
    return calls


def start_a_new_run():
    known_files._known_here.clear()
    tables._check_part.cache_clear()


STORE_USES = {
    "count": lambda store, words: store.count(words),
    "lookup": lambda store, words: store.lookup(" ".join(words)),
    "wildcard": lambda store, words: store.lookup("* * w1"),
    "sql": lambda store, words: store.sql("FROM ngrams3").fetchall(),
    "statements": lambda store, words: store.sql("SELECT 1; COPY (FROM ngrams) TO 'a.csv'"),
    "query": lambda store, words: store.query("top", n=3).fetchall(),
    "reference": lambda store, words: (
        tallygram.count_texts([TOY], order=3, tokenizer="whitespace")
        .query("keyness", n=3, reference=store)
        .fetchall()
    ),
    "build": lambda store, words: store.build(),
    "export": lambda store, words: store.export("a.tsv"),
    "merge": lambda store, words: tallygram.merge([store]),
    "append": lambda store, words: tallygram.count_texts(["a"], store.path, append=True),
}


@pytest.mark.parametrize("use", STORE_USES)
@pytest.mark.parametrize("number", [0, -1])
def test_a_damaged_table_is_refused_by_every_reader(store, use, number):
    file = [file for file in store.manifest.table("ngrams3") if file.rows][number]
    store.sql("FROM ngrams").fetchall()
    flip(f"counts/{file.path}", None if number else file.bytes - 40)
    for opened in store, tallygram.open("counts"):
        with pytest.raises(TallygramError, match=f"^counts/{file.path} is damaged"):
            STORE_USES[use](opened, file.last)


@pytest.mark.parametrize("lacking", ["a b", "b c", "c"])
def test_a_store_that_is_wrongly_said_to_be_closed_is_refused(lacking):
    ngrams = {"a", "b", "c", "a b", "b c", "a b c"} - {lacking}
    Path("a.tsv").write_text("".join(f"{ngram}\t{9 - len(ngram)}\n" for ngram in ngrams))
    tallygram.import_counts("a.tsv", "counts").build()
    manifest = json.loads(Path("counts/manifest.json").read_bytes()) | {"closed": True}
    del manifest["checksum"]
    manifest["checksum"] = zlib.crc32(json.dumps(manifest, sort_keys=True).encode())
    Path("counts/manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(TallygramError, match="do not agree"):
        tallygram.open("counts").build()


def test_a_store_is_checked_once_and_only_where_queries_reach(store, monkeypatch):
    read = calls_of(monkeypatch, tables, "checksum")
    start_a_new_run()
    rows_of(tallygram.open("counts"))
    assert read == []  # we wrote it
    copy = tallygram.open(shutil.copytree("counts", "copy"))
    file = copy.manifest.table("ngrams3")[1]
    assert copy.count(file.last) == copy.lookup(" ".join(file.last))[0][1] > 0
    assert read == [os.path.abspath(f"copy/{file.path}")]
    copy.sql("FROM ngrams2").fetchall()
    assert len(read) == 1 + len(copy.manifest.table("ngrams2"))
    read.clear()
    start_a_new_run()
    tallygram.open("copy").sql("FROM ngrams2").fetchall()
    assert read == []
    tallygram.verify("copy")
    assert len(read) == len(copy.manifest.files)


def test_where_nothing_is_remembered_pages_and_footers_are_checked(store, monkeypatch):
    monkeypatch.setattr(known_files, "_folder", lambda: None)
    monkeypatch.setattr(tables, "QUICKLY_CHECKED", 0)
    file, expected = store.manifest.table("ngrams3")[1], store.lookup("w1 * *", None)
    path, pattern = f"counts/{file.path}", " ".join(file.last)
    assert tallygram.open("counts").lookup("w1 * *", None) == expected
    intact = Path(path).read_bytes()
    for place in in_last_page(path), intact.rindex(b"first_keys") + 20:
        Path(path).write_bytes(intact)
        flip(path, place)
        start_a_new_run()
        for use in "count", "lookup", "wildcard", "build":
            with pytest.raises(TallygramError, match=f"{file.path} is damaged"):
                STORE_USES[use](tallygram.open("counts"), pattern.split())
        assert tallygram.open("counts").lookup("w1 *")


@pytest.mark.usefixtures("bucket")
def test_a_store_on_s3_is_checked_by_page(store):
    file = store.manifest.table("ngrams3")[1]
    flip(f"counts/{file.path}", in_last_page(f"counts/{file.path}"))
    bucket = module("boto3").resource("s3", "us-east-1").create_bucket(Bucket="damage")
    for path in filter(Path.is_file, Path("counts").rglob("*")):
        bucket.put_object(Key=str(path), Body=path.read_bytes())
    remote = tallygram.open("s3://damage/counts")
    assert remote.lookup("* w1") == store.lookup("* w1")
    for use in "count", "lookup", "wildcard":
        with pytest.raises(TallygramError, match=f"s3://damage/counts/{file.path} is damaged"):
            STORE_USES[use](remote, file.last)


def test_a_model_is_checked_once(store, monkeypatch):
    expected = store.build("a.tgm").score("w1 w2")
    read = calls_of(monkeypatch, model_file, "_check_blocks")
    for name in "a.tgm", shutil.copy2("a.tgm", "b.tgm"), "b.tgm":
        start_a_new_run()
        assert tallygram.load(name).score("w1 w2") == expected
    assert read == ["b.tgm"]
    flip("b.tgm")
    for use in tallygram.load, tallygram.build, lambda path: tallygram.export(path, "a.arpa"):
        with pytest.raises(TallygramError, match=r"b\.tgm is cut off or damaged"):
            use("b.tgm")


def test_what_verify_finds_damaged_is_no_longer_vouched_for(toy_model):
    flip(shutil.copy(toy_model.path, "a.tgm"))
    known_files.remember("a.tgm", toy_model.predictor.file.description["checksums"]["crc32"])
    tallygram.load("a.tgm")  # as if it had decayed on the disk
    for use in tallygram.verify, tallygram.load:
        with pytest.raises(TallygramError, match="damaged"):
            use("a.tgm")


@pytest.mark.parametrize(
    ("pattern", "use"),
    [
        ("model.tgm", lambda: tallygram.load("v1/model.tgm")),
        ("network.elman", lambda: tallygram.load("v1/network.elman")),
        ("index/shards.bin", lambda: tallygram.index.open("v1/index").count("the")),
        ("store/ngrams2/*", lambda: tallygram.open("v1/store").sql("FROM ngrams2")),
        ("store/years1/*", lambda: tallygram.open("v1/store").trend("the")),
    ],
)
def test_files_of_version_1_are_checked_too(pattern, use):
    shutil.copytree(RELEASED, "v1")
    use()
    flip(path := min(Path("v1").glob(pattern)))
    with pytest.raises(TallygramError, match=f"{path} is (cut off or )?damaged"):
        use()


def test_an_open_model_outlasts_a_touch_and_a_rename(toy_model, store):
    model = tallygram.load(shutil.copy(toy_model.path, "a.tgm"))
    os.utime("a.tgm", (0, 0))
    assert model.score("Make it") == toy_model.score("Make it")
    store.build("a.tgm", force=True)
    assert model.score("Make it") == toy_model.score("Make it")


# Threads keep asking while another process copies over the file, so some are caught mid-read.
OVERWRITING = """
import subprocess, sys
from concurrent.futures import ThreadPoolExecutor
import tallygram, tallygram.index, tallygram.kenlm as kenlm

texts = open("a.txt").read().splitlines() * 20
if sys.argv[1] == "a.tgm":
    model, theirs = tallygram.load("a.tgm"), kenlm.Model("a.tgm")
    calls = [
        lambda: theirs.BaseScore(kenlm.State(), "w1", kenlm.State()),
        lambda: model.export("a.arpa", force=True) or open("a.arpa").read(),
    ]
else:
    index = tallygram.index.open("index")
    model = index.model()
    calls = [lambda: index.count_batch(texts).tolist(), lambda: index.concordance("w1 *")]
calls += [
    lambda: model.score("w1 w2 w3"),
    lambda: model.score_batch(texts).tolist(),
    lambda: model.next_words("w1"),
    lambda: model.generate(seed=1),
]

def ask(call, expected):
    try:
        while True:
            assert call() == expected
    except tallygram.TallygramError as error:
        assert sys.argv[1] + " was overwritten" in str(error), error

answers = [call() for call in calls]
with ThreadPoolExecutor(len(calls)) as pool:
    asking = pool.map(ask, calls, answers)
    subprocess.run(["cp", sys.argv[2], sys.argv[1]], check=True)
    list(asking)
"""


@pytest.mark.parametrize("path", ["a.tgm", "index/shards.bin"])
@pytest.mark.parametrize("other", ["shorter", "as long"])
def test_copying_over_an_open_file_gives_the_old_answers_and_then_an_error(store, path, other):
    Path("a.txt").write_text(TEXT)
    store.build("a.tgm") if path == "a.tgm" else tallygram.index.build("a.txt", "index")
    Path(other).write_bytes(b"x" if other == "shorter" else Path(path).read_bytes()[::-1])
    subprocess.run([sys.executable, "-c", OVERWRITING, path, other], check=True, timeout=200)


def test_a_bus_error_that_is_not_ours_still_ends_the_process(toy_model):
    script = (
        "import mmap, sys, tallygram; model = tallygram.load(sys.argv[1]); "
        "file = open('other', 'w+b'); file.truncate(9); mapped = mmap.mmap(file.fileno(), 0); "
        "file.truncate(0); mapped[0]"
    )
    result = subprocess.run([sys.executable, "-c", script, toy_model.path], timeout=200)
    assert result.returncode == -signal.SIGBUS
