"""What people pass or type at a first try."""

import gc
import gzip
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tallygram
from support import TOY, run
from tallygram import TallygramError, TallygramWarning


@pytest.mark.parametrize("table", [pd.DataFrame({"text": ["a b"]}), {"text": ["a b"]}])
def test_a_table_is_not_taken_for_its_column_names(toy_store, toy_model, table):
    for call in (
        tallygram.count_texts,
        toy_model.score_batch,
        toy_model.perplexity,
        toy_store.count_batch,
    ):
        with pytest.raises(TallygramError, match="give one column"):
            call(table)


def test_a_files_name_is_not_silently_scored(toy_model):
    Path("a.txt").write_text(TOY)
    with pytest.warns(TallygramWarning, match="evaluate_files"):
        toy_model.perplexity("a.txt")
    with pytest.raises(TallygramError, match="evaluate_files"):
        toy_model.perplexity(Path("a.txt"))


def test_work_that_cannot_go_to_a_cluster_says_so(toy_store):
    for call in toy_store.build, toy_store.prepare:
        with pytest.raises(TypeError, match="scheduler"):
            call(scheduler="tcp://127.0.0.1:8786")


def test_numpy_numbers_serve_as_options():
    two = np.int64(2)
    store = tallygram.count_texts([TOY], order=two, min_count=two, workers=two)
    assert store.sql("FROM ngrams1 WHERE count < ? + 1 ORDER BY w1", [two]).fetchall() == [
        ("me", 2)
    ]
    model = store.build(order=two, prune=np.array([0, 2]), quantize=4 * two, alpha=np.float32(0.5))
    assert model.info()["prune"] == [0, 2]
    assert model.generate(seed=two) == model.generate(seed=2)


def test_a_temporary_store_lasts_as_long_as_its_results():
    store = tallygram.count_texts([TOY])
    path, rows = store.path, store.query("top", top=1, words_only=True).limit(1)
    del store
    gc.collect()
    assert rows.fetchall()[0][:2] == ("Let", 5)
    del rows
    gc.collect()
    assert not os.path.exists(path)


def test_a_context_goes_on_from_its_last_sentence():
    model = tallygram.count_texts(["He left. The rain fell."], split="sentences").build(
        smoothing="mle"
    )
    assert model.next_words("So he left. The") == [("rain", 1)]
    assert model.generate("So he left. The") == "So he left. The rain fell."


def test_an_output_named_arpa_is_arpa(toy_model):
    Path("a.txt").write_text(TOY)
    for _ in range(2):
        tallygram.train("a.txt", "a.arpa.gz", order=3, force=True)
    assert gzip.decompress(Path("a.arpa.gz").read_bytes()).startswith(b"\\data\\\n")
    assert tallygram.load("a.arpa.gz").score("Let me work") == toy_model.score("Let me work")


def test_json_lines_are_not_taken_for_prose(toy_model):
    record = json.dumps({"id": 1, "text": "Make it work"}) + "\n"
    for command in ("count", "-", "-o", "counts"), ("filter", toy_model.path, "-", "-o", "-"):
        assert "--text-column text" in run(*command, stdin=record, ok=False).stderr
        run(*command, "--text-column", "text", stdin=record)
    assert tallygram.open("counts").totals.words == 3
    assert "`filter`" in run("score", toy_model.path, stdin=record, ok=False).stderr


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet", "xlsx"])
def test_a_result_replaces_only_an_earlier_result(toy_store, ending):
    frame, name = pd.DataFrame({"text": ["precious"]}), f"mine.{ending}"
    if ending == "jsonl":
        frame.to_json(name, orient="records", lines=True)
    else:
        getattr(frame, f"to_{ending.replace('xlsx', 'excel')}")(name)
    before, command = Path(name).read_bytes(), ("lookup", toy_store.path, "*", "--force", "--top=0")
    assert "will not be replaced" in run(*command, "-o", name, ok=False).stderr
    assert Path(name).read_bytes() == before
    for _ in range(2):
        run(*command, "-o", f"ours.{ending}")


def test_an_index_among_the_books_is_not_text():
    os.mkdir("books")
    Path("books/a.txt").write_text(TOY)
    run("index", "books", "-o", "books/index")
    assert tallygram.count("books").totals.words == 30
