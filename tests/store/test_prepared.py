"""Parquet's pages and the prepared file, against plain dictionaries, SQL and each other."""

import math
import os
import random
import shutil
from collections import Counter
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from unittest import mock

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tallygram
from support import TOY, as_text, corpora, rows_of, run, shrunk, zipf_sentences
from tallygram import TallygramError, TallygramWarning

pytestmark = pytest.mark.filterwarnings("ignore:this store lacks")
WORDS = ["a", "b", "c", "a\x01", "é", "!", "<unk>"]
counts = st.sampled_from([1, 2, 63, 64, 65, 127, 128, 1000, 2**32 + 5, 2**56 + 1])
words = st.sampled_from(WORDS)
ngrams = st.one_of(
    st.tuples(words),
    *(
        st.tuples(words | st.just("<s>"), *[words] * middle, words | st.just("</s>"))
        for middle in range(3)
    ),
)


@contextmanager
def small_pages(rows=3, group=8):
    with shrunk(group=group, block=64), mock.patch("tallygram.store.writer.PAGE_ROWS", rows):
        yield


def imported(table):
    columns = {"ngram": [" ".join(ngram) for ngram in table], "count": [*table.values()]}
    pq.write_table(pa.table(columns), "table.parquet")
    return tallygram.import_counts("table.parquet", "counts", force=True)


def check_counts(store, rows):
    vocabulary = sorted({word for row in rows for word in row} | {"unseen"})
    asked = [*rows, *((*row[:-1], word) for row in rows for word in vocabulary)]
    asked += [(word, *row[1:]) for row in rows for word in vocabulary]
    expected = [rows.get(ngram, 0) for ngram in asked]
    assert store.count_batch(asked).tolist() == expected
    assert store.count_batch(map(" ".join, asked)).tolist() == expected
    assert [store.count(" ".join(ngram)) for ngram in asked[::5]] == expected[::5]
    assert [store.count(ngram) for ngram in asked[::3]] == expected[::3]
    # Joined by line breaks, these would be read as other tokens.
    assert not any(
        store.count(["\n".join(row)]) for row in rows if len(row) > 1 and 1 in store.manifest.orders
    )


def check_gaps(store, rows, anywhere):
    for row in [*rows][::3]:
        for gap in range(len(row)) if anywhere else range(1, len(row))[-1:]:
            rest = row[:gap] + row[gap + 1 :]
            found = [(-n, " ".join(k)) for k, n in rows.items() if k[:gap] + k[gap + 1 :] == rest]
            found = [(k, -n) for n, k in sorted(found) if k.count(" ") == len(row) - 1]
            pattern = " ".join([*row[:gap], "*", *row[gap + 1 :]])
            assert store.lookup(pattern, None) == found
            assert store.lookup(pattern, 2) == found[:2]


def answers_of_models(store, rows):
    texts = [" ".join(row) for row in rows][::2]
    texts += [f"{text} unseen {text} {text}" for text in texts] + ["", " ".join(texts[:200])]
    answers = []
    for smoothing, order in ("stupid-backoff", None), ("mle", min(store.order, 2)):
        model = store.model(smoothing, order)
        answers += [model.score_batch(texts, bos=False).tolist()]
        answers += [model.full_scores(text) for text in texts]
        answers += [model.next_words(text, None) for text in texts[:5]]
        answers += [model.generate(seed=1, max_tokens=9, temperature=t) for t in (0.5, 1, 2)]
    return answers


def check_both_ways(store, rows):
    has_models = store.manifest.orders == [*range(1, store.order + 1)]
    check_counts(store, rows)
    check_gaps(store, rows, anywhere=False)
    from_parquet = has_models and answers_of_models(store, rows)
    with shrunk(block=64):
        store.prepare()
    assert store.info()["prepared_bytes"]
    with mock.patch("tallygram.store.parquet_search.PagedGroup", None):
        check_counts(store, rows)
        check_gaps(store, rows, anywhere=True)
        assert (has_models and answers_of_models(store, rows)) == from_parquet


@given(corpora, st.integers(1, 4), st.integers(1, 2))
def test_counted_text_gives_the_same_answers_both_ways(sentences, order, min_count):
    with small_pages():
        store = tallygram.count_texts(
            [as_text(sentences)], order=order, min_count=min_count, tokenizer="whitespace"
        )
    with store:
        check_both_ways(store, rows_of(store))


@given(st.dictionaries(ngrams, counts, min_size=1, max_size=40))
def test_imports_with_holes_and_huge_counts_give_the_same_answers_both_ways(table):
    with small_pages():
        store = imported(table)
    check_both_ways(store, table)


@pytest.mark.parametrize("is_whole", [True, False])
def test_a_store_of_many_pages_is_prepared_on_disk_and_read_through_a_tiny_cache(is_whole):
    generator, sentences = random.Random(1), zipf_sentences(1, 1500, 700)
    with small_pages(100, group=1500):
        store = tallygram.count_texts([as_text(sentences)], order=3, tokenizer="whitespace")
        rows = rows_of(store)
        if not is_whole:
            kept = generator.sample(sorted(rows), len(rows) * 2 // 3)
            rows = {row: int(generator.paretovariate(0.4)) for row in kept}
            store = imported(rows)
    asked = [*rows, *(tuple(sentence[::-1][:3]) for sentence in sentences)]
    expected = [rows.get(ngram, 0) for ngram in asked]
    with mock.patch("tallygram.store.parquet_search.CACHE_BYTES", 2000):
        assert store.count_batch(asked, workers=2).tolist() == expected
        scores = store.model().score_batch([as_text(sentences[:90])]).tolist()
    patterns = [("w1 *", True), ("* w2", True), ("w1 * w1", False), ("*", True), ("w1 w1", False)]
    sql = "SELECT ngram, count FROM matching($1, words_only := $2) ORDER BY count DESC, ngram"
    matches = [store.sql(sql, [[w.strip("*") or None for w in p.split()], o]) for p, o in patterns]
    matches = [relation.fetchall() or [("w1 w1", 0)] for relation in matches]
    with shrunk(block=128, window_share=1e-6, pool_share=0):
        store.prepare(memory="512M")
    assert store.count_batch(asked).tolist() == expected
    assert store.model().score_batch([as_text(sentences[:90])]).tolist() == scores
    assert [store.lookup(p, None, words_only=only) for p, only in patterns] == matches
    assert store.lookup_rows("w1 *") == store.lookup_rows("W1 *", ignore_case=True)


def test_a_dated_google_import_is_read_by_its_own_spellings_both_ways():
    lines = ["can not\t1990,5,1", "cannot\t1990,3,1", "do not\t1990,5000000000,1\t1991,1,1"]
    lines += ["_START_ do\t1990,7,1", "do 's\t1990,2,1", "do ,\t1990,4,1", "do\t1990,9,1"]
    for order in 1, 2:
        own = [line for line in lines if line.count(" ") == order - 1]
        Path(f"{order}-00000-of-00001").write_text("\n".join(own) + "\n")
    store = tallygram.import_google_books(["1-00000-of-00001", "2-00000-of-00001"], "books")
    expected = {"cannot": 3, "Cannot": 0, "don't": 5000000001, "_START_ do": 7, "<s> do": 7}
    expected |= {"do's": 2, "do 's": 2, "do,": 4, "do ,": 4, "do do": 0, "can't": 5}
    scores = []
    for _ in range(2):
        assert {phrase: store.count(phrase) for phrase in expected} == expected
        assert store.count_batch(expected).tolist() == [*expected.values()]
        with pytest.raises(TallygramError, match="needs 3-grams"):
            store.count("do do do")
        scores.append([store.model().full_scores(phrase) for phrase in expected])
        store.prepare()
    assert scores[0] == scores[1]


@pytest.mark.parametrize(
    ("smoothing", "temperature", "is_whole"),
    [*product(["stupid-backoff"], [0.5, 1, 2], [True, False]), ("mle", 1, False)],
)
def test_sampled_words_follow_the_distribution(smoothing, temperature, is_whole):
    store = tallygram.count_texts([as_text(zipf_sentences(2, 40, 7))], order=3, split="lines")
    if not is_whole:
        rows = rows_of(store)
        store = imported({row: rows[row] for number, row in enumerate(rows) if number % 4})
    store.prepare()
    model, draws = store.model(smoothing), 3000
    weights = {
        w: p ** (1 / temperature) for w, p in model.next_words("w2 w1", None) if w != "<unk>"
    }
    texts = (
        model.generate("w2 w1", seed=seed, max_tokens=1, temperature=temperature)
        for seed in range(draws)
    )
    drawn = Counter(text[6:] or "</s>" for text in texts)
    assert drawn.keys() <= weights.keys() and len(drawn) > 1
    for word, weight in weights.items():
        expected = draws * weight / sum(weights.values())
        assert abs(drawn[word] - expected) < 4 * math.sqrt(expected) + 1, word


def test_an_open_store_follows_its_prepared_file_and_never_uses_a_stale_one():
    Path("a.txt").write_text(TOY)
    Path("b.txt").write_text("Let it go\n")
    store, file = tallygram.count("a.txt", "counts", order=3), Path("counts/prepared.bin")
    model = store.model()
    before = model.score("Let it go")
    assert store.info()["prepared_bytes"] is None
    os.chmod("counts/manifest.json", 0o600)
    assert "prepared" in run("prepare", "counts").stderr
    assert store.info()["prepared_bytes"] == file.stat().st_size
    assert file.stat().st_mode & 0o777 == 0o600
    assert (store.count("it go"), model.score("Let it go")) == (3, before)
    inode = file.stat().st_ino
    store.prepare()
    assert file.stat().st_ino == inode
    shutil.copy(file, "old.bin")

    tallygram.count("b.txt", "counts", append=True)
    assert not file.exists()
    assert store.count("it go") == 4 and model.score("Let it go") > before
    shutil.copy("old.bin", file)
    with pytest.warns(TallygramWarning, match="made from other counts.*tallygram prepare"):
        assert store.count("it go") == 4
    store.prepare()
    assert store.count("it go") == 4 and store.info()["prepared_bytes"]
    file.unlink()
    assert tallygram.open("counts").count("it go") == 4
    assert store.info()["prepared_bytes"] is None
    store.prepare()
    tallygram.count("b.txt", "counts", force=True)
    assert store.count("it go") == 1 and not file.exists()


def test_a_damaged_prepared_file_is_passed_over_and_named_by_verify():
    store, file = tallygram.count_texts([TOY], "counts", order=3), Path("counts/prepared.bin")
    store.prepare()
    sound = file.read_bytes()
    tallygram.verify("counts")
    assert store.count("it go") == 3
    for place in [*range(0, len(sound), 97), len(sound)]:
        file.write_bytes(
            sound[:place]
            + bytes(b ^ 255 for b in sound[place : place + 1])
            + (sound[place + 1 :] or b"x")
        )
        with pytest.raises(TallygramError, match=r"prepared\.bin.*tallygram prepare"):
            tallygram.verify("counts")
        with pytest.warns(TallygramWarning, match=r"prepared\.bin"):
            assert store.count("it go") == 3
    store.prepare()
    assert file.read_bytes() == sound


def test_no_damaged_byte_of_a_page_gives_a_wrong_count():
    with small_pages():
        store = tallygram.count_texts([TOY], "counts", order=2)
    rows = {row: count for row, count in rows_of(store).items() if len(row) == 2}
    file = max(Path("counts/ngrams2").iterdir(), key=os.path.getsize)
    sound, refused = file.read_bytes(), 0
    end = len(sound) - 8 - int.from_bytes(sound[-8:-4], "little")
    # As on an object store, where only the footer is checked beforehand.
    with mock.patch("tallygram.store.tables.Tables.check"):
        for place, flip in product(range(4, end, 7), (1, 0x90)):
            file.write_bytes(sound[:place] + bytes([sound[place] ^ flip]) + sound[place + 1 :])
            try:
                assert tallygram.open("counts").count_batch(rows).tolist() == [*rows.values()]
            except TallygramError as error:
                assert file.name in str(error)
                refused += 1
    assert refused > end // 10
