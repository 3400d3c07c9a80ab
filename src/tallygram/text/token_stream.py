"""The one way from a passage to its tokens, for counting, scoring, indexing and training."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tallygram.arrays import I32, I64, offsets_of
from tallygram.text.inputs.hyphens import with_words_rejoined
from tallygram.text.inputs.passages import Passage
from tallygram.text.inputs.prose import LINES, SENTENCES, WAYS, ways_of
from tallygram.text.markers import Stream, marked, without_blanks, without_typed_markers
from tallygram.text.strings import Strings
from tallygram.text.tokenizers.scanner import Tokens
from tallygram.text.tokenizers.sentences import Sequences
from tallygram.text.tokenizers.tokenizer import Tokenizer


class Tokenized(NamedTuple):
    """Document d is the sequences `documents[d]` to `documents[d + 1]` of `tokens`."""

    passage: Passage
    tokens: Tokens
    documents: I64
    is_prose: np.ndarray  # for each document: whether it was split into sentences

    @property
    def prose_tokens(self) -> int:
        return int(np.diff(self.tokens.bounds[self.documents])[self.is_prose].sum())

    def stream(
        self, identify: Callable[[Strings], I32], bos: int, eos: int, skip_markers: bool
    ) -> Stream:
        """The ids, with markers. Only `whitespace` lets a marker be typed in the text."""
        ids, bounds = identify(self.tokens.words), self.tokens.bounds
        ids, bounds = without_typed_markers(ids, bounds, bos, eos, self.passage, skip_markers)
        return marked(ids, bounds, bos, eos, self.passage)


def tokenized(passage: Passage, tokenizer: Tokenizer) -> Tokenized:
    passage, sequences, is_prose = _sequences(passage, tokenizer)
    tokens, documents = without_blanks(tokenizer.scan(sequences.texts), sequences.bounds, tokenizer)
    return Tokenized(passage, tokens, documents, is_prose)


def sequences_of(text: str, tokenizer: Tokenizer) -> list[str]:
    """Typed or pasted text, cut up and normalised as a file that held it would be."""
    passage = Passage(Strings.of([text]), [], are_files=True)
    return _sequences(passage, tokenizer)[1].texts.tolist()


def _sequences(passage: Passage, tokenizer: Tokenizer) -> tuple[Passage, Sequences, np.ndarray]:
    """The passage with its broken words mended, its sequences, and which documents are prose."""
    documents, split = passage.documents, passage.split or tokenizer.split
    if split == "auto":
        ways = ways_of(documents, tokenizer, passage.are_files)
    else:
        ways = np.full(len(documents), WAYS.index(split) if split in WAYS else LINES)
    if not passage.split and not tokenizer.is_literal and SENTENCES in ways:
        documents = with_words_rejoined(documents, ways == SENTENCES)
        passage = replace(passage, documents=documents)
    if split == "auto" and len(ways):
        if ways.min() != ways.max():
            return passage, _each_its_own_way(documents, ways, tokenizer), ways != LINES
        split = WAYS[ways[0]]
    return passage, tokenizer.sequences(documents, split), ways != LINES


def _each_its_own_way(documents: Strings, ways: np.ndarray, tokenizer: Tokenizer) -> Sequences:
    groups = {WAYS[way]: np.flatnonzero(ways == way) for way in np.unique(ways)}
    parts = [tokenizer.sequences(documents.take(group), split) for split, group in groups.items()]
    sizes = np.concatenate([np.diff(part.bounds) for part in parts])
    owners = np.concatenate([*groups.values()]).repeat(sizes)
    texts = Strings.joined([part.texts for part in parts]).take(owners.argsort(kind="stable"))
    return Sequences(texts, offsets_of(np.bincount(owners, minlength=len(documents))))
