"""Parses CoNLL-U's lines into columns, a block of whole sentences at a time.

A row is a word, or a range such as 2-3, which is how the words after it were written as one.
"""

import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from tallygram.arrays import I64, U8, Matrix, Out
from tallygram.errors import TallygramError
from tallygram.kernels.intrinsics import unsigned
from tallygram.kernels.jit import inlined, kernel
from tallygram.text.inputs.documents import MarkedUp
from tallygram.text.inputs.utf8 import Origin, line_breaks_in
from tallygram.text.strings import Strings

_COLUMNS = ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"]
_NEW_DOCUMENT = re.compile(r"#\s*newdoc(?:[ _]id\s*=(.*)|\s*)").fullmatch
_OWN_COLUMNS = re.compile(r"#\s*global\.columns\s*=(.*)").fullmatch
_TAB, _LF, _SPACE, _HASH, _MINUS, _POINT, _ZERO, _BAR = b"\t\n #-.0|"
_NO_SPACE, _NEWDOC, _GLOBAL = (
    np.array(list(text), np.uint8) for text in (b"SpaceAfter=No", b"newdoc", b"global.columns")
)
_ABSENT, _BAD = -1, -2
# The lines of the table of rows. A comment that may begin a document is listed as a row too.
_SENTENCE, _IS_WORD, _IS_WRITTEN, _FOLLOWS_SPACE, _LINE, _FORM, _VALUE = range(7)


class Annotated(NamedTuple):
    forms: Strings
    values: Strings  # in the column that is read
    sentences: I64  # a number that rises with each
    is_word: np.ndarray
    is_written: np.ndarray  # false for the words of a range
    follows_space: np.ndarray
    # The row at which each document begins, and its id.
    documents: list[tuple[int, str]]


class _Places(NamedTuple):
    """Where the columns stand. CoNLL-U Plus may lack any but the form."""

    size: int
    id: int
    misc: int
    form: int
    value: int

    @classmethod
    def of(cls, names: list[str], layer: str, origin: Origin) -> "_Places":
        for name in {"form", layer or "form"} - {*names}:
            raise TallygramError(f"{origin}: global.columns has no {name.upper()}")
        number, misc = (names.index(name) if name in names else _ABSENT for name in ("id", "misc"))
        return cls(len(names), number, misc, names.index("form"), names.index(layer or "form"))


def annotated_blocks(file: MarkedUp) -> Iterator[Annotated]:
    layer, origin, held = file.tokenizer.layer, Origin(file.name), b""
    places = _Places.of(_COLUMNS, layer, origin)
    for block in chain((block for block, _ in file.blocks()), [b"\n\n"]):
        held += block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block
        start, end = 0, held.rfind(b"\n") + 1
        while True:
            rows, start, stop, is_bad = _parsed(held, start, end, places)
            yield rows
            if stop == end:
                break
            line = held[stop : held.index(b"\n", stop)]
            place = origin.after(held.count(b"\n", 0, stop))
            if is_bad and line.decode().strip():
                raise TallygramError(
                    f"{place}: not CoNLL-U, whose lines have {places.size} fields with tabs "
                    "between, a number among them; mend it, or use --input-format text"
                )
            if is_bad:  # it is blank, with spaces beyond ASCII
                held, end = held[:stop] + held[stop + len(line) :], end - len(line)
                continue
            start = stop + len(line) + 1
            if own := _OWN_COLUMNS(line.decode()):
                places = _Places.of(own[1].lower().split(), layer, place)
        origin, held = origin.after(line_breaks_in(held[:start])), held[start:]


def _parsed(
    block: bytes, start: int, end: int, places: _Places
) -> tuple[Annotated, int, int, bool]:
    """With what `_parse` says of where it ended."""
    text = np.frombuffer(block, np.uint8, end)
    table = np.empty((7, (end - start) // 2 + 2), np.int64)
    forms, values = np.empty((2, end - start), np.uint8)
    size, done, stop, is_bad = _parse(
        text, start, places, np.empty(places.size + 2, np.int64), table, forms, values
    )
    table, documents = table[:, :size], []
    is_row = (table[_IS_WORD] | table[_IS_WRITTEN]) != 0
    for before, row in enumerate(np.flatnonzero(~is_row).tolist()):
        line = int(table[_LINE, row])
        if begins := _NEW_DOCUMENT(block[line : block.index(b"\n", line)].decode()):
            documents.append((row - before, (begins[1] or "").strip()))
    table = table.compress(is_row, axis=1)
    form_ends, value_ends = np.append(0, table[_FORM]), np.append(0, table[_VALUE])
    texts = (
        Strings(forms[: form_ends[-1]], form_ends),
        Strings(values[: value_ends[-1]], value_ends),
    )
    flags = table[_IS_WORD] != 0, table[_IS_WRITTEN] != 0, table[_FOLLOWS_SPACE] != 0
    return Annotated(*texts, table[_SENTENCE], *flags, documents), done, stop, is_bad


@kernel
def _parse(
    text: U8,
    position: int,
    places: _Places,
    starts: Out[I64],
    table: Out[Matrix],
    forms: Out[U8],
    values: Out[U8],
) -> tuple[int, int, int, bool]:
    """Fill `table` from the lines of `text`, with the ends of the rows' `forms` and `values`.

    Returns how many rows belong to finished sentences, where their lines end, where it stopped, and
    whether at a bad line. It also stops at a comment that may name the columns.
    `starts` is room for where each field of a line starts.
    """
    rows = finished = sentence = covered = form_bytes = value_bytes = 0
    done, is_spaced, has_words = position, True, False
    while position < len(text):
        line, fields, highest = position, 1, 0
        starts[0] = position
        while text[unsigned(position)] != _LF:
            starts[unsigned(min(fields, places.size + 1))] = position + 1
            fields += text[unsigned(position)] == _TAB
            highest = max(highest, text[unsigned(position)])
            position += 1
        position += 1
        if fields <= places.size:
            starts[fields] = position
        is_comment = text[line] == _HASH and (places.id == 0 or fields == 1)
        first, last, begins = 0, 0, is_comment and _opens_with(text, line + 1, _NEWDOC)
        if is_comment and _opens_with(text, line + 1, _GLOBAL):
            return rows, line, line, False
        if highest > _SPACE and not is_comment:
            first = _BAD if fields < places.size else _ABSENT
            if first != _BAD and places.id != _ABSENT:
                first, last = _numbers(text, starts[places.id], starts[places.id + 1] - 1)
            if first == _BAD:
                return finished, done, line, True
        if highest <= _SPACE or begins or (first == 1 and has_words):
            finished, done, sentence, covered = rows, line, sentence + 1, 0
            is_spaced, has_words = True, False
        is_written = first != 0 and (first > covered or first == _ABSENT or rows == finished)
        is_word = first != 0 and last == 0
        if is_written or is_word:
            form_bytes = _copy(text, starts, places.form, forms, form_bytes)
            value_bytes = _copy(text, starts, places.value, values, value_bytes)
        if is_written or is_word or begins:
            table[_SENTENCE, rows], table[_LINE, rows] = sentence, line
            table[_IS_WORD, rows], table[_IS_WRITTEN, rows] = is_word, is_written
            table[_FORM, rows], table[_VALUE, rows] = form_bytes, value_bytes
            table[_FOLLOWS_SPACE, rows] = is_spaced
            rows += 1
        if begins:
            finished, done = rows, position
        if is_written:
            covered, has_words = last, False
            is_spaced = places.misc == _ABSENT or not _lacks_space(text, starts, places.misc)
        has_words |= is_word
    return finished, done, position, False


@inlined
def _copy(text: U8, starts: I64, field: int, target: U8, size: int) -> int:
    for position in range(starts[field], starts[field + 1] - 1):
        target[unsigned(size)] = text[unsigned(position)]
        size += 1
    return size


@inlined
def _numbers(text: U8, start: int, end: int) -> tuple[int, int]:
    """A word's number, 0 if it is not written, or _BAD; and any number that ends a range."""
    first, last, digits, is_range, is_empty = 0, 0, 0, False, False
    for position in range(start, end):
        digit = text[position] - _ZERO
        if 0 <= digit <= 9:
            first, last = (first, 10 * last + digit) if is_range else (10 * first + digit, 0)
            digits += 1
        elif (
            is_range
            or position == start
            or not (text[position] == _MINUS or text[position] == _POINT)
        ):
            return _BAD, 0
        else:
            is_range, is_empty = text[position] == _MINUS, is_empty or text[position] == _POINT
    if not 0 < digits <= 18:
        return _BAD, 0
    return (0, 0) if is_empty else (first, last)


@inlined
def _opens_with(text: U8, position: int, wanted: U8) -> bool:
    """After any spaces. The line's end, which is in nothing wanted, bounds the search."""
    while text[position] == _SPACE or text[position] == _TAB:
        position += 1
    same = 0
    while same < len(wanted) and text[position + same] == wanted[same]:
        same += 1
    return same == len(wanted)


@inlined
def _lacks_space(text: U8, starts: I64, field: int) -> bool:
    start, end = starts[field], starts[field + 1] - 1
    for position in range(start, end - len(_NO_SPACE) + 1):
        is_first = position == start or text[position - 1] == _BAR
        if is_first and text[position] > _SPACE and _opens_with(text, position, _NO_SPACE):
            after = position + len(_NO_SPACE)
            while after < end and text[after] <= _SPACE:
                after += 1
            if after == end or text[after] == _BAR:
                return True
    return False
