from collections import Counter

import numpy as np
import pytest

import tallygram
from support import TOY, as_text, zipf_sentences
from tallygram.model.query.draws import Sampling

DRAWS = 4000


@pytest.fixture(scope="module")
def store():
    text = as_text(zipf_sentences(7, 150, 12)).replace("w3", "<unk>")
    return tallygram.count_texts([text], order=3, tokenizer="whitespace")


@pytest.mark.parametrize("smoothing", ["kneser-ney", "stupid-backoff", "mle"])
@pytest.mark.parametrize(
    "sampling", [Sampling(), Sampling(0.5), Sampling(2), Sampling(1, 4), Sampling(1, None, 0.7)]
)
def test_draws_follow_next_words(store, smoothing, sampling):
    model = store.build(smoothing=smoothing)
    ranked = [pair for pair in model.next_words("w1 w0", None) if pair[0] != "<unk>"]
    words, weights = zip(*ranked[: sampling.top_k], strict=True)
    shares = np.array(weights) ** (1 / sampling.temperature)
    before = (np.cumsum(shares) - shares) / shares.sum()
    shares = shares[before < sampling.top_p]
    expected = dict(zip(words, DRAWS * shares / shares.sum(), strict=False))
    state = np.array([1])
    draw = model.predictor.sample
    drawn = Counter(draw(["<s>", "w1", "w0"], 1, sampling, state)[0] for _ in range(DRAWS))
    assert drawn.keys() <= expected.keys()
    # Chi-square's 99.9th centile for 12 degrees of freedom, the most there are.
    assert sum((drawn[word] - mean) ** 2 / mean for word, mean in expected.items()) < 33


def test_whole_sentences_are_drawn_with_their_own_probability(toy_store):
    model = toy_store.build(smoothing="mle")
    drawn = Counter(model.generate(sentences=DRAWS, seed=0, separator="\n").split("\n"))
    for sentence, times in drawn.items():
        assert times / DRAWS == pytest.approx(10 ** model.score(sentence), abs=0.025)


def test_a_seed_repeats_and_markers_never_appear(store):
    for model in store.build(), store.model():
        text = model.generate("w0", sentences=30, seed=3)
        assert text == model.generate("w0", sentences=30, seed=3)
        assert text != model.generate("w0", sentences=30, seed=4)
        assert text.startswith("w0")
        assert "<" not in text


def test_generation_stops_where_nothing_can_follow():
    model = tallygram.count_texts(["One two, three."]).build(smoothing="mle", eos=False)
    assert model.generate() == "One two, three."
    assert model.generate(max_tokens=2) == "One two"


def test_suggestions_by_their_start():
    model = tallygram.count_texts([TOY], order=2).build(smoothing="mle")
    assert model.next_words("things", starts_with="we") == [("well", pytest.approx(1 / 3))]
