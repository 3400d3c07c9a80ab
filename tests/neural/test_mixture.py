"""Interpolation, against mixing the two models' own probabilities by hand."""

import json
import math
from pathlib import Path

import numpy as np
import pytest

import tallygram
from support import TOY, run
from tallygram import TallygramError, TallygramWarning
from tallygram.neural import interpolate


def probabilities(model, path):
    lines = path.read_text("utf-8").splitlines()
    return np.array([10**score.log10 for line in lines for score in model.full_scores(line)])


def perplexity(first, second, weight):
    return math.exp(-np.log(weight * first + (1 - weight) * second).mean())


@pytest.mark.filterwarnings("error:the two models have different")
@pytest.mark.parametrize("weight", [0, 0.3, 1])
def test_probabilities_are_mixed_token_by_token(network, trigrams, texts, weight):
    parts = [probabilities(model, texts / "test") for model in (network, trigrams)]
    found = interpolate(network, trigrams, weight).evaluate_files(texts / "test")
    assert found.perplexity == pytest.approx(perplexity(*parts, weight), rel=1e-5)
    assert found.tokens == len(parts[0])


def test_the_tuned_weight_is_the_best_one(network, trigrams, texts):
    # Some lines break the rule that the network has learnt, so neither model is best alone.
    tuning = Path("tuning")
    tuning.write_text((texts / "tuning").read_text("utf-8") + "if a b then od\n" * 9, "utf-8")
    parts = [probabilities(model, tuning) for model in (network, trigrams)]
    best = min(np.linspace(0, 1, 1001), key=lambda weight: perplexity(*parts, weight))
    assert 0.1 < best < 0.9
    weight = interpolate(network, trigrams, tune=tuning).info()["weight"]
    assert weight == pytest.approx(best, abs=2e-3)

    options = ["--interpolate", trigrams.path, "--tune", tuning, "--format", "json"]
    printed = json.loads(run("perplexity", network.path, texts / "test", *options).stdout)
    parts = [probabilities(model, texts / "test") for model in (network, trigrams)]
    assert printed["perplexity"] == pytest.approx(perplexity(*parts, weight), rel=1e-4)


def test_different_vocabularies_still_give_one_distribution(network, toy_model):
    with pytest.warns(TallygramWarning, match="different vocabularies"):
        mixture = interpolate(network, toy_model, 0.4)
    for context in "", "if a", "Make it":
        following = dict(mixture.next_words(context, top=None))
        assert sum(following.values()) == pytest.approx(1, abs=1e-5)
        assert following.keys() >= {*TOY.split(), "then", "</s>"}
        for word, listed in ("then", "then"), ("work", "work"), ("zebra", "<unk>"):
            score = mixture.full_scores(f"{context} {word}", eos=False)[-1]
            assert score.log10 == pytest.approx(math.log10(following[listed]), abs=1e-4)
            assert score.oov == (word == "zebra")


def test_a_model_with_impossible_words_can_be_mixed(network, texts):
    counted = tallygram.train(texts / "training", order=2, smoothing="mle")
    Path("odd").write_text("then then if\n", "utf-8")
    assert counted.perplexity("then then if") == math.inf
    assert math.isfinite(interpolate(network, counted, tune="odd").perplexity("then then if"))


def test_what_cannot_be_mixed_is_refused(network, trigrams, toy_store, zipf_store):
    Path("empty").write_text("\n", "utf-8")
    for other, options, message in [
        (trigrams, {"weight": 1.5}, "from 0 to 1"),
        (trigrams, {"weight": math.nan}, "from 0 to 1"),
        (trigrams, {"weight": 0.5, "tune": "empty"}, "not both"),
        (trigrams, {"tune": "empty"}, "to tune on is empty"),
        (toy_store.model("stupid-backoff"), {}, "not probabilities"),
        (zipf_store.model("mle"), {}, "different tokenizer"),
        (toy_store.build(eos=False), {}, "sentence markers"),
    ]:
        with pytest.raises(TallygramError, match=message):
            interpolate(network, other, **options)
