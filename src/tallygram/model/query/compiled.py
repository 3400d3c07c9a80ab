"""A model file as a `Predictor`."""

import json
import threading
import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from time import perf_counter
from typing import Any

import numpy as np

from tallygram.arrays import F32, I32, I64, U8, Matrix
from tallygram.files.mapped_files import reads_map
from tallygram.model.file.container import ModelFile
from tallygram.model.query.decoder_step import TOO_LONG, Stepped, step_each, step_in_buffers
from tallygram.model.query.mapped_model import MappedModel
from tallygram.model.query.prediction import (
    Sampler,
    draw_words,
    fill_distribution,
    find_ties,
    list_backoffs,
)
from tallygram.model.query.predictor import Gap, Neighbours, TextScorer
from tallygram.model.query.scorer import score_into
from tallygram.model.query.single_text import (
    SHORT_TEXT,
    TextModel,
    score_short_text,
    score_tokens,
    total_of,
)
from tallygram.text.strings import Strings

_DRAWS_PER_CALL = 4096


class CompiledModel(MappedModel):
    is_instant = True

    def __init__(self, file: ModelFile) -> None:
        self.file, self.mapped = file, file.mapped
        self.tokenizer, self.order, self.smoothing = file.tokenizer, file.order, file.method.name
        self.uses_bos, self.uses_eos = file.description["uses_bos"], file.description["uses_eos"]
        self.is_normalised = file.method.sums_to_one
        self.marker_ids, self.unk = (file.bos, file.eos), file.unk
        self._never_predicted = [file.bos, file.bos if self.uses_eos else file.eos]
        self._per_thread = threading.local()

    @property
    def checksum(self) -> str:
        return f"{zlib.crc32(json.dumps(self.file.description).encode()):08x}"

    def find(self, words: Strings) -> I32:
        return self.file.vocabulary.find(words, self.unk)

    @cached_property
    def words(self) -> Strings:
        words = self.file.vocabulary.words
        return Strings(words.data.copy(), words.offsets.copy())

    def distribution(self, state: I64) -> F32:
        # A state from another model must not lead outside this one.
        is_own = state < self.file.layouts[: self.order, 0]
        scores = np.empty(len(self.file.vocabulary.words), np.float32)
        fill_distribution.unchecked(self.file.trie, np.where(is_own, state, TOO_LONG), scores)
        scores[self._never_predicted] = -np.inf
        return scores

    @reads_map
    def neighbours(self, gap: Gap) -> Neighbours:
        left, right = self.gap_sides(gap)
        log10 = self.distribution(state := self._state(left))
        backoffs, is_tied = np.zeros_like(log10), np.zeros(len(log10), np.uint8)
        if right:
            following = self.find(Strings.of(right[:1])).item()
            find_ties.unchecked(self.file.trie, state, following, backoffs, is_tied)
        return Neighbours(self.words, log10, backoffs, np.flatnonzero(is_tied.view(bool)))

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
        patience = mapped.patience  # a look at the file costs as much as a short text

        def score(text: bytes, bos: bool, eos: bool) -> float:
            if len(text) <= SHORT_TEXT:
                total = call(model, text, bos, eos)
                if total == total and perf_counter() - patience < mapped.next_look:
                    return total
            else:
                total = total_of.unchecked(score_tokens.unchecked(model, text, bos, eos))
            mapped.check_unchanged(at_once=total != total)
            return total

        return score

    def _token_records(self) -> TextScorer[I64]:
        return partial(score_tokens.unchecked, self._text_model())

    def _text_model(self) -> TextModel:
        return TextModel.of(self.file, *self.markers(True, True, *self.marker_ids), self.unk)

    def at_order(self, order: int) -> "CompiledModel":
        layouts = self.file.layouts[[*range(order + 1), -1]]
        description = {**self.file.description, "ngrams": self.file.description["ngrams"][:order]}
        return CompiledModel(replace(self.file, layouts=layouts, description=description))

    @reads_map
    def _draw(self, context: list[str], most: int, temperature: float, state: I64) -> list[str]:
        sampler = getattr(self._per_thread, "sampler", None)
        if sampler is None or sampler.sharpness != 1 / temperature:
            barred = [*self._never_predicted, self.unk]
            sampler = self._per_thread.sampler = Sampler.of(self.file, 1 / temperature, barred)
        ids = np.empty(min(most, _DRAWS_PER_CALL), np.int32)
        size = draw_words.unchecked(self.file.trie, sampler, self._state(context), state, ids)
        return [self.file.vocabulary.words[word] for word in ids[:size].tolist()]

    @reads_map
    def _backoffs(self, context: list[str]) -> list[float]:
        list_backoffs(self.file.trie, self._state(context), paid := np.zeros(self.order))
        return paid.tolist()

    def info(self) -> dict[str, Any]:
        description = self.file.description
        return {
            "ngrams": description["ngrams"],
            "vocabulary": len(self.file.vocabulary.words),
            **description["details"],
            "quantize": description["quantize"],
            "bytes": len(self.file.data),
        }
