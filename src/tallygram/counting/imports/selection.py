"""Decides, once for each distinct word, how it is spelled in the store and whether it is kept."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tallygram.store.tables import WORD_PATTERN
from tallygram.text.strings import Strings
from tallygram.text.tokenizers import google
from tallygram.text.tokenizers.normal_form import lowered
from tallygram.text.tokenizers.tokenizer import Tokenizer
from tallygram.text.vocabulary import MISSING, Vocabulary

# Flags, so that a row's kind is the union of its words'.
TAGGED = 1
_UNWANTED_TAG, _DEPENDENT, _PUNCTUATION, _UNLISTED = 2, 4, 8, 16
# Why a row is left out, in words that follow "rows".
REASONS = {
    _DEPENDENT: "of Google's dependencies",
    _UNWANTED_TAG: "with Google's tags",
    _PUNCTUATION: "with punctuation",
    _UNLISTED: "with words outside the vocabulary",
}
DROPPED = sum(REASONS)


class Selected(NamedTuple):
    words: Strings  # may now repeat
    kinds: np.ndarray
    is_punctuation: np.ndarray


@dataclass(frozen=True)
class Selection:
    markers: Mapping[str, str] = field(default_factory=dict)
    has_tags: bool = False
    keep_tags: bool = False
    tokenizer: Tokenizer = field(default_factory=Tokenizer)  # says whether and how case is folded
    words_only: bool = False
    vocabulary: Strings | None = field(default=None, repr=False)

    def apply(self, words: Strings) -> Selected:
        """Word 0 is the empty padding."""
        is_special, kinds = np.zeros(len(words), bool), np.zeros(len(words), np.uint8)
        # Each of Google's special spellings holds one of these, and few ordinary words do.
        odd = np.flatnonzero(words.matching(f"[_<={google.ESCAPE}]"))
        tags, stems = dict[int, str](), []
        for index, word in zip(odd.tolist(), words.take(odd).tolist(), strict=True):
            stem, tag = self.markers.get(word, word), ""
            is_special[index] = stem in ("<s>", "</s>")
            if self.has_tags and word.endswith(google.ESCAPE):
                stem = word[:-1] or word
            elif self.has_tags and not is_special[index]:
                kinds[index] = _DEPENDENT if _DEPENDENCY(word) else 0
                if _TAG_ALONE(word):
                    stem, tag, is_special[index] = "", word, True
                elif match := _TAG_SUFFIX(word):
                    stem, tag = match.groups()
            stems.append(stem)
            if tag:
                tags[index] = tag
        words = _replaced(words, odd, stems)
        words = lowered(words, self.tokenizer.lower) if self.tokenizer.lowercase else words
        is_special[0] = True
        is_punctuation = ~is_special & ~words.matching(WORD_PATTERN)
        kinds[is_punctuation & self.words_only] |= _PUNCTUATION
        if self.vocabulary is not None:
            is_unlisted = Vocabulary.of(self.vocabulary).find(words) == MISSING
            kinds[~is_special & is_unlisted] |= _UNLISTED
        tagged = np.array(list(tags), np.int64)
        kinds[tagged] |= TAGGED if self.keep_tags else TAGGED | _UNWANTED_TAG
        if self.keep_tags:
            whole = map(str.__add__, words.take(tagged).tolist(), tags.values())
            words = _replaced(words, tagged, list(whole))
        return Selected(words, kinds, is_punctuation & (kinds & TAGGED == 0))


_DEPENDENCY = re.compile(google.DEPENDENCY).search
_TAG_ALONE = re.compile(google.TAG_ALONE).match
_TAG_SUFFIX = re.compile(google.TAG_SUFFIX).match


def _replaced(words: Strings, indices: np.ndarray, spellings: list[str]) -> Strings:
    remaining = iter(spellings)
    return words.rewritten(indices, lambda _: next(remaining))


def left_out(kinds: np.ndarray) -> Counter[str]:
    """How many of these rows are dropped for each reason. A row counts under its first."""
    rows, kinds = Counter[str](), kinds[kinds & DROPPED != 0]
    for flag, reason in REASONS.items():
        rows[reason] = int(np.count_nonzero(kinds & flag))
        kinds = kinds[kinds & flag == 0]
    return rows
