"""KenLM's Python module, on tallygram's models: `import tallygram.kenlm as kenlm`.

`Model` opens ARPA text, a KenLM binary, a `.tgm` file or a store. Beyond KenLM's calls it has
`step`, for a beam of hypotheses at once, and `distribution`.
"""

import enum
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import partial, total_ordering
from typing import Any, NamedTuple

import numpy as np

from tallygram.api.models import load
from tallygram.api.pickling import pickled
from tallygram.arrays import F32, I32, Matrix
from tallygram.errors import TallygramError
from tallygram.files.mapped_files import reads_map
from tallygram.model.query import decoder_step
from tallygram.model.query.mapped_model import MappedModel
from tallygram.store.rows import MAX_ORDER
from tallygram.text.strings import Strings

_NULL_CONTEXT = np.full(MAX_ORDER, decoder_step.TOO_LONG, np.int64).tobytes()
_MOST_REMEMBERED_WORDS = 1 << 20
# KenLM's module, unlike lmplz, splits words at these too.
_MORE_SPACES = str.maketrans("\v\f", "  ")

LoadMethod = enum.IntEnum(
    "LoadMethod", ["LAZY", "POPULATE_OR_LAZY", "POPULATE_OR_READ", "READ", "PARALLEL_READ"], start=0
)
ARPALoadComplain = enum.IntEnum("ARPALoadComplain", ["ALL", "EXPENSIVE", "NONE"], start=0)


class Config:
    """Accepted and ignored: a model is always mapped, and loads as it is read."""

    def __init__(self) -> None:
        self.load_method = LoadMethod.POPULATE_OR_READ
        self.arpa_complain = ARPALoadComplain.ALL
        self.show_progress = True


class FullScoreReturn(NamedTuple):
    log_prob: float
    ngram_length: int
    oov: bool


@total_ordering
class State:
    """What a model remembers of the words so far. Equal states score any word alike."""

    __slots__ = ("_rows",)

    def __init__(self, rows: bytes = _NULL_CONTEXT) -> None:
        self._rows = bytearray(rows)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, State) and self._rows == other._rows

    def __lt__(self, other: "State") -> bool:
        return self._rows < other._rows

    def __hash__(self) -> int:
        return hash(bytes(self._rows))

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return State, (bytes(self._rows),)


class _WordIds(dict[str | bytes, int]):
    def __init__(self, model: MappedModel) -> None:
        self._model = model

    def __missing__(self, word: str | bytes) -> int:
        if len(self) >= _MOST_REMEMBERED_WORDS:
            self.clear()
        spelled = Strings.of_bytes([word]) if isinstance(word, bytes) else Strings.of([word])
        number = int(self._model.find(spelled)[0])
        self._model.mapped.check_unchanged()
        self[word] = number
        return number


class Model:
    def __init__(self, path: str | bytes | os.PathLike[str], config: Config | None = None) -> None:
        self.path = os.fsencode(os.path.abspath(path))
        try:
            self._model = load(os.fsdecode(path))
        except TallygramError as error:
            raise OSError(f"Cannot read model {os.fsdecode(path)!r} ({error})") from error
        predictor = self._model.predictor
        if not isinstance(predictor, MappedModel):
            raise OSError(f"Cannot read model {os.fsdecode(path)!r} (it is not a back-off model)")
        self.order, self.mapped = predictor.order, predictor.mapped
        self.has_words = predictor.has_words
        self._predictor, self._check_unchanged = predictor, self.mapped.check_unchanged
        self._ids, self._step = _WordIds(predictor), predictor.stepper()
        self._start = State()
        if predictor.uses_bos:
            self.BaseScore(self._start, "<s>", self._start)

    def score(self, sentence: str | bytes, bos: bool = True, eos: bool = True) -> float:
        return self._model.score(_text(sentence), bos, eos)

    def perplexity(self, sentence: str | bytes) -> float:
        return 10.0 ** (-self.score(sentence) / (len(self._model.tokenize(_text(sentence))) + 1))

    def full_scores(
        self, sentence: str | bytes, bos: bool = True, eos: bool = True
    ) -> Iterator[tuple[float, int, bool]]:
        return self._model.token_rows(_text(sentence), bos, eos)

    def BeginSentenceWrite(self, state: State) -> None:
        state._rows[:] = self._start._rows

    def NullContextWrite(self, state: State) -> None:
        state._rows[:] = _NULL_CONTEXT

    def BaseScore(self, in_state: State, word: str, out_state: State) -> float:
        log10 = self._step(in_state._rows, self._ids[word], out_state._rows)
        self._check_unchanged()
        return log10

    @reads_map
    def BaseFullScore(self, in_state: State, word: str, out_state: State) -> FullScoreReturn:
        ids, states = self.word_ids([word]), self.states([in_state])
        log10, matched, after = self._predictor.step_many(states, ids)
        out_state._rows[: after.nbytes] = after.tobytes()
        return FullScoreReturn(
            float(log10[0]), int(matched[0]), bool(ids[0] == self._predictor.unk)
        )

    def __contains__(self, word: str | bytes) -> bool:
        return self._ids[word] != self._predictor.unk

    @property
    @reads_map
    def words(self) -> list[str]:
        """The vocabulary, in the order of the ids and of `distribution`."""
        words = self._predictor.words
        return list(map(words.__getitem__, range(len(words))))  # KenLM lets in bytes of any kind

    def word_ids(self, words: Iterable[str]) -> I32:
        return np.fromiter(map(self._ids.__getitem__, words), np.int32)

    def states(self, states: Iterable[State]) -> Matrix:
        """States as the rows of an array, which `step` takes and gives without conversion."""
        rows = np.frombuffer(b"".join([state._rows for state in states]), np.int64)
        return rows.reshape(-1, MAX_ORDER)[:, : self.order].copy()

    @reads_map
    def step(self, states: Sequence[State] | Matrix, words: Sequence[str] | I32) -> tuple[F32, Any]:
        """`BaseScore` for many hypotheses: each word's log10 after its state, and the new states.

        States come back as they were given: a list of `State`, or an array from `states`.
        """
        is_array = isinstance(states, np.ndarray)
        rows = states if isinstance(states, np.ndarray) else self.states(states)
        has_ids = isinstance(words, np.ndarray) and words.dtype.kind in "iu"
        ids = np.asarray(words) if has_ids else self.word_ids(words)
        log10, _, after = self._predictor.step_many(rows, ids)
        if is_array:
            return log10, after
        data, size = after.tobytes(), 8 * self.order
        padding = _NULL_CONTEXT[size:]
        return log10, [
            State(data[start : start + size] + padding) for start in range(0, len(data), size)
        ]

    @reads_map
    def distribution(self, state: State) -> F32:
        """The log10 probability of each of `words` as the next one."""
        return self._predictor.distribution(self.states([state])[0])

    def __repr__(self) -> str:
        return f"<Model from {os.path.basename(self.path)!r}>"

    def __reduce__(self) -> Any:
        return pickled(partial(Model, self.path), self._predictor.checksum)


LanguageModel = Model


def _text(sentence: str | bytes) -> str:
    text = sentence.decode(errors="replace") if isinstance(sentence, bytes) else sentence
    return text.translate(_MORE_SPACES) if "\v" in text or "\f" in text else text
