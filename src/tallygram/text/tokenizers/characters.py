"""Tables that tell kernels what each character is, made from Unicode's properties.

A table is indexed by code point, and its last entry stands for all that lie beyond it.
"""

import os
import unicodedata
import zlib
from collections.abc import Callable
from functools import cache, partial
from importlib.util import find_spec

import numpy as np

from tallygram.arrays import U8
from tallygram.files.user_cache import cache_folder, keep, kept
from tallygram.kernels.jit import inlined

# What a character is to the scanner, whose table of joins says which ones make a token together.
SPACE = 0  # separates tokens
LETTER = 1
NUMBER = 2
HEBREW = 3  # a letter that quotation marks may join
CONNECTOR = 4  # such as "_"
MARK = 5  # joins whatever comes before it
JOINER = 6  # a mark that also joins the PICTURE after it
ALONE = 7
PICTURE = 8
HALF_FLAG = 9
MID_LETTER = 10  # such as "·"
MID_NUMBER = 11  # such as ","
MID_EITHER = 12  # such as "."
INNER_APOSTROPHE = 13  # in version 1: joins two letters, and only then is made straight
APOSTROPHE = 14  # is made straight
QUOTE = 15  # is made straight
ANGLE = 16  # is a token, unless it opens "<unk>"
BLANK = 17  # is the token "▁"
LINE_BREAK = 18  # a run of these is one "▁", or nothing at either end of a sequence

# Traits, as bits.
MAY_COMPOSE = 1  # NFC or respelling may change text that holds it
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
OPENERS = "\"'“‘„‚«»([{_*¿¡—–-「『"
# Zero-width spaces, byte-order marks and direction marks: unseen, so never part of a word.
_INVISIBLE = "\u200b\ufeff\u200e\u200f\u061c\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"
APOSTROPHES = "'‘’‚‛"
QUOTES = '"“”„‟'
# Other ways to write the same word. These are dropped: the soft hyphen, the word joiner, and all
# of the above but the zero-width space.
UNSEEN = "\u00ad\u2060" + _INVISIBLE[1:]
HYPHENS = "\u2010\u2011"
# These are spelled out: ĳ, ŀ, and the presentation forms of Latin, Armenian, Hebrew and Arabic.
LIGATURES = ((0x132, 0x133), (0x13F, 0x140), (0xFB00, 0xFDC7), (0xFE70, 0xFEFC))
# Unicode's word boundaries (UAX #29) and our departures. A later line overrules an earlier one.
_WORD_BREAKS = {
    r"\p{Extended_Pictographic}": PICTURE,
    r"\p{WB=ALetter}": LETTER,
    r"[\p{Han}\p{Yi}\p{Javanese}\p{Balinese}]": ALONE,
    r"\p{WB=Hebrew_Letter}": HEBREW,
    r"\p{WB=Numeric}": NUMBER,
    r"\p{WB=ExtendNumLet}": CONNECTOR,
    r"[\p{WB=Extend}\p{WB=Format}]": MARK,
    r"\p{WB=ZWJ}": JOINER,
    r"\p{WB=Regional_Indicator}": HALF_FLAG,
    r"\p{WB=MidLetter}": MID_LETTER,
    r"\p{WB=MidNum}": MID_NUMBER,
    r"\p{WB=MidNumLet}": MID_EITHER,
    r"[:\ufe13\ufe55\uff1a]": ALONE,
    f"[{APOSTROPHES}]": APOSTROPHE,
    f"[{QUOTES}]": QUOTE,
    r"[\p{Z}\p{Cc}\u200b]": SPACE,
    "<": ANGLE,
}
_LISTED = 0x20000  # past this there are only Han characters, selectors and private use
# The size of the table of `whitespace`, to which all that is not ASCII is alike.
LITERAL_CLASSES = 129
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
def scanner_classes(tokenizer: str, rules: int) -> U8:
    if tokenizer == "words":
        return _remembered(_first_word_classes if rules == 1 else _word_classes)
    if tokenizer == "chars":
        table = np.full(_TABLE_SIZE, ALONE, np.uint8)
        table[_codes("\0\ufeff")] = SPACE
        table[[code for code in range(0x3001) if chr(code).isspace()]] = BLANK
        table[_codes("\r\n")] = LINE_BREAK
    else:
        table = np.full(LITERAL_CLASSES, LETTER, np.uint8)
        table[_codes("\0\t\n\r ")] = SPACE
    return table


@cache
def traits() -> U8:
    return _remembered(_traits)


def _remembered(make: Callable[[], U8]) -> U8:
    """Making a table takes longer than many a command, so it is kept between runs."""
    library = find_spec("regex")
    sources = [os.stat(path) for path in (__file__, library and library.origin) if path]
    facts = unicodedata.unidata_version, [(file.st_size, file.st_mtime_ns) for file in sources]
    folder = cache_folder("characters")
    name = f"{make.__name__.strip('_')}-{zlib.crc32(repr(facts).encode()):08x}"
    if packed := kept(folder, name):
        return np.frombuffer(zlib.decompress(packed), np.uint8)
    table = make()
    keep(folder, name, zlib.compress(table.tobytes()))
    return table


def _word_classes() -> U8:
    import regex

    table = np.full(0xE1001, ALONE, np.uint8)
    table[0xE0001:0xE01F0] = MARK  # tags, as in the flag of Wales, and selectors
    characters = _listed_characters()
    for pattern, kind in _WORD_BREAKS.items():
        for run in regex.finditer(pattern + "+", characters):
            table[run.start() : run.end()] = kind
    return table


def _first_word_classes() -> U8:
    table = np.full(_TABLE_SIZE, MARK, np.uint8)
    table[:_LISTED] = ALONE
    table[_in("L", "N", "Pc")] = LETTER
    for first, last in HAN_AND_KANA:
        table[first : last + 1] = ALONE
    table[_in("M", "Cf")] = MARK
    table[0x1F3FB:0x1F400] = MARK  # skin tones
    table[_in("Z", "Cc")] = table[_codes(_INVISIBLE)] = SPACE
    table[_codes("'’")] = INNER_APOSTROPHE
    table[ord("<")] = ANGLE
    return table


def _traits() -> U8:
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
    for first, last in LIGATURES:
        table[first : last + 1] |= MAY_COMPOSE
    for characters, trait in (
        (UNSEEN + HYPHENS, MAY_COMPOSE),
        (STOPS, STOP),
        (WIDE_STOPS, WIDE_STOP),
        (CLOSERS, CLOSER),
        (OPENERS, OPENER),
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
