"""Models pruned to a size, to a number of rows, or by Stolcke's threshold."""

import math
import os
import random
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import reference
import tallygram
from reference import BOS, EOS, read_arpa
from support import as_arpa, as_text, corpora, program, run, shared, shrunk, zipf_sentences
from tallygram.building.output import ModelOutput
from tallygram.model.file.writer import scratch_model


def counted(sentences, order, **options):
    return tallygram.count_texts(
        [as_text(sentences)], order=order, tokenizer="whitespace", **options
    )


def rows_in(model):
    model.export("rows.arpa", force=True)
    return read_arpa(Path("rows.arpa").read_text("utf-8"))


def probability(rows, ngram):
    if ngram in rows:
        return 10 ** rows[ngram][0]
    return 10 ** rows.get(ngram[:-1], (0, 0))[1] * probability(rows, ngram[1:])


def words_of(rows):
    return [ngram[0] for ngram in rows if len(ngram) == 1 and ngram != (BOS,)]


def check_sound(rows):
    """Closed, and every history sums to one."""
    assert {part for g in rows if len(g) > 1 for part in (g[1:], g[:-1])} <= rows.keys()
    words, order = words_of(rows), max(map(len, rows))
    for history in [(), *(ngram for ngram in rows if len(ngram) < order)]:
        total = sum(probability(rows, (*history, word)) for word in words)
        assert total == pytest.approx(1, abs=1e-4), history


def rise_in_perplexity(rows, ngram):
    """Stolcke's criterion the long way: drop the row, renormalise, and compare every word."""
    history, words = ngram[:-1], words_of(rows)
    before = {w: probability(rows, (*history, w)) for w in words}
    lower = {w: probability(rows, (*history[1:], w)) for w in words}
    backing_off = [w for w in words if (*history, w) not in rows or w == ngram[-1]]
    backoff = sum(before[w] for w in backing_off) / sum(lower[w] for w in backing_off)
    entropy = sum(before[w] * math.log(before[w] / (backoff * lower[w])) for w in backing_off)
    weight = probability(rows, (EOS,) if history[0] == BOS else history[:1])
    weight *= math.prod(probability(rows, history[:n]) for n in range(2, len(history) + 1))
    return math.expm1(weight * entropy)


@pytest.mark.parametrize("threshold", [2e-4, 1e-3])
@pytest.mark.parametrize("smoothing", ["kneser-ney", "witten-bell"])
def test_the_entropy_threshold_is_stolckes(smoothing, threshold):
    store = counted(zipf_sentences(1, 150, 25), 4)
    whole = rows_in(store.build(smoothing=smoothing))
    wanted = [g for g in whole if len(g) == 1 or rise_in_perplexity(whole, g) >= threshold]
    closed = {g[a:b] for g in wanted for a in range(len(g)) for b in range(a + 1, len(g) + 1)}
    assert len(words_of(whole)) + 1 < len(closed) < len(whole)
    from_arpa = tallygram.build("rows.arpa", prune_entropy=threshold)
    for model in from_arpa, store.build(smoothing=smoothing, prune_entropy=threshold):
        rows = rows_in(model)
        assert {g: p for g, (p, _) in rows.items()} == {g: whole[g][0] for g in closed}
        check_sound(rows)


@given(corpora, st.integers(1, 4), st.floats(0, 1), st.data())
def test_any_source_gives_a_sound_model_with_just_so_many_rows(sentences, order, share, data):
    store = counted([*sentences, *sentences], order, min_count=data.draw(st.sampled_from([1, 3])))
    recipes = [{}, {"smoothing": "witten-bell"}, {"prune": [2]}, {"vocabulary": ["a", "b"]}]
    recipe = data.draw(st.sampled_from([*recipes, {"eos": False}, {"closed_vocabulary": 2}]))
    whole = store.build(**recipe)
    whole.export("whole.arpa", force=True)
    sizes = whole.info()["ngrams"]
    count = sizes[0] + round(share * sum(sizes[1:]))
    for model in (
        store.build(max_ngrams=count, **recipe),
        tallygram.build("whole.arpa", max_ngrams=count),
        tallygram.mix([whole, whole], max_ngrams=count),
    ):
        rows = rows_in(model)
        assert len(rows) == count
        check_sound(rows)


@given(corpora, st.integers(1, 5))
def test_a_limit_that_is_not_reached_changes_nothing(sentences, order):
    store = counted(sentences, order)
    assert rows_in(store.build(max_size="1G", max_ngrams=10**9)) == rows_in(store.build())


def test_a_back_off_may_exceed_one():
    rows = rows_in(counted([["a"] * 3] * 2, 3).build(max_ngrams=9))
    assert rows["a", "a"][1] > 0
    check_sound(rows)


def test_what_is_dropped_passes_its_count_down():
    sentences = zipf_sentences(2, 300, 30)
    model, counts = counted(sentences, 3).build(max_ngrams=400), reference.count(sentences, 3)
    rows, discounts = rows_in(model), model.info()["discounts"]
    assert model.order == 3
    weights = {g: c if len(g) == 3 or g[0] == BOS else 0 for g, c in counts.items()}
    for ngram in filter(lambda ngram: len(ngram) > 1, counts):
        weights[ngram[1:]] += 1 if ngram in rows else counts[ngram]
    for history, family in reference.children_of(weights).items():
        kept = {w: a for w, a in family.items() if (*history, w) in rows}
        taken = {w: discounts[len(history)][min(a, 3) - 1] for w, a in kept.items()}
        for word, weight in kept.items():
            lower = probability(rows, (*history[1:], word)) if history else 1 / len(words_of(rows))
            expected = (weight - taken[word] + sum(taken.values()) * lower) / sum(family.values())
            assert probability(rows, (*history, word)) == pytest.approx(expected, rel=1e-4)


def test_rows_that_another_pruner_took_out_come_back_where_needed():
    rows = rows_in(counted(zipf_sentences(3, 100, 12), 4).build())
    generator = random.Random(0)
    holed = {g: v for g, v in rows.items() if len(g) in (1, 4) or generator.random() < 0.6}
    Path("holed.arpa").write_text(as_arpa(holed, generator))
    pruned = rows_in(tallygram.build("holed.arpa", max_ngrams=400))
    check_sound(pruned)
    assert pruned.keys() - holed.keys()
    for ngram, (log10, _) in pruned.items():
        assert 10**log10 == pytest.approx(probability(holed, ngram), rel=1e-5)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.tgm", {}),
        ("a.tgm", {"quantize": 8}),
        ("a.tgm", {"smoothing": "stupid-backoff"}),
        ("a.arpa", {}),
        ("a.arpa.gz", {}),
        ("a.arpa.zst", {"quantize": 6}),
        ("a.binary", {}),
        ("a.binary", {"quantize": 8}),
    ],
)
def test_the_file_is_just_under_the_size(zipf_store, name, options):
    zipf_store.build(name, **options)
    whole = os.path.getsize(name)
    zipf_store.build("whole.tgm")
    for source in [zipf_store, "whole.tgm"][: 2 - ("smoothing" in options)]:
        for limit in int(0.3 * whole), int(0.8 * whole):
            tallygram.build(source, name, max_size=limit, force=True, **options)
            assert 0.97 * limit <= os.path.getsize(name) <= limit


def test_a_leap_in_size_is_filled_with_bigrams(zipf_store, monkeypatch):
    """As when an order has too many distinct values for a table."""

    def size(output, draft):
        model = scratch_model(output.space, draft)
        return len(model.data) + 10**7 * (model.order > 2 and model.layout(3).rows > 500)

    monkeypatch.setattr(ModelOutput, "_size", size)
    limit = zipf_store.build(max_ngrams=2000).info()["bytes"] + 80_000
    model = zipf_store.build(max_size=limit)
    assert 490 < model.info()["ngrams"][2] <= 500
    assert 0.97 * limit <= model.info()["bytes"] <= limit


def test_little_memory_gives_the_same_model(zipf_store):
    zipf_store.build("whole.tgm")
    for source in zipf_store, "whole.tgm":
        roomy = rows_in(tallygram.build(source, max_ngrams=9000))
        with shrunk(block=1024, window_share=2e-5, pool_share=1e-5):
            assert rows_in(tallygram.build(source, max_ngrams=9000, memory="512M")) == roomy


def test_it_beats_pruning_by_count_and_stolckes_method():
    keys = shared("answer-keys")
    store = tallygram.count(keys / "train.txt", order=4, tokenizer="whitespace")
    by_count = store.build(prune="0,2")
    rows = sum(by_count.info()["ngrams"])
    store.build("whole.tgm")
    best, *others = (
        model.evaluate_files(keys / "test.txt")[1]
        for model in (
            store.build(max_ngrams=rows),
            by_count,
            tallygram.build("whole.tgm", max_ngrams=rows),
        )
    )
    assert best < 0.98 * min(others)


@pytest.mark.parametrize("extra", [0, 3, 3000])
@pytest.mark.parametrize("kind", ["probing", "trie"])
def test_kenlm_loads_the_result(zipf_store, extra, kind):
    words = zipf_store.build(order=1).info()["ngrams"][0]
    model = zipf_store.build("small.arpa", max_ngrams=words + extra)
    subprocess.run([program("build_binary"), kind, "small.arpa", "small.bin"], check=True)
    text = "w1 w2 w0 w0 new w7"
    query = [program("query"), "-v", "sentence", "small.bin"]
    said = subprocess.run(query, input=text + "\n", text=True, capture_output=True, check=True)
    assert float(said.stdout.split()[1]) == pytest.approx(model.score(text), abs=1e-4)


def test_train_takes_a_size_and_warns_once():
    Path("text.txt").write_text(as_text(zipf_sentences(0, 2000, 8)))
    said = run("train", "text.txt", "-o", "a.tgm", "--max-size", "20kB").stderr
    assert 19_400 <= os.path.getsize("a.tgm") <= 20_000
    assert said.count("fallback") == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_size": 100}, "unigrams alone are [0-9,]+ bytes"),
        ({"max_ngrams": 3}, "unigrams alone are 12 n-grams"),
        ({"max_size": "50%"}, "as a size"),
        ({"max_ngrams": 1.5}, "whole number"),
        ({"prune_entropy": -1}, "0 or more"),
        ({"prune_entropy": math.nan}, "0 or more"),
        ({"prune_entropy": 1e-8, "smoothing": "mle"}, "sum to one"),
    ],
)
def test_refusals(toy_store, options, message):
    with pytest.raises(tallygram.TallygramError, match=message):
        toy_store.build("a.tgm", **options)
    assert os.listdir() == []
