"""Corpus text in CSV stays text, and can be read back."""

import csv
import io
import os
from unittest import mock

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import run
from tallygram.cli.rows import print_columns, print_rows
from tallygram.files.cells import guarded, unguarded


def printed(rows, style):
    print_rows(["=head"], [[[value] for value in rows]], style, out := io.StringIO())
    return out.getvalue()


def test_formulas_are_guarded_and_counted_but_signs_and_numbers_are_not(caplog):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "- a", "\t=1", "'=1"]
    plain = ["-", "=", "+", "@", "-5", "+1.5e3", -5, -0.25, "a=b", "'tis", "' - a"]
    with caplog.at_level("INFO", "tallygram"):
        cells = [cell for (cell,) in csv.reader(io.StringIO(printed(formulas + plain, "csv")))]
    assert cells == [f"'{text}" for text in ["=head", *formulas]] + list(map(str, plain))
    assert "8 cells" in caplog.text
    assert printed(["=1+1", '"', "a\tb", None], "tsv") == '=head\n=1+1\n"\na\\tb\n\n'


@given(st.lists(st.text("'=-+@\t\r\n 1.aé", max_size=5), min_size=1))
def test_guarded_text_reads_back_unchanged(texts):
    assert unguarded(pa.array(list(map(guarded, texts)))).to_pylist() == texts


CELLS = {
    "string": st.text("'=-+@\t\r\n ,\"\\1.aé\x85中\u0301", max_size=4),
    "int64": st.integers(-(1 << 63), (1 << 63) - 1),
    "bool": st.booleans(),
    "double": st.floats() | st.floats(-9, 9) | st.sampled_from([0.0, -0.0, 0.0078125, 1.0000005]),
}


@pytest.mark.parametrize("style", ["table", "csv", "tsv", "json"])
@given(st.lists(st.sampled_from(list(CELLS)), min_size=1, max_size=4), st.data())
def test_long_batches_are_spelled_as_short_ones_are(style, kinds, data):
    rows = data.draw(st.lists(st.tuples(*(CELLS[kind] | st.none() for kind in kinds)), min_size=2))
    names = [f"%{kind}{number}" for number, kind in enumerate(kinds)]
    batch = pa.record_batch([*map(pa.array, zip(*rows, strict=True), kinds)], names)[1:]
    results = []
    for long in 1, 1 << 20:
        with mock.patch.multiple("tallygram.cli.rows", LONG_BATCH=long, note=(note := mock.Mock())):
            print_columns(names, [batch], style, out := io.StringIO())
        results.append((out.getvalue(), note.mock_calls))
    assert results[0] == results[1]


def test_an_error_far_into_a_result_is_plain(toy_store):
    query = "SELECT if(i > 500000, error('too far'), i) FROM range(1000000) AS numbers(i)"
    for ending in "csv", "parquet":
        result = run("sql", toy_store.path, query, "-o", f"out.{ending}", ok=False)
        assert result.stderr == "Error: Invalid Input Error: too far\n"
        assert not os.path.exists(f"out.{ending}")
