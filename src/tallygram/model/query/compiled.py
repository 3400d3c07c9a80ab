"""A model file as a `Predictor`."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from time import perf_counter
from typing import Any

import numpy as np

from tallygram.model.file.container import ModelFile
from tallygram.model.query.decoder_step import TOO_LONG, Stepped, step_each, step_in_buffers
from tallygram.model.query.mapped_model import MappedModel
from tallygram.model.query.prediction import Sampler, backoffs_of, draw_words, log10_distribution
from tallygram.model.query.predictor import Sampling, TextScorer
from tallygram.model.query.scorer import score_into
from tallygram.model.query.single_text import SHORT_TEXT, TextModel, score_short_text, score_tokens
from tallygram.runtime.arrays import F32, I32, I64, U8, Matrix
from tallygram.runtime.mapped_files import reads_map
from tallygram.text.strings import Strings
from tallygram.text.vocabulary import EOS

_DRAWS_PER_CALL = 4096
_BYTES_A_SECOND, _MOST_PATIENCE = 1e10, 1e-3


class CompiledModel(MappedModel):
    def __init__(self, file: ModelFile) -> None:
        self.file, self.mapped = file, file.mapped
        self.tokenizer, self.order, self.smoothing = file.tokenizer, file.order, file.method.name
        self.uses_bos, self.uses_eos = file.description["uses_bos"], file.description["uses_eos"]
        self.is_normalised = file.method.sums_to_one
        self.marker_ids, self.unk = (file.bos, file.eos), file.unk
        self._per_thread = threading.local()

    def find(self, words: Strings) -> I32:
        return self.file.vocabulary.find(words, self.unk)

    @cached_property
    def words(self) -> Strings:
        words = self.file.vocabulary.words
        return Strings(words.data.copy(), words.offsets.copy())

    def distribution(self, state: I64) -> F32:
        # A state from another model must not lead outside this one.
        is_own = state < self.file.layouts[: self.order, 0]
        return log10_distribution(self.file, np.where(is_own, state, TOO_LONG))

    def stepper(self) -> Callable[[bytearray, int, bytearray], float]:
        return partial(step_in_buffers.unchecked, self.file.trie)

    def _step_each(self, states: Matrix, words: I32, out: Stepped) -> None:
        step_each.unchecked(self.file.trie, self.unk, states, words, out)

    def _score_ids(self, ids: I32, log10: F32, matched: U8) -> None:
        score_into(self.file.trie, ids, log10, matched)

    def text_scorer(self) -> TextScorer[float]:
        if not self.tokenizer.is_scanned:
            return super().text_scorer()
        call, model, mapped = score_short_text.unchecked, self._text_model(), self.mapped

        # A look at the file costs as much as a short text. Since the kernel notices a copy by
        # itself, this one may put the look off for as long as the quickest copy would take.
        patience = min(len(mapped) / _BYTES_A_SECOND, _MOST_PATIENCE)

        def score(text: bytes, bos: bool, eos: bool) -> float:
            if len(text) <= SHORT_TEXT:
                total = call(model, text, bos, eos)
                if total == total and perf_counter() - patience < mapped.next_look:
                    return total
            else:
                total = float(score_tokens.unchecked(model, text, bos, eos)[0].sum(dtype=float))
            mapped.check_unchanged(at_once=total != total)
            return total

        return score

    def _token_arrays(self) -> TextScorer[tuple[np.ndarray, ...]]:
        return partial(score_tokens.unchecked, self._text_model())

    def _text_model(self) -> TextModel:
        return TextModel.of(self.file, *self.markers(True, True, *self.marker_ids))

    def at_order(self, order: int) -> "CompiledModel":
        layouts = self.file.layouts[[*range(order + 1), -1]]
        description = {**self.file.description, "ngrams": self.file.description["ngrams"][:order]}
        return CompiledModel(replace(self.file, layouts=layouts, description=description))

    @reads_map
    def sample(self, context: list[str], most: int, sampling: Sampling, state: I64) -> list[str]:
        """Draws straight from the trie, unless the tail is to be cut, which needs every rank."""
        if sampling.top_k is not None or sampling.top_p < 1 or sampling.temperature == 0:
            return super().sample(context, most, sampling, state)
        sampler, sharpness = getattr(self._per_thread, "sampler", None), 1 / sampling.temperature
        if sampler is None or sampler.sharpness != sharpness:
            sampler = self._per_thread.sampler = Sampler.of(self.file, sharpness)
        words, spelled = list[str](), self.file.vocabulary.words
        while len(words) < most and EOS not in words[-1:]:
            history = context[-self.order :] + words[-self.order :]
            ids = np.empty(min(most - len(words), _DRAWS_PER_CALL), np.int32)
            ids = ids[: draw_words(self.file.trie, sampler, self._state(history), state, ids)]
            drawn = [spelled[word] for word in ids.tolist()]
            if not (drawn := drawn or super().sample(history, 1, sampling, state)):
                break
            words += drawn
        return words

    @reads_map
    def _backoffs(self, context: list[str]) -> list[float]:
        return backoffs_of(self.file, self._state(context)).tolist()

    def info(self) -> dict[str, Any]:
        description = self.file.description
        return {
            "ngrams": description["ngrams"],
            "vocabulary": len(self.file.vocabulary.words),
            **description["details"],
            "quantize": description["quantize"],
            "bytes": len(self.file.data),
        }
