"""However the work is divided, each document's counts are a plain Counter's."""

import json
import zipfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reference
import tallygram
from support import as_text, rows_of, run, shrunk, tokens, zipf_sentences
from tallygram import TallygramError, TallygramWarning

OPTIONS = {"tokenizer": "whitespace", "order": 3}
texts = st.lists(st.lists(tokens, min_size=1, max_size=9), max_size=12)
records = st.lists(st.tuples(texts, st.sampled_from("xyz"), st.integers(1900, 1902)), max_size=5)
batches = st.lists(records.filter(lambda rs: any(r[0] for r in rs)), min_size=1, max_size=3)
divisions = st.fixed_dictionaries(
    {
        "passage": st.integers(10, 200),
        "window": st.integers(4, 20),
        "chunk": st.just(1),
        "file_bytes": st.just(1),
        "run": st.sampled_from([40, 100, 10_000]),
        "fan_in": st.integers(3, 8),
        "partition": st.integers(15_000, 40_000),
    }
)


def fetched(store, view):
    """{(*words, part): numbers} over all orders."""
    rows = [(n, row) for n in (1, 2, 3) for row in store.sql(view.format(n=n)).fetchall()]
    return {row[: n + 1]: row[n + 1 :] for n, row in rows}


def tally(documents, part_of):
    counts, ranges = Counter(), Counter()
    for number, document in enumerate(documents):
        for ngram, count in reference.count(document[0], 3).items():
            counts[*ngram, part_of(number, document)] += count
            ranges[*ngram, part_of(number, document)] += 1
    return {key: (counts[key], ranges[key]) for key in counts}


def words_in(sentences):
    return sum(token != "!" for sentence in sentences for token in sentence)


@pytest.mark.parametrize("way", [{"metadata_columns": "tag,year"}, {"by": "tag,year"}])
@settings(max_examples=12)
@given(batches=batches, sizes=divisions, how=st.sampled_from(["once", "append", "merge"]))
def test_parts_equal_a_counter(way, batches, sizes, how):
    paths = [f"{number}.jsonl" for number in range(len(batches))]
    for path, batch in zip(paths, batches, strict=True):
        lines = [{"text": as_text(t) or None, "tag": tag, "year": year} for t, tag, year in batch]
        Path(path).write_text("".join(json.dumps(line) + "\n" for line in lines))
    with shrunk(**sizes):
        if how == "merge":
            store = tallygram.merge([tallygram.count(path, **OPTIONS, **way) for path in paths])
        else:
            store = tallygram.count(paths if how == "once" else paths[0], **OPTIONS, **way)
            for path in paths[1:] if how == "append" else ():
                tallygram.count(path, store.path, append=True)
    documents = [document for batch in batches for document in batch]
    if "by" in way:
        groups = list(dict.fromkeys(d[1:] for d in documents if d[0]))
        found = fetched(store, "SELECT * EXCLUDE total FROM by_group{n}")
        assert found == tally(documents, lambda _, d: groups.index(d[1:]))
        members = [[d[0] for d in documents if d[0] and d[1:] == group] for group in groups]
        assert store.sql("FROM groups").fetchall() == [
            (n, sum(map(words_in, members[n])), len(members[n]), *group)
            for n, group in enumerate(groups)
        ]
    else:
        found = fetched(store, "SELECT * EXCLUDE total, 1 FROM by_document{n}")
        assert found == tally(documents, lambda number, _: number)
        assert store.sql("SELECT name, words, tag, year FROM documents").fetchall() == [
            (f"{path}:{number}", words_in(text), tag, year)
            for path, batch in zip(paths, batches, strict=True)
            for number, (text, tag, year) in enumerate(batch, 1)
        ]
    assert fetched(store, "FROM years{n}") == tally(documents, lambda _, d: d[2])
    assert rows_of(store) == reference.count([s for d in documents for s in d[0]], 3)
    tallygram.verify(store.path)


@pytest.fixture
def books():
    Path("books/late").mkdir(parents=True)
    for seed, name in enumerate(["Ann_1850.txt", "Zoë_1850.txt", "late/Ann_1901.txt"]):
        Path("books", name).write_text(as_text(zipf_sentences(seed, 60, words=20)), "utf-8")
    sheet = (
        "file,author,year\nAnn_1850.txt,Ann,1850\nZoë_1850.txt,Zoë,1850\nAnn_1901.txt,Ann,1901\n"
    )
    Path("sheet.csv").write_text(sheet, "utf-8")
    return sheet


def test_a_store_by_document_is_dated_as_one_by_year_is(books):
    by_year = tallygram.count("books", year_pattern=r"\d{4}", min_count=3, **OPTIONS)
    for way in {"metadata": "sheet.csv"}, {"by_document": True, "year_pattern": r"\d{4}"}:
        store = tallygram.count("books", min_count=3, **OPTIONS, **way)
        assert fetched(store, "FROM years{n}") == rows_of(by_year, "years")
        assert store.manifest.year_totals == by_year.manifest.year_totals
        assert store.trend("w0 w1, w2") == by_year.trend("w0 w1, w2")
        periods = {"before": "1850", "after": "1901", "min_count": 1}
        assert (
            store.query("risers", periods).fetchall() == by_year.query("risers", periods).fetchall()
        )


def test_words_by_year_are_from_before_the_cut():
    Path("1900.txt").write_text("a a a ! ? b\n")
    store = tallygram.count("1900.txt", year_pattern=r"\d{4}", min_count=2, order=1)
    assert store.sql("FROM totals_by_year(1)").fetchall() == [(1900, 4)]


@pytest.mark.parametrize(
    "saved",
    [
        lambda s: ("\ufeffMy books\n\n" + s.replace("file", " File ") + ",,\n").encode(),
        lambda s: s.replace(",", ";").replace("\n", ";\r\n").encode(),
        lambda s: s.replace(",", "\t").encode("utf-16"),
        lambda s: s.replace("ë", "e\u0308").replace(".txt", "").replace("Ann_", "ANN_").encode(),
        lambda s: (
            s.replace("Ann_1901", "books\\late\\Ann_1901").replace(",1850", ",1850.0").encode()
        ),
    ],
)
def test_a_sheet_is_read_as_spreadsheets_save_it(books, saved):
    Path("books/sheet.csv").write_bytes(saved(books))
    store = tallygram.count("books", order=1, metadata="books/sheet.csv")
    assert store.sql("SELECT name, author, year FROM documents").fetchall() == [
        ("Ann_1850.txt", "Ann", 1850),
        ("Zoë_1850.txt", "Zoë", 1850),
        ("late/Ann_1901.txt", "Ann", 1901),
    ]


def test_names_and_values_stay_text():
    column, value = 'a"); DROP VIEW parts; --', "O'Brien and b=1|*"
    with zipfile.ZipFile("books.zip", "w") as archive:
        archive.writestr("a.txt", "one two")
        archive.writestr("b.txt", "one")
    sheet = {"file": ["a.txt", "b.txt"], column: [value, None], "Words": ["007", "8"]}
    pq.write_table(pa.table(sheet), "sheet.parquet")
    store = tallygram.count("books.zip", order=1, metadata="sheet.parquet")
    assert store.info()["columns"] == [column, "input_Words"]
    assert store.query("groups", column=column).fetchall() == [(value, 1, 2), (None, 1, 1)]
    assert store.lookup("one", where=f"{column}={value}") == [("one", 1)]
    assert store.lookup("two", where="input_words=007") == [("two", 1)]


def test_what_does_not_match_is_named(books):
    def counted(sheet, **options):
        Path("other.csv").write_text(sheet, "utf-8")
        return tallygram.count("books", order=1, metadata="other.csv", **options)

    with pytest.raises(TallygramError, match=r"no row for books.Zoë_1850"):
        counted(books.replace("Zoë_1850", "Zoe_1850"))
    with pytest.warns(TallygramWarning, match=r"not counted: gone\.txt$"):
        counted(books + "gone.txt,Ann,1\n")
    with pytest.raises(TallygramError, match="two rows for Ann_1850"):
        counted(books + "Ann_1850.txt,Ann,1\n")
    with pytest.raises(TallygramError, match="no column 'file'"):
        counted(books.replace("file", "title"))
    with pytest.raises(TallygramError, match=r"'autor'; other\.csv has author, year"):
        counted(books, by="autor")
    with pytest.raises(TallygramError, match="give --metadata"):
        store = counted(books)
        tallygram.count("books", store.path, append=True)
    with pytest.raises(TallygramError, match="cannot be added to counts by document"):
        tallygram.merge([store, counted(books, by="author")])
    Path("other.csv").write_text(books, "cp1252")
    with pytest.raises(TallygramError, match="CSV UTF-8"):
        tallygram.count("books", metadata="other.csv")
    Path("books/late/Ann_1850.txt").write_text("a")
    with pytest.raises(TallygramError, match=r"could be books.Ann_1850\.txt or books.late"):
        counted(books)


@pytest.mark.parametrize("by", [[], ["--by", "author"]])
def test_a_model_of_a_part_is_the_model_of_its_text(books, by):
    options = "--order", 3, "--tokenizer", "whitespace"
    run("count", "books", "-o", "counts", "--metadata", "sheet.csv", *by, *options)
    model = tallygram.build("counts", where="author=Ann")
    alone = tallygram.count("books", include="Ann*", **OPTIONS).build()
    lines = as_text(zipf_sentences(9, 20, words=25)).splitlines()
    assert model.score_batch(lines).tolist() == alone.score_batch(lines).tolist()


def test_a_stopped_count_carries_on_unless_the_sheet_has_changed(books):
    def counted(output, **options):
        store = tallygram.count("books", output, metadata="sheet.csv", **OPTIONS, **options)
        return fetched(store, "FROM by_document{n}"), store.sql("FROM documents").fetchall()

    def stopped(output):
        writer = "tallygram.counting.text_runs.write_tables"
        with mock.patch(writer, side_effect=KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
            counted(output)

    with ThreadPoolExecutor(2) as executor, shrunk(chunk=1, file_bytes=1, run=400):
        expected = counted("apart", executor=executor)
    stopped("same")
    with mock.patch("tallygram.counting.pipeline.list_parts", side_effect=AssertionError):
        assert counted("same") == expected
    stopped("changed")
    Path("sheet.csv").write_text(books.replace(",Ann,", ",Anne,"), "utf-8")
    assert "Anne" in counted("changed")[1][0]


def test_a_concordance_takes_the_metadata(books):
    store = tallygram.count("books", metadata="sheet.csv", index=True, **OPTIONS)
    lines = store.concordance("w1", 0, where="author=Ann and year>1900")
    assert set(lines.documents) == {2}
    assert lines.total == Path("books/late/Ann_1901.txt").read_text().split().count("w1")
