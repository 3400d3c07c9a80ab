"""Filling a blank, and scoring in a context, against scoring each whole text."""

import json
import math
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

import reference
import tallygram
import tallygram.index
from support import TOY, arpa_tables, as_arpa, as_text, corpora, module, run, tokens

sides = st.lists(tokens | st.just("new"), max_size=6)
SPECIAL = {"<s>", "</s>", "<unk>"}


def check_against_brute_force(model, words, left, right, space=" ", **markers):
    def text(word):
        return space.join([*left, word, *right])

    scores = {word: model.score(text(word), **markers) for word in set(words) - SPECIAL}
    scores = {word: score for word, score in scores.items() if score > -math.inf}
    found = model.fill(text("*"), None, **markers)
    assert {row.word: row.log10 for row in found} == pytest.approx(scores, abs=1e-4)
    total = sum(10**score for score in scores.values())
    assert [row.probability for row in found] == pytest.approx(
        [10**row.log10 / total for row in found], rel=1e-3
    )
    assert found == sorted(found, key=lambda row: -row.log10)
    assert model.fill(text("*"), 2, **markers) == found[:2]


def models_of(store):
    for smoothing in "kneser-ney", "stupid-backoff", "mle":
        yield store.build(smoothing=smoothing)
    yield store.build(prune=[0, 1][: store.order], eos=False)
    yield store.build().at_order(max(store.order - 1, 1))
    yield from map(store.model, ["stupid-backoff", "mle"])
    store.prepare()
    yield store.model()


@given(corpora, st.integers(1, 5), sides, sides, st.booleans(), st.booleans())
def test_every_model_of_a_store_fills_as_brute_force_does(sentences, order, left, right, bos, eos):
    store = tallygram.count_texts([as_text(sentences)], order=order, tokenizer="whitespace")
    words, seen = [word for sentence in sentences for word in sentence], max(sentences, key=len)
    for model in models_of(store):
        check_against_brute_force(model, words, left, right, bos=bos, eos=eos)
        check_against_brute_force(model, words, seen[:2], seen[3:])


@given(corpora, st.randoms(use_true_random=True))
def test_tables_with_holes(sentences, generator):
    counts, seen = reference.count([*sentences, ["a"] * 4], 4), max(sentences, key=len)
    rows = [g for g in counts if len(g) == 1 or set(g) == {"a"} or generator.random() < 0.5]
    Path("a.tsv").write_text("".join(f"{' '.join(g)}\t{counts[g]}\n" for g in rows), "utf-8")
    for model in models_of(tallygram.import_counts("a.tsv")):
        check_against_brute_force(model, [g[0] for g in counts], seen[:1], seen[2:])


@given(arpa_tables(closed=False), sides, sides, st.randoms())
def test_any_arpa_file_and_its_kenlm_binary(rows, left, right, generator):
    Path("a.arpa").write_text(as_arpa(rows, generator))
    for model in tallygram.load("a.arpa"), tallygram.build("a.arpa", "a.binary", force=True):
        check_against_brute_force(model, "abc", left, right)


def test_a_rare_word_beside_the_blank_is_found_beyond_the_commonest(toy_store):
    with mock.patch("tallygram.model.from_store.direct.MOST_PROPOSED", 2):
        model = toy_store.model()
        for text, word in ("zebra * see", "me"), ("things * zebra", "work"):
            best = model.fill(text, 1)[0]
            assert (best.word, best.log10) == (
                word,
                pytest.approx(model.score(text.replace("*", word))),
            )


def test_an_index_a_network_and_characters():
    module("jax")
    Path("a.txt").write_text(TOY)
    tallygram.index.build("a.txt", "index")
    options = {"dimensions": 4, "hidden": 4, "epochs": 1, "validation": "a.txt"}
    for model in tallygram.load("index"), tallygram.train("a.txt", model="elman", **options):
        words = [word for word in TOY.split() if word in model]
        for bos in True, False:
            check_against_brute_force(model, words, ["Let"], ["go", "now"], bos=bos)
            whole = model.score("Let it go", bos) - model.score("Let", bos, eos=False)
            assert model.score("it go", bos, context="Let") == pytest.approx(whole, abs=1e-4)
    letters = tallygram.train("a.txt", tokenizer="chars", order=4)
    check_against_brute_force(letters, {*TOY.replace(" ", "▁")} - {"\n"}, ["Let "], ["t go"], "")
    assert letters.score("t", context="Let i") == pytest.approx(
        letters.score("Let it") - letters.score("Let i", eos=False), abs=1e-5
    )


def test_subwords(subwords):
    name, _, piece, _ = subwords
    model = tallygram.count_texts([TOY], order=4, tokenizer=name).build()
    scores = {row.word: row.log10 for row in model.fill("Let * go", None)}
    assert scores[piece] == pytest.approx(model.score("Let it go"), abs=1e-5)
    found = model.fill("Let * go", None, words_only=True)
    assert all(model.token_text(row.word).strip() for row in found)
    whole = model.score("Let it go") - model.score("Let", eos=False)
    for context, text in ("Let", "it go"), ("Let ", "it go"), ("Let", " it go"):
        assert model.score(text, context=context) == pytest.approx(whole, abs=1e-5)


def test_options_and_spellings():
    model = tallygram.count_texts([TOY + "Let it go.\nLet it *\nLet it, go\n"], order=3).build()
    everything = model.fill("Let it *", None)
    words = model.fill("Let it *", None, words_only=True)
    assert [row.word for row in words] == [row.word for row in everything if row.word.isalpha()]
    assert sum(row.probability for row in words) == pytest.approx(1)
    assert model.fill("Let it *", starts_with="w") == [r for r in everything if r.word[0] == "w"]
    for text in "“Let it *.”", "Let * \\*", "*, go":
        best = model.fill(text, 1)[0]
        whole = text.replace("*", best.word, 1).replace("\\", "")
        assert best.log10 == pytest.approx(model.score(whole), abs=1e-5)


def test_candidates(toy_model):
    scores = {c: toy_model.score(f"Let {c} go") for c in ("me", "it", "me , it")}
    total = sum(10**score for score in scores.values())
    for candidates in 'me, "me , it",it,me,', list(scores):
        assert toy_model.fill("Let * go", candidates=candidates) == [
            (word, pytest.approx(10**score / total), pytest.approx(score))
            for word, score in scores.items()
        ]
    with pytest.warns(match="does not know 'zebra'"):
        toy_model.fill("Let * go", candidates="it,zebra")


def test_an_unknown_candidate_is_one_word_of_the_many_that_a_cut_left_out():
    rare = as_text(["Let", f"w{n}", "go"] for n in range(99))
    model = tallygram.count_texts([TOY + rare], order=2, min_count=2).build()
    assert model.score("Let zebra go") > model.score("Let it go")
    assert [row.word for row in model.fill("Let * go", candidates="zebra,it")] == ["it", "zebra"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("Let it go", {}, "one \\* for the blank, and has 0"),
        ("* it *", {}, "has 2"),
        ("Let i* go", {}, "--starts-with"),
        ("Let *'s go", {}, "a whole token"),
        ("Let *", {"candidates": "it,<s>"}, "sentence marker"),
        (None, {}, "must be a str"),
        ("Let *", {"top": -1}, "top must be"),
        ("Let *", {"candidates": ""}, "at least one"),
        ("Let *", {"candidates": '"it'}, "as candidates"),
        ("Let *", {"candidates": "it", "words_only": True}, "not both"),
    ],
)
def test_refusals(toy_model, text, options, message):
    with pytest.raises(tallygram.TallygramError, match=message):
        toy_model.fill(text, **options)


@given(sides.filter(len), st.lists(sides, min_size=1, max_size=3), st.booleans(), st.booleans())
def test_a_text_in_context_scores_as_the_end_of_the_whole(context, texts, bos, eos):
    store = tallygram.count_texts([as_text([context, *texts, ["a", "b"]])], tokenizer="whitespace")
    given_text, lines = " ".join(context), [" ".join(text) for text in texts]
    for model in store.build(), store.model():
        wholes = [model.explain(f"{given_text} {line}", bos, eos)[len(context) :] for line in lines]
        assert [model.explain(line, bos, eos, given_text) for line in lines] == wholes
        sums = pytest.approx([sum(token["log10"] for token in whole) for whole in wholes])
        assert [model.score(line, bos, eos, given_text) for line in lines] == sums
        assert model.score_batch(lines, None, bos, eos, given_text).tolist() == sums


def test_the_commands(toy_model):
    def rows(*arguments, **options):
        return list(
            map(json.loads, run(*arguments, "--format=json", **options).stdout.splitlines())
        )

    expected = toy_model.fill("Let * go", candidates=["it", "me see"])
    found = rows("fill", toy_model.path, "Let * go", "--candidates", "it,me see")
    assert found == [row._asdict() for row in expected]
    (row,) = rows("score", toy_model.path, "--context", "Let", "--words", stdin="it zebra\n")
    assert row["log10"] == pytest.approx(toy_model.score("it zebra", context="Let"))
    assert (row["tokens"], row["oov"], row["words"][0]["matched"]) == (3, 1, 3)
