"""The index against plain Python and against the store."""

import json
import pickle
import random
from collections import Counter
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tallygram
import tallygram.index
from support import ROOT, TOY, as_text, rows_of, run, shrunk, zipf_sentences
from tallygram import TallygramError
from tallygram.text_index.layout import Shard
from tallygram.text_index.suffix_sort import sort_suffixes

tokens = st.sampled_from(["a", "a", "a", "b", "b", "c", "é", "!", "<unk>"])
corpora = st.lists(st.lists(tokens, max_size=9), min_size=1, max_size=25).filter(any)


def indexed(text, shard=1 << 30, **options):
    Path("text.txt").write_text(text, "utf-8")
    with mock.patch("tallygram.text_index.layout.MOST_TOKENS", shard):
        return tallygram.index.build("text.txt", "index", force=True, **options)


def all_ngrams(sentences):
    marked = [("<s>", *sentence, "</s>") for sentence in sentences]
    return Counter(s[i:j] for s in marked for i in range(len(s)) for j in range(i + 1, len(s) + 1))


@pytest.mark.parametrize("words", [4, 70_000, 1 << 22])
def test_suffixes_are_sorted_to_the_end_of_their_sequence(words):
    generator = random.Random(words)
    sentences = [generator.choices([2, 3, words - 1], k=generator.randrange(30)) for _ in range(80)]
    sentences += [[3] * 400, [3] * 300, [2, 3] * 150, *sentences[:20]]
    ids = [word for sentence in sentences for word in (1, *sentence, 0)]
    with mock.patch("tallygram.text_index.suffix_sort.PIECE_KEYS", 200):
        suffixes, _ = sort_suffixes(np.array(ids, np.int32), Shard(len(ids), words), workers=3)
    assert suffixes.tolist() == sorted(range(len(ids)), key=lambda i: ids[i : ids.index(0, i) + 1])


@given(corpora, st.sampled_from([11, 40, 1000]))
def test_counts_of_every_length(sentences, shard):
    index = indexed(as_text(sentences), shard, tokenizer="whitespace")
    expected = all_ngrams(sentences)
    phrases = [*expected, *((*ngram, word) for ngram in expected for word in ("a", "<s>", "new"))]
    assert index.count_batch(phrases).tolist() == [expected[phrase] for phrase in phrases]


@pytest.mark.parametrize(
    ("tokenizer", "split"),
    [("words", "sentences"), ("whitespace", "lines"), ("chars", "lines"), ("words", "documents")],
)
def test_counts_and_totals_equal_the_stores(tokenizer, split):
    text = "".join(" ".join(s).capitalize() + ".\n" * (len(s) % 3) for s in zipf_sentences(1, 300))
    options = {"tokenizer": tokenizer, "split": split}
    with shrunk(passage=300, window=200):
        index = indexed(text, 3000, **options)
    store = tallygram.count("text.txt", "counts", **options)
    rows = rows_of(store)
    assert index.count_batch(list(rows)).tolist() == list(rows.values())
    assert index.totals == store.totals


@pytest.mark.parametrize("option", [{}, {"ignore_case": True}, {"words_only": True}])
def test_lookup_equals_the_stores(option):
    sentences = zipf_sentences(2, 400, 30)
    index = indexed(as_text(sentences).replace("w3", "W1").replace("w4", ","), 900)
    store = tallygram.count("text.txt", "counts")
    patterns = "*", "w1 *", "* w1 *", "* * * *", "<s> * w2", "* </s>", "</s> *", "w1 w1", "no w1"
    with mock.patch("tallygram.text_index.patterns.BATCH_RANGES", 200):
        for pattern in patterns:
            for top in 3, None:
                expected = store.lookup_rows(pattern, top, **option)
                found = index.lookup_rows(pattern, top, **option)
                assert [row[:2] for row in found] == [row[:2] for row in expected]
                assert [row[2] for row in found] == pytest.approx([row[2] for row in expected])


@pytest.mark.parametrize("passage", [100, 1 << 19])
def test_concordance_gives_sources_sentences_and_contexts(passage):
    books = {f"books/{n}.txt": zipf_sentences(n, size, 20) for n, size in enumerate([40, 0, 1, 30])}
    Path("books").mkdir()
    expected = []
    for name, sentences in books.items():
        Path(name).write_text(as_text(sentences))
        tokens, start = [word for sentence in sentences for word in sentence], 0
        for number, sentence in enumerate(sentences, 1):
            for place in range(start, start + len(sentence) - 1):
                if tokens[place] == "w1":
                    sides = tokens[:place][-4:], tokens[place : place + 2], tokens[place + 2 :][:4]
                    expected.append((str(Path(name)), None, number, *map(" ".join, sides)))
            start += len(sentence)
    with (
        mock.patch("tallygram.text_index.layout.MOST_TOKENS", 90),
        shrunk(passage=passage, window=80),
    ):
        index = tallygram.index.build("books", "books/index")
        index = tallygram.index.build("books", "books/index", force=True)
    found = index.concordance("W1 *", None, width=4, ignore_case=True)
    assert [row for row in found if "</s>" not in row.match] == expected
    few = index.concordance("w1 *", 5, width=4)
    assert (len(few), few.total) == (5, len(found))
    assert few == [line for line in found if line in few]
    assert index.concordance("w1", 1, width=0)[0][3:] == ("", "w1", "")
    assert index.concordance("unseen") == []


@given(corpora, corpora, st.integers(1, 3))
def test_overlap_finds_every_longest_span(corpus, text, least):
    index, known = indexed(as_text(corpus), 30, tokenizer="whitespace"), all_ngrams(corpus)
    text = [*text, [*corpus[0], "new", *corpus[-1]]]
    expected = [
        (number, i + 1, j - i, known[tuple(s[i:j])], " ".join(s[i:j]))
        for number, s in enumerate(text, 1)
        for i in range(len(s))
        for j in range(i + least, len(s) + 1)
        if tuple(s[i:j]) in known
        and (i == 0 or tuple(s[i - 1 : j]) not in known)
        and (j == len(s) or tuple(s[i : j + 1]) not in known)
    ]
    overlap = index.overlap(as_text(text), least)
    assert [(*span[2:6], span.text) for span in overlap.spans] == expected
    copied = {(number, start + i) for number, start, size, *_ in expected for i in range(size)}
    assert (overlap.tokens, overlap.copied) == (sum(map(len, text)), len(copied))


@pytest.mark.parametrize("words", [1, 50])
def test_a_long_copy_is_one_span(words):
    text = " ".join(f"w{n}" for n in random.Random(0).choices(range(words), k=5000))
    index = indexed(f"{text}\n{text}\n")
    with shrunk(passage=500, window=200):
        (span,) = index.overlap(f"new {text} new").spans
    assert span[2:7] == (1, 2, 5000, 2, "text.txt")


@pytest.mark.parametrize("phrase", ["a ", "a b ", "a a b "])
def test_a_run_longer_than_the_corpus_has_is_covered_by_few_spans(phrase):
    found = indexed(phrase * 300).overlap(f"new {phrase * 5000} new")
    assert found.copied == found.tokens - 2
    assert {span.tokens for span in found.spans} == {300 * len(phrase.split())}
    assert len(found.spans) < 40


@pytest.mark.parametrize("seed", range(5))
def test_thinned_spans_cover_what_all_of_them_do(seed):
    generator = random.Random(seed)
    corpus, text = ("".join(generator.choices("ab", [30, 1], k=600)) for _ in range(2))
    index = indexed(" ".join(corpus))
    for least in 5, 30, 60:
        starts = [i for i in range(len(text) - least + 1) if text[i : i + least] in corpus]
        expected = {i + n for i in starts for n in range(least)}
        spans = index.overlap(" ".join(text), least).spans
        assert {span.start - 1 + n for span in spans for n in range(span.tokens)} == expected


@pytest.mark.parametrize("passage", [60, 1 << 19])
def test_records_are_named_by_their_own_numbers(passage):
    def write(name, texts):
        Path(name).write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))

    Path("in").mkdir()
    texts = [f"r{n} one\nr{n} two\n" * (1 + 40 * (n == 7)) + f"end of r{n}" for n in range(1, 60)]
    texts[2:4] = None, ""
    write("in/a.jsonl", ["lone"]), write("in/b.jsonl", texts), write("text.jsonl", texts[::-1])
    Path("in/c.txt").write_text("some\nplain text\n")
    with shrunk(passage=passage, window=50):
        index = tallygram.index.build("in", "index", split="lines")
        spans = [span for part in index.overlap_files("text.jsonl", 3) for span in part.spans]
    numbers = [(n, 83 if n == 7 else 3) for n in range(59, 0, -1) if n not in (3, 4)]
    source = str(Path("in/b.jsonl"))
    assert [(*span[:3], *span[6:]) for span in spans] == [
        ("text.jsonl", 60 - n, sentence, source, n, sentence, f"end of r{n}")
        for n, sentence in numbers
    ]
    assert index.concordance("r51 one") == [(source, 51, 1, "", "r51 one", "r51 two end of r51")]
    assert [index.concordance(word)[0][1:3] for word in ("lone", "plain")] == [(1, 1), (None, 2)]


def test_an_index_of_version_1_names_files_and_their_sentences():
    index = tallygram.index.open(ROOT / "tests/released/v1/index")
    rows = index.concordance("<s>", None)
    assert [row[1:3] for row in rows] == [(None, n + 1) for n in range(index.totals.sentences)]


def plain_probability(known, history, word):
    """The formula in the manual."""
    unigrams = {"<unk>": 1} | {g[0]: n for g, n in known.items() if len(g) == 1 and g != ("<s>",)}
    probability = unigrams[word] ** 0.75 / sum(count**0.75 for count in unigrams.values())
    levels = {}
    for length in range(1, len(history) + 1):
        if count := known[history[-length:]]:
            levels.setdefault(count, []).append(length)
    for count, lengths in levels.items():
        trust = count / (count + 4 * count**0.7 * lengths[0] / len(lengths) ** 1.25)
        share = known[(*history[-lengths[-1] :], word)] / count
        probability = trust * share + (1 - trust) * probability
    return probability


@given(corpora, st.sampled_from([11, 1000]), st.sampled_from([None, 1, 3]))
def test_scores_follow_the_formula_and_sum_to_one(sentences, shard, order):
    model = indexed(as_text(sentences), shard, tokenizer="whitespace").model(order=order)
    known, words = all_ngrams(sentences), [*sentences[0], "a", "new", *sentences[-1]]
    tokens = ("<s>", *(word if (word,) in known else "<unk>" for word in words), "</s>")
    for place, score in enumerate(model.full_scores(" ".join(words)), 1):
        history = tokens[max(place + 1 - (order or 99), 0) : place]
        expected = plain_probability(known, history, tokens[place])
        following = dict(model.next_words(" ".join(words[: place - 1]), top=None))
        assert 10**score.log10 == pytest.approx(expected, rel=1e-4)
        assert following[tokens[place]] == pytest.approx(expected, rel=1e-4)
        assert sum(following.values()) == pytest.approx(1, rel=1e-4)


def test_mle_uses_only_the_longest_match():
    model = indexed(TOY).model("mle")
    assert dict(model.next_words("Make it")) == pytest.approx({"work": 0.5, "go": 0.5})
    assert dict(model.next_words("see it")) == pytest.approx({"go": 0.6, "work": 0.4})
    assert model.score("Make it see") == -np.inf
    assert [score.matched for score in model.full_scores("Let me see")] == [2, 3, 4, 5]
    assert {model.generate(seed=seed) for seed in range(30)} <= set(TOY.splitlines())


def test_pickling_and_closing():
    with indexed(TOY) as index:
        assert pickle.loads(pickle.dumps(index)).count("it go") == 3
        model = pickle.loads(pickle.dumps(tallygram.load("index", smoothing="mle", order=2)))
        assert (model.smoothing, model.order) == ("mle", 2)
        assert "go" in model and "stop" not in model
    with pytest.raises(TallygramError, match="closed"):
        index.count("it")


@pytest.mark.parametrize("name", ["index.json", "names.npz", "shards.bin"])
def test_damage_is_reported_and_never_crashes(name):
    indexed(as_text(zipf_sentences(0, 60, 20)), 200).close()
    path, generator = Path("index", name), random.Random(0)
    intact = path.read_bytes()
    for size in 0, len(intact) // 2:
        path.write_bytes(intact[:size])
        with pytest.raises(TallygramError, match=name):
            tallygram.index.open("index")
    for _ in range(25):
        start = generator.randrange(len(intact) - 60)
        path.write_bytes(intact[:start] + generator.randbytes(60) + intact[start + 60 :])
        with pytest.raises(TallygramError, match=name), tallygram.index.open("index") as index:
            index.lookup("* * *"), index.concordance("* w1", None), index.overlap("w1 w2 w1", 1)
            index.model().generate(seed=0), index.model("mle").score("w1 w2 w1")
            index.verify()


def test_a_newer_version_is_refused():
    indexed(TOY)
    manifest = Path("index/index.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": 99}))
    with pytest.raises(TallygramError, match="newer tallygram"):
        tallygram.index.open("index")


def test_only_our_own_folder_is_replaced_and_only_by_a_whole_index():
    indexed(TOY)
    with pytest.raises(TallygramError, match="--force"):
        tallygram.index.build("text.txt", "index")
    for text, message in ("\n", "no text"), ("a " * 50, "sequence of over 20"):
        with pytest.raises(TallygramError, match=message):
            indexed(text, 20)
    assert tallygram.index.open("index").count("it go") == 3
    assert sorted(path.name for path in Path().iterdir()) == ["index", "text.txt"]
    Path("index/notes.txt").write_text("mine")
    with pytest.raises(TallygramError, match="would delete notes"):
        indexed(TOY)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda index: index.count(" "), "no tokens"),
        (lambda index: index.count_batch("it go"), "such as a list"),
        (lambda index: index.lookup(""), "no tokens"),
        (lambda index: index.concordance("it", -1), "top must"),
        (lambda index: index.overlap("it", 0), "min-tokens must"),
        (lambda index: index.model("kneser-ney"), "interpolated, mle"),
        (lambda index: tallygram.load(index.path, alpha=0.4), "--alpha"),
    ],
)
def test_bad_queries(call, message):
    with pytest.raises(TallygramError, match=message):
        call(indexed(TOY))


def test_commands():
    def rows(*arguments, **options):
        lines = run(*arguments, "--format", "json", **options).stdout.splitlines()
        return [list(json.loads(line).values()) for line in lines]

    run("index", "-", "-o", "index", stdin=TOY)
    assert rows("lookup", "index", "<s> Let it go </s>")[0][:2] == ["<s> Let it go </s>", 2]
    assert rows("concordance", "index", "see", "--width", 2) == [
        ["standard input", None, 6, "Let me", "see", "Make things"]
    ]
    (span,) = rows("overlap", "index", "--min-tokens", 3, stdin="No\nSo Let me see it\n")
    assert span == ["standard input", None, 2, 2, 3, 1, "standard input", None, 6, "Let me see"]
    assert rows("next", "index", "Make things", "--top", 1)[0][0] == "work"
