"""Each method against its definition, and against values worked out on paper."""

import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reference
import tallygram
from support import as_text, corpora, rows_of, shrunk, tokens, zipf_sentences
from tallygram.model.smoothing import registry

orders = st.integers(1, 5)
sentences_to_score = st.lists(st.lists(tokens | st.just("new"), max_size=7), min_size=1, max_size=5)


def counted(sentences, order, **options):
    return tallygram.count_texts(
        [as_text(sentences)], order=order, tokenizer="whitespace", **options
    )


def assert_scores(model, probability, vocabulary, sentences):
    for sentence in sentences:
        expected = reference.token_scores(probability, vocabulary, sentence, model.order)
        actual = [score.log10 for score in model.full_scores(" ".join(sentence))]
        # A back-off of zero is stored as -99.
        assert [max(v, -90) for v in actual] == pytest.approx(
            [max(v, -90) for v in expected], abs=1e-5
        )
    texts = [" ".join(sentence) for sentence in sentences]
    assert model.score_batch(texts).tolist() == pytest.approx([model.score(text) for text in texts])


def assert_distribution(model, probability, vocabulary, context):
    history = ("<s>", *(word if word in vocabulary else "<unk>" for word in context))
    history = history[max(len(history) - model.order + 1, 0) :]
    weights = {word: probability(word, history) for word in vocabulary}
    total = sum(weights.values()) if model.smoothing == "stupid-backoff" else 1
    actual = dict(model.next_words(" ".join(context), top=None))
    assert {word: actual.get(word, 0) for word in vocabulary} == pytest.approx(
        {word: weight / total for word, weight in weights.items()}, abs=1e-5
    )
    assert not actual or sum(actual.values()) == pytest.approx(1, abs=1e-5)


@given(corpora, orders, st.lists(st.integers(0, 2), min_size=1).map(sorted), sentences_to_score)
def test_kneser_ney(sentences, order, thresholds, others):
    thresholds = thresholds[:order]
    model = counted(sentences, 5).build(order=order, prune=thresholds)
    expected = reference.kneser_ney(reference.count(sentences, order), order, thresholds)
    assert_scores(model, *expected, sentences + others)
    assert_distribution(model, *expected, others[0])


@pytest.mark.parametrize("direct", [False, True])
@given(corpora, orders, st.sampled_from([0, 0.4, 0.7]), sentences_to_score)
def test_stupid_backoff_and_mle(direct, sentences, order, alpha, others):
    options = {"smoothing": "stupid-backoff", "alpha": alpha} if alpha else {"smoothing": "mle"}
    store, counts = counted(sentences, order), reference.count(sentences, order)
    model = store.model(**options) if direct else store.build(**options)
    vocabulary = {*reference.children_of(counts)[()], "<unk>"}
    assert_scores(model, reference.stupid_backoff(counts, alpha), vocabulary, sentences + others)
    for context in others[0], sentences[0][:2]:
        assert_distribution(model, reference.stupid_backoff(counts, alpha), vocabulary, context)


@given(corpora, orders, st.integers(2, 3), sentences_to_score)
def test_kneser_ney_on_cut_counts(sentences, order, min_count, others):
    store = counted(sentences, order, min_count=min_count)
    expected = reference.cut_kneser_ney(rows_of(store), order, store.totals.tokens)
    assert_scores(model := store.build(), *expected, sentences + others)
    assert_distribution(model, *expected, others[0])


@given(corpora, orders, sentences_to_score, st.randoms(use_true_random=True))
def test_kneser_ney_on_tables_with_holes_that_disagree(sentences, order, others, generator):
    counts = reference.count([*sentences, ["a"] * 4], order)
    sure = {("<s>",), ("</s>",), *(("a",) * n for n in range(1, 5)), ("<s>", *"aaaa")}
    scales = [generator.choice([1, 1, 2, 7]) for _ in range(order)]
    rows = {
        g: c * scales[len(g) - 1]
        for g, c in counts.items()
        if g in sure or generator.random() < 0.7
    }
    Path("a.tsv").write_text("".join(f"{' '.join(g)}\t{c}\n" for g, c in rows.items()), "utf-8")
    model, expected = (
        tallygram.import_counts("a.tsv").build(),
        reference.cut_kneser_ney(rows, order),
    )
    assert_scores(model, *expected, sentences + others)
    assert_distribution(model, *expected, others[0])


def test_textbook_values(toy_store):
    def probability(order, **options):
        model = toy_store.build(smoothing="mle", order=order, **options)
        return 10 ** model.score("Make it work", eos=False)

    assert probability(3) == pytest.approx(0.1)
    assert probability(2) == pytest.approx(0.08)
    assert probability(1, eos=False) == pytest.approx(5 / 30 * 5 / 30 * 4 / 30)
    assert toy_store.build(smoothing="mle").next_words("Make") == [
        ("things", pytest.approx(0.6)),
        ("it", pytest.approx(0.4)),
    ]


@pytest.mark.parametrize("smoothing", ["kneser-ney", "mle"])
def test_without_an_end_marker(toy_store, smoothing):
    model = toy_store.build(smoothing=smoothing, eos=False)
    distribution = dict(model.next_words("Make things", top=None))
    assert "</s>" not in distribution
    assert sum(distribution.values()) == pytest.approx(1)
    assert model.score("Let it go") == model.score("Let it go", eos=False) > -math.inf
    assert len(model.generate(seed=0, max_tokens=30).split()) == (3 if smoothing == "mle" else 30)


@pytest.mark.parametrize(
    "options", [{}, {"prune": [1, 1, 2]}, {"smoothing": "mle"}, {"quantize": 8}]
)
@pytest.mark.parametrize("min_count", [1, 2])
def test_a_build_in_tiny_blocks_on_disk_gives_the_same_scores(options, min_count):
    sentences = zipf_sentences(2, 1500, words=600)
    with shrunk(group=900):
        store = counted(sentences, 4, min_count=min_count)
    texts = as_text(sentences + zipf_sentences(3, 200, words=700)).splitlines()
    expected = store.build(**options).score_batch(texts)
    with shrunk(block=64, window_share=4e-6, pool_share=1e-5):
        actual = store.build(**options).score_batch(texts)
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_a_vocabulary_larger_than_a_tag_with_crowded_families():
    sentences = [["the", f"w{n}"] for n in range(0, 70_000)] + [
        ["a", f"w{n}"] for n in range(5000, 5300)
    ]
    model = counted(sentences, 2).build(smoothing="mle")
    seen = model.score_batch(" ".join(sentence) for sentence in sentences)
    assert 10**seen == pytest.approx(1 / len(sentences), rel=1e-4)
    unseen = model.score_batch(f"a w{n}" for n in range(5300, 70_000))
    assert np.isneginf(unseen).all()


def test_train_prunes_exactly_with_min_count():
    Path("in.txt").write_text(as_text(sentences := zipf_sentences(4, 300)))
    model = tallygram.train("in.txt", order=3, min_count=2)
    assert_scores(
        model, *reference.kneser_ney(reference.count(sentences, 3), 3, [1]), sentences[:20]
    )


def test_a_file_smoothed_with_an_unknown_method_is_refused(toy_store, monkeypatch):
    toy_store.build("model.tgm", smoothing="mle")
    monkeypatch.delitem(registry.IN_FILES, "mle")  # as a release that lacked it would be
    with pytest.raises(tallygram.TallygramError, match=r"smoothed with 'mle'.*upgrade"):
        tallygram.load("model.tgm")
