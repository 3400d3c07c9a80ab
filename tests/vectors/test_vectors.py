"""Word vectors: the pairs, the draws, what is learnt, the queries and the files."""

import json
import random
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import tallygram
from support import as_text, module, run, zipf_sentences
from tallygram import TallygramError, vectors
from tallygram.errors import TallygramWarning
from tallygram.store.unigrams import commonest_words, unigrams
from tallygram.vectors.alias_table import Urn
from tallygram.vectors.pairs import Learning, kept_shares, read_pairs

WORDS = ["man", "king", "woman", "queen", "don't", "naïve\u00a0x", "tallygram-elman"]
MATRIX = np.random.default_rng(0).normal(size=(len(WORDS), 5)).astype(np.float32)


@pytest.fixture(scope="module")
def grid_store():
    """The word "r1c2" stands among clues to row 1 and column 2."""
    generator, sentences = random.Random(0), []
    for _ in range(8000):
        row, column, one, other = (generator.randrange(4) for _ in range(4))
        sentences.append([f"row{row}x{one}", f"r{row}c{column}", f"column{column}x{other}"])
    return tallygram.count_texts([as_text(sentences)], order=2)


def pair_weights(store, most):
    tables, weights = store.current.tables, Counter()
    words, counts = commonest_words(unigrams(tables), 10_000, ["<s>", "</s>"], 5)
    how = Learning(8, window=3, negative=5, workers=2, random=np.random.default_rng(0))
    pairs = read_pairs(tables, words, kept_shares(counts, 0.01), most, how, lambda rows: None)
    assert len(pairs.keys) <= most
    for key, weight in zip(pairs.keys.tolist(), pairs.weights.tolist(), strict=True):
        weights[words[key >> 32], words[key & 0xFFFFFFFF]] += weight
    return weights


def test_pairs_are_those_of_a_window_over_the_text(zipf_store):
    sentences, expected = zipf_sentences(0, 4000, 2000), Counter()
    counts = Counter(word for sentence in sentences for word in sentence)
    counts = {word: count for word, count in counts.items() if count >= 5}
    limit = 0.01 * sum(counts.values())
    kept = {word: min(((n / limit) ** 0.5 + 1) * limit / n, 1) for word, n in counts.items()}
    for sentence in sentences:
        for distance in 1, 2, 3:
            for left, right in zip(sentence, sentence[distance:], strict=False):
                if left in kept and right in kept:
                    expected[left, right] += kept[left] * kept[right] * (4 - distance) / 3
    assert pair_weights(zipf_store, 1 << 20) == pytest.approx(expected, rel=1e-4)
    thinned = pair_weights(zipf_store, 3000)
    assert thinned.keys() < expected.keys()
    assert thinned.total() == pytest.approx(expected.total(), rel=0.01)
    shares = [sum(n for (a, _), n in pairs.items() if a == "w0") for pairs in (thinned, expected)]
    assert shares[0] == pytest.approx(shares[1], rel=0.15)


@pytest.mark.parametrize("power", [0, 1, 8])
@pytest.mark.parametrize("size", [1, 2, 500])
def test_draws_follow_the_weights(size, power):
    weights = np.random.default_rng(size).random(size, np.float32) ** power
    drawn = np.bincount(Urn.of(weights.copy()).draws(1 << 39, 200_000), minlength=size)
    assert drawn == pytest.approx(200_000 * weights / weights.sum(), abs=6, rel=0.01)


@pytest.mark.parametrize("workers", [1, 2])
def test_neighbours_and_analogies_are_learnt(grid_store, workers):
    learnt = vectors.embed(grid_store, dimensions=20, sample=0, epochs=20, workers=workers)
    for n in range(4):
        nearest = {word for word, _ in learnt.similar(f"row{n}x0", 3)}
        assert nearest == {f"row{n}x{other}" for other in (1, 2, 3)}
    for row in 1, 2, 3:
        for column in 1, 2, 3:
            assert learnt.analogy("r0c0", f"r{row}c0", f"r0c{column}")[0][0] == f"r{row}c{column}"


def test_a_seed_fixes_the_vectors(grid_store):
    first, again, other = (vectors.embed(grid_store, seed=s, workers=1).matrix for s in (1, 1, 2))
    assert (first == again).all() and not (first == other).all()


def test_a_cut_store_and_a_limit_on_words():
    store = tallygram.count_texts([as_text(zipf_sentences(0, 500))], order=3, min_count=3)
    assert vectors.embed(store, max_words=3).words == ["w0", "w1", "w2"]


def test_imported_counts_that_skip_an_order():
    Path("gap.tsv").write_text("a\t9\nb\t7\na b\t6\na b a b\t5\n")
    Path("pairs.tsv").write_text("a b\t6\n")
    for name in "gap", "pairs":
        run("import", "counts", f"{name}.tsv", "-o", name)
    learnt = vectors.embed("gap", workers=1)
    assert learnt.words == ["a", "b"]
    assert (learnt.matrix == vectors.embed("gap", window=1, workers=1).matrix).all()
    with pytest.raises(TallygramError, match="no 1-grams; count or import both"):
        vectors.embed("pairs")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": 2}, "no 3-grams"),
        ({"min_count": 10**6}, "lower --min-count"),
        ({"dimensions": 0}, "dimensions must"),
        ({"sample": float("nan")}, "sample must"),
    ],
)
def test_bad_options(grid_store, options, message):
    with pytest.raises(TallygramError, match=message):
        vectors.embed(grid_store, **options)


@pytest.mark.parametrize("name", ["words.vec", "words.bin", "words.txt.gz", "words.bin.gz"])
def test_files_read_back_exactly_and_damage_is_reported(name):
    vectors.write(name, WORDS, MATRIX)
    loaded = vectors.load(name)
    assert loaded.words == WORDS and (loaded.matrix == MATRIX).all()
    intact = Path(name).read_bytes()
    # A cut within the last decimal gets a warning instead.
    for size in range(intact.rindex(b" ") + 2 if name == "words.vec" else len(intact) - 1):
        Path(name).write_bytes(intact[:size])
        with pytest.raises(TallygramError, match=name):
            vectors.load(name)


@pytest.mark.parametrize(
    "content",
    [b"2 2\na 1 2\nb 1\n", b"2 2\na 1 2\nb 1 nan\n", b"2 2\na 1 2\n\xff 1 2\n", b"2 2\na 1 2\nb\n"],
)
def test_bad_rows(content):
    Path("words.vec").write_bytes(content)
    with pytest.raises(TallygramError, match="damaged"):
        vectors.load("words.vec")


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf2 2\r\na 1.5 2\r\nb 3 -4\r\n",
        b"2 2\na  1.5   2 \nb  3\t-4 \n\n",
        b"a 1.5 2\nb 3 -4\n",
    ],
    ids=["notepad", "padded", "glove"],
)
def test_files_as_people_save_them(content):
    Path("words.vec").write_bytes(content)
    loaded = vectors.load("words.vec")
    assert (loaded.words, loaded.matrix.tolist()) == (["a", "b"], [[1.5, 2], [3, -4]])


def test_no_last_line_break_is_read_with_a_warning():
    Path("words.vec").write_bytes(b"2 2\na 1.5 2\nb 3 -4")
    with pytest.warns(TallygramWarning, match="last number may be cut short"):
        assert vectors.load("words.vec").matrix.tolist() == [[1.5, 2], [3, -4]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"the 120\nof 80\n", "not a word2vec file"),
        (b"the 1900 120\nof 1900 80\n", "not a word2vec file"),
        (b"1 2\ncaf\xe9 1 2\n", "not UTF-8 .the word b'caf"),
    ],
)
def test_other_files_are_refused_with_the_cause(content, message):
    Path("words.vec").write_bytes(content)
    with pytest.raises(TallygramError, match=message):
        vectors.load("words.vec")


def test_what_is_not_written():
    vectors.write("words.vec", WORDS, MATRIX)
    Path("notes.txt").write_text("mine\n")
    for arguments, message in [
        (("words.vec", WORDS, MATRIX), "--force"),
        (("notes.txt", WORDS, MATRIX, True), "will not be replaced"),
        (("new.vec", ["a b"], MATRIX[:1]), "cannot hold"),
        (("new.vec", WORDS, MATRIX[:1]), "a row for each"),
        (("new.vec", WORDS, MATRIX * np.inf), "finite"),
    ]:
        with pytest.raises(TallygramError, match=message):
            vectors.write(*arguments)
    vectors.write("words.vec", WORDS[:1], MATRIX[:1], force=True)
    assert vectors.load("words.vec").words == ["man"]


@pytest.mark.parametrize("name", ["words.vec", "words.bin"])
def test_gensim_agrees(name):
    binary = name.endswith(".bin")
    vectors.write(name, WORDS, MATRIX)
    theirs = module("gensim.models").KeyedVectors.load_word2vec_format(name, binary=binary)
    theirs.save_word2vec_format("theirs", binary=binary)
    ours = vectors.load("theirs")
    assert ours.words == WORDS and (ours.matrix == MATRIX).all()
    assert dict(ours.similar("king", 3)) == pytest.approx(dict(theirs.most_similar("king", topn=3)))
    assert len(ours.similar("king", 0)) == len(theirs) - 1
    expected = dict(theirs.most_similar(["king", "woman"], ["man"]))
    assert dict(ours.analogy("man", "king", "woman")) == pytest.approx(expected, abs=1e-6)


def test_words_are_found_as_a_tokenizer_would_spell_them():
    space = vectors.Vectors(WORDS, MATRIX)
    assert space.similar("Don’t") == space.similar("don't")
    with pytest.raises(TallygramError, match="'duke' has no vector"):
        space.similar("duke")


def test_the_summary_of_one_word():
    store = tallygram.count_texts(["a a a a a a"], order=2)
    summary = run("embed", store.path, "-o", "one.vec", "--dimensions", 1).stderr
    assert "one.vec: 1 word in 1 dimension (" in summary


def test_commands(grid_store):
    run("embed", grid_store.path, "-o", "words.vec", "--dimensions", 12)
    loaded = vectors.load("words.vec")
    for command, *words in ["similar", "r0c0"], ["analogy", "r0c0", "r1c0", "r0c1"]:
        row = json.loads(run(command, "words.vec", *words, "--top", 1, "--format", "json").stdout)
        word, similarity = getattr(loaded, command)(*words)[0]
        assert row == {"word": word, "similarity": pytest.approx(similarity)}
