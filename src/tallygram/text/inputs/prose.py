"""Tells prose from text with a sentence to a line, for `--split auto`.

Each document is judged by its start alone, so rows never depend on how the text was cut up. Prose
is either wrapped, or has a paragraph to a line. In doubt, and if it is tokenised, it is lines.
"""

import numpy as np

from tallygram.arrays import I64, U8, Out
from tallygram.kernels.jit import inlined, kernel
from tallygram.text.strings import Strings
from tallygram.text.tokenizers.characters import (
    CASELESS,
    CLOSER,
    LOWER,
    STOP,
    WIDE_STOP,
    classify,
    traits,
)
from tallygram.text.tokenizers.tokenizer import Tokenizer

SAMPLE_BYTES = 1 << 16
# Text is wrapped at a width between these, in bytes.
_NARROWEST, _WIDEST = 30, 400
# Wrapped dialogue has under half of its text in broken lines; unwrapped text has almost none.
_LEAST_BROKEN_SHARE = 0.25
# Sentences in lower case also seem to break off, but at every width.
_LEAST_BROKEN_PER_RAGGED = 2
_MOST_BYTES_PER_SENTENCE = 1000
_LF, _SPACE, _PERIOD, _COMMA = b"\n .,"


def are_prose(documents: Strings, tokenizer: Tokenizer, only_if_wrapped: bool) -> np.ndarray:
    """A flag for each document."""
    long = np.flatnonzero(np.diff(documents.offsets) > SAMPLE_BYTES)
    documents = documents.rewritten(long, lambda text: _sample(text.encode()))
    lines, bounds = tokenizer.lines(documents)
    sentences = np.zeros(len(lines), np.int64)
    if not only_if_wrapped:
        sentences = np.diff(tokenizer.sequences(lines, "sentences").bounds)
    verdicts, widths = np.zeros(len(documents), np.uint8), np.empty(_WIDEST + 1, np.int64)
    _judge(lines.data, lines.offsets, bounds, sentences, traits(), widths, verdicts)
    return verdicts.view(bool)


def split_for(head: bytes, tokenizer: Tokenizer, is_file: bool) -> str:
    """For a document that starts with these bytes."""
    is_prose = are_prose(Strings.of([_sample(head)]), tokenizer, only_if_wrapped=not is_file)
    return "sentences" if is_prose[0] else "lines"


def _sample(text: bytes) -> str:
    return text[:SAMPLE_BYTES].decode(errors="ignore")


@kernel
def _judge(
    text: U8,
    offsets: I64,
    bounds: I64,
    sentences: I64,
    table: U8,
    widths: Out[I64],
    verdicts: Out[U8],
) -> None:
    """Document d is lines `bounds[d]` to `bounds[d + 1]` of the strings (text, offsets).

    Line i holds `sentences[i]` sentences. `widths` is scratch space; `verdicts` comes zeroed.
    """
    for document in range(len(verdicts)):
        first, last = bounds[document], bounds[document + 1]
        if last - first < 2 and (last == first or sentences[first] < 2):
            continue
        width = _usual_width(text, offsets, first, last, widths)
        size = broken = ragged = paragraphs = 0
        for line in range(first, last):
            start, end = _trimmed(text, offsets[line], offsets[line + 1])
            following, following_end = _trimmed(text, end, offsets[min(line + 2, last)])
            following = max(following, offsets[line + 1])
            size += end - start
            if following >= following_end or _ends_sentence(text, start, end, table):
                paragraphs += (end - start) * (sentences[line] > 1)
            elif classify(table, text, following, following_end)[0] & (LOWER | CASELESS):
                if _NARROWEST <= width < _WIDEST and abs(end - offsets[line] - width) <= width // 5:
                    broken += end - start
                else:
                    ragged += end - start
        is_wrapped = broken > max(_LEAST_BROKEN_SHARE * size, _LEAST_BROKEN_PER_RAGGED * ragged)
        if is_wrapped or 2 * paragraphs > size:
            stops = _stops_of_prose(text, offsets[first], offsets[last], table)
            is_tokenised = _is_tokenised(text, offsets[first], offsets[last], table)
            verdicts[document] = stops * _MOST_BYTES_PER_SENTENCE >= size and not is_tokenised


@inlined
def _trimmed(text: U8, start: int, end: int) -> tuple[int, int]:
    while start < end and text[end - 1] <= _SPACE:
        end -= 1
    while start < end and text[start] <= _SPACE:
        start += 1
    return start, end


@inlined
def _usual_width(text: U8, offsets: I64, first: int, last: int, widths: I64) -> int:
    """Half of the text is in lines this long or longer."""
    for width in range(len(widths)):
        widths[width] = 0
    total = 0
    for line in range(first, last):
        width = _trimmed(text, offsets[line], offsets[line + 1])[1] - offsets[line]
        widths[min(width, _WIDEST)] += width
        total += width
    width, held = _WIDEST, widths[_WIDEST]
    while 2 * held < total:
        width -= 1
        held += widths[width]
    return width


@inlined
def _ends_sentence(text: U8, start: int, end: int, table: U8) -> bool:
    for position in range(end - 1, start - 1, -1):
        if text[position] & 0xC0 != 0x80:  # the first byte of a character
            trait = classify(table, text, position, end)[0]
            if not trait & CLOSER:
                return trait & (STOP | WIDE_STOP) != 0
    return False


@inlined
def _stops_of_prose(text: U8, position: int, end: int, table: U8) -> int:
    """Lines have stops too: inside a word, as in "node.js", and just before the next line."""
    stops = waiting = gap = line_breaks = 0
    while position < end:
        trait, size = classify(table, text, position, end)
        if text[position] <= _SPACE:
            gap += 1
            line_breaks += text[position] == _LF
        elif not trait & CLOSER:
            stops += line_breaks != 1 and (waiting & WIDE_STOP != 0 or (waiting != 0 and gap > 0))
            waiting, gap, line_breaks = trait & (STOP | WIDE_STOP), 0, 0
        position += size
    return stops + (waiting != 0)


@inlined
def _is_tokenised(text: U8, position: int, end: int, table: U8) -> bool:
    """Whether commas and full stops mostly stand apart."""
    apart = attached = previous = before_space = 0
    while position < end:
        trait, size = classify(table, text, position, end)
        byte = text[position]
        is_mark = (byte == _PERIOD) | (byte == _COMMA) | (trait & WIDE_STOP != 0)
        if is_mark and before_space != _PERIOD:  # not the rest of ". . ."
            apart += previous == _SPACE
            attached += previous != _SPACE
        before_space = before_space if byte == _SPACE else byte
        previous = byte
        position += size
    return apart > attached
