"""Dated counts, and the Ngram Viewer's arithmetic on values worked out by hand."""

import datetime
import gzip
import json
import math
import re
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reference
import tallygram
from support import as_text, corpora, module, rows_of, run, shrunk
from tallygram.cli import charts
from tallygram.store.trends.parser import parse

BOOKS = {
    "Ann_Tea_1900.txt": "tea is hot\ntea is good",
    "Bob_Tea_1900.txt": "Tea , tea !",
    "1901/a.txt": "coffee is hot\ntea is",
    "1903/b.txt": "coffee coffee coffee tea",
}


def write(files):
    for name, text in files.items():
        Path("books", name).parent.mkdir(parents=True, exist_ok=True)
        Path("books", name).write_text(text, "utf-8")


@pytest.fixture
def store():
    write(BOOKS)
    return tallygram.count("books", "dated", order=2, year_pattern=r"\d{4}")


def lines(store, query, smoothing=0, **options):
    return {
        line.ngram: line.timeseries
        for line in store.trend(query, None, smoothing, **options).series
    }


@given(
    st.lists(st.tuples(st.integers(1900, 1903), corpora), min_size=1, max_size=4),
    st.integers(1, 4),
    st.integers(30, 200),
)
def test_years_and_volumes_equal_a_counter(documents, order, run):
    records = (json.dumps({"year": year, "text": as_text(text)}) for year, text in documents)
    Path("a.jsonl").write_text("\n".join(records))
    counts, volumes = Counter(), Counter()
    for year, sentences in documents:
        for ngram, count in reference.count(sentences, order).items():
            counts[(*ngram, year)] += count
            volumes[(*ngram, year)] += 1
    with shrunk(passage=16, window=8, chunk=1, run=run, partition=30_000, group=20):
        store = tallygram.count("a.jsonl", order=order, tokenizer="whitespace", year_column="year")
    assert rows_of(store, "years") == {key: (counts[key], volumes[key]) for key in counts}
    assert rows_of(store) == reference.count([s for _, text in documents for s in text], order)
    tallygram.verify(store.path)


def test_one_file_in_many_chunks_is_one_volume():
    write({"1900.txt": "tea is hot " * 300})
    with shrunk(passage=16, window=8, chunk=1, file_bytes=1, run=200):
        store = tallygram.count("books", order=2, year_pattern=r"\d{4}")
    assert rows_of(store, "years")["hot", "tea", 1900] == (299, 1)


@pytest.mark.parametrize(
    "date",
    [1994, 1994.0, "1994", "1994-05-17T10:00:00Z", "17/05/1994", "May 17, 1994", "17.05.1994",
     19940517, datetime.date(1994, 5, 17), datetime.datetime(1994, 5, 17, 1)],
)  # fmt: skip
def test_spellings_of_a_date(date):
    pq.write_table(pa.table({"text": ["a"], "when": [date]}), "a.parquet")
    assert tallygram.count("a.parquet", order=1, year_column="when").info()["years"] == [1994] * 2


def test_text_without_a_year_is_refused():
    write(BOOKS | {"undated.txt": "a"})
    with pytest.raises(tallygram.TallygramError, match=r"undated\.txt has no year"):
        tallygram.count("books", year_pattern=r"\d{4}")
    Path("a.csv").write_text("text,when\na,1900\nb,17/05/94\n")
    with pytest.raises(tallygram.TallygramError, match="record 2: no year in '17/05/94'"):
        tallygram.count("a.csv", year_column="when")


def test_frequencies_and_smoothing(store):
    tea = [3 / 8, 1 / 5, None, 1 / 4]
    assert lines(store, "tea, is hot") == {"tea": tea, "is hot": [1 / 8, 1 / 5, None, 0]}
    # 1902 has no text, and so is left out of the means.
    means = [(0.375 + 0.2) / 2, (0.375 + 0.2) / 2, (0.2 + 0.25) / 2, 0.25]
    assert lines(store, "tea", 1)["tea"] == pytest.approx(means)
    assert store.trend("tea", "1901-1902", 0).rows() == [("tea", 1901, 0.2), ("tea", 1902, None)]


@pytest.mark.parametrize(
    ("query", "values"),
    [
        ("tea + coffee", [0.375, 0.4, None, 1]),
        ("tea - coffee * 2", [0.375, -0.2, None, -1.25]),
        ("(tea / (tea + coffee))", [1, 0.5, None, 0.25]),
        ("[, tea]", [1 / 8, 0, None, 0]),
        ("(tea|coffee / c*e)", [None, 2, None, 4 / 3]),
        ("never", [0, 0, None, 0]),
        ("(tea/coffee)", [None, 1, None, 1 / 3]),
        ("(tea+coffee)/tea", [1, 2, None, 4]),
        ("(tea*100)", [37.5, 20, None, 25]),
    ],
)
def test_arithmetic(store, query, values):
    assert list(lines(store, query).values()) == [pytest.approx(values)]


def test_a_zero_divisor_stays_out_of_the_mean(store):
    assert lines(store, "(tea / coffee)", 1)["(tea / coffee)"] == pytest.approx(
        [1, 1, 2 / 3, 1 / 3]
    )


def test_units(store):
    found = store.trend("tea, tea - is * 2, (tea / is), (tea / is) * 100, (tea / is) + tea")
    assert found.units == ["frequency", "frequency", "ratio", "ratio", "ratio"]


@pytest.mark.parametrize(
    ("query", "tree"),
    [
        ("and/or", "and/or"),
        ("(well-known/C++)", ("/", "well-known", "C++")),
        ("([and/or]/or)", ("/", "and/or", "or")),
        ("(the * of)", "the * of"),
        ("[a=>b_INF]", "a=>b_INF"),
        ("10:30", "10:30"),
    ],
)
def test_signs_that_are_text(query, tree):
    assert parse(query) == [tree]


def test_gaps_in_sparklines_files_and_charts(store):
    module("matplotlib")
    columns, (rows,) = charts.sparklines(store.trend("(tea/coffee), (tea/never)", smoothing=0))
    assert columns[-2] == "ratio"
    assert rows == [
        ("(tea / coffee)", " █ ▃", 1901, 1, None),
        ("(tea / never)", "", None, None, None),
    ]
    run("trend", "dated", "tea", "--smoothing=0", "--plot=a.svg", "-o", "a.csv")
    assert Path("a.csv").read_text("utf-8").splitlines()[3] == "tea,1902,,0,"
    # The line's path lifts the pen at the gap.
    assert re.search(r'd="M [^"ML]+L [^"ML]+M [^"ML]+"', Path("a.svg").read_text("utf-8"))


def test_bins_pool_counts_and_words(store):
    assert store.trend("tea", "1899-1903", bin=2).table() == [
        ("tea", 1899, None, 0, None),
        ("tea", 1900, 4 / 13, 4, pytest.approx(4e6 / 13)),
        ("tea", 1902, 1 / 4, 1, 250_000),
    ]
    for phrase in "tea", "is hot":
        (row,) = store.trend(phrase, bin=10).table()
        assert row[3:] == pytest.approx(store.lookup_rows(phrase)[0][1:])


def test_a_choice_is_summed_over_all_of_its_matches():
    write({"1900.txt": " ".join(f"w{n} " * n for n in range(1, 15)) + " other"})
    with shrunk(partition=300, group=3):
        found = tallygram.count("books", order=1, year_pattern=r"\d{4}").trend("w*")
    assert [line.ngram for line in found.series] == ["w* (All)", *(f"w{14 - n}" for n in range(10))]
    assert found.table()[0][2:4] == (105 / 106, 105)


def test_wildcards_and_case(store):
    assert list(lines(store, "tea *")) == ["tea is"]
    assert list(lines(store, "* is")) == ["tea is", "coffee is"]
    found = lines(store, "TEA", ignore_case=True)
    assert list(found) == ["TEA (All)", "tea", "Tea"]
    assert found["TEA (All)"] == pytest.approx([0.5, 0.2, None, 0.25])


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("", "empty"),
        ("(tea", "closing bracket"),
        ("tea +", "expected a phrase"),
        ("(" * 21 + "tea" + ")" * 21, "20 deep"),
        ("tea," * 101, "100 phrases"),
        ("tea * + tea", "wildcard"),
        ("book_INF a", "lacks .* inflections"),
        ("tea:eng_2019", "lacks .* corpus"),
        ("(tea:eng_gb_2012 / tea)", "lacks .* corpus"),
        ("tea=>hot", "lacks .* dependencies"),
    ],
)
def test_bad_queries(store, query, message):
    with pytest.raises(tallygram.TallygramError, match=message):
        store.trend(query)


def test_googles_rows_are_read_by_their_own_spelling():
    counts = {"Mr.": 1, "Mr": 2, ".": 3, "что-то": 4, "and/or": 5, "Mr .": 6, "Mr. dell'arte": 7}
    for order in 1, 2:
        rows = [f"{g}\t1900,{n},1\n" for g, n in counts.items() if len(g.split()) == order]
        Path(f"{order}-00000-of-00001.gz").write_bytes(gzip.compress("".join(rows).encode()))
    store = tallygram.import_google_books("*.gz")
    assert lines(store, ", ".join(counts)) == {ngram: [n] for ngram, n in counts.items()}
    assert store.lookup("Mr.|and/or") == [("and/or", 5), ("Mr.", 1)]
    assert store.lookup("Mr. dell*") == [("Mr. dell'arte", 7)]
    for ask in store.trend, store.lookup:
        with pytest.raises(tallygram.TallygramError, match=r"lacks .* wildcard tag"):
            ask("cook_*")


def test_named_queries(store):
    assert store.query("by_year", phrase="tea").fetchall() == [
        ("tea", 1900, 3, 2, 0.375),
        ("tea", 1901, 1, 1, 0.2),
        ("tea", 1903, 1, 1, 0.25),
    ]
    assert store.query("first_appearance", since=1901).fetchall() == [("coffee", 1901, 1, 4)]
    periods = {"before": "1900", "after": "1901-1903", "min_count": 4}
    riser = store.query("risers", periods).fetchall()[0]
    assert (riser[0], riser[-1]) == ("coffee", pytest.approx(math.log2((4 / 9) / (0.5 / 8))))
    assert store.query("risers", periods, direction="falling").fetchall()[0][0] == "tea"


def test_a_period_gives_the_model_of_its_texts(store):
    direct = tallygram.train("books/190[13]/*", order=2)
    period = store.build(years="1901-1950")
    assert period.info()["ngrams"] == direct.info()["ngrams"]
    assert period.full_scores("tea is good coffee") == direct.full_scores("tea is good coffee")
    with pytest.raises(tallygram.TallygramError, match="has 1900-1903"):
        store.build(years="1800-1850")


def test_dated_counts_append(store):
    write({"Cy_More_1900.txt": "tea is cold"})
    tallygram.count("books", "dated", year_pattern=r"\d{4}", append=True)
    at_once = tallygram.count("books", order=2, year_pattern=r"\d{4}")
    assert rows_of(store, "years") == rows_of(at_once, "years")
    assert store.manifest.year_totals == at_once.manifest.year_totals


def test_round_trip_through_googles_layout():
    write(BOOKS | {"1904.txt": 'burnt_ADJ _NOUN_ _START_ a=>b " \\ None'})
    with shrunk(partition=4000, group=5):
        store = tallygram.count("books", order=3, tokenizer="whitespace", year_pattern=r"\d{4}")
    store.export("shards")
    back = tallygram.import_google_books("shards", tokenizer="whitespace")
    assert rows_of(back) == rows_of(store)
    assert rows_of(back, "years") == rows_of(store, "years")
    assert back.manifest.year_totals == store.manifest.year_totals
    assert back.totals == store.totals
    assert back.build().score("tea is hot") == store.build().score("tea is hot")
