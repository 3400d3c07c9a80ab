"""Corpus text in CSV stays text, and can be read back."""

import csv
import io

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from tallygram.cli.rows import print_rows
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
