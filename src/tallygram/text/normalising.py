"""Composes, lowers and unwraps text. Python does the work, but only on lines that need it."""

import re
import unicodedata

import numpy as np

from tallygram.runtime.arrays import I64, U8, Out
from tallygram.runtime.intrinsics import load64
from tallygram.runtime.jit import kernel
from tallygram.text.characters import MAY_COMPOSE, UPPER, classify, traits
from tallygram.text.strings import Strings

# Longer lines are never taken as wrapped, so that a reader may cut them anywhere.
WRAPPED_LINE = r"(?m)^[ \t]*<s>([^\r\n]{0,10000})</s>[ \t]*(?=\r|$)"
_WRAPPED_LINE = re.compile(WRAPPED_LINE)
_HIGH_BITS = int(np.array([0x80] * 8, np.uint8).view(np.int64)[0])
_ANGLE, _S = b"<s"


def clean_line(line: str, around: str = "") -> str:
    """NFC, with `around` in place of markers that wrap the whole line."""
    if "<s>" in line:
        line = _WRAPPED_LINE.sub(lambda match: around + match[1].strip() + around, line)
    return line if line.isascii() else unicodedata.normalize("NFC", line)


def cleaned(lines: Strings, around: str = "") -> Strings:
    return lines.rewritten(_holding(lines, MAY_COMPOSE), lambda line: clean_line(line, around))


def lowered(texts: Strings) -> Strings:
    texts = Strings(np.frombuffer(texts.data.tobytes().lower(), np.uint8), texts.offsets)
    return texts.rewritten(_holding(texts, UPPER), str.lower)


def _holding(texts: Strings, trait: int) -> I64:
    found = np.empty(len(texts), np.int64)
    return found[: _find_holding(texts.data, texts.offsets, traits(), trait, found)]


@kernel
def _find_holding(text: U8, offsets: I64, table: U8, trait: int, found: Out[I64]) -> int:
    """List the strings that open with "<s" or hold a non-ASCII character with the trait."""
    count = 0
    for index in range(len(offsets) - 1):
        position, end = offsets[index], offsets[index + 1]
        while position < end and text[position] <= 0x20:
            position += 1
        holds = position + 1 < end and text[position] == _ANGLE and text[position + 1] == _S
        while position < end and not holds:
            if position + 8 <= len(text) and not load64(text, position) & _HIGH_BITS:
                position += 8
            else:
                entry, size = classify(table, text, position, end)
                holds = size > 1 and (entry & trait) != 0
                position += size
        found[count] = index
        count += holds
    return count
