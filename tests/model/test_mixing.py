"""Models made from other models: mixed, and quantised."""

import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tallygram
from reference import read_arpa
from support import (
    arpa_tables,
    as_arpa,
    as_text,
    corpora,
    program,
    shared,
    shrunk,
    tokens,
    zipf_sentences,
)


def trained(sentences, order, **options):
    store = tallygram.count_texts([as_text(sentences)], order=order, tokenizer="whitespace")
    return store.build(**options)


@given(corpora, corpora, st.integers(1, 4), st.integers(1, 3), st.lists(tokens, max_size=3))
def test_a_mixture_is_normalised_and_its_rows_are_weighted_sums(one, other, first, second, context):
    parts = {0.7: trained(one, first), 0.3: trained([*other, ["only"]], second)}
    mixed = tallygram.mix(parts.values(), weights=list(parts))
    assert sum(p for _, p in mixed.next_words(" ".join(context), None)) == pytest.approx(
        1, abs=1e-4
    )
    mixed.export("a.arpa", force=True)
    rows = read_arpa(Path("a.arpa").read_text("utf-8"))
    del rows["<s>",]
    for ngram, (log10, _) in rows.items():
        knowing = {w: m for w, m in parts.items() if ngram[-1] in m or ngram[-1] == "<unk>"}
        scores = {w: m.full_scores(" ".join(ngram), False, False)[-1] for w, m in knowing.items()}
        assert 10**log10 == pytest.approx(sum(w * 10**s.log10 for w, s in scores.items()), rel=1e-4)


@given(arpa_tables(closed=False), arpa_tables(closed=False), st.randoms())
def test_models_that_lack_suffixes_mix_in_little_memory(one, other, generator):
    for name, rows in ("one.arpa", one), ("other.arpa", other):
        Path(name).write_text(as_arpa(rows, generator))
    parts = [tallygram.load(name) for name in ("one.arpa", "other.arpa")]
    with shrunk(block=64, window_share=1e-7, pool_share=1e-7):
        mixed = tallygram.mix(parts)

    def probability(model, ngram):
        return 10 ** model.full_scores(" ".join(ngram), False, False)[-1].log10

    mixed.export("a.arpa", force=True)
    rows = read_arpa(Path("a.arpa").read_text())
    assert rows.keys() >= one.keys() | other.keys()
    assert rows.keys() >= {ngram[1:] for ngram in rows if len(ngram) > 1}
    for ngram in rows.keys() - {("<s>",)}:
        wanted = min(sum(probability(part, ngram) for part in parts) / 2, 1)
        assert probability(mixed, ngram) == pytest.approx(wanted, rel=1e-4)
        if children := [row for row in rows if row[:-1] == ngram]:
            own, lower = (1 - sum(probability(mixed, c[n:]) for c in children) for n in (0, 1))
            if min(own, lower) > 0.01:
                assert 10 ** rows[ngram][1] == pytest.approx(own / lower, rel=1e-3)


def test_fitted_weights_find_the_shares_of_the_held_out_text():
    def dialect(letter, seed, count):
        return [[letter + word for word in s] for s in zipf_sentences(seed, count, 20)]

    parts = [trained(dialect(letter, 0, 500), 2) for letter in "xy"]
    Path("tune.txt").write_text(as_text(dialect("x", 1, 800) + dialect("y", 2, 200)))
    tuned = tallygram.mix(parts, "a.tgm", tune="tune.txt")
    assert tuned.info()["weights"] == pytest.approx([0.8, 0.2], abs=0.04)
    assert tuned.evaluate_files("tune.txt")[0] < tallygram.mix(parts).evaluate_files("tune.txt")[0]


def test_models_that_do_not_mix(toy_store, toy_model):
    for other, weights, message in (
        (toy_store.build(smoothing="mle"), None, "only models with an ARPA form"),
        (trained([["a"]], 2), None, "different tokenizer"),
        (toy_model, "1,-1", "2 weights"),
        (toy_model, "1", "2 weights"),
    ):
        with pytest.raises(tallygram.TallygramError, match=message):
            tallygram.mix([toy_model, other], weights=weights)


def test_quantising_keeps_the_rows_and_nearly_the_perplexity():
    keys = shared("answer-keys")
    full = tallygram.build(keys / "o5.arpa.gz", "full.tgm")
    small = tallygram.build("full.tgm", "small.tgm", quantize=8)
    exact, rounded = (model.evaluate_files(keys / "test.txt")[0] for model in (full, small))
    assert rounded != exact
    assert rounded == pytest.approx(exact, rel=0.005)
    assert os.path.getsize("small.tgm") < 0.7 * os.path.getsize("full.tgm")
    small.export("small.arpa")
    full.export("full.arpa")
    rows = [read_arpa(Path(name).read_text("utf-8")) for name in ("small.arpa", "full.arpa")]
    assert rows[0].keys() == rows[1].keys()
    subprocess.run([program("build_binary"), "small.arpa", "small.bin"], check=True)


@given(corpora, st.integers(2, 5), st.lists(tokens, max_size=9))
def test_enough_bits_change_nothing(sentences, order, words):
    text = " ".join(words)
    assert trained(sentences, order, quantize=16).full_scores(text) == (
        trained(sentences, order).full_scores(text)
    )
