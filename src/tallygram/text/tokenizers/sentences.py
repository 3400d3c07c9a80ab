"""Cuts documents into lines or sentences.

A decision looks only at the word before a stop and the first letter after it, so text can be
split in pieces and give the same sentences as when split whole.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from tallygram.arrays import I64, U8, Out
from tallygram.kernels.jit import inlined, kernel
from tallygram.text.strings import Strings
from tallygram.text.tokenizers.characters import (
    CASELESS,
    CLOSER,
    LOWER,
    OPENER,
    STOP,
    UPPER,
    WIDE_STOP,
    classify,
    decode,
    traits,
)
from tallygram.text.tokenizers.languages import RULES_OF

_LF, _CR, _SPACE, _PERIOD = b"\n\r ."
_CAPITAL_I, _APOSTROPHE, _CURLY_APOSTROPHE, _GUILLEMET = map(ord, "I'’»")
_OPEN_BRACKET, _CLOSE_BRACKET = b"[]"
_IN_NUMBERS = tuple(b".,:")
_NO_BREAK_SPACES = 0xA0, 0x202F
_LONGEST_ABBREVIATION = 7
_LONGEST_ORDINAL = 3
_HASH_STEP = 0x100000001B3
# How stops are read, as bits.
_ENGLISH = 1
_ORDINALS = 2


@cache
def _hashes(words: str) -> I64:
    """What `_word_before` gives for each word: in lower case, with a capital, and in capitals."""
    hashes = set()
    for word in f"{words} {words.title()} {words.upper()}".split():
        total = 0
        for byte in word.encode().lower()[::-1]:
            total = (total * _HASH_STEP + byte) % 2**64
        hashes.add(total)
    return np.array(list(hashes), np.uint64).view(np.int64)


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


def split_sentences(documents: Strings, language: str = "") -> Sequences:
    """Within a sentence, each run of ASCII white space becomes one space."""
    data = np.empty(len(documents.data), np.uint8)
    offsets = np.empty(len(documents.data) + 1, np.int64)
    bounds = np.empty(len(documents) + 1, np.int64)
    known = RULES_OF[language]
    style = _ORDINALS * known.has_ordinals if language else _ENGLISH
    _find_sentences(
        documents.data, documents.offsets, traits(), _hashes(known.titles),
        _hashes(known.shortenings), style, data, offsets, bounds,
    )  # fmt: skip
    offsets = offsets[: bounds[-1] + 1]
    return Sequences(Strings(data[: offsets[-1]], offsets), bounds)


@kernel
def _find_lines(
    text: U8, text_offsets: I64, lone_cr: bool, offsets: Out[I64], bounds: Out[I64]
) -> None:
    """Cut the documents (text, text_offsets) at `offsets`. `bounds` parts the lines by document."""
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
    text: U8,
    text_offsets: I64,
    table: U8,
    titles: I64,
    shortenings: I64,
    style: int,
    data: Out[U8],
    offsets: Out[I64],
    bounds: Out[I64],
) -> None:
    """Write the sentences as the strings (data, offsets). `bounds` parts them by document.

    `table` has each character's traits; `titles` and `shortenings` are a language's `_hashes`.
    """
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
                    after, finished = _read_stop(
                        text, start, position, end, table, titles, shortenings, style
                    )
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
def _read_stop(
    text: U8, start: int, stop: int, end: int, table: U8, titles: I64, shortenings: I64, style: int
) -> tuple[int, bool]:
    """Where the stops and closing quotes at `stop` end, and whether the sentence ends there."""
    after, _ = _skip(text, stop, end, table, STOP | WIDE_STOP)
    is_period = text[stop] == _PERIOD and after == stop + 1
    after, _ = _skip(text, after, end, table, CLOSER)
    after = past_footnotes(text, after, end)
    if classify(table, text, stop, end)[0] & WIDE_STOP:
        # “ closes a quotation in German, but here it opens the next sentence.
        opens = after - 3 > stop and text[after - 1] == 0x9C and text[after - 3] == 0xE2
        return after - 3 * opens, True
    is_english = (style & _ENGLISH) != 0
    if not is_english:
        after = _past_spaced_guillemet(text, after, end)
    following, _ = _skip_space(text, after, end)
    if following == after:
        return after, False
    opened, next_trait = _skip(text, following, end, table, OPENER)
    if not is_english and opened > following:  # as in "« Oui" and "— Да"
        _, next_trait = _skip(text, _skip_gap(text, opened, end), end, table, OPENER)
    is_capital = (next_trait & (UPPER | CASELESS)) != 0
    if not is_period:
        return after, is_capital
    word, letters, first = _word_before(text, start, stop, table)
    before = text[first - 1] if first > start else _SPACE
    is_wide = stop - first > letters
    if letters == 0 and style & _ORDINALS and after == stop + 1:
        return after, is_capital and not _is_ordinal(text, start, stop)
    if letters == 1:
        # An initial, as in "J. Smith" or "e.g."; but "I.", "don't." and "1990s." end sentences.
        is_word = before == _APOSTROPHE or (is_english and text[first] == _CAPITAL_I)
        if is_word or _is_digit(before) or _is_joined(text, start, first):
            return after, is_capital
        if classify(table, text, first, stop)[0] & UPPER or (is_english and not is_wide):
            return after, False
    if _is_among(word, titles):
        return after, False
    if is_capital or is_wide or not is_english:
        return after, is_capital
    # Text written all in lower case has sentences too.
    is_bare = letters > 0 and after == stop + 1 and not _is_among(word, shortenings)
    return after, is_bare and (next_trait & LOWER) != 0


@inlined
def past_footnotes(text: U8, position: int, end: int) -> int:
    """Pass marks such as [12] and [a]."""
    while position + 2 < end and text[position] == _OPEN_BRACKET:
        close = position + 2
        while close < min(end - 1, position + 4) and _is_digit(text[close]):
            close += 1
        first = text[position + 1]
        if text[close] != _CLOSE_BRACKET or not (_is_digit(first) or 0x61 <= first <= 0x7A):
            break
        position = close + 1
    return position


@inlined
def _word_before(text: U8, start: int, stop: int, table: U8) -> tuple[int, int, int]:
    """The hash, the number and the start of the last few letters before `stop`."""
    word = letters = 0
    while stop > start and letters <= _LONGEST_ABBREVIATION:
        first = _previous(text, start, stop)
        if not classify(table, text, first, stop)[0] & (UPPER | LOWER):
            break
        while stop > first:
            stop -= 1
            word = word * _HASH_STEP + (text[stop] | 0x20 * (text[stop] < 0x80))
        letters += 1
    return word, letters, stop


@inlined
def _previous(text: U8, start: int, position: int) -> int:
    """Where the character before `position` starts."""
    first = position - 1
    while first > max(start, position - 4) and text[first] & 0xC0 == 0x80:
        first -= 1
    return first


@inlined
def _is_joined(text: U8, start: int, position: int) -> bool:
    """Whether a curly apostrophe or a combining mark stands before `position`."""
    if position == start:
        return False
    code, _ = decode(text, _previous(text, start, position), position)
    return code == _CURLY_APOSTROPHE or 0x300 <= code < 0x370


@inlined
def _is_digit(byte: int) -> bool:
    return (byte >= 0x30) & (byte <= 0x39)


@inlined
def _is_ordinal(text: U8, start: int, stop: int) -> bool:
    """Whether a short number stands before the stop, and is not the end of "1.000" or "9:30"."""
    first = stop
    while first > start and stop - first <= _LONGEST_ORDINAL and _is_digit(text[first - 1]):
        first -= 1
    if first - 2 >= start and _is_digit(text[first - 2]) and text[first - 1] in _IN_NUMBERS:
        return False
    return 0 < stop - first <= _LONGEST_ORDINAL


@inlined
def _skip_gap(text: U8, position: int, end: int) -> int:
    """Pass a no-break space, or white space that holds no blank line."""
    if position == end:
        return position
    code, size = decode(text, position, end)
    if code in _NO_BREAK_SPACES:
        return position + size
    after, line_breaks = _skip_space(text, position, end)
    return after if line_breaks < 2 else position


@inlined
def _past_spaced_guillemet(text: U8, position: int, end: int) -> int:
    """Pass the " »" of French. German's "»" opens a quotation, and a word follows it at once."""
    mark = _skip_gap(text, position, end)
    if mark + 2 > end or decode(text, mark, end)[0] != _GUILLEMET:
        return position
    return mark + 2 if mark + 2 == end or _is_space(text[mark + 2]) else position


@inlined
def _is_among(word: int, words: I64) -> bool:
    found = False
    for other in words:
        found |= word == other
    return found
