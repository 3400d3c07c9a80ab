"""Puts the spaces back between tokens that had their punctuation split off.

One rule, `_is_spaced`, serves whole lists of tokens and text that is being typed. It is given
quotation marks as “ or ”, so each caller first works out which way a straight one faces.
"""

import re
from functools import lru_cache

from tallygram.text.tokenizers.characters import APOSTROPHES, HAN_AND_KANA, QUOTES
from tallygram.text.tokenizers.google import CLITIC

_OPENS, _CLOSES = "“", "”"
_NO_SPACE_BEFORE = frozenset([*".,;:!?…%)]}”’»-—–/،؛؟।", "--", "..."])
_NO_SPACE_AFTER = frozenset([*"([{“‘«„¿¡$£#-—–/", "--"])
_UNSPACED_SCRIPT = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3000-\u303f\uff01-\uff60"
    + "".join(f"{chr(a)}-{chr(b)}" for a, b in HAN_AND_KANA)
    + "]"
)
_ELIDED = re.compile(r"(?i)(?!po')[a-z]+'")
_REMEMBERED_TOKENS = 1 << 14
_STOPS = (".", "!", "?")


def join_words(tokens: list[str], splits_numbers: bool) -> str:
    """`splits_numbers` says that "3.5" was made three tokens."""
    faced = _faced(_faced(tokens, '"'), "'")
    pieces = tokens[:1]
    for index in range(1, len(tokens)):
        previous, token = faced[index - 1], faced[index]
        is_spaced = _is_spaced(previous, token)
        if token.isdigit() and index > 1 and tokens[index - 2].isdigit():
            is_point = previous == "." or (previous == "," and len(token) == 3)
            is_spaced &= not (previous == ":" or (splits_numbers and is_point))
        pieces.append(" " * is_spaced + tokens[index])
    return "".join(pieces)


def continuation(typed: str, token: str, elisions: str) -> str:
    """The token, after a space if it needs one. A quotation mark is curled if the others are.

    `elisions` are the words that end at their apostrophe, as French "l" does.
    """
    faced = token
    if token in ('"', "'"):
        marks = _marks(typed, QUOTES if token == '"' else APOSTROPHES)
        is_open = bool(marks) and _opens(typed, marks[-1])
        faced = _CLOSES if is_open or (token == "'" and typed.endswith("s")) else _OPENS
        if re.search("[“”‘’]", typed) and not (marks and typed[marks[-1]] in "\"'"):
            token = faced if token == '"' else "‘’"[faced == _CLOSES]
    previous = typed[-1:]
    if previous and previous in QUOTES + APOSTROPHES:
        word, earlier = re.search(r"(\w+)['’]\Z", typed[-12:]), _marks(typed[:-1], APOSTROPHES)
        closes = earlier and _opens(typed, earlier[-1])
        is_elided = word and word[1].lower() in elisions.split() and not closes
        previous = _OPENS if is_elided or _opens(typed, len(typed) - 1) else _CLOSES
    return " " * _is_spaced(previous, faced) + token


def _marks(typed: str, family: str) -> list[int]:
    """An apostrophe inside a word is no quotation mark."""
    return [mark.start() for mark in re.finditer(rf"(?<!\w)[{family}]|[{family}](?!\w)", typed)]


def _is_spaced(previous: str, token: str) -> bool:
    return _takes_space_after(previous) and _takes_space_before(token)


@lru_cache(_REMEMBERED_TOKENS)
def _takes_space_after(token: str) -> bool:
    return not (
        token in _NO_SPACE_AFTER or _ELIDED.fullmatch(token) or _UNSPACED_SCRIPT.match(token)
    )


@lru_cache(_REMEMBERED_TOKENS)
def _takes_space_before(token: str) -> bool:
    return not (
        token in _NO_SPACE_BEFORE or re.fullmatch(CLITIC, token) or _UNSPACED_SCRIPT.match(token)
    )


def _opens(typed: str, position: int) -> bool:
    """Whether the quotation mark here opens a quotation."""
    if typed[position] in "„”’":
        return typed[position] == "„"
    if typed[position] in "“‘":  # which German uses to close
        return typed.count("„", 0, position) <= typed.count("“", 0, position)
    before = typed[:position].rstrip(QUOTES + APOSTROPHES + "_")[-1:]
    is_alone = before.isspace() and typed[position + 1 : position + 2].isspace()
    if is_alone or (before and before in "-—–:"):
        return typed.count(typed[position], 0, position) % 2 == 0
    return not before.strip() or before in "([{"


def _faced(tokens: list[str], mark: str) -> list[str]:
    """The tokens, with each straight `mark` turned the way that it faces."""
    if mark not in tokens:
        return tokens
    faced, is_open = list(tokens), False
    places = [index for index, token in enumerate(tokens) if token == mark]
    for number, place in enumerate(places):
        previous = tokens[place - 1] if place else ""
        following = tokens[place + 1] if place + 1 < len(tokens) else ""
        if is_open or (previous and following in ("", ",", ";", ":", ")", *_STOPS)):
            is_open = False
        elif mark == "'" and previous.endswith("s"):
            is_open = previous in ("is", "was", "as", "has", "says") and place != places[-1]
        elif number > 0 or previous not in (",", ";", *_STOPS):
            is_open = True
        elif len(places) > 1 and tokens[places[1] - 1] != ",":
            is_open = True  # the next one can only close
        else:  # the text may have begun inside a quotation
            is_open = previous not in _STOPS and following[:1].isupper() and following != "I"
        faced[place] = _OPENS if is_open else _CLOSES
    return faced
