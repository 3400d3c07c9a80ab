"""Tables of counts as Spark, DuckDB, pandas and R write them."""

import json
import os
import re
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tallygram
from support import module, rows_of, run, shrunk

AWKWARD = ['"', '""', "\\", '\\"', "\\\\", ",", "#", "'", '"Yes"', "[", "null", "é", "a", "1", ";"]
tables = st.dictionaries(
    st.lists(st.sampled_from(AWKWARD), min_size=1, max_size=3).map(tuple), st.integers(1, 99)
).map(lambda rows: {("a", "b"): 7, ('"', "a"): 2} | rows)
ROWS = {("a", "b"): 3, ("c",): 5}
SPARKS = "part-00000-0a1b-c000.csv"


def as_spark_writes(rows, delimiter):
    def cell(text):
        is_quoted = '"' in text or delimiter in text or text.startswith("#")
        return '"' + re.sub(r'["\\]', r"\\\g<0>", text) + '"' if is_quoted else text

    return "".join(f"{cell(' '.join(ngram))}{delimiter}{count}\n" for ngram, count in rows.items())


def imported(text, name="a.txt", **options):
    Path(name).write_bytes(text.encode())
    return rows_of(tallygram.import_counts(name, **options))


@pytest.mark.parametrize("delimiter", ["\t", ","])
@pytest.mark.parametrize("header", [False, True])
@given(tables)
def test_quoting_comes_off(delimiter, header, rows):
    title = f"ngram{delimiter}count\n" * header
    assert imported(title + as_spark_writes(rows, delimiter), SPARKS) == rows
    table = pa.table({"ngram": list(map(" ".join, rows)), "count": list(rows.values())})
    duckdb.from_arrow(table).write_csv("duck.txt", sep=delimiter, header=header)
    assert rows_of(tallygram.import_counts("duck.txt")) == rows


@given(tables, st.booleans())
def test_a_bare_quote_stays_a_token(rows, header):
    lines = "".join(f"{' '.join(ngram)}\t{count}\n" for ngram, count in rows.items())
    assert imported("ngram\tcount\n" * header + lines) == rows


@pytest.mark.parametrize(
    ("lines", "ngram"),
    [
        ('" Yes "\t1\n', '" Yes "'),
        ('"Yes"\t1\n', '"Yes"'),
        ('"# Yes"\t1\n', "# Yes"),
        ('"Yes,"\t1\n', '"Yes,"'),
        ('"\\"Yes\\""\t1\n', '"Yes"'),
        ('"""Yes"""\t1\n', '"Yes"'),
    ],
)
@pytest.mark.parametrize("header", ["", "ngram\tcount\n"])
def test_a_first_quote_far_down_a_divided_file(lines, ngram, header):
    plain = {(f"w{n}",): 1 for n in range(3000)}
    with shrunk(passage=512, window=64, chunk=1, file_bytes=1):
        rows = imported(header + as_spark_writes(plain, "\t") + lines, workers=2)
    assert rows == plain | {tuple(ngram.split()): 1}


@pytest.mark.parametrize("form", ["parquet", "json", "csv", "tsv", "pandas", "array"])
@given(tables)
def test_lists_of_tokens(form, rows):
    table = pa.table({"ngram": list(map(list, rows)), "count": list(rows.values())})
    name = f"a.{form}"
    if form == "pandas":
        module("pandas").DataFrame({"ngram": list(rows), "count": rows.values()}).to_csv(name)
    elif form == "array":
        Path(name).write_text(json.dumps(table.to_pylist(), indent=1))
    else:
        options = "(FORMAT csv, SEP '\t', HEADER false)" if form == "tsv" else ""
        duckdb.from_arrow(table).query("t", f"COPY t TO '{name}' {options}")
    assert rows_of(tallygram.import_counts(name)) == rows


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("a b,3\nc,5", {}),
        ("a b, 3\nc, 5\n", {}),
        ("sep=;\n;;\na b;3;\nc;5;\n", {}),
        ("a b\t3\rc\t5\r", {}),
        ("3;a b\r\n5;c\r\n", {}),
        ('"a b"\t3\n"c"\t5\n', {}),
        ('3\t"a b"\n5\t"c"\n', {}),
        ('note,ngram,count\n"x\ny",a b,3\n,c,5\n', {}),
        ('{"ngram":"a b","count":3}\n\n{"count":5.0,"ngram":"c"}\n', {}),
        ('{"w1":"c","count":5}\n{"w1":"a","w2":"b","count":"3"}\n', {}),
        ('[{"ngram":"a b","count":3},{"ngram":"c","count":5}]', {}),
        ('{"gram":["a","b"],"n":3}\n{"gram":["c"],"n":5}\n', {"ngram_column": "gram"}),
        ("Title\ng,x,n\na b,1,3\nc,1,5\n", {"ngram_column": "G", "count_column": "n"}),
        ("g,x,n\na b,1,3\nc,1,5\n", {"ngram_column": 1, "count_column": 3}),
        ("ngram,count,df\na b,9,3\nc,9,5\n", {"count_column": "df"}),
        ("x,y,n\na,b,3\nc,,5\n", {"ngram_column": ["x", "y"], "count_column": "n"}),
        ("3\ta\tb\n5\tc\t\n", {"ngram_column": "2,3", "count_column": "1"}),
        ("a b\t1900\t3\nc\t1900\t2\nc\t1901\t3\n", {"ngram_column": 1, "count_column": 3}),
    ],
)
def test_layouts(text, columns):
    assert imported(text, **columns) == ROWS


def test_text_that_looks_like_something_else():
    assert imported("10 years,5\n2 men,3\n") == {("10", "years"): 5, ("2", "men"): 3}
    assert imported("yes , 5\nno , 3\n") == {("yes", ","): 5, ("no", ","): 3}
    assert imported("5 1,000\n7 2,000\n") == {("1,000",): 5, ("2,000",): 7}
    assert ("[0]",) in imported("".join(f"[{n}]\t1\n" for n in range(300)))
    assert imported("[CLS],5\n[SEP],3\n") == {("[CLS]",): 5, ("[SEP]",): 3}
    assert imported('{"ngram":"2020-01-01","count":5}\n') == {("2020-01-01",): 5}
    assert imported("text , count\t5\n") == {("text", ",", "count"): 5}


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("a,b,3\n", {}, "--ngram-column 1,2 --count-column 3"),
        ("g,x,n\na,1,3\n", {"ngram_column": "h", "count_column": "n"}, "has 'g', 'x', 'n'"),
        ('{"ngram":"a","count":Infinity}\n', {}, "line 1.*inf"),
        ("a 1,234\nb 2,345\n", {}, "may be within a count"),
        ("1,234 a\n", {}, "may be within a count"),
        ("a\t1,234\nb\t5\n", {"ngram_column": 1, "count_column": 2}, "line 1"),
        ("0,1\na,3\n", {}, "pandas"),
        ("a,3\n,,4\n", {}, "line 2: 3 fields"),
        ('a,3\n"b,4\n', {}, "line 2: a quoted cell"),
        ('a,3\n"b\nc",4\n', {}, "line 2"),
        ('{"ngram":["a"],"count":1}\n{"ngram":["New York"],"count":1}\n', {}, "line 2.*'New York'"),
        ('{"ngram":["a",null],"count":1}\n', {}, "is empty"),
        ('{"ngram":"a","count":1}\n{"ngram":"b"}\n', {}, "line 2"),
        ('{"ngram":"a","count":1}\n{"ngram"\n', {}, "line 2: not JSON Lines"),
        ('{"ngram":{"a":1},"count":1}\n', {}, "must hold text"),
    ],
)
def test_refusals(text, columns, message):
    with pytest.raises(tallygram.TallygramError, match=message):
        imported(text, **columns)


def test_the_command_reads_a_folder_from_spark():
    os.mkdir("out")
    Path("out/_SUCCESS").touch()
    pq.write_table(pa.table({"n": [3, 5], "gram": [["a", "b"], ["c"]]}), "out/part-0.parquet")
    run("import", "counts", "out", "-o", "counts", "--ngram-column=gram", "--count-column=n")
    assert rows_of("counts") == ROWS
