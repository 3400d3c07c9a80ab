import gzip
import json
import os
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tallygram
from support import run, shrunk

TEXTS = ["Make it work", "work work it\nMake Make", "", None, "Let it go"] * 20
RECORDS = [{"id": n, "text": text, "meta": {"é": [1.5, None]}} for n, text in enumerate(TEXTS)]


def expected(model):
    return [r | {"perplexity": pytest.approx(model.perplexity(r["text"] or ""))} for r in RECORDS]


def write_json(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(json.dumps(record) + "\n" for record in RECORDS))


def test_json_lines_keep_their_fields_and_order(toy_model):
    write_json("a.jsonl")
    with shrunk(passage=100):
        done = tallygram.filter(toy_model, "a.jsonl", "b.jsonl.gz", workers=3)
    lines = gzip.decompress(Path("b.jsonl.gz").read_bytes()).splitlines()
    assert list(map(json.loads, lines)) == expected(toy_model)
    assert (done.documents, done.kept) == (100, 100)


def test_parquet_keeps_its_columns_and_order(toy_model):
    pq.write_table(pa.Table.from_pylist(RECORDS), "a.parquet", row_group_size=7)
    tallygram.filter(toy_model.path, "a.parquet", "b.parquet", workers=3)
    assert pq.read_table("b.parquet").to_pylist() == expected(toy_model)
    tallygram.filter(toy_model, "a.parquet", "c.parquet", max_perplexity=4)
    kept = [row for row in expected(toy_model) if row["id"] % 5 in (0, 4)]
    assert pq.read_table("c.parquet").to_pylist() == kept


def test_a_nested_field_is_scored(toy_model):
    rows = [{"article": {"body": "Let it go"}}]
    pq.write_table(pa.Table.from_pylist(rows), "a.parquet")
    tallygram.filter(toy_model, "a.parquet", "b.parquet", text_column="article.body")
    score = pytest.approx(toy_model.perplexity("Let it go"))
    assert pq.read_table("b.parquet").to_pylist() == [rows[0] | {"perplexity": score}]


def test_lines_of_text_through_a_pipe(toy_model):
    command = "filter", toy_model.path, "-", "-o", "-", "--max-perplexity", 4
    text, score = run(*command, stdin="work it Make\nMake it work\n").stdout.split("\t")
    assert (text, float(score)) == ("Make it work", pytest.approx(toy_model.perplexity(text)))


def test_numbers_are_not_respelled(toy_model):
    opening = '{"n": 1.10, "big": 1e400, "text": "go", "inner": {"perplexity": 1}, "z": 2.50'
    Path("a.jsonl").write_text(opening + "}\n")
    tallygram.filter(toy_model, "a.jsonl", "b.jsonl")
    score = float(toy_model.perplexity_batch(["go"])[0])
    assert Path("b.jsonl").read_text() == f'{opening}, "perplexity": {score!r}}}\n'


@pytest.mark.parametrize("name", ["a.jsonl", "escaped.jsonl", "a.parquet"])
def test_a_column_is_never_overwritten(toy_model, name):
    rows = [{"text": "go", "qualité": 1}]
    Path("a.jsonl").write_text('{"text": "it"}\n{"text": "go", "qualité": 1}\n', "utf-8")
    Path("escaped.jsonl").write_text(json.dumps(rows[0]))
    pq.write_table(pa.Table.from_pylist(rows), "a.parquet")
    with pytest.raises(tallygram.TallygramError, match="already has a column 'qualité'"):
        tallygram.filter(toy_model, name, f"out-{name}", column="qualité")
    assert not os.path.exists(f"out-{name}")


def test_files_are_chosen_and_read_as_told(toy_model):
    write_json("in/a.data")
    Path("in/notes.pdf").write_bytes(b"%PDF")
    tallygram.filter(toy_model, "in", "out", exclude="*.pdf", input_format="jsonl")
    assert list(map(json.loads, Path("out/a.data").read_text().splitlines())) == expected(toy_model)
    with pytest.raises(tallygram.TallygramError, match="other options"):
        tallygram.filter(toy_model, "in", "out", exclude="*.pdf")


def test_a_tab_in_a_line_makes_no_third_column_of_tsv(toy_model):
    Path("a.txt").write_text("Let\tit go\n")
    tallygram.filter(toy_model, "a.txt", "b.tsv")
    assert Path("b.tsv").read_text().split("\t")[:-1] == [r"Let\tit go"]


def test_no_shard_takes_files_made_with_other_options_as_done(toy_model):
    for name in "ab":
        write_json(f"in/{name}.jsonl")
    tallygram.filter(toy_model, "in", "out", shard="0/2")
    with pytest.raises(tallygram.TallygramError, match="other options"):
        tallygram.filter(toy_model, "in", "out", shard="1/2", max_perplexity=4)
    tallygram.filter(toy_model, "in", "out", shard="1/2")
    tallygram.filter(toy_model, "in", "out", shard="0/2", max_perplexity=4, force=True)
    with pytest.raises(tallygram.TallygramError, match=r"b\.jsonl was filtered with another"):
        tallygram.filter(toy_model, "in", "out", shard="1/2", max_perplexity=4)
    tallygram.filter(toy_model, "in", "out", shard="1/2", max_perplexity=4, force=True)
    assert [len(Path(f"out/{name}.jsonl").read_text().splitlines()) for name in "ab"] == [40, 40]
    assert tallygram.filter(toy_model, "in", "out", max_perplexity=4)[:2] == (0, 2)


def test_a_receipt_that_cannot_be_read_is_not_taken_for_none(toy_model):
    for name in "ab":
        write_json(f"in/{name}.jsonl")
    tallygram.filter(toy_model, "in", "out", shard="0/2")
    (receipt,) = Path("out").glob(".*filtered")
    receipt.unlink()
    receipt.mkdir()  # permissions would not stop root
    with pytest.raises(tallygram.TallygramError, match="cannot read"):
        tallygram.filter(toy_model, "in", "out", shard="1/2", max_perplexity=4)


def test_a_users_file_in_the_folder_is_neither_skipped_nor_replaced(toy_model):
    write_json("in/a.jsonl")
    tallygram.filter(toy_model, "in", "out")
    for path in "in/b.jsonl", "out/b.jsonl":
        write_json(path)
    for force in False, True:
        with pytest.raises(tallygram.TallygramError, match="will not be replaced"):
            tallygram.filter(toy_model, "in", "out", force=force)


def test_a_folder_is_shared_among_shards_and_finished_files_are_skipped(toy_model):
    names = ["a.jsonl", "b.jsonl", "deep/a.jsonl"]
    for name in names:
        write_json(f"in/{name}")
    assert tallygram.filter(toy_model, "in", "out", shard="1/2")[:2] == (1, 0)
    assert [os.path.exists(f"out/{name}") for name in names] == [False, True, False]
    assert tallygram.filter(toy_model, "in", "out")[:2] == (2, 1)
    for name in names:
        assert list(map(json.loads, Path("out", name).read_text().splitlines())) == expected(
            toy_model
        )
    with pytest.raises(tallygram.TallygramError, match="other options"):
        tallygram.filter(toy_model, "in", "out", max_perplexity=4)


def test_a_failure_leaves_no_output_and_an_input_is_never_replaced(toy_model):
    write_json("a.jsonl")
    with pytest.raises(tallygram.TallygramError, match="will not be replaced"):
        tallygram.filter(toy_model, "a.jsonl", "a.jsonl", force=True)
    with open("a.jsonl", "a") as file:
        file.write('{"text": "cut')
    with pytest.raises(tallygram.TallygramError, match="line 101"):
        tallygram.filter(toy_model, "a.jsonl", "b.jsonl")
    assert os.listdir() == ["a.jsonl"]


def test_small_files_that_are_scored_together_keep_their_own_columns_and_faults(toy_model):
    Path("in").mkdir()
    for name, text in {"a": '{"text": "go"}', "b": '{"Text": "it"}\r\n', "c": ""}.items():
        Path(f"in/{name}.jsonl").write_text(text)
    tallygram.filter(toy_model, "in", "out")
    found = [json.loads(Path(f"out/{name}.jsonl").read_text())["perplexity"] for name in "ab"]
    assert found == pytest.approx([toy_model.perplexity("go"), toy_model.perplexity("it")])
    for text, fault in ('{"body": "go"}', "has no column"), ('{"text": "go"}\n{', "line 2"):
        Path("in/b.jsonl").write_text(text)
        with pytest.raises(tallygram.TallygramError, match=rf"b\.jsonl.*{fault}"):
            tallygram.filter(toy_model, "in", "other")
