"""Cuts documents into lines or sentences.

A decision looks only at the word before a stop and the first letter after it, so text can be
split in pieces and give the same sentences as when split whole.
"""

from typing import NamedTuple

import numpy as np

from tallygram.runtime.arrays import I64, U8, Out
from tallygram.runtime.jit import inlined, kernel
from tallygram.text.characters import (
    CASELESS,
    CLOSER,
    LOWER,
    OPENER,
    STOP,
    UPPER,
    WIDE_STOP,
    classify,
    traits,
)
from tallygram.text.strings import Strings

_LF, _CR, _SPACE, _PERIOD = b"\n\r ."
_CAPITAL_I = ord("I")
_LONGEST_ABBREVIATION = 7
# A full stop after a title never ends a sentence. After the others it does if a capital follows.
_TITLES = (
    "mr mrs ms messrs mme mlle dr prof rev hon st mt capt col gen lt lieut maj sgt gov sen "
    "fr sr sra vs cf viz"
)
_SHORTENINGS = (
    "etc esq jr inc ltd co corp bros dept approx fig figs vol vols pp ch chap ed eds al ca "
    "ft lb lbs oz sq jan feb aug sept oct nov dec ph"
)


def _packed(words: str) -> tuple[int, ...]:
    return tuple(int.from_bytes(word.encode(), "little") for word in words.split())


_PACKED_TITLES = np.array(_packed(_TITLES))
_PACKED_SHORTENINGS = np.array(_packed(_SHORTENINGS))


class Sequences(NamedTuple):
    """Document i became `texts[bounds[i] : bounds[i + 1]]`."""

    texts: Strings
    bounds: I64


def split_lines(documents: Strings, lone_cr: bool) -> Sequences:
    """Each line keeps its ending."""
    offsets = np.empty(len(documents.data) + 1, np.int64)
    bounds = np.empty(len(documents) + 1, np.int64)
    _find_lines(documents.data, documents.offsets, lone_cr, offsets, bounds)
    return Sequences(Strings(documents.data, offsets[: bounds[-1] + 1]), bounds)


def split_sentences(documents: Strings) -> Sequences:
    """Within a sentence, each run of ASCII white space becomes one space."""
    data = np.empty(len(documents.data), np.uint8)
    offsets = np.empty(len(documents.data) + 1, np.int64)
    bounds = np.empty(len(documents) + 1, np.int64)
    _find_sentences(documents.data, documents.offsets, traits(), data, offsets, bounds)
    offsets = offsets[: bounds[-1] + 1]
    return Sequences(Strings(data[: offsets[-1]], offsets), bounds)


@kernel
def _find_lines(
    text: U8, text_offsets: I64, lone_cr: bool, offsets: Out[I64], bounds: Out[I64]
) -> None:
    count = offsets[0] = bounds[0] = 0
    for document in range(len(text_offsets) - 1):
        body = text[text_offsets[document] : text_offsets[document + 1]]
        for index in range(len(body) - 1):
            byte = body[index]
            if byte > _CR:
                continue
            if byte == _LF or (lone_cr and byte == _CR and body[index + 1] != _LF):
                count += 1
                offsets[count] = text_offsets[document] + index + 1
        if len(body):
            count += 1
            offsets[count] = text_offsets[document + 1]
        bounds[document + 1] = count


@kernel
def _find_sentences(
    text: U8, text_offsets: I64, table: U8, data: Out[U8], offsets: Out[I64], bounds: Out[I64]
) -> None:
    count = written = offsets[0] = bounds[0] = 0
    for document in range(len(text_offsets) - 1):
        position, end = text_offsets[document], text_offsets[document + 1]
        while position < end:
            # Most text is letters with single spaces between them, and is copied as it is.
            while position + 1 < end and written > offsets[count] and _is_plain(text, position):
                data[written] = text[position]
                written += 1
                position += 1
            if _is_space(text[position]):
                position, line_breaks = _skip_space(text, position, end)
                finished = line_breaks > 1 or position == end
                if not finished and written > offsets[count]:
                    data[written] = _SPACE
                    written += 1
            else:
                trait, size = classify(table, text, position, end)
                after, finished = position + size, False
                if trait & (STOP | WIDE_STOP):
                    start = text_offsets[document]
                    after, finished = _read_stop(text, start, position, end, table)
                while position < after:
                    data[written] = text[position]
                    written += 1
                    position += 1
            if (finished or position == end) and written > offsets[count]:
                count += 1
                offsets[count] = written
        bounds[document + 1] = count


@inlined
def _is_plain(text: U8, position: int) -> bool:
    byte = text[position]
    return ((byte >= 0x40) & (byte < 0x80)) | ((byte == _SPACE) & (text[position + 1] > _SPACE))


@inlined
def _is_space(byte: int) -> bool:
    return (byte == _SPACE) | (byte == _LF) | (byte == _CR) | (byte == 9)


@inlined
def _skip_space(text: U8, position: int, end: int) -> tuple[int, int]:
    """Where the white space ends, and how many line breaks it held."""
    line_breaks = previous = 0
    while position < end and _is_space(text[position]):
        line_breaks += text[position] == _CR or (text[position] == _LF and previous != _CR)
        previous = text[position]
        position += 1
    return position, line_breaks


@inlined
def _skip(text: U8, position: int, end: int, table: U8, wanted: int) -> tuple[int, int]:
    """Pass characters with a wanted trait. Also gives the traits of the one that is next."""
    while position < end:
        trait, size = classify(table, text, position, end)
        if not trait & wanted:
            return position, int(trait)
        position += size
    return position, 0


@inlined
def _read_stop(text: U8, start: int, stop: int, end: int, table: U8) -> tuple[int, bool]:
    """Where the stops and closing quotes at `stop` end, and whether the sentence ends there."""
    after, _ = _skip(text, stop, end, table, STOP | WIDE_STOP)
    is_period = text[stop] == _PERIOD and after == stop + 1
    after, _ = _skip(text, after, end, table, CLOSER)
    if classify(table, text, stop, end)[0] & WIDE_STOP:
        # “ closes a quotation in German, but here it opens the next sentence.
        opens = after - 3 > stop and text[after - 1] == 0x9C and text[after - 3] == 0xE2
        return after - 3 * opens, True
    following, _ = _skip_space(text, after, end)
    if following == after:
        return after, False
    _, next_trait = _skip(text, following, end, table, OPENER)
    is_capital = (next_trait & (UPPER | CASELESS)) != 0
    if not is_period:
        return after, is_capital
    word = letters = 0
    while stop - letters > start and letters <= _LONGEST_ABBREVIATION:
        byte = text[stop - letters - 1]
        if byte >= 0x80:
            return after, is_capital and not _is_wide_initial(text, start, stop, table)
        if not table[byte] & (UPPER | LOWER):
            break
        word = (word << 8) | byte | 0x20
        letters += 1
    if letters == 1:
        # An initial, as in "J. Smith" or "e.g."; but "I." and "don't." end sentences.
        is_contraction = stop - 2 >= start and text[stop - 2] == 0x27
        return after, is_capital and (text[stop - 1] == _CAPITAL_I or is_contraction)
    if _is_among(word, _PACKED_TITLES):
        return after, False
    if is_capital:
        return after, True
    # Text written all in lower case has sentences too.
    is_bare = letters > 0 and after == stop + 1 and not _is_among(word, _PACKED_SHORTENINGS)
    return after, is_bare and (next_trait & LOWER) != 0


@inlined
def _is_wide_initial(text: U8, start: int, stop: int, table: U8) -> bool:
    """Whether a lone two-byte capital stands before the stop, as in "А. Пушкин"."""
    if stop - 2 < start or text[stop - 2] < 0xC0:
        return False
    is_alone = stop - 2 == start or text[stop - 3] < 0x40
    return is_alone and (classify(table, text, stop - 2, stop)[0] & UPPER) != 0


@inlined
def _is_among(word: int, words: I64) -> bool:
    found = False
    for other in words:
        found |= word == other
    return found
