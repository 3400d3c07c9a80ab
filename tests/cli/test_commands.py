"""The command line as a user meets it: whole processes."""

import csv
import io
import json
import os
import pty
import subprocess
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import tallygram
from support import COMMAND, TOY, module, run
from tallygram.model.file.container import VERSION


def printed(*arguments, **options):
    lines = run(*arguments, "--format", "json", **options).stdout.splitlines()
    return list(map(json.loads, lines))


def test_the_main_job_from_standard_input():
    result = run("count", "-", "-o", "counts", "--order", 3, stdin=TOY)
    assert result.stdout == ""
    assert "30 words, 10 sentences" in result.stderr
    assert printed("lookup", "counts", "Make *") == [
        {"ngram": "Make things", "count": 3, "per_million": 100_000},
        {"ngram": "Make it", "count": 2, "per_million": pytest.approx(2e6 / 30)},
    ]
    run("build", "counts", "-o", "a.tgm", "--smoothing", "mle")
    assert printed("score", "a.tgm", "--no-eos", stdin="Make it work\nnever\n") == [
        {"log10": pytest.approx(-1), "tokens": 3, "oov": 0},
        {"log10": None, "tokens": 1, "oov": 1},
    ]
    assert printed("next", "counts", "Make", "--smoothing", "mle", "--top", 1) == [
        {"word": "things", "probability": pytest.approx(0.6)}
    ]
    (result,) = printed("perplexity", "a.tgm", stdin="Make it work\n")
    assert list(result) == ["perplexity", "perplexity_without_oov", "tokens", "oov"]
    assert result["perplexity"] == pytest.approx(10**0.25)
    assert run("generate", "a.tgm", "Let me s", "--max-tokens", 0).stdout == "Let me s\n"
    assert printed("info", "a.tgm")[0]["smoothing"] == "mle"


def test_every_format_of_scores_holds_the_same_numbers(toy_model):
    texts = ["Make it work", "", "zebra , go"] * 3
    expected = [pytest.approx(toy_model.score(text), abs=1e-6) for text in texts]
    for style, delimiter in ("csv", ","), ("tsv", "\t"), ("table", " "):
        out = run("score", toy_model.path, "--format", style, stdin="\n".join(texts)).stdout
        lines = [line.strip() for line in out.splitlines()]
        header, *rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        assert header == ["log10", "tokens", "oov"]
        assert [float(row[0]) for row in rows] == expected
        assert [row[1:] for row in rows[:3]] == [["4", "0"], ["1", "0"], ["4", "2"]]
    (detail,) = printed("score", toy_model.path, "--words", stdin="Make zebra")
    assert [(w["token"], w["matched"], w["oov"]) for w in detail["words"]] == [
        ("Make", 2, False),
        ("zebra", 1, True),
        ("</s>", 1, False),
    ]


@pytest.mark.parametrize("smoothing", ["kneser-ney", "mle"])
@pytest.mark.parametrize("ends", [{}, {"bos": False}, {"eos": False}], ids=str)
def test_each_words_detail_is_what_explain_gives(toy_store, smoothing, ends):
    model = toy_store.build("a.tgm", smoothing=smoothing)
    texts = ["Make it work", "", 'an extraordinarily "odd\\ \x01 é one', "Let me"]
    command = "score", "a.tgm", "--words", *(f"--no-{end}" for end in ends)
    keys = "token", "log10", "matched", "oov"
    expected = [[{k: w[k] for k in keys} for w in model.explain(text, **ends)] for text in texts]
    lines = run(*command, "--format", "tsv", stdin="\n".join(texts)).stdout.split("\n")[1:-1]
    assert [line.split("\t")[3] for line in lines] == [
        " ".join(f"{w['token']}[{'oov' if w['oov'] else w['matched']}]{w['log10']:.4f}" for w in ws)
        for ws in expected
    ]
    lines = run(*command, "--format", "json", stdin="\n".join(texts)).stdout.split("\n")[:-1]
    assert [line.partition('"words": ')[2][:-1] for line in lines] == [
        json.dumps(words, ensure_ascii=False).replace("-Infinity", "null") for words in expected
    ]


def test_words_stay_text_in_a_spreadsheet_and_on_a_terminal():
    words = ["=1+1", "1/2", "007", "\x1b[2J"]
    tallygram.count_texts([" ".join(words)], "counts", tokenizer="whitespace")
    assert "\x1b" not in run("lookup", "counts", "*").stdout
    run("lookup", "counts", "*", "-o", "a.xlsx")
    rows = list(module("openpyxl").load_workbook("a.xlsx").active)
    assert {(row[0].data_type, row[1].data_type) for row in rows[1:]} == {("s", "n")}
    assert {row[0].value for row in rows} > set(words[:3])


@pytest.mark.parametrize("command", ["lookup", "concordance"])
def test_an_empty_result_has_the_types_of_a_full_one(command):
    Path("a.txt").write_text(TOY)
    tallygram.count("a.txt", "counts", index=True)
    for word in "Make", "unseen":
        run(command, "counts", f"{word} *", "-o", f"{word}.parquet")
    empty, full = pq.read_table("unseen.parquet"), pq.read_table("Make.parquet")
    assert len(full) > len(empty) == 0 and empty.schema == full.schema
    assert set(map(str, full.schema.types)) <= {"string", "int64", "double"}


def test_trends_as_sparklines_rows_and_a_chart():
    module("matplotlib")
    Path("a.csv").write_text("year,text\n1900,tea $x$\n1901,tea tea\n")
    run("count", "a.csv", "-o", "dated", "--year-column", "year", "--tokenizer", "whitespace")
    assert "▅█" in run("trend", "dated", "tea, $x$", "--smoothing=0", "--plot=a.svg").stdout
    assert "<svg" in Path("a.svg").read_text("utf-8")
    assert printed("trend", "dated", "tea", "--years", 1901) == [
        {"ngram": "tea", "year": 1901, "frequency": 1, "count": 2, "per_million": 1e6}
    ]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("count absent.txt -o new", "no such file or folder: absent.txt"),
        ("count a.txt -o new --order 17", "from 1 to 16"),
        ("count a.txt -o new --memory 100M", "at least 512M"),
        ("count a.txt -o new --encoding klingon", "unknown encoding"),
        ("count a.txt -o a.txt/new", "a.txt"),
        ("count a.txt -o new --colour", "No such option"),
        ("train a.txt -o new --prune 2,1", "may not decrease"),
        ("build counts -o new --order 4", "orders up to 3"),
        ("score cut.tgm", "cut.tgm is cut off"),
        ("score newer.tgm", "newer tallygram"),
        ("score a.txt", "not a model"),
        ("next good.tgm a --smoothing mle", "already built"),
        ("generate good.tgm --temperature -1", "0 or more"),
        ("lookup a.txt a", "not a store"),
        ("sql counts SELEKT", "syntax error"),
        ("export counts -o a.txt --force", "will not be replaced"),
    ],
)
def test_a_fault_gets_one_message_and_leaves_nothing(toy_model, command, message):
    Path("a.txt").write_text(TOY)
    tallygram.count("a.txt", "counts", order=3)
    model = Path(toy_model.path).read_bytes()
    for name, data in (
        ("good", model),
        ("cut", model[:-9]),
        ("newer", model[:8] + bytes([VERSION + 1]) + model[9:]),
    ):
        Path(f"{name}.tgm").write_bytes(data)
    before = set(os.listdir())
    result = run(*command.split(), ok=False)
    assert message in result.stderr
    assert [line[:6] for line in result.stderr.splitlines()].count("Error:") == 1
    assert (result.stdout, set(os.listdir())) == ("", before)


def test_mostly_unknown_text_is_warned_of(toy_model):
    assert "unknown to the model" in run("score", toy_model.path, stdin="MAKE IT WORK").stderr


def test_a_progress_bar_shows_on_a_terminal():
    Path("a.txt").write_text(TOY)
    ours, theirs = pty.openpty()
    subprocess.run(["stty", "cols", "100", "rows", "20"], stdin=theirs, check=True)
    subprocess.run([*COMMAND, "count", "a.txt", "-o", "counts"], stderr=theirs, check=True)
    assert b"Counting" in os.read(ours, 1 << 16)
    assert "Counting" not in run("count", "a.txt", "-o", "other").stderr


def test_a_pipe_is_answered_line_by_line_and_may_close_early(toy_model):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [*COMMAND, "score", toy_model.path, "--format", "json"]
    with subprocess.Popen(command, bufsize=0, **pipes) as process:
        process.stdin.write(b"Make it\n")
        assert json.loads(io.BufferedReader(process.stdout).readline())["tokens"] == 3
        process.stdout.close()
        process.stdin.write(b"Make it\n")
        process.stdin.close()
        assert process.wait(60) != 0
        assert b"Error" not in process.stderr.read()
