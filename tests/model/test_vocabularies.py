"""Closed vocabularies, and the pieces and ids of subword tokenizers."""

from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tallygram
from reference import UNK, read_arpa
from support import TOY, as_text, corpora, rows_of, run, shrunk, tokens, zipf_sentences
from tallygram.api.counts import count_ids


def trained(sentences, order, **options):
    store = tallygram.count_texts([as_text(sentences)], order=order, tokenizer="whitespace")
    store.build("a.arpa", force=True, **options)
    return read_arpa(Path("a.arpa").read_text("utf-8"))


@given(corpora, st.integers(1, 4), st.integers(1, 4) | st.sets(tokens, min_size=1), st.data())
def test_a_closed_vocabulary_equals_mapping_the_text(sentences, order, closed, data):
    options = data.draw(st.sampled_from([{}, {"smoothing": "witten-bell"}, {"eos": False}]))
    counts = Counter(word for sentence in sentences for word in sentence if word != UNK)
    listed = closed
    if isinstance(closed, int):
        listed = set(sorted(counts, key=lambda word: (-counts[word], word))[:closed])
    by_hand = [[word if word in listed else UNK for word in sentence] for sentence in sentences]
    unseen = listed - {*counts, UNK}
    # A word that was never seen only takes a share of the uniform distribution.
    size = len(listed | {UNK}) + options.get("eos", True)
    expected = trained(by_hand, order, vocab_pad=size, **options)
    rows = trained(sentences, order, closed_vocabulary=closed, **options)
    assert rows.keys() - expected.keys() == {(word,) for word in unseen}
    assert {ngram: rows[ngram] for ngram in expected} == expected
    unigrams = [10**p for ngram, (p, _) in rows.items() if len(ngram) == 1 and ngram != ("<s>",)]
    assert sum(unigrams) == pytest.approx(1, abs=1e-5)


def test_the_commonest_words_are_found_across_row_groups():
    sentences = zipf_sentences(0, 100)
    counts = Counter(word for sentence in sentences for word in sentence)
    with shrunk(group=7):
        rows = trained(sentences, 1, closed_vocabulary=50)
    expected = sorted(counts, key=lambda word: (-counts[word], word))[:50]
    assert {word for (word,) in rows} == {*expected, "<s>", "</s>", UNK}


def test_imported_and_dated_counts_can_be_closed():
    Path("counts.tsv").write_text("a\t9\nb\t4\nc\t3\na b\t4\na c\t2\na a\t2\n")
    model = tallygram.import_counts("counts.tsv").build(closed_vocabulary=1, smoothing="mle")
    assert dict(model.next_words("a", None)).keys() == {"a", UNK}
    assert 10 ** model.full_scores("a c", False, False)[1].log10 == pytest.approx(6 / 9)
    Path("1900.txt").write_text("a a b\n")
    Path("2000.txt").write_text("b b b c\n")
    store = tallygram.count(["1900.txt", "2000.txt"], order=2, year_pattern=r"(\d{4})\.txt")
    for years, word in (None, "b"), ("1900-1950", "a"):
        model = store.build(closed_vocabulary=1, years=years)
        assert [known for known in "abc" if known in model] == [word]


@pytest.mark.parametrize("min_count", [1, 2])
@pytest.mark.parametrize("smoothing", ["kneser-ney", "witten-bell", "stupid-backoff"])
def test_a_listed_word_is_possible_though_never_seen(smoothing, min_count):
    store = tallygram.count_texts([TOY], order=3, min_count=min_count)
    model = store.build(closed_vocabulary=["Let", "it", "zebra", "don’t"], smoothing=smoothing)
    words = dict(model.next_words("Let", None))
    assert words.keys() == {"Let", "it", "zebra", "don't", "</s>", UNK}
    assert sum(words.values()) == pytest.approx(1, abs=1e-5)
    assert 1e-4 < words["zebra"] < words["it"]


def test_the_command_takes_a_file_or_a_number(toy_store):
    Path("words.csv").write_text("\ufeffword,count\r\nLet,9\r\nMake,8\r\n", "utf-8")
    for closed in "words.csv", 2:
        run("build", toy_store.path, "-o", f"{closed}.tgm", "--closed-vocabulary", closed)
        model = tallygram.load(f"{closed}.tgm")
        assert [word in model for word in ("Let", "Make", "it")] == [True, True, False]


def test_closed_vocabularies_that_are_refused(toy_store, toy_model):
    for source, options, message in (
        (toy_store, {"closed_vocabulary": 0}, "1 or more"),
        (toy_store, {"closed_vocabulary": []}, "no words"),
        (toy_store, {"closed_vocabulary": 2, "vocabulary": ["it"]}, "not both"),
        (toy_model.path, {"closed_vocabulary": 2}, "not counts"),
    ):
        with pytest.raises(tallygram.TallygramError, match=message):
            tallygram.build(source, **options)


@pytest.mark.parametrize(("min_count", "prune"), [(1, 0), (2, 0), (1, 1)])
def test_a_subword_model_knows_every_piece(subwords, min_count, prune):
    name, size, *_ = subwords
    store = tallygram.count_texts([TOY], order=3, tokenizer=name, min_count=min_count)
    model = store.build(prune=[prune])
    assert model.info()["vocabulary"] == size + 2
    assert not any(score.oov or score.log10 < -9 for score in model.full_scores("Quiz it"))
    assert sum(p for _, p in model.next_words("Let", None)) == pytest.approx(1, abs=1e-5)


def test_a_piece_is_found_by_its_text(subwords):
    name, _, piece, _ = subwords
    model = tallygram.count_texts([TOY], order=3, tokenizer=name).build()
    assert (model.token_text(piece), model.token_text("</s>")) == (" it", "")
    for start in "i", " i", piece:
        found = model.next_words("Let", None, starts_with=start)
        assert found[0] == (piece, dict(model.next_words("Let"))[piece])
        assert ("i" in dict(found)) == (start == "i")
        assert all(model.token_text(word).lstrip().startswith("i") for word, _ in found)


def test_ids_count_and_score_as_their_text_does(subwords):
    name, size, _, encode = subwords
    lines = [*TOY.splitlines(), ""]
    ids, store = list(map(encode, lines)), tallygram.count_texts(lines, order=3, tokenizer=name)
    for given_ids in ids, map(np.uint16, ids), pa.array(ids):
        from_ids = count_ids(given_ids, order=3, tokenizer=name)
        assert rows_of(from_ids) == rows_of(store)
    model = from_ids.build()
    assert model.score_ids(ids).tolist() == store.build().score_batch(lines).tolist()
    assert model.score_ids(ids[:1], eos=False) == pytest.approx(model.score(lines[0], eos=False))
    for wrong in -100, size:
        with pytest.raises(tallygram.TallygramError, match=f"no piece with id {wrong}"):
            model.score_ids([[1, wrong]])


def test_ids_without_a_tokenizer_are_their_digits(toy_model):
    store = count_ids(np.array([[7, 50000, 7], [7, 7, 0]]), order=2)
    assert (store.count("7"), store.count("50000 7")) == (4, 1)
    model = store.build()
    assert model.score_ids([[7, 3], []]).tolist() == model.score_batch(["7 3", ""]).tolist()
    for wrong in [1, 2], [[1.5]], ["7"], [[[1], [1, 2]]], [None], 7:
        with pytest.raises(tallygram.TallygramError, match="item 1 is not a sequence"):
            count_ids(wrong)
    with pytest.raises(tallygram.TallygramError, match="has no ids"):
        toy_model.score_ids([[1]])
