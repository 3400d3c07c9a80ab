"""However the work is divided, the rows are a plain Counter's."""

import gzip
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reference
import tallygram
from support import as_text, corpora, rows_of, shrunk, zipf_sentences
from tallygram.text.inputs import parquet_rows

divisions = st.fixed_dictionaries(
    {
        "passage": st.integers(3, 60),
        "window": st.integers(4, 20),
        "chunk": st.just(1),
        "file_bytes": st.just(1),
        "run": st.integers(8, 100),
        "fan_in": st.integers(3, 8),
        "partition": st.integers(1500, 20_000),
        "group": st.integers(2, 50),
        "dictionary": st.integers(1, 300),
    }
)
PIECES = "a b cat Mr. Dog e.g. I. end. What? “No!” don’t É 中文 。 , -- 12 <s>"
prose = st.lists(
    st.sampled_from(
        [
            *PIECES.split(),
            "\n",
            "\r\n",
            "\n\n",
            "  ",
        ]
    ),
    min_size=5,
    max_size=80,
).map(lambda pieces: "x " + " ".join(pieces).replace(" \n ", "\n"))


@given(corpora, st.integers(1, 7), divisions, st.integers(1, 3), st.integers(1, 3), st.booleans())
def test_counts_equal_a_counter(sentences, order, sizes, workers, min_count, compressed):
    data = as_text(sentences).encode()
    Path("in.txt").write_bytes(gzip.compress(data) if compressed else data)
    options = {"order": order, "workers": workers, "min_count": min_count}
    with shrunk(**sizes):
        store = tallygram.count("in.txt", "counts", tokenizer="whitespace", force=True, **options)
    counts = reference.count(sentences, order)
    markers = [("<s>",), ("</s>",)]
    assert rows_of(store) == {g: c for g, c in counts.items() if c >= min_count or g in markers}
    assert store.totals.sentences == len(sentences)
    assert store.totals.tokens == sum(len(sentence) + 2 for sentence in sentences)
    assert store.totals.words == sum(token != "!" for sentence in sentences for token in sentence)
    kept = list(rows_of(store))
    assert store.count_batch(kept).tolist() == [counts[ngram] for ngram in kept]
    tallygram.verify("counts")


@pytest.mark.parametrize("split", ["lines", "sentences", "documents"])
@pytest.mark.parametrize("tokenizer", ["words", "whitespace", "chars"])
@given(text=prose, sizes=divisions)
def test_rows_do_not_depend_on_where_text_is_cut(tokenizer, split, text, sizes):
    Path("in.txt").write_bytes(text.encode())
    options = {"tokenizer": tokenizer, "split": split, "order": 4, "skip_markers": True}
    whole = tallygram.count("in.txt", **options)
    with shrunk(**{**sizes, "partition": 10**6, "fan_in": 128}):
        pieces = tallygram.count("in.txt", **options)
    assert rows_of(pieces) == rows_of(whole)
    assert pieces.totals == whole.totals


def test_a_prefix_may_span_many_partitions():
    sentences = [["a", "b", f"w{number}"] for number in range(300)]
    with shrunk(partition=8000):
        store = tallygram.count_texts([as_text(sentences)], order=4, min_count=200)
        whole = tallygram.count_texts([as_text(sentences)], order=4)
    assert sum(file.first[:2] == ["a", "b"] for file in whole.manifest.table("ngrams4")) >= 3
    assert rows_of(whole) == reference.count(sentences, 4)
    assert rows_of(store) == {g: c for g, c in rows_of(whole).items() if c == 300}


def test_order_16_with_large_groups():
    sentences = [sentence * 3 for sentence in zipf_sentences(1, 1500, words=5)]
    store = tallygram.count_texts([as_text(sentences)], order=16)
    assert rows_of(store) == reference.count(sentences, 16)


@given(st.lists(corpora, min_size=2, max_size=3), st.integers(1, 5), divisions)
def test_append_and_merge_equal_counting_at_once(parts, order, sizes):
    options = {"order": order, "tokenizer": "whitespace"}
    expected = reference.count([sentence for part in parts for sentence in part], order)
    with shrunk(**{**sizes, "run": 1000, "partition": sizes["partition"] + 10_000}):
        stores = [tallygram.count_texts([as_text(part)], **options) for part in parts]
        merged = tallygram.merge(stores)
        for part in parts[1:]:
            tallygram.count_texts([as_text(part)], stores[0].path, append=True)
    assert rows_of(merged) == rows_of(stores[0]) == expected
    assert merged.totals == stores[0].totals
    assert merged.totals.documents == len(parts)


def test_a_parquet_file_is_shared_out_by_its_row_groups(monkeypatch):
    sentences, read, parts = zipf_sentences(0, 2000), parquet_rows.read_parquet, []
    texts = pa.table({"text": list(map(" ".join, sentences))})
    pq.write_table(texts, "a.parquet", row_group_size=30)
    monkeypatch.setattr(parquet_rows, "read_parquet", lambda *a: parts.append(a[-1]) or read(*a))
    with shrunk(chunk=8000, file_bytes=1):
        store = tallygram.count("a.parquet", order=3, tokenizer="whitespace", workers=2)
    assert len(set(parts) - {None}) > 1
    assert rows_of(store) == reference.count(sentences, 3)
