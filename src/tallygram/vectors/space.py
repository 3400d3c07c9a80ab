"""`Vectors`: nearest neighbours and analogies, by cosine."""

import os
import unicodedata
from functools import cached_property

import numpy as np

from tallygram.elman.file import read_network
from tallygram.elman.network import FIRST_WORD
from tallygram.errors import TallygramError, check_range
from tallygram.files.paths import absolute, display_name
from tallygram.kinds import Kind, kind_of
from tallygram.model.query.draws import most_likely
from tallygram.options import PathLike
from tallygram.vectors import word2vec


class Vectors:
    """Row i of `matrix` belongs to `words[i]`. Get them from `embed` or `load`."""

    def __init__(self, words: list[str], matrix: np.ndarray) -> None:
        self.words, self.matrix = words, np.asarray(matrix, np.float32)
        # Backwards, so that a repeated word keeps its first row.
        self._rows = {words[row]: row for row in reversed(range(len(words)))}

    def similar(self, word: str, top: int = 10) -> list[tuple[str, float]]:
        """The nearest other words, with their cosines."""
        return self._nearest([word], [1], top)

    def analogy(
        self, first: str, second: str, third: str, top: int = 10
    ) -> list[tuple[str, float]]:
        """`first` is to `second` as `third` is to what? The three themselves are left out."""
        return self._nearest([first, second, third], [-1, 1, 1], top)

    def _nearest(self, words: list[str], signs: list[int], top: int) -> list[tuple[str, float]]:
        top = check_range("top", top, 0) or len(self.matrix)
        rows = [self._row(word) for word in words]
        target = (np.array(signs, np.float32) / self._lengths[rows]) @ self.matrix[rows]
        cosines = self.matrix @ (target / (np.linalg.norm(target) or 1)) / self._lengths
        cosines[rows] = -np.inf
        return [(self.words[row], float(cosines[row])) for row in most_likely(cosines, top)]

    @cached_property
    def _lengths(self) -> np.ndarray:
        lengths = np.sqrt(np.einsum("ij,ij->i", self.matrix, self.matrix))
        return np.where(lengths > 0, lengths, np.float32(1))

    def _row(self, word: str) -> int:
        """The file names no tokenizer, so try what ours may have done to the word."""
        if not isinstance(word, str):
            raise TallygramError(f"expected a word, not {type(word).__name__}")
        plain = unicodedata.normalize("NFC", word).replace("’", "'")
        for spelling in word, plain, word.lower(), plain.lower():
            if spelling in self._rows:
                return self._rows[spelling]
        raise TallygramError(
            f"{word!r} has no vector; give one token that is in the corpus, "
            "or keep rarer words (embed's --min-count, a network's --vocabulary-size)"
        )

    def __getitem__(self, word: str) -> np.ndarray:
        return self.matrix[self._row(word)]

    def __contains__(self, word: str) -> bool:
        return word in self._rows

    def __len__(self) -> int:
        return len(self.words)

    def __repr__(self) -> str:
        return f"<Vectors: {len(self):,} words, {self.matrix.shape[1]} dimensions>"


def load(path: PathLike) -> Vectors:
    """Read a word2vec file, text or binary, or the embedding table of an Elman network."""
    full = absolute(path)
    if os.path.isdir(full):
        raise TallygramError(
            f"{display_name(full)} is a folder, not vectors; `tallygram embed` learns them"
        )
    if kind_of(full) is Kind.NETWORK:
        weights, vocabulary, *_ = read_network(full)
        return Vectors(vocabulary.words.tolist()[FIRST_WORD:], weights.embeddings[FIRST_WORD:])
    return Vectors(*word2vec.read(full))
