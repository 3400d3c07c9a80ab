"""A KenLM binary as a `Predictor`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tallygram.arrays import F32, I32, I64, U8, Matrix
from tallygram.files.mapped_files import reads_map
from tallygram.formats.kenlm.layout import UNK_ID
from tallygram.formats.kenlm.reader import BinaryFile
from tallygram.formats.kenlm.scorer import TextBinary, score_ids, score_text, score_tokens
from tallygram.formats.kenlm.steps import WORD_BITS, step_each, step_in_buffers
from tallygram.model.query.decoder_step import Stepped
from tallygram.model.query.mapped_model import MappedModel
from tallygram.model.query.predictor import TextScorer
from tallygram.text.strings import Strings
from tallygram.text.tokenizers.tokenizer import Tokenizer
from tallygram.text.vocabulary import BOS, EOS


class BinaryModel(MappedModel):
    def __init__(
        self,
        file: BinaryFile,
        tokenizer: Tokenizer,
        description: dict[str, Any] | None = None,
        order: int | None = None,
    ) -> None:
        """The file does not say how it was made. `description` does, for one just written."""
        self.file, self.mapped, self.tokenizer = file, file.mapped, tokenizer
        self._description = description or {"smoothing": "arpa", "details": {}}
        self.order, self.smoothing = order or len(file.ngrams), self._description["smoothing"]
        self.sections = file.sections[: self.order + 1]
        self.marker_ids, self.unk = tuple(file.find(Strings.of([BOS, EOS])).tolist()), UNK_ID
        self.has_words = file.packing.has_words

    def find(self, words: Strings) -> I32:
        return self.file.find(words)

    @property
    def words(self) -> Strings:
        return self.file.words

    def stepper(self) -> Callable[[bytearray, int, bytearray], float]:
        return partial(step_in_buffers.unchecked, self.file.data, self.sections)

    def _step_each(self, states: Matrix, words: I32, out: Stepped) -> None:
        step_each.unchecked(self.file.data, self.sections, states, words, out)

    def _score_ids(self, ids: I32, log10: F32, matched: U8) -> None:
        score_ids(self.file.data, self.sections, ids, log10, matched)

    def text_scorer(self) -> TextScorer[float]:
        if not self.tokenizer.is_scanned:
            return super().text_scorer()
        call, check_unchanged = self._bound(score_text), self.mapped.check_unchanged

        def score(text: bytes, bos: bool, eos: bool) -> float:
            total = call(text, bos, eos)
            check_unchanged()
            return total

        return score

    def _token_records(self) -> TextScorer[I64]:
        return self._bound(score_tokens)

    def _bound(self, kernel: Any) -> TextScorer[Any]:
        model = TextBinary(self.tokenizer.scanner, self.file.data, self.sections, *self.marker_ids)
        return partial(kernel.unchecked, model)

    def distribution(self, state: I64) -> F32:
        """The file cannot list what follows a history, so every word is tried."""
        log10 = self._stepped(state[None], np.arange(self.file.word_count)).log10
        log10[~(log10 < np.inf)] = log10[self.marker_ids[0]] = -np.inf  # damage may give NaN
        return log10

    def at_order(self, order: int) -> "BinaryModel":
        return BinaryModel(self.file, self.tokenizer, self._description, order)

    @reads_map
    def _backoffs(self, context: list[str]) -> list[float]:
        bits = np.maximum(self._state(context), 0) >> WORD_BITS
        return (bits.astype(np.uint32).view(np.float32) + 0.0).tolist()

    def info(self) -> dict[str, Any]:
        file = self.file
        return {
            "format": f"KenLM {file.packing}",
            "ngrams": file.ngrams[: self.order],
            "vocabulary": file.word_count,
            **self._description["details"],
            "quantize": file.packing.probability_bits or None,
            "bytes": len(file.data),
        }
