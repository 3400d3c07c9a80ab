"""Reading the text, training's options, and the file."""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import tallygram
from support import TOY, as_text, module, run, shrunk, zipf_sentences
from tallygram import TallygramError
from tallygram.elman import corpus
from tallygram.elman.file import read_network
from tallygram.text.inputs.reader import Reader
from tallygram.text.strings import Strings
from tallygram.text.tokenizers.tokenizer import Tokenizer

TINY = {"model": "elman", "dimensions": 4, "hidden": 4, "epochs": 1}


@pytest.fixture(autouse=True)
def packages():
    for package in "jax", "optax", "safetensors":
        module(package)


def written(text, name="text.txt"):
    Path(name).write_text(text, "utf-8")
    return name


def read(text, tokenizer="whitespace"):
    return corpus.read_corpus(Reader(Tokenizer(tokenizer)), [written(text)], False)


def spelled(text):
    return text.words.take(text.ids).tolist()


@pytest.mark.parametrize("tokenizer", ["words", "whitespace"])
def test_the_stream_does_not_depend_on_where_text_is_cut(tokenizer):
    sentences = [*zipf_sentences(0, 20), ["long"] * 200, ["<unk>", "end"]]
    with shrunk(passage=64, window=16):
        text = read(as_text(sentences) + "<s> wrapped </s>\n", tokenizer)
    ended = [token for words in [*sentences, ["wrapped"]] for token in [*words, "</s>"]]
    assert spelled(text) == ["</s>", *ended]


def test_the_vocabulary_is_the_commonest_words_and_the_rest_are_unknown():
    sentences = zipf_sentences(1, 200)
    counts = Counter(word for words in sentences for word in words)
    expected = sorted(counts, key=lambda word: (-counts[word], word))[:50]
    text = read(as_text(sentences))
    vocabulary = corpus.choose_vocabulary(text, 50, None)
    assert vocabulary.words.tolist() == ["</s>", "<unk>", *expected]
    assert vocabulary.words.take(text.stream(vocabulary)).tolist() == [
        word if word in [*expected, "</s>"] else "<unk>" for word in spelled(text)
    ]
    listed = corpus.choose_vocabulary(text, 50, Strings.of(["w3", "w0", "absent"]))
    assert listed.words.tolist() == ["</s>", "<unk>", "w0", "w3"]


@pytest.mark.parametrize("separator", ["\n", " "])
def test_validation_text_is_kept_out_of_training(separator):
    words = [f"w{number}" for number in range(200)]
    training, held_out = map(spelled, corpus.hold_out(read(separator.join(words))))
    assert sorted(word for word in training + held_out if word != "</s>") == sorted(words)
    assert len(set(held_out) - {"</s>"}) == 10
    assert {training[0], training[-1], held_out[0], held_out[-1]} == {"</s>"}


def test_training_stops_early_keeps_the_best_epoch_and_repeats_with_its_seed():
    options = TINY | {"epochs": 30, "learning_rate": 0.05, "validation": written("c b a\n", "v")}
    model, again = (tallygram.train(written("a b c\n" * 100), **options) for _ in range(2))
    info = model.info()
    perplexities = info["validation_perplexities"]
    assert len(perplexities) == info["best_epoch"] + 2 < 30
    assert model.perplexity("c b a") == pytest.approx(min(perplexities), rel=1e-4)
    assert again.info() == info


def test_embeddings_start_from_vectors_and_serve_as_vectors():
    from tallygram import vectors

    written("3 2\nMake 3 4\nLet -4 3\nabsent 1 1\n", "start.vec")
    options = {"model": "elman", "hidden": 4, "epochs": 1, "vectors": "start.vec"}
    tallygram.train(written(TOY), "network", learning_rate=1e-9, **options)
    learnt = vectors.load("network")
    rows = np.array([learnt["Make"], learnt["Let"]])
    assert rows * 5 / np.linalg.norm(rows[0]) == pytest.approx(np.array([[3, 4], [-4, 3]]), 1e-3)
    with pytest.raises(TallygramError, match="have 2 dimensions"):
        tallygram.train("text.txt", dimensions=3, **options)
    with pytest.raises(TallygramError, match="none of the network's words"):
        tallygram.train("text.txt", lowercase=True, **options)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "no words in"),
        ("a b c", {}, "too few"),
        ("<unk> " * 50, {}, "no word to put"),
        (TOY + "a <s> b", {"tokenizer": "whitespace"}, "--skip-markers"),
        (TOY, {"order": 3}, "--order does not apply"),
        (TOY, {"eos": False}, "--no-eos does not apply"),
        (TOY, {"min_count": 2}, "--vocabulary-size"),
        (TOY, {"hidden": 0}, "hidden must be"),
        (TOY, {"vocabulary_size": 0}, "vocabulary-size must be"),
        (TOY, {"dropout": 1}, "dropout must be"),
        (TOY, {"learning_rate": float("nan")}, "learning-rate must be"),
        (TOY, {"validation": "missing.txt"}, "missing.txt"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(text, options, message):
    with pytest.raises(TallygramError, match=message):
        tallygram.train(written(text), "network", **TINY | options)
    assert [path.name for path in Path().iterdir()] == ["text.txt"]


def test_too_much_text_is_refused(monkeypatch):
    monkeypatch.setattr(corpus, "MOST_TOKENS", 30)
    with pytest.raises(TallygramError, match="at most 30 tokens"):
        tallygram.train(written(TOY), **TINY)


def test_only_training_needs_jax(network, monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    assert tallygram.load(network.path).score("if a") == network.score("if a")
    with pytest.raises(TallygramError, match=r"\[neural\] extra"):
        tallygram.train(written(TOY), **TINY)


def test_only_a_network_is_replaced_and_only_by_force(network):
    with pytest.raises(TallygramError, match="use --force"):
        tallygram.train(written(TOY), network.path, **TINY)
    with pytest.raises(TallygramError, match="will not be replaced"):
        tallygram.train("text.txt", written("On tallygram-elman", "notes"), force=True, **TINY)


def test_every_cut_and_flipped_bit_is_noticed(network):
    data = Path(network.path).read_bytes()
    places = [*range(0, 700, 3), *range(700, len(data), 97), len(data) - 1]
    for place in places:
        for damaged in data[:place], data[:place] + bytes([data[place] ^ 4]) + data[place + 1 :]:
            Path("damaged").write_bytes(damaged)
            with pytest.raises(TallygramError, match=r"damaged (is|has) "):
                read_network("damaged")
    Path("newer").write_bytes(data.replace(b'"version":"2"', b'"version":"9"'))
    with pytest.raises(TallygramError, match="upgrade tallygram"):
        tallygram.load("newer")


def test_the_command_replaces_a_network_with_one_that_others_read(network):
    Path("network").write_bytes(Path(network.path).read_bytes())
    arguments = ["--model", "elman", "--epochs", 2, "--hidden", 5, "--lowercase", "--force"]
    assert "Epoch 2/2" in run("train", "-", "-o", "network", *arguments, stdin=TOY).stderr
    tallygram.verify("network")
    assert tallygram.info("network")["hidden"] == 5
    assert not any(score.oov for score in tallygram.load("network").full_scores("MAKE IT"))
    with pytest.raises(TallygramError, match="--order does not apply"):
        tallygram.load("network", order=2)
