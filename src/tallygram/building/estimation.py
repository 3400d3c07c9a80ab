"""Smooths a trie of counts into a model's levels.

Of whole counts, only three neighbouring orders are held at a time, unless they are smoothed again.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import import_module
from itertools import chain, pairwise
from typing import Any

import numpy as np

from tallygram.building.importance import Ranking, count_losses
from tallygram.building.weight_search import best_weight
from tallygram.columns.blocks import Column, Lazy, Readable, Workspace, mapped, of_array
from tallygram.columns.windows import constant, gather
from tallygram.errors import TallygramError, check_range, warn
from tallygram.model.smoothing import registry
from tallygram.model.smoothing.interpolation import Estimator, Setting, interpolate
from tallygram.model.trie.count_tables import stored_vocabulary
from tallygram.model.trie.count_trie import CountTrie, Level
from tallygram.model.trie.families import inherited
from tallygram.model.trie.scored_levels import Scored, without_dropped
from tallygram.options import PathLike
from tallygram.store.rows import MAX_ORDER
from tallygram.text.strings import Strings
from tallygram.text.vocabulary import BOS, EOS, MISSING, Vocabulary

# ARPA's spelling of a probability of zero.
LOG_ZERO = -99.0


@dataclass(frozen=True)
class Recipe:
    """Everything that decides a model's numbers."""

    smoothing: str = registry.DEFAULT.name
    order: int | None = None
    prune: Sequence[int] = ()
    # The words to keep, or their file. Once the tokenizer is known, they are `Strings`.
    vocabulary: Any = None
    # The words to keep, their file or their number. All others become <unk>.
    closed_vocabulary: PathLike | Iterable[str] | int | None = None
    eos: bool = True
    vocab_pad: int = 0
    interpolate_unigrams: bool = True
    # Held-out text to tune on, and the years and documents to take the counts from.
    tune: PathLike | None = None
    years: str | tuple[int, int] | None = None
    where: str | None = None
    options: registry.Options = field(default_factory=lambda: registry.checked_options({}))

    def __post_init__(self) -> None:
        registry.chosen(self.smoothing)
        if self.order is not None:
            check_range("order", self.order, 1, MAX_ORDER)
        for threshold in self.prune:
            check_range("each pruning threshold", threshold, 0)
        if list(self.prune) != sorted(self.prune):
            raise TallygramError("pruning thresholds may not decrease; write them like 0,0,1")
        check_range("vocab-pad", self.vocab_pad, 0)
        if self.closed_vocabulary is not None and self.vocabulary is not None:
            raise TallygramError("give either --vocabulary or --closed-vocabulary, not both")

    @property
    def method(self) -> registry.Method:
        return registry.METHODS[self.smoothing]

    def thresholds(self, order: int) -> list[int]:
        if len(self.prune) > order:
            raise TallygramError(
                f"{len(self.prune)} pruning thresholds are too many for a model of order {order}"
            )
        given = list(self.prune) or [0]
        return given + given[-1:] * (order - len(given))


class Estimation:
    def __init__(self, trie: CountTrie, recipe: Recipe, promised: Strings) -> None:
        """The `promised` words get unigrams, however seldom they were seen, or if never."""
        space, manifest = trie.space, trie.tables.manifest
        self._trie, self._recipe, self._space = trie, recipe, space
        self._unseen = _add_unseen(space, trie, promised)
        self.order = trie.order
        self._thresholds = recipe.thresholds(self.order)
        self._is_pruned = any(self._thresholds) or recipe.vocabulary is not None or not recipe.eos
        self._is_pruned |= not manifest.closed
        self._is_closed = manifest.closed
        self._uses_bos, self._uses_eos = manifest.uses(BOS), manifest.uses(EOS) and recipe.eos
        self._method, options = recipe.method, recipe.method.own(recipe.options)
        module = import_module(f"{registry.__package__}.{self._method.module}")
        self._estimator: Estimator = module.estimator(Setting(space, trie, options))
        self._has_zero_backoff = False
        # A method that look-ups can answer takes the counts as they would find them.
        levels = trie.levels(reconciled=not self._method.is_direct)
        root, unigrams = next(levels), next(levels)
        self._levels: Iterable[Level] = chain([root, unigrams], levels)
        self._kept_words = self._choose_words(unigrams.counts, promised)
        self.vocabulary, self._new_ids = self._renumber()

    def description(self) -> dict[str, Any]:
        """For the model's header, once the levels have been taken."""
        details = dict(self._estimator.finish())
        self._warn()
        if any(self._thresholds):
            details["prune"] = self._thresholds
        return {
            "smoothing": self._recipe.smoothing,
            "uses_bos": self._uses_bos,
            "uses_eos": self._uses_eos,
            # These fillers carry probability of their own, so ARPA without them would not add up.
            "exports_fillers": True,
            "details": details,
        }

    def tune(self, loss: Callable[[Iterator[Scored]], float]) -> None:
        """Weighs the missing counts so that the levels have the least loss."""
        self._levels = list(self._levels)

        def trial(weight: float) -> float:
            self._estimator.missing_weight = weight
            return loss(self.levels())

        self._estimator.missing_weight = best_weight(trial)

    @cached_property
    def ranking(self) -> Ranking:
        """The rows that the recipe keeps, by worth. After this, `levels` may be taken again."""
        self._levels = levels = list(self._levels)
        allowed: list[Readable | None] = [None]
        for parent, level in pairwise(levels):
            assert parent.offsets is not None
            allowed.append(self._kept(parent.offsets, allowed[-1], level))
        self._is_pruned = True
        return Ranking(self._space, count_losses(self._space, levels, allowed))

    def levels(self, chosen: Sequence[Readable] = ()) -> Iterator[Scored]:
        """`chosen` is a choice from the `ranking`."""
        space, levels = self._space, iter(self._levels)
        self._estimator.chosen = by_order = dict(enumerate(chosen, 2))
        self._has_zero_backoff = False
        parent, level = next(levels), next(levels)
        parent_kept: Readable | None = None
        parent_probabilities = space.stored([np.zeros(1)], np.float32)
        while True:
            longer = next(levels, None)
            assert parent.offsets is not None
            kept = by_order.get(level.order) or self._kept(parent.offsets, parent_kept, level)
            weights = self._estimator.weights(parent, level, longer, self._counted(level))
            lower = self._lower(level, parent_probabilities)
            probabilities, backoffs = interpolate(space, parent.offsets, weights, lower, kept)
            del weights, lower
            if parent.order:
                yield self._finished(parent, parent_probabilities, backoffs, parent_kept, kept)
            else:
                probabilities = self._with_markers(probabilities, level, parent)
            if longer is None:
                break
            parent, parent_probabilities, parent_kept, level = level, probabilities, kept, longer
        del parent, parent_probabilities, backoffs
        yield self._finished(level, probabilities, None, kept, None)

    def _choose_words(self, counts: Column, promised: Strings) -> np.ndarray:
        trie, listed = self._trie, self._recipe.vocabulary
        kept = self._space.zeros(counts.size, bool)
        if listed is None:
            kept[:] = True
        else:
            ids = trie.vocabulary.find(listed)
            kept[ids[ids != MISSING]] = True
        for start, end in self._space.blocks(counts.size):
            kept[start:end] &= counts.read(start, end) > self._thresholds[0]
        kept[trie.vocabulary.find(promised)] = True
        kept[[trie.bos, trie.eos, trie.unk]] = True
        return kept

    def _renumber(self) -> tuple[Vocabulary, np.ndarray | None]:
        kept, words = self._kept_words, self._trie.vocabulary.words
        if kept.all():
            return self._trie.vocabulary, None
        new_ids, size = self._space.zeros(len(kept), np.int32), 0
        for start, end in self._space.blocks(len(kept)):
            new_ids[start:end] = np.cumsum(kept[start:end]) + (size - 1)
            size += int(np.count_nonzero(kept[start:end]))
        batches = (
            words.take(start + np.flatnonzero(kept[start:end]))
            for start, end in self._space.blocks(len(kept))
        )
        return stored_vocabulary(self._space, batches), new_ids

    def _is_predicted(self, words: np.ndarray) -> np.ndarray:
        return (words != self._trie.bos) & ((words != self._trie.eos) | self._uses_eos)

    def _counted(self, level: Level) -> Readable:
        if level.order > 1 and not self._is_pruned:
            return level.counts
        return mapped(lambda c, words: c * self._is_predicted(words), level.counts, level.words)

    def _kept(self, offsets: Column, parent_kept: Readable | None, level: Level) -> Readable | None:
        if not self._is_pruned:
            return None
        if parent_kept is None:
            return of_array(self._kept_words)
        threshold = self._thresholds[level.order - 1]

        def is_kept(has_parent: np.ndarray, counts: np.ndarray, words: np.ndarray) -> np.ndarray:
            has_word = self._kept_words.take(words) & self._is_predicted(words)
            return has_parent & has_word & (counts > threshold)

        has_parent: Readable = inherited(self._space, offsets, parent_kept)
        if not self._is_closed and isinstance(parent_kept, Column):
            # A row may outweigh its suffix, but cannot stay when that is pruned.
            has_parent = mapped(
                np.logical_and, has_parent, gather(self._space, parent_kept, level.suffixes)
            )
        return self._space.computed(mapped(is_kept, has_parent, level.counts, level.words), bool)

    def _lower(self, level: Level, below: Column) -> Readable:
        """p(w|h') for each row. Below unigrams it is uniform."""
        if self._method.step_charge:
            return constant(level.size, 0, np.float32)
        if level.order > 1:
            return gather(self._space, below, level.suffixes)
        if not self._recipe.interpolate_unigrams:
            return self._among_unseen(level)
        choices = len(self.vocabulary.words) - 1 - (not self._uses_eos)
        return constant(level.size, 1 / max(choices, self._recipe.vocab_pad), np.float32)

    def _among_unseen(self, unigrams: Level) -> Readable:
        """Equal shares for the words with no count, as in SRILM; with none, all is <unk>'s."""
        unk, unseen = self._trie.unk, self._unseen
        has_unk = not unseen or unigrams.counts.at(unk) == 0
        share = np.float32(1 / (len(unseen) + has_unk))
        return mapped(
            lambda words: share * ((words >= unseen.start) | ((words == unk) & has_unk)),
            unigrams.words,
        )

    def _with_markers(self, probabilities: Column, unigrams: Level, root: Level) -> Column:
        trie = self._trie
        fixed = {trie.bos: 1.0} | ({} if self._uses_eos else {trie.eos: 0.0})
        unpredicted = sum(map(unigrams.counts.at, fixed))
        unknown = self._method.unknown_count / max(root.counts.at(0) - unpredicted, 1)
        if unknown and unigrams.counts.at(trie.unk) == 0:
            fixed[trie.unk] = unknown

        def read(start: int, end: int) -> np.ndarray:
            values = probabilities.read(start, end)
            if unknown:
                values[max(self._unseen.start - start, 0) :] = unknown
            for word, value in fixed.items():
                if start <= word < end:
                    values[word - start] = value
            return values

        return self._space.computed(Lazy(probabilities.size, read), np.float32)

    def _finished(
        self,
        level: Level,
        probabilities: Column,
        backoffs: Column | None,
        kept: Readable | None,
        kept_children: Readable | None,
    ) -> Scored:
        least = LOG_ZERO if self._method.has_arpa_form else -math.inf

        def log_backoffs(values: np.ndarray) -> np.ndarray:
            self._has_zero_backoff |= not values.all()
            # Above 1 where dropped rows were likelier than the lower order makes them.
            return _log10(values, least, math.inf)

        logs = None if backoffs is None else mapped(log_backoffs, backoffs)
        if logs is not None and self._method.step_charge:
            logs = constant(level.size, 0, np.float32)  # the scorer charges for the step itself
        scores = mapped(lambda values: _log10(values, least), probabilities)
        scored = Scored(level.words, scores, logs, level.offsets, level.fillers, has_suffixes=True)
        if kept is None:
            return scored
        if self._new_ids is not None:
            scored = replace(scored, words=mapped(self._new_ids.take, level.words))
        return without_dropped(self._space, scored, kept, kept_children)

    def _warn(self) -> None:
        if self._has_zero_backoff:
            warn(
                "a discount of exactly 0 leaves some histories nothing to back off with; "
                f"their back-off is written as {LOG_ZERO:g}"
            )
        if self.vocabulary.find(Strings.of(["<UNK>"]))[0] != MISSING:
            warn("the text holds <UNK>, which is counted as a word but which KenLM reads as <unk>")


def _add_unseen(space: Workspace, trie: CountTrie, words: Strings) -> range:
    """Gives the trie, before it is read, those of the words that it lacks. Returns their ids."""
    seen = trie.vocabulary.words
    if len(lacking := np.flatnonzero(trie.vocabulary.find(words) == MISSING)):
        batches = (seen.slice(*block) for block in space.blocks(len(seen)))
        added = Strings.of(sorted(set(words.take(lacking).tolist())))
        trie.vocabulary = stored_vocabulary(space, chain(batches, [added]))
    return range(len(seen), len(trie.vocabulary.words))


def _log10(values: np.ndarray, least: float, most: float = 0) -> np.ndarray:
    with np.errstate(divide="ignore"):
        logs = np.log(values)  # has a vector routine on more processors than log10
    logs *= np.float32(1 / math.log(10))
    return np.clip(logs, np.float32(least), np.float32(most), out=logs)
