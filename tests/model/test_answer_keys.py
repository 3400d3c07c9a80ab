"""Models and scores that KenLM made, reproduced row for row."""

import gzip
import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

import tallygram
from reference import read_arpa
from support import CASES, program, shared

TRAINING_CASES = [c for c in json.loads((CASES / "cases.json").read_text()) if c["kind"] == "train"]


@pytest.mark.parametrize("name", ["o2", "o3", "o5", "o5-prune", "o3-vocab", "toy-o3"])
@pytest.mark.parametrize("from_order_5", [False, True])
def test_answer_key(name, from_order_5):
    keys = shared("answer-keys")
    key = json.loads((keys / "summary.json").read_text())[name]
    order = 5 if from_order_5 else key["order"]
    store = tallygram.count(keys / key["train"], order=order, tokenizer="whitespace")
    vocabulary = key["vocab"] and keys / key["vocab"]
    model = store.build(order=key["order"], prune=key["prune"] or (), vocabulary=vocabulary)
    assert model.info()["ngrams"] == key["rows"]
    assert model.info()["fallback_orders"] == key["fallback_orders"]

    model.export("ours.arpa.gz")
    ours, theirs = (
        read_arpa(gzip.decompress(path.read_bytes()).decode())
        for path in (Path("ours.arpa.gz"), keys / f"{name}.arpa.gz")
    )
    assert ours.keys() == theirs.keys()
    np.testing.assert_allclose([ours[g] for g in theirs], list(theirs.values()), atol=1e-5, rtol=0)

    expected = np.genfromtxt(keys / f"{name}.scores.tsv", names=True, delimiter="\t")
    lines = (keys / key["test"]).read_text("utf-8").splitlines()
    np.testing.assert_allclose(model.score_batch(lines), expected["log10"], atol=2e-4)
    assert (
        model.evaluate_files(keys / key["test"])
        == model.evaluate(lines)
        == pytest.approx(
            (key["perplexity"], key["perplexity_without_oovs"], key["tokens"], key["oovs"]),
            rel=1e-5,
        )
    )


@pytest.mark.parametrize("case", TRAINING_CASES, ids=lambda case: case["name"])
def test_training_case(case):
    options = {"order": case["order"], "tokenizer": "whitespace"}
    if "expect_refusal" in case:
        with pytest.raises(
            tallygram.TallygramError, match=f"(?i)line {case['line']}.*{case['expect_refusal']}"
        ):
            tallygram.train(CASES / case["file"], **options)
        return
    model = tallygram.train(CASES / case["file"], **options)
    assert model.score(case["sentence"]) == pytest.approx(case["expect_log10"], abs=1e-4)
    if "fallback_orders" in case:
        assert model.info()["fallback_orders"] == case["fallback_orders"]


def test_one_long_line():
    line = (CASES / "one-line.txt").read_text()
    Path("long.txt").write_text(" ".join([line] * 30_000) + "\nend\n")
    model = tallygram.train("long.txt", order=3, tokenizer="whitespace")
    assert model.score("the milk is hot") == pytest.approx(-12.749882, abs=1e-4)


def test_fallback_is_announced_with_its_orders():
    with pytest.warns(tallygram.TallygramWarning, match="orders 1 and 3"):
        tallygram.train(CASES / "tiny.txt", order=3)


def test_a_zero_discount_gives_a_file_that_kenlm_loads():
    with pytest.warns(tallygram.TallygramWarning, match="discount of exactly 0"):
        model = tallygram.train(CASES / "zero-discount.txt", order=2, tokenizer="whitespace")
    model.export("zero.arpa")
    assert read_arpa(Path("zero.arpa").read_text())[("tea",)][1] == -99
    subprocess.run([program("build_binary"), "zero.arpa", "zero.bin"], check=True)


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        (["--vocab_pad", "9000"], {"vocab_pad": 9000}),
        (["--interpolate_unigrams", "0"], {"interpolate_unigrams": False}),
        (["--prune", "1", "2"], {"prune": "1,2"}),
    ],
)
def test_options_match_lmplz(flags, options):
    text = shared("answer-keys") / "train.txt"
    command = [program("lmplz"), "-o", "3", "-S", "50M", "-T", ".", "--text", text, *flags]
    theirs = read_arpa(subprocess.run(command, check=True, capture_output=True).stdout.decode())
    tallygram.train(text, order=3, tokenizer="whitespace", **options).export("ours.arpa")
    ours = read_arpa(Path("ours.arpa").read_text("utf-8"))
    assert ours.keys() == theirs.keys()
    np.testing.assert_allclose([ours[g] for g in theirs], list(theirs.values()), atol=1e-5, rtol=0)
    subprocess.run([program("build_binary"), "trie", "ours.arpa", "ours.bin"], check=True)
