"""The one way from a passage to its tokens, for counting, scoring, indexing and training."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tallygram.arrays import I32, I64, offsets_of
from tallygram.text.inputs.passages import Passage
from tallygram.text.inputs.prose import are_prose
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
    prose_documents: int  # that begin here and were split into sentences

    def stream(
        self, identify: Callable[[Strings], I32], bos: int, eos: int, skip_markers: bool
    ) -> Stream:
        """The ids, with markers. Only `whitespace` lets a marker be typed in the text."""
        ids, bounds = identify(self.tokens.words), self.tokens.bounds
        ids, bounds = without_typed_markers(ids, bounds, bos, eos, self.passage, skip_markers)
        return marked(ids, bounds, bos, eos, self.passage)


def tokenized(passage: Passage, tokenizer: Tokenizer) -> Tokenized:
    sequences, prose = _sequences(passage, tokenizer)
    tokens, documents = without_blanks(tokenizer.scan(sequences.texts), sequences.bounds, tokenizer)
    return Tokenized(passage, tokens, documents, prose * passage.is_first)


def sequences_of(text: str, tokenizer: Tokenizer) -> list[str]:
    """Typed or pasted text, cut up and normalised as a file that held it would be."""
    passage = Passage(Strings.of([text]), [], are_files=True)
    return _sequences(passage, tokenizer)[0].texts.tolist()


def _sequences(passage: Passage, tokenizer: Tokenizer) -> tuple[Sequences, int]:
    """Also says how many documents were split into sentences."""
    documents, split = passage.documents, passage.split or tokenizer.split
    if split == "auto":
        is_prose = are_prose(documents, tokenizer, only_if_wrapped=not passage.are_files)
        if is_prose.any() != is_prose.all() and len(documents):
            return _each_its_own_way(documents, is_prose, tokenizer), int(is_prose.sum())
        split = "sentences" if is_prose.any() else "lines"
    return tokenizer.sequences(documents, split), len(documents) * (split == "sentences")


def _each_its_own_way(documents: Strings, is_prose: np.ndarray, tokenizer: Tokenizer) -> Sequences:
    groups = {"lines": np.flatnonzero(~is_prose), "sentences": np.flatnonzero(is_prose)}
    parts = [tokenizer.sequences(documents.take(group), split) for split, group in groups.items()]
    sizes = np.concatenate([np.diff(part.bounds) for part in parts])
    owners = np.concatenate([*groups.values()]).repeat(sizes)
    texts = Strings.joined([part.texts for part in parts]).take(owners.argsort(kind="stable"))
    return Sequences(texts, offsets_of(np.bincount(owners, minlength=len(documents))))
