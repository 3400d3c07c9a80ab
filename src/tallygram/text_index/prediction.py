"""An index as a language model with no fixed order (Liu et al. 2024, "Infini-gram")."""

from typing import Any

import numpy as np

from tallygram.arrays import I32
from tallygram.errors import check_choice
from tallygram.files.mapped_files import reads_map
from tallygram.model.query.predictor import Prediction, Predictor, TokenScores
from tallygram.model.smoothing.registry import MLE
from tallygram.text.markers import STOP, marked
from tallygram.text.strings import Strings
from tallygram.text.tokenizers.scanner import Tokens
from tallygram.text_index.files import IndexFiles
from tallygram.text_index.layout import END, START, UNKNOWN
from tallygram.text_index.longest_match import Walk, walk

INTERPOLATED = "interpolated"
# What is left to the empty context is a surprise, and common words are less often surprises.
_FLATTENING = 0.75


class IndexModel(Predictor):
    def __init__(self, files: IndexFiles, smoothing: str) -> None:
        check_choice("smoothing for an index", smoothing, [INTERPOLATED, MLE.name])
        self._manifest, _, self._vocabulary, self.mapped, self._shards, *_ = files
        is_prose = self._manifest.totals.are_mostly(self._manifest.prose_tokens)
        self.tokenizer = self._manifest.tokenizer.expecting(is_prose)
        self.order = self._manifest.longest
        self.smoothing = smoothing
        counts = files.shards.word_counts().astype(np.float64)
        self._interpolates = smoothing == INTERPOLATED
        weights = np.maximum(counts, 1) ** _FLATTENING if self._interpolates else counts
        weights[START] = 0
        self._base = weights / (weights.sum() or 1)

    @property
    def checksum(self) -> str:
        return "".join(f"{file.crc32:08x}" for file in self._manifest.files)

    @reads_map
    def score(self, tokens: Tokens, bos: bool, eos: bool) -> TokenScores:
        markers = self.markers(bos, eos, START, END)
        ids, bounds = marked(self._vocabulary.find(tokens.words, UNKNOWN), tokens.bounds, *markers)
        walked = self._walk(ids)
        matched = np.clip(walked.matched, ids != STOP, 255).astype(np.uint8)
        return TokenScores(walked.log10, matched, ids == UNKNOWN, bounds)

    @reads_map
    def predict(self, context: list[str]) -> Prediction:
        walked = self._walk(self._vocabulary.find(Strings.of(context), UNKNOWN))
        left = np.cumprod(np.append(1, 1 - walked.trusts))
        weights = left[:-1] * walked.trusts / walked.counts
        levels, words, counts = self._shards.following(walked.ranges[: np.count_nonzero(left[:-1])])
        probabilities = left[-1] * self._base
        np.add.at(probabilities, words, weights[levels] * counts)
        with np.errstate(divide="ignore"):
            log10 = np.log10(probabilities.astype(np.float32))
        return Prediction(self._vocabulary.words, log10, UNKNOWN)

    def _walk(self, ids: I32) -> Walk:
        return walk(self._shards, ids, self.order - 1, self._base, self._interpolates)

    def knows(self, word: str) -> bool:
        return bool(self._vocabulary.find(Strings.of([word]), UNKNOWN)[0] != UNKNOWN)

    def info(self) -> dict[str, Any]:
        return {
            "vocabulary": len(self._vocabulary.words),
            "tokens": self._manifest.totals.tokens,
            "bytes": sum(file.bytes for file in self._manifest.files),
        }
