"""Scores, predictions and the training loss, against the equations written out."""

import math
import pickle
import random
from collections import Counter
from unittest import mock

import numpy as np
import pytest

from support import module, shrunk
from tallygram import TallygramError, vectors
from tallygram.elman import optimiser
from tallygram.elman.network import Weights, blank_states


def reference(weights, ids):
    """The log10 probability of each id after the first."""
    table, into, recurrent, hidden_bias, projection, word_bias = map(np.float64, weights)
    state, scores = np.zeros(len(recurrent)), []
    for place in range(len(ids) - 1):
        state = np.tanh(table[ids[place]] @ into + state @ recurrent + hidden_bias)
        odds = np.exp(table @ (state @ projection) + word_bias)
        scores.append(math.log10(odds[ids[place + 1]] / odds.sum()))
    return scores


@pytest.mark.parametrize("bos", [True, False])
@pytest.mark.parametrize("eos", [True, False])
def test_scores_follow_the_equations(network, bos, eos):
    weights, vocabulary, *_ = network.predictor.network
    ids = {word: place for place, word in enumerate(vocabulary.words.tolist())}
    generator = random.Random(0)
    sentences = [generator.choices(["if", "a", "fi", "zebra"], k=n % 9) for n in range(30)]
    expected = [
        reference(weights, [0 if bos else 1, *(ids.get(w, 1) for w in words), *[0] * eos])
        for words in sentences
    ]
    texts = list(map(" ".join, sentences))
    with mock.patch.multiple("tallygram.elman.network", _LANES=7, _MOST_STATES=9, _MOST_LOGITS=40):
        scores = network.score_batch(texts, bos=bos, eos=eos)
    assert scores == pytest.approx(list(map(sum, expected)), abs=1e-3)
    for words, text, wanted in zip(sentences, texts, expected, strict=True):
        found = network.full_scores(text, bos, eos)
        assert [score.log10 for score in found] == pytest.approx(wanted, abs=1e-4)
        assert [score.oov for score in found] == [w == "zebra" for w in words] + [False] * eos


@pytest.mark.parametrize("bos", [True, False])
def test_next_words_sum_to_one_and_agree_with_scores(network, bos):
    # In this order some contexts extend the one before, whose state is reused, and some do not.
    for context in "", "if", "if a zebra", "do a", "do a", "if", "":
        following = dict(network.next_words(context, top=None, bos=bos))
        assert sum(following.values()) == pytest.approx(1, abs=1e-5)
        scored = network.full_scores(f"{context} b", bos, eos=False)[-1].log10
        assert math.log10(following["b"]) == pytest.approx(scored, abs=1e-4)


def test_it_learns_what_a_trigram_cannot_see(network, trigrams):
    for first, last in ("if", "fi"), ("do", "od"):
        context = f"{first} a b then"
        assert dict(network.next_words(context))[last] > 0.9
        assert dict(trigrams.next_words(context))[last] < 0.7
    assert network.generate("do a c then", temperature=0) == "do a c then od"
    assert network.generate(seed=1, sentences=3) == network.generate(seed=1, sentences=3)


def test_a_sequence_read_in_pieces_scores_the_same(network):
    text = "if a b c then fi " * 40
    whole = network.evaluate(text)
    with shrunk(passage=64, window=16):
        assert network.evaluate(text) == pytest.approx(whole, rel=1e-4)


def test_the_rest_of_the_model_interface(network):
    assert "then" in network and "zebra" not in network and "<unk>" not in network
    assert pickle.loads(pickle.dumps(network)).score("if a") == network.score("if a")
    assert network.info()["parameters"] == 10 * 12 + 2 * 12 * 24 + 24 * 24 + 24 + 10
    loaded = vectors.load(network.path)
    words, matrix = loaded.words, loaded.matrix
    assert sorted(words) == ["a", "b", "c", "do", "fi", "if", "od", "then"]
    assert (matrix == network.predictor.network.weights.embeddings[2:]).all()
    with pytest.raises(TallygramError, match="no lower orders"):
        network.at_order(2)


def window_loss(weights, ids, candidates, chances):
    ones = np.float32(1)
    batch = optimiser.Minibatch(np.array(ids)[:, None], candidates, np.log(chances), ones, ones)
    loss = module("jax").jit(optimiser.loss)
    return float(loss(weights, blank_states(weights, 1), batch)[0])


def test_the_loss_is_the_cross_entropy_and_forgets_at_a_boundary(network):
    weights, first, second = network.predictor.network.weights, [0, 4, 2, 7, 0], [0, 3, 1, 9, 0]
    expected = -math.log(10) * np.mean(reference(weights, first) + reference(weights, second))
    found = window_loss(weights, first + second[1:], np.arange(10), np.ones(10))
    assert found == pytest.approx(expected, rel=1e-4)


def test_a_sampled_loss_is_close_to_the_exact_one():
    counts, generator = 1e4 / np.arange(1, 4001), np.random.default_rng(0)
    weights = optimiser.initial_weights(counts, optimiser.Hyperparameters(dimensions=4, hidden=4))
    ids, chances = [0, 5, 3000, 70, 900], optimiser.draw_chances(counts)
    candidates = optimiser.draw_candidates(chances, generator)
    found = window_loss(Weights(*weights), ids, candidates, chances[candidates])
    assert found == pytest.approx(-math.log(10) * np.mean(reference(weights, ids)), abs=0.02)


@pytest.mark.parametrize("words", [3, 8, 9, 40])
def test_candidates_are_distinct_and_drawn_with_their_chances(words):
    generator, seen = np.random.default_rng(0), Counter()
    with mock.patch.object(optimiser, "CANDIDATES", 8):
        chances = optimiser.draw_chances(1e3 / np.arange(1, words + 1) ** 2)
        for _ in range(2000):
            drawn = optimiser.draw_candidates(chances, generator).tolist()
            assert len(set(drawn)) == len(drawn) == min(words, 8)
            seen.update(drawn)
    assert [seen[word] / 2000 for word in range(words)] == pytest.approx(chances, abs=0.04)


def test_an_epoch_reads_every_pair_of_neighbours_once():
    sentences = [[2 + 10 * n + k for k in range(n % 7)] for n in range(48)]
    stream = np.array([0, *(word for words in sentences for word in [*words, 0])])
    stream = np.append(stream, [0] * (-(len(stream) - 1) % (2 * optimiser.WINDOW)))
    ring = optimiser.shuffled(stream, np.random.default_rng(0))
    windows = np.array([*optimiser.windows(ring, 2, len(ring) // (2 * optimiser.WINDOW))])
    pairs = zip(windows[:, :-1].ravel(), windows[:, 1:].ravel(), strict=True)
    assert Counter(pairs) == Counter(zip(stream[:-1], stream[1:], strict=True))  # noqa: RUF007
    assert ring.tolist() != stream[:-1].tolist()
