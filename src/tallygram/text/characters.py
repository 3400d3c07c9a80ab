"""Tables that tell kernels what each character is, made from Python's Unicode database.

A table is indexed by code point, and its last entry stands for all that lie beyond it.
"""

import unicodedata
from functools import cache, partial

import numpy as np

from tallygram.runtime.arrays import U8
from tallygram.runtime.jit import inlined

# What the scanner does with a character.
SPACE = 0  # separates tokens
LETTER = 1  # joins the letters beside it
MARK = 2  # joins whatever comes before it
ALONE = 3  # is a token
APOSTROPHE = 4  # joins two letters, and is otherwise a token
ANGLE = 5  # is a token, unless it opens "<unk>"
BLANK = 6  # is the token "▁"
LINE_BREAK = 7  # a run of these is one "▁", or nothing at either end of a sequence

# Traits, as bits.
MAY_COMPOSE = 1  # NFC may change text that holds it
UPPER = 2
LOWER = 4
CASELESS = 8  # a letter of a script without capitals
STOP = 16
WIDE_STOP = 32  # ends a sentence with no space after it
CLOSER = 64
OPENER = 128

HAN_AND_KANA = (
    (0x3005, 0x3007), (0x3021, 0x3029), (0x3041, 0x3096), (0x309D, 0x30FF), (0x31F0, 0x31FF),
    (0x3400, 0x4DBF), (0x4E00, 0x9FFF), (0xF900, 0xFAFF), (0xFF66, 0xFF9D), (0x1AFF0, 0x1B16F),
    (0x20000, 0x3FFFF),
)  # fmt: skip
STOPS = ".!?…؟۔।॥։።"
WIDE_STOPS = "。！？"
CLOSERS = "\"'”’“»«)]}_*」』）】》"
_OPENERS = "\"'“‘„‚«»([{_*¿¡—–-「『"
# Zero-width spaces, byte-order marks and direction marks: unseen, so never part of a word.
_INVISIBLE = "\u200b\ufeff\u200e\u200f\u061c\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"
_LISTED = 0x20000  # past this there are only Han characters, selectors and private use
_TABLE_SIZE = 0x40001


@inlined
def decode(data: U8, position: int, end: int) -> tuple[int, int]:
    """The code point at `position` and its length in bytes. Never reads at or past `end`."""
    first = np.int64(data[position])
    if first < 0xC0:
        return int(first), 1
    size = min(2 + int(first >= 0xE0) + int(first >= 0xF0), end - position)
    code = first & (0x7F >> size)
    for index in range(position + 1, position + size):
        code = (code << 6) | (data[index] & 0x3F)
    return int(code), size


@inlined
def classify(table: U8, data: U8, position: int, end: int) -> tuple[int, int]:
    """The table's entry for the character at `position`, and its length in bytes."""
    code, size = decode(data, position, end)
    return table[min(code, len(table) - 1)], size


@cache
def scanner_classes(tokenizer: str) -> U8:
    if tokenizer == "words":
        table = np.full(_TABLE_SIZE, MARK, np.uint8)
        table[:_LISTED] = ALONE
        table[_in("L", "N", "Pc")] = LETTER
        for first, last in HAN_AND_KANA:
            table[first : last + 1] = ALONE
        table[_in("M", "Cf")] = MARK
        table[0x1F3FB:0x1F400] = MARK  # skin tones
        table[_in("Z", "Cc")] = table[_codes(_INVISIBLE)] = SPACE
        table[_codes("'’")] = APOSTROPHE
        table[ord("<")] = ANGLE
    elif tokenizer == "chars":
        table = np.full(_TABLE_SIZE, ALONE, np.uint8)
        table[_codes("\0\ufeff")] = SPACE
        table[[code for code in range(0x3001) if chr(code).isspace()]] = BLANK
        table[_codes("\r\n")] = LINE_BREAK
    else:
        table = np.full(129, LETTER, np.uint8)
        table[_codes("\0\t\n\r ")] = SPACE
    return table


@cache
def traits() -> U8:
    table = np.zeros(_TABLE_SIZE, np.uint8)
    table[_in("Lo")] = table[_LISTED:-1] = CASELESS
    table[_in("Ll")] = LOWER
    table[_in("Lu", "Lt")] = UPPER
    table[0x2160:0x2170] = table[0x24B6:0x24D0] = UPPER  # Roman numerals, circled letters
    stable = map(partial(unicodedata.is_normalized, "NFC"), _listed_characters())
    table[np.flatnonzero(~np.fromiter(stable, bool, _LISTED))] |= MAY_COMPOSE
    table[_in("M")] |= MAY_COMPOSE
    table[0x1160:0x1200] |= MAY_COMPOSE  # Hangul vowels and finals
    table[0x2F800:0x2FA20] |= MAY_COMPOSE  # compatibility ideographs
    for characters, trait in (
        (STOPS, STOP),
        (WIDE_STOPS, WIDE_STOP),
        (CLOSERS, CLOSER),
        (_OPENERS, OPENER),
    ):
        table[_codes(characters)] |= trait
    return table


def _codes(characters: str) -> list[int]:
    return [ord(character) for character in characters]


def _listed_characters() -> str:
    return np.arange(_LISTED, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")


@cache
def _categories() -> U8:
    names = "".join(map(unicodedata.category, _listed_characters()))
    return np.frombuffer(names.encode(), np.uint8)


def _in(*categories: str) -> np.ndarray:
    """The code points in these general categories; "L" stands for "Lu", "Ll" and the rest."""
    major, minor = _categories()[0::2], _categories()[1::2]
    member = np.zeros(_LISTED, bool)
    for name in categories:
        member |= (major == ord(name[0])) & (len(name) == 1 or minor == ord(name[1]))
    return np.flatnonzero(member)
