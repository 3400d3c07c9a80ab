"""What back-off models share that are read where their file lies, ours or KenLM's."""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np

from tallygram.arrays import F32, I32, I64, U8, Matrix
from tallygram.errors import TallygramError
from tallygram.files.mapped_files import MappedFile, reads_map
from tallygram.model.query.decoder_step import TOO_LONG, Stepped
from tallygram.model.query.predictor import (
    Gap,
    Prediction,
    Predictor,
    TextScorer,
    TokenRows,
    TokenScores,
)
from tallygram.model.query.single_text import RECORD
from tallygram.text.markers import NO_MARKER, STOP, marked
from tallygram.text.strings import Strings
from tallygram.text.tokenizers.scanner import Tokens

# A batch of more tokens than this has the file read ahead.
_MANY_TOKENS = 500


class MappedModel(Predictor):
    """A state is `order` numbers, in the format's own terms. Before any word, all TOO_LONG."""

    mapped: MappedFile
    marker_ids: tuple[int, int]
    unk: int
    has_words = True

    @property
    def checksum(self) -> str:
        return f"{self.mapped.checksum:08x}"

    @abstractmethod
    def find(self, words: Strings) -> I32:
        """Each word's id, or `unk`."""

    @property
    @abstractmethod
    def words(self) -> Strings:
        """A copy, since it is read after the file was last seen to be unchanged."""

    @abstractmethod
    def distribution(self, state: I64) -> F32:
        """The score of every word as the next one."""

    @abstractmethod
    def stepper(self) -> Callable[[bytearray, int, bytearray], float]:
        """Scores a word after the first state, and writes the one that follows in the second."""

    @abstractmethod
    def _step_each(self, states: Matrix, words: I32, out: Stepped) -> None: ...

    @abstractmethod
    def _score_ids(self, ids: I32, log10: F32, matched: U8) -> None: ...

    @abstractmethod
    def _token_records(self) -> TextScorer[I64]:
        """Gives `single_text.records_of` the tokens that the scanner finds."""

    @reads_map
    def score(self, tokens: Tokens, bos: bool, eos: bool) -> TokenScores:
        if len(tokens.words) > _MANY_TOKENS:
            self.mapped.expect_heavy_use()
        markers = self.markers(bos, eos, *self.marker_ids)
        ids, bounds = marked(self.find(tokens.words), tokens.bounds, *markers)
        log10, matched = np.empty(len(ids), np.float32), np.empty(len(ids), np.uint8)
        self._score_ids(ids, log10, matched)
        unknown = ids == self.unk
        if markers[0] != NO_MARKER:
            log10[bounds[:-1]] = unknown[bounds[:-1]] = 0
        return TokenScores(log10, matched, unknown, bounds)

    def token_scorer(self) -> TextScorer[TokenRows]:
        if not self.tokenizer.is_scanned:
            return super().token_scorer()
        records, check_unchanged = self._token_records(), self.mapped.check_unchanged
        unpacked = RECORD.iter_unpack

        def score(text: bytes, bos: bool, eos: bool) -> TokenRows:
            found = records(text, bos, eos)
            check_unchanged()
            return unpacked(found.data)

        return score

    @reads_map
    def predict(self, context: list[str]) -> Prediction:
        return Prediction(self.words, self.distribution(self._state(context)), self.unk)

    @reads_map
    def gap_scores(self, gap: Gap, words: Strings, chosen: I64) -> F32:
        """Its words are listed by their ids, so they need not be found again."""
        left, right = self.gap_sides(gap)
        line = np.append(self.find(Strings.of([*left, "", *right])), np.int32(STOP))
        ids = np.tile(line, (len(chosen), 1))
        ids[:, len(left)] = chosen
        log10 = np.empty(ids.shape, np.float32)
        self._score_ids(ids.ravel(), log10.ravel(), np.empty(ids.size, np.uint8))
        return log10[:, len(left) :]

    @reads_map
    def knows(self, word: str) -> bool:
        return bool(self.find(Strings.of([word]))[0] != self.unk)

    def step_many(self, states: Matrix, words: np.ndarray) -> Stepped:
        if states.shape != (len(words), self.order) or words.ndim != 1:
            raise TallygramError(f"expected one word for each state of {self.order} numbers")
        return self._stepped(states, words)

    def _stepped(self, states: Matrix, words: np.ndarray) -> Stepped:
        states, ids = np.ascontiguousarray(states, np.int64), np.ascontiguousarray(words, np.int32)
        scores = np.empty(len(ids), np.float32), np.empty(len(ids), np.uint8)
        self._step_each(states, ids, out := Stepped(*scores, np.empty_like(states)))
        return out

    def _state(self, context: list[str]) -> I64:
        step, state = self.stepper(), bytearray(np.full(self.order, TOO_LONG))
        for word in self.find(Strings.of(context[-self.order :])).tolist():
            step(state.copy(), word, state)
        return np.frombuffer(state, np.int64)
