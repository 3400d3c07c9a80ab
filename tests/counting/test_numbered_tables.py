"""`train` hands its rows to the build as ids, and must give the very file that a store gives."""

import os
from pathlib import Path

import pytest

import tallygram
from support import as_text, shrunk, zipf_sentences

SIZES = [{}, {"partition": 40_000}, {"chunk": 900, "run": 700, "partition": 40_000, "block": 64}]


@pytest.fixture
def expected():
    Path("a.txt").write_text(as_text(zipf_sentences(1, 600)) + "<unk> A\n")
    tallygram.count("a.txt", "store", tokenizer="whitespace").build("expected.tgm")
    return Path("expected.tgm").read_bytes()


@pytest.mark.parametrize("counts", [None, "kept"])
@pytest.mark.parametrize("sizes", SIZES)
def test_train_reads_no_parquet_and_gives_the_same_file(expected, sizes, counts, monkeypatch):
    monkeypatch.setattr("tallygram.store.tables.Tables.read", None)
    if not counts:
        monkeypatch.setattr("tallygram.counting.table_files.write_table", None)
    with shrunk(**sizes):
        model = tallygram.train("a.txt", "m.tgm", tokenizer="whitespace", counts=counts)
    wanted, texts = tallygram.load("expected.tgm"), Path("a.txt").read_text().splitlines()
    assert model.score_batch(texts).tolist() == wanted.score_batch(texts).tolist()
    assert "block" in sizes or Path("m.tgm").read_bytes() == expected
    assert not [name for name in os.listdir() if name.startswith(".")]


def test_train_builds_from_a_store_that_the_same_count_has_written(expected):
    tallygram.train("a.txt", "m.tgm", tokenizer="whitespace", counts="store")
    assert Path("m.tgm").read_bytes() == expected


def test_the_model_may_lie_in_the_folder_of_its_counts():
    Path("a.txt").write_text("a b c\n")
    model = tallygram.train("a.txt", "fresh/m.tgm", counts="fresh", smoothing="mle")
    assert (model.score("a b c"), tallygram.open("fresh").count("a b")) == (0, 1)
    assert sorted(path.name for path in Path().iterdir()) == ["a.txt", "fresh"]
