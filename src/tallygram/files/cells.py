"""Spells the cells of CSV and TSV. Text stays text when a spreadsheet opens a CSV file."""

import re
from typing import Any

from tallygram.libraries import pc

# Text that only looks guarded is guarded too, so that taking one apostrophe off is always right.
_FORMULA = r"'*[-=+@\t\r][\s\S]"
FORMULA_STARTS = b"'-=+@\t\r"
_is_formula = re.compile(_FORMULA).match
_is_number = re.compile(r"[-+]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?").fullmatch
_TSV_ESCAPES = str.maketrans({"\t": r"\t", "\r": r"\r", "\n": r"\n"})


def guarded(value: Any) -> Any:
    """An apostrophe before text that a spreadsheet would run. A lone sign or a number is safe."""
    if isinstance(value, str) and _is_formula(value) and not _is_number(value):
        return f"'{value}"
    return value


def unguarded(column: Any) -> Any:
    """The inverse of `guarded`, for an Arrow column of text that was read from CSV."""
    return pc.replace_substring_regex(column, f"^'({_FORMULA})", r"\1", max_replacements=1)


def tsv_cell(value: Any) -> str:
    """Never quoted, as in count files; the tabs and line breaks that no token holds are escaped."""
    text = "" if value is None else str(value)
    return text if text.isprintable() else text.translate(_TSV_ESCAPES)
