"""Reads text into the streams of ids that training takes, and chooses the vocabulary."""

from typing import NamedTuple

import numpy as np

from tallygram.arrays import I32
from tallygram.elman.network import BOUNDARY, FIRST_WORD, UNKNOWN
from tallygram.errors import TallygramError
from tallygram.text.inputs.reader import Reader
from tallygram.text.markers import STOP
from tallygram.text.strings import Strings
from tallygram.text.token_stream import tokenized
from tallygram.text.vocabulary import BOS, EOS, MISSING, UNK, Interner, Vocabulary, sort_words

# The text is held in memory, and each epoch over this much would take most of an hour.
MOST_TOKENS = 50_000_000
_VALIDATION_SHARE = 0.05
_MOST_VALIDATION_TOKENS = 100_000
_LEAST_TOKENS = 20
_SPECIAL = EOS, UNK, BOS
_START = _SPECIAL.index(BOS)


class Text(NamedTuple):
    """`ids` has a BOUNDARY before each sequence and after the last, and indexes `words`."""

    ids: I32
    words: Strings
    is_prose: bool = False  # mostly

    def stream(self, vocabulary: Vocabulary) -> I32:
        return vocabulary.find(self.words, UNKNOWN)[self.ids]


def read_corpus(reader: Reader, paths: list[str], skip_markers: bool) -> Text:
    """The same tokens that `count` would count."""
    tokenizer, interner = reader.tokenizer, Interner(_SPECIAL)
    parts, size, prose, tokens = [np.array([BOUNDARY], np.int32)], 0, 0, 0
    for passage in reader.read_all(paths):
        read = tokenized(passage, tokenizer)
        prose, tokens = prose + read.prose_tokens, tokens + len(read.tokens.words)
        ids = read.stream(interner.add, _START, BOUNDARY, skip_markers).ids
        parts.append(ids[(ids != STOP) & (ids != _START)])
        if (size := size + len(parts[-1])) > MOST_TOKENS:
            raise TallygramError(
                f"a network trains on at most {MOST_TOKENS:,} tokens; give it a sample of the text"
            )
    text = Text(np.concatenate(parts), interner.words, 2 * prose > tokens)
    if (text.ids == BOUNDARY).all():
        raise TallygramError(f"there are no words in {', '.join(paths)}")
    return text


def hold_out(text: Text) -> tuple[Text, Text]:
    """Training and validation text: evenly spaced sequences, or the end if they are few."""
    ids = text.ids[:-1]
    if len(ids) < _LEAST_TOKENS:
        raise TallygramError(
            f"{len(ids)} tokens are too few to set some aside; give more text, or --validation FILE"
        )
    spacing = max(round(1 / _VALIDATION_SHARE), len(ids) // _MOST_VALIDATION_TOKENS)
    sequences = np.cumsum(ids == BOUNDARY, dtype=np.int32)
    if sequences[-1] >= spacing:
        is_held = sequences % spacing == 0
    else:
        is_held = np.arange(len(ids)) >= len(ids) - len(ids) // spacing

    def closed(part: I32) -> Text:
        edge = np.array([BOUNDARY], np.int32)
        return Text(np.concatenate([edge, part[int(part[0] == BOUNDARY) :], edge]), text.words)

    return closed(ids[~is_held]), closed(ids[is_held])


def choose_vocabulary(text: Text, size: int, allowed: Strings | None) -> Vocabulary:
    """</s>, <unk> and the `size` commonest words, with ties in byte order."""
    counts = np.bincount(text.ids, minlength=len(text.words))
    counts[: len(_SPECIAL)] = 0
    if allowed is not None:
        counts[Vocabulary.of(allowed).find(text.words) == MISSING] = 0
    if not counts.any():
        raise TallygramError("the training text has no word to put in the vocabulary")
    ranked = np.lexsort((sort_words(text.words)[1], -counts))[: min(size, np.count_nonzero(counts))]
    return Vocabulary.of(text.words.take(np.concatenate([np.arange(FIRST_WORD), ranked])))
