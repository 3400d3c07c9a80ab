"""Text that fits is one run, which needs no summing. DuckDB sums all the rows of several."""

import json
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import reference
import tallygram
from support import as_text, rows_of, shrunk, zipf_sentences
from tallygram.counting import aggregation, sums, text_runs
from tallygram.counting.scratch import LostWorkError

SENTENCES = zipf_sentences(7, 3000)
EXPECTED = reference.count(SENTENCES, 3)


@pytest.fixture
def summed(monkeypatch):
    """For each query that DuckDB is given, its number of rows and their total."""
    seen, answer = [], sums._answer

    def watch(query, columns, scratch):
        assert "GROUP BY" in query
        seen.append((len(columns["count"]), int(columns["count"].sum())))
        return answer(query, columns, scratch)

    monkeypatch.setattr(sums, "_answer", watch)
    return seen


@pytest.mark.parametrize("workers", [1, 2, 16])
@pytest.mark.parametrize("years", [None, r"\d+"])
def test_text_that_fits_has_nothing_to_sum(summed, monkeypatch, workers, years):
    Path("1900.txt").write_text(as_text(SENTENCES))
    monkeypatch.setattr("tallygram.counting.position_sort.RANGE_POSITIONS", 500)
    monkeypatch.setattr("tallygram.counting.run_text._WORDS_PER_THREAD", 20)
    with shrunk(chunk=1, partition=1_000_000):
        store = tallygram.count(
            "1900.txt", order=3, workers=workers, memory="2G", year_pattern=years
        )
    assert rows_of(store) == EXPECTED
    assert summed == []


def test_duckdb_receives_every_row_of_several_runs(summed, monkeypatch):
    runs, chained = [], aggregation._chained
    monkeypatch.setattr(aggregation, "_chained", lambda given: runs.extend(given) or chained(given))
    Path("a.txt").write_text(as_text(SENTENCES))
    with shrunk(run=10_000):
        assert rows_of(tallygram.count("a.txt", order=3)) == EXPECTED
    tokens = sum(len(sentence) + 2 for sentence in SENTENCES)
    assert len(runs) > 2
    assert summed == [(sum(run["rows"] for run in runs), tokens)]


def test_a_small_addition_to_a_large_store_is_summed_with_all_of_it(summed):
    tallygram.count_texts([as_text(SENTENCES[1:])], "counts", order=3)
    store = tallygram.count_texts([as_text(SENTENCES[:1])], "counts", append=True)
    assert rows_of(store) == EXPECTED
    assert summed[-1][1] == store.totals.tokens


@pytest.mark.parametrize("copies", [1, 2])
def test_a_sorted_file_of_counts_is_one_run_and_two_are_summed(summed, copies):
    lines = "".join(f"{' '.join(ngram)}\t{count}\n" for ngram, count in sorted(EXPECTED.items()))
    names = [f"{number}.tsv" for number in range(copies)]
    for name in names:
        Path(name).write_text(lines)
    with shrunk(chunk=1, run=20_000):
        store = tallygram.import_counts(names)
    assert rows_of(store) == {ngram: copies * count for ngram, count in EXPECTED.items()}
    assert sum(rows for rows, _ in summed) == (copies > 1) * copies * len(EXPECTED)


def test_a_sum_that_overflows_between_runs_is_refused():
    for name in "a.tsv", "b.tsv":
        Path(name).write_text(f"a\t{2**62}\nb\t1\n")
    with shrunk(chunk=1, run=2), pytest.raises(tallygram.TallygramError, match="passed the limit"):
        tallygram.import_counts(["a.tsv", "b.tsv"], "counts")


@pytest.mark.parametrize(
    ("sizes", "own_executor"),
    [
        ({}, False),
        ({"passage": 300, "partition": 400_000}, False),
        ({"passage": 300, "run": 3000, "fan_in": 3}, False),
        ({"passage": 300}, True),
    ],
)
def test_volumes_are_exact_wherever_documents_are_cut(sizes, own_executor):
    generator, start = random.Random(0), 0
    counts, volumes, records = Counter(), Counter(), []
    for length in [900, *(generator.choice([0, 1, 2, 5, 60]) for _ in range(80)), 900]:
        year, sentences = (
            generator.randint(1900, 1904),
            SENTENCES[start : (start := start + length)],
        )
        records.append(json.dumps({"year": year, "text": as_text(sentences)}))
        for ngram, count in reference.count(sentences, 3).items():
            counts[(*ngram, year)] += count
            volumes[(*ngram, year)] += 1
    Path("a.jsonl").write_text("\n".join(records))
    with shrunk(chunk=1, window=50, **sizes), ThreadPoolExecutor(1) as pool:
        options = {"executor": pool if own_executor else None, "workers": 3, "split": "lines"}
        store = tallygram.count("a.jsonl", order=3, year_column="year", **options)
    assert rows_of(store, "years") == {key: (counts[key], volumes[key]) for key in counts}


def interrupted_at_slice(monkeypatch, failing):
    written, write_tables = [], text_runs.write_tables

    def write(tables, number, *others):
        if number in failing:
            failing.remove(number)
            raise LostWorkError("the disk is away")
        written.append(number)
        return write_tables(tables, number, *others)

    monkeypatch.setattr(text_runs, "write_tables", write)
    return written


def test_one_run_carries_on_from_the_slices_that_it_has_written(monkeypatch):
    Path("a.txt").write_text(as_text(SENTENCES))
    written = interrupted_at_slice(monkeypatch, [5])
    with shrunk(partition=500_000):
        with pytest.raises(OSError, match="away"):
            tallygram.count("a.txt", "counts", order=3, workers=1)
        tallygram.count("a.txt", "counts", order=3, workers=3)
    assert rows_of("counts") == EXPECTED
    # A slice that was under way at the failure may be written again.
    assert [written.count(number) for number in range(6)] == [1] * 6


def test_a_rerun_with_less_memory_does_not_keep_a_run_that_is_too_large(summed, monkeypatch):
    Path("a.txt").write_text(as_text(SENTENCES))
    interrupted_at_slice(monkeypatch, [0])
    monkeypatch.setattr(text_runs, "_PER_TOKEN", 20_000)
    with shrunk(chunk=1):
        with pytest.raises(OSError, match="away"):
            tallygram.count("a.txt", "counts", order=3, workers=3, memory="2G")
        tallygram.count("a.txt", "counts", order=3, workers=3, memory="512M")
    assert rows_of("counts") == EXPECTED
    assert summed
