"""Reads the items of a JSON array of any size, a block's worth at a time."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from typing import IO, Any

from tallygram.errors import TallygramError
from tallygram.text.inputs import utf8
from tallygram.text.inputs.utf8 import Encoding, Origin

_decode_at = json.JSONDecoder().raw_decode
_OPENING = re.compile(r"[\s\ufeff]*\[\s*").match
_SPACE = re.compile(r"\s*").match
_AFTER_ITEM = re.compile(r"\s*([,\]])\s*").match


def is_json_array(head: bytes) -> bool:
    """Whether a JSON file that starts so is one array, which cannot be divided at line breaks."""
    return head.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"[")


def array_items(
    stream: IO[bytes], name: str, encoding: Encoding, as_written: bool = False
) -> Iterator[tuple[list[Any], Origin]]:
    """The stream starts with the array's bracket. `as_written` gives each item's own JSON."""
    decoded = io.TextIOWrapper(stream, "utf-8", encoding.errors, newline="")
    origin = Origin(name, unit="record")

    def read(size: int) -> str:
        try:
            return decoded.read(size)
        except UnicodeDecodeError as error:
            raise encoding.fault(error, origin) from None

    text = read(utf8.BLOCK_BYTES)
    while not text.strip("\ufeff[ \t\r\n") and (more := read(utf8.BLOCK_BYTES)):
        text += more
    text = text[_OPENING(text).end() :]  # type: ignore[union-attr]
    is_closed = text.startswith("]")
    text = text[is_closed:]
    while not is_closed:
        items, end, is_closed, fault = _whole_items(text, as_written)
        text = text[end:]
        if items:
            yield items, origin
            origin = origin.after(len(items))
        if not is_closed:
            if len(text) > utf8.LONGEST_RECORD:
                raise _not_an_array(origin, f"{fault}, or a record is over the limit of 32 MB")
            # Doubling keeps down the number of times that a long item is parsed.
            if not (more := read(max(utf8.BLOCK_BYTES, len(text)))):
                raise _not_an_array(origin, fault)
            text += more
    while text := text or read(utf8.BLOCK_BYTES):
        if text := text.strip():
            raise _not_an_array(origin, "more follows its closing bracket")


def _whole_items(text: str, as_written: bool) -> tuple[list[Any], int, bool, str]:
    """The items at its start, where they end, whether the array ends too, and if not, why."""
    items: list[Any] = []
    position = _SPACE(text).end()  # type: ignore[union-attr]
    while True:
        try:
            item, end = _decode_at(text, position)
        except (ValueError, RecursionError) as error:
            return items, position, False, json_fault(error)
        if not (after := _AFTER_ITEM(text, end)):
            return items, position, False, "expected a comma or the closing bracket"
        items.append(text[position:end] if as_written else item)
        position = after.end()
        if after[1] == "]":
            return items, position, True, ""


def json_fault(error: Exception) -> str:
    return getattr(error, "msg", "nested too deeply or too large a number")


def _not_an_array(origin: Origin, fault: str) -> TallygramError:
    return TallygramError(
        f"{origin}: not a whole JSON array ({fault}); the file must be one array, "
        "or have one JSON object to a line"
    )
