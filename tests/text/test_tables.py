"""Quotes in TSV, JSON arrays, nested fields, years and word lists."""

import csv
import io
import json
from pathlib import Path
from unittest.mock import patch

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tallygram
from support import rows_of
from tallygram.text.inputs import delimited, json_lines, utf8
from tallygram.text.inputs.utf8 import UTF8, Origin
from tallygram.text.inputs.word_lists import read_word_list
from tallygram.text.inputs.years import year_in_path, years_in_column
from tallygram.text.tokenizers.tokenizer import Tokenizer


def texts_in(read, text, *options, column="text"):
    with patch.object(utf8, "BLOCK_BYTES", 16):
        stream = io.BufferedReader(io.BytesIO(text.encode()))
        batches = list(read(stream, Origin("a"), [column], UTF8, *options))
    return [text for batch in batches for text in batch.columns[0].to_pylist()]


LAYOUTS = st.sampled_from([("text", "id"), ("id", "text"), ("id", "text", "lang")])
QUOTATIONS = ["plain", '"Come in.', 'Stay."', '"Go," he said', 'a 5" nail', '"', 'said "no"']


@given(LAYOUTS, st.lists(st.sampled_from(QUOTATIONS)), st.sampled_from(["\n", "\r\n", "\n\n"]))
def test_a_tsv_that_quotes_nothing_keeps_its_rows_and_quotes(names, texts, ending):
    rows = [names, *([text if name == "text" else "1" for name in names] for text in texts)]
    table = ending.join(map("\t".join, rows))
    assert texts_in(delimited.read_delimited, table, "\t") == texts


@given(LAYOUTS, st.lists(st.text('a"\n ', min_size=1)), st.sampled_from([0, csv.QUOTE_ALL]))
def test_a_tsv_from_a_spreadsheet_is_unquoted(names, texts, quoting):
    file, texts = io.StringIO(), [*texts, "a\tb"]
    rows = [names, *([text if name == "text" else "1" for name in names] for text in texts)]
    csv.writer(file, delimiter="\t", quoting=quoting).writerows(rows)
    assert texts_in(delimited.read_delimited, file.getvalue(), "\t") == texts


def test_a_quoted_line_among_stray_quotes_keeps_its_own():
    table = 'id\ttext\n1\t"Yes."\n2\t"No," I said\n'
    stream = io.BytesIO(table.encode())
    ((columns, _),) = delimited.read_delimited(stream, Origin("a"), ["text"], UTF8, "\t")
    assert columns[0].to_pylist() == ['"Yes."', '"No," I said']


@given(st.lists(st.none() | st.text('é😀"],\\\n a')), st.sampled_from([None, 20]), st.booleans())
def test_an_array_is_read_across_blocks(texts, indent, escapes):
    items = [{"n": [1e10, {}], "text": text} for text in texts]
    array = json.dumps(items, indent=indent, ensure_ascii=escapes)
    assert texts_in(json_lines.read_json_lines, array) == texts


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.parquet"])
@pytest.mark.parametrize("column", ["article.body", "Article.Body"])
def test_nested_fields_and_a_key_with_a_dot(name, column):
    def years(rows):
        if name == "a.parquet":
            pq.write_table(pa.Table.from_pylist(rows), name)
        else:
            lines = [json.dumps(rows)] if name == "a.json" else map(json.dumps, rows)
            Path(name).write_text("\n".join(lines))
        store = tallygram.count(name, text_column=column, year_column="a.b.year", order=1)
        return {row for row in rows_of(store, "years") if row[0].isalpha()}

    row = {"article": {"title": "no", "body": "inner"}, "a": {"b": {"year": 1900}}}
    assert years([row, {"article": None}]) == {("inner", 1900)}
    assert years([row | {"article.body": "literal"}]) == {("literal", 1900)}


@pytest.mark.parametrize(
    "date",
    [1994, "1994.0", "17.05.1994", "17.05.1994 10:30", "19940517", "19940517T1030",
     "1994-05-17T10:30:00.1234-0500", "Tue, 17 May 1994 10:30:00 -0500"],
)  # fmt: skip
def test_dates(date):
    assert years_in_column(pa.array([date]), None, Origin("a")).tolist() == [1994]


@pytest.mark.parametrize("date", [94, "94", "5.0", "17/05/94 10:30 -0500", "1815-1820"])
def test_a_doubtful_date_is_refused(date):
    with pytest.raises(tallygram.TallygramError, match="line 1: no year"):
        years_in_column(pa.array([date]), None, Origin("a"))


@pytest.mark.parametrize(
    ("pattern", "path", "year"),
    [
        (r"\d{4}", "in/2020_scans/Emma_1815.txt", 1815),
        (r"\d{4}", "2020/Emma_1815.txt", 1815),
        (r"\d{4}", "1815/Emma.txt", 1815),
        (r"\d{4}", "in/1815/id123456.txt", 1815),
        (r"\d{4}", "in/18151223.txt", 1815),
        (r"(18|19)\d\d", "in/Emma_1815.txt", 1815),
        (r"_(\d{4})_", "in/Austen_1815_scan0042.txt", 1815),
        (r"_(\d{4})", "in/Pliny_0079.txt", 79),
        (r"\d{4}", "in/Austen_1815_scan0042.txt", None),
        (r"\d{4}", "in/Orwell_1984_1949.txt", None),
        (r"\d{4}", "in/1815/scan1042.txt", None),
        (r"(\d{4})", "in/scan0042.txt", None),
        (r"\d+", "in/report_94.txt", None),
    ],
)
def test_years_in_paths(pattern, path, year):
    if year is None:
        with pytest.raises(tallygram.TallygramError, match=path):
            year_in_path(pattern, path)
    else:
        assert year_in_path(pattern, path) == year


WORDS = ["the", "word", ",", '"', "1815", "count", "sea"]


def listing(row, above=""):
    cells = {",": '","', '"': '""""'} if "," in row else {}
    return above + "".join(row.format(cells.get(w, w), 90 - n) for n, w in enumerate(WORDS))


@pytest.mark.parametrize(
    "text",
    [
        " ".join(WORDS),
        listing("{}\r\n"),
        listing("{},{}\n"),
        listing("{},{}\n", "word,count\n"),
        listing("{},{}\n", "Wort,Anzahl\n"),
        listing("{};{}\r\n", "\ufeffMy list\r\n;\r\nWord;Freq\r\n"),
        listing("{}\t{}\n"),
        listing("{}\t{}\n").replace("90", "n/a"),
        listing("{}\t-{}.5\n"),
        listing("{1},{0},0.5\n"),
        listing("{1}\tn\t{0}\n", "rank\tpos\ttoken\n"),
        listing("{} {}\n"),
        listing("{} {}\n", "term frequency\n"),
        listing("     {1} {0}\n", "    100 \n"),
    ],
)
def test_ways_to_save_a_vocabulary(text):
    Path("a.txt").write_bytes(text.encode())
    assert read_word_list("a.txt", Tokenizer("whitespace")).tolist() == WORDS


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.csv", '"word"\n"to"\n"sea"\n'), ("a.txt", "to, sea"), ("a.txt", "to,\nsea,\n")],
)
def test_a_vocabulary_without_counts(name, text):
    Path(name).write_text(text)
    assert read_word_list(name, Tokenizer("whitespace")).tolist() == ["to", "sea"]


@pytest.mark.parametrize("text", ["word,count\n'--,5\nsea,3\n7,1\n", "--,sea,7"])
def test_a_vocabulary_with_signs_and_numbers(text):
    Path("a.csv").write_text(text)
    assert read_word_list("a.csv", Tokenizer("whitespace")).tolist() == ["--", "sea", "7"]
