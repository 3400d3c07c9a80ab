"""Turns results and errors into responses."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from fastapi import Response
from pydantic_core import to_json

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def json_reply(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """An impossible text's −∞ is null. Replies are not checked again on their way out."""
    return Response(to_json(value, inf_nan_mode="null"), status, headers, "application/json")


def refusal(status: int, reason: str, headers: Mapping[str, str] | None = None) -> Response:
    return json_reply({"detail": reason}, status, headers)


def csv_reply(columns: Sequence[str], rows: Iterable[Sequence[Any]], name: str) -> Response:
    text = io.StringIO()
    csv.writer(text).writerows([columns, *(map(_inert, row) for row in rows)])
    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    # Without a byte order mark, Excel does not read UTF-8.
    return Response(text.getvalue().encode("utf-8-sig"), 200, headers, "text/csv")


def _inert(value: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running corpus text as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value
