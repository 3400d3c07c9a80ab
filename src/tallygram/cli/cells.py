"""Spells one value for a table on a terminal, or as JSON."""

import json
import math
import re
import unicodedata
from typing import Any

LEAST_FIXED = 1e-3
CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
# Any character but the Latin, Greek and Cyrillic letters and the commonest signs.
_may_be_wide_or_unseen = re.compile(r"[^\0-\u02ff\u0370-\u0482\u2010-\u2027]").search


def json_text(value: Any) -> str:
    try:
        return _ENCODER.encode(value)
    except ValueError:
        return _ENCODER.encode(_finite(value))


def _plain(value: Any) -> Any:
    return float(value) if hasattr(value, "as_integer_ratio") else str(value)


_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_plain)


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def cell(value: Any) -> str:
    if type(value) is float:
        return f"{value:.6f}" if abs(value) >= LEAST_FIXED or value == 0 else f"{value:.3e}"
    if type(value) is int:
        return str(value)
    # Corpus text must not be able to drive the terminal.
    return "" if value is None else CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(value))


def padded(text: str, width: int, is_left: bool) -> str:
    spaces = " " * (width - text_width(text))
    return text + spaces if is_left else spaces + text


def text_width(text: str) -> int:
    if text.isascii() or not _may_be_wide_or_unseen(text):
        return len(text)
    return sum(
        0
        if unicodedata.combining(character)
        else 1 + (unicodedata.east_asian_width(character) in "WF")
        for character in text
    )
