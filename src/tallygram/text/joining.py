"""Puts the spaces back between tokens that had their punctuation split off."""

import re

from tallygram.text.characters import HAN_AND_KANA

_NO_SPACE_BEFORE = frozenset(".,;:!?…%)]}”’»-—–/،؛؟।")
_NO_SPACE_AFTER = frozenset("([{“‘«„¿¡$£#-—–/")
_UNSPACED_SCRIPT = re.compile(
    "[\u3000-\u303f\uff01-\uff60" + "".join(f"{chr(a)}-{chr(b)}" for a, b in HAN_AND_KANA) + "]"
)


def join_words(tokens: list[str]) -> str:
    pieces: list[str] = []
    open_quotes: set[str] = set()
    glued = True
    for index, token in enumerate(tokens):
        glue_before, glue_after = token in _NO_SPACE_BEFORE, token in _NO_SPACE_AFTER
        following = tokens[index + 1] if index + 1 < len(tokens) else ""
        previous = tokens[index - 1] if index else ""
        if token in ('"', "'"):
            # A straight quote with no partner closes if it follows a stop or ends the text.
            is_possessive = token == "'" and previous.endswith("s")
            closes = token in open_quotes or not following or is_possessive
            glue_before = closes or previous in (".", "!", "?")
            glue_after = not glue_before
            open_quotes = open_quotes - {token} if glue_before else open_quotes | {token}
        elif token in (".", ",", ":") and previous.isdigit() and following.isdigit():
            glue_after = token != "," or len(following) == 3
        elif not token.isascii() and _UNSPACED_SCRIPT.match(token):
            glue_before = glue_after = True
        pieces.append(token if glued or glue_before else " " + token)
        glued = glue_after
    return "".join(pieces)
