"""Rejoins the words that hyphens break across wrapped lines.

A hyphen may belong to its word, so it goes only if the text has the word whole more often than
with that hyphen.
"""

import re

import numpy as np

from tallygram.text.strings import Strings
from tallygram.text.tokenizers.tokenizer import Tokenizer
from tallygram.text.vocabulary import MISSING, Vocabulary

# The hyphen comes first, since a search for one byte is fast.
_MAY_BREAK = re.compile(rb"-(?<=[a-zA-Z\x80-\xff]-)[ \t]*[\r\n]")
_SECOND_HALF = re.compile(r"-(?<=[^\W\d_]-)[ \t]*(\r\n?|\n)[ \t]*(([^\W\d_]+)\S*)( ?)")
_FIRST_HALF = re.compile(r"[^\W\d_]+")
_LONGEST_HALF = 40
# A letter that stands in for the hyphen, so that the scanner keeps such a word in one piece.
_JOINER = "\ua7f7"
_WORDS = Tokenizer("words")


def may_have_broken_words(text: bytes) -> bool:
    return _MAY_BREAK.search(text) is not None


def with_words_rejoined(documents: Strings, flags: np.ndarray) -> Strings:
    """Those of the documents that are flagged."""
    places = [match.start() for match in _MAY_BREAK.finditer(documents.data.data)]
    holders = np.unique(documents.offsets.searchsorted(places, "right") - 1)
    return documents.rewritten(holders[flags[holders]], rejoin_words)


def rejoin_words(text: str) -> str:
    """The second half moves up to the first, so lines keep their numbers."""
    halves = {}
    for match in _SECOND_HALF.finditer(text):
        before = text[max(match.start() - _LONGEST_HALF, 0) : match.start()]
        halves[match.start()] = _FIRST_HALF.findall(before)[-1].lower(), match[3].lower()
    if not halves:
        return text
    spellings = (joiner.join(pair) for pair in halves.values() for joiner in ("", _JOINER))
    counts = _counts(list(dict.fromkeys(spellings)), text)

    def mended(match: re.Match[str]) -> str:
        pair = halves[match.start()]
        if counts["".join(pair)] <= counts[_JOINER.join(pair)]:
            return match[0]
        return match[2] + match[1] * bool(match[4])

    return _SECOND_HALF.sub(mended, text)


def _counts(words: list[str], text: str) -> dict[str, int]:
    plain = text.lower().replace("--", " ").replace("-", _JOINER).encode(errors="ignore")
    found = Vocabulary.of(Strings.of(words)).find(_WORDS.scan(Strings.of_bytes([plain])).words)
    counts = np.bincount(found[found != MISSING], minlength=len(words))
    return dict(zip(words, counts.tolist(), strict=True))
