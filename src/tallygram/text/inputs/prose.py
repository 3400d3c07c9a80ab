"""Makes the two guesses of `--split auto`: whether lines hold prose, and whether they are wrapped.

Only wrapped prose has its lines joined. In doubt, and if it is tokenised, text is read as lines.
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
from tallygram.text.tokenizers.sentences import past_footnotes
from tallygram.text.tokenizers.tokenizer import Tokenizer

# "paragraphs" is sentences that never run on past the end of a line.
WAYS = "lines", "paragraphs", "sentences"
LINES, PARAGRAPHS, SENTENCES = range(len(WAYS))
_SAMPLES, _SAMPLE_BYTES = 16, 1 << 12
# Text is wrapped at a width between these, in bytes.
_NARROWEST, _WIDEST = 30, 400
# Wrapped dialogue has under half of its text in broken lines; unwrapped text has almost none.
_LEAST_BROKEN_SHARE = 0.25
# This many show that part of a text is wrapped, and cutting it does more harm than joining.
_MANY_LINES = 50
# Sentences in lower case also seem to break off, but at every width.
_LEAST_BROKEN_PER_RAGGED = 2
_MOST_BYTES_PER_SENTENCE = 1000
_LF, _SPACE, _PERIOD, _COMMA = b"\n .,"
_IN_LABELS = tuple(b":[=_/0123456789")
_LONGEST_LABEL = 20


def ways_of(documents: Strings, tokenizer: Tokenizer, are_files: bool) -> np.ndarray:
    """For each document, its place in `WAYS`. A record is taken for prose only if it is wrapped."""
    long = np.flatnonzero(np.diff(documents.offsets) > _SAMPLES * _SAMPLE_BYTES)
    documents = documents.rewritten(long, lambda text: _sample(text.encode()))
    lines, bounds = tokenizer.lines(documents)
    sentences = np.zeros(len(lines), np.int64)
    if are_files and not tokenizer.expects_prose:
        sentences = np.diff(tokenizer.sequences(lines, "sentences").bounds)
    ways, widths = np.zeros(len(documents), np.uint8), np.empty(_WIDEST + 1, np.int64)
    _judge(
        lines.data, lines.offsets, bounds, sentences, tokenizer.expects_prose, traits(), widths,
        ways,
    )  # fmt: skip
    return ways


def split_for(text: bytes, tokenizer: Tokenizer, is_file: bool) -> str:
    return WAYS[ways_of(Strings.of([_sample(text)]), tokenizer, is_file)[0]]


def _sample(text: bytes) -> str:
    """Pieces from all through the text, since its opening may be a list of contents."""
    if len(text) > _SAMPLES * _SAMPLE_BYTES:
        starts = (len(text) * number // _SAMPLES for number in range(_SAMPLES))
        text = b"\n\n".join(text[start : start + _SAMPLE_BYTES - 2] for start in starts)
    return text.decode(errors="ignore")


@kernel
def _judge(
    text: U8,
    offsets: I64,
    bounds: I64,
    sentences: I64,
    expects_prose: bool,
    table: U8,
    widths: Out[I64],
    ways: Out[U8],
) -> None:
    """Document d is lines `bounds[d]` to `bounds[d + 1]` of the strings (text, offsets).

    Line i holds `sentences[i]` sentences. `widths` is scratch space; `ways` comes zeroed.
    """
    for document in range(len(ways)):
        first, last = bounds[document], bounds[document + 1]
        if last == first or (last - first == 1 and sentences[first] < 2 and not expects_prose):
            continue
        for width in range(len(widths)):
            widths[width] = 0
        size = paragraphs = widest = 0
        for line in range(first, last):
            start, end = _trimmed(text, offsets[line], offsets[line + 1])
            following, following_end = _following(text, offsets, line, last)
            size, widest = size + end - start, max(widest, end - offsets[line])
            if following >= following_end or _ends_sentence(text, start, end, table):
                paragraphs += (end - start) * (sentences[line] > 1)
            elif _goes_on(text, start, following, following_end, table):
                widths[min(end - offsets[line], _WIDEST)] += 1
        is_wrapped = _is_wrapped(widths, size)
        if expects_prose and last - first < _MANY_LINES and _NARROWEST <= widest < _WIDEST:
            is_wrapped |= _fills_its_lines(text, offsets, first, last, widest, table)
        if is_wrapped or expects_prose or 2 * paragraphs > size:
            if _is_tokenised(text, offsets[first], offsets[last], table):
                continue
            stops = _stops_of_prose(text, offsets[first], offsets[last], table)
            if stops * _MOST_BYTES_PER_SENTENCE >= size:
                ways[document] = SENTENCES if is_wrapped else PARAGRAPHS
            elif expects_prose:
                ways[document] = PARAGRAPHS


@inlined
def _following(text: U8, offsets: I64, line: int, last: int) -> tuple[int, int]:
    return _trimmed(text, offsets[line + 1], offsets[min(line + 2, last)])


@inlined
def _trimmed(text: U8, start: int, end: int) -> tuple[int, int]:
    while start < end and text[end - 1] <= _SPACE:
        end -= 1
    while start < end and text[start] <= _SPACE:
        start += 1
    return start, end


@inlined
def _goes_on(text: U8, previous: int, start: int, end: int, table: U8) -> bool:
    """Whether a line opens in mid-sentence, and not with a label, as a log's or a chat's does."""
    if not classify(table, text, start, end)[0] & (LOWER | CASELESS):
        return False
    is_repeated = True
    for position in range(start, min(end, start + _LONGEST_LABEL)):
        if text[position] <= _SPACE:
            break
        if text[position] in _IN_LABELS:
            return False
        is_repeated &= text[position] == text[previous + position - start]
    return not is_repeated


@inlined
def _is_wrapped(widths: I64, size: int) -> bool:
    """`widths[w]` lines of w bytes break off in mid-sentence. Most must be of about one width."""
    total = broken = lines = 0
    for width in range(len(widths)):
        total += width * widths[width]
        if widths[width] and _NARROWEST <= width < _WIDEST:
            held = count = 0
            for near in range(width * 2 // 3, width + 1):
                held, count = held + near * widths[near], count + widths[near]
            if held > broken:
                broken, lines = held, count
    is_enough = broken > _LEAST_BROKEN_SHARE * size or lines >= _MANY_LINES
    return is_enough and broken > _LEAST_BROKEN_PER_RAGGED * (total - broken)


@inlined
def _fills_its_lines(text: U8, offsets: I64, first: int, last: int, widest: int, table: U8) -> bool:
    """A few lines that are known to be prose are wrapped unless they break off short."""
    full = short = 0
    for line in range(first, last):
        start, end = _trimmed(text, offsets[line], offsets[line + 1])
        following, following_end = _following(text, offsets, line, last)
        if following < following_end:
            if 3 * (end - offsets[line]) >= 2 * widest:
                full += end - start
            elif not _ends_sentence(text, start, end, table):
                short += end - start
    return full > short


@inlined
def _ends_sentence(text: U8, start: int, end: int, table: U8) -> bool:
    for position in range(end - 1, max(start, end - _LONGEST_LABEL), -1):
        if past_footnotes(text, position, end) == end:
            end = position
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
        elif waiting and past_footnotes(text, position, end) > position:
            size = past_footnotes(text, position, end) - position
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
