"""Finds the best part of a model that keeps to limits on its size."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple, Protocol

from tallygram.building.importance import Ranking
from tallygram.columns.blocks import Readable
from tallygram.errors import TallygramError, check_range, collecting_warnings
from tallygram.execution.budget import parse_size
from tallygram.execution.progress import progress_bar
from tallygram.model.file.writer import Draft
from tallygram.model.smoothing.registry import described
from tallygram.model.trie.scored_levels import Scored
from tallygram.options import Pruning

# The search aims at this share of the limit, and ends at any size between the next and the limit.
_AIM, _NEAR_ENOUGH = 0.993, 0.98
_FIRST_GUESS_BYTES = 12


class SizeLimits(NamedTuple):
    max_size: int | None = None
    max_ngrams: int | None = None
    prune_entropy: float | None = None

    @classmethod
    def of(cls, options: Pruning) -> "SizeLimits":
        max_size, max_ngrams = options.get("max_size"), options.get("max_ngrams")
        prune_entropy = options.get("prune_entropy")
        if prune_entropy is not None and not (
            isinstance(prune_entropy, int | float) and 0 <= prune_entropy < math.inf
        ):
            raise TallygramError(
                f"prune-entropy must be 0 or more, like 1e-8, not {prune_entropy!r}"
            )
        size = None if max_size is None else parse_size(max_size)
        rows = None if max_ngrams is None else check_range("max-ngrams", max_ngrams, 1)
        return cls(size, rows, prune_entropy or None)


class Prunable(Protocol):
    @property
    def ranking(self) -> Ranking: ...

    def levels(self, chosen: Sequence[Readable], /) -> Iterable[Scored]: ...


def pruned(
    draft: Draft, source: Prunable, limits: SizeLimits, size_of: Callable[[Draft], int], shown: bool
) -> Draft:
    """The `source` has the draft's rows. `size_of` gives the bytes of a trial's file."""
    ranking, words = source.ranking, len(draft.vocabulary.words)
    most = ranking.size
    if limits.prune_entropy:
        # Stolcke's threshold is a relative rise in perplexity.
        most = ranking.at_least(math.log1p(limits.prune_entropy))
    if limits.max_ngrams is not None:
        if limits.max_ngrams < words:
            raise _too_small(f"--max-ngrams {limits.max_ngrams}", f"{words:,} n-grams")
        most = min(most, limits.max_ngrams - words)

    # The last trial is usually the one that is wanted.
    latest: dict[tuple[int, int], Draft] = {}

    def best(rows: int, more: int) -> Draft:
        """The best `rows`, and the bigrams among the next `more`."""
        if (rows, more) in latest:
            return latest[rows, more]
        latest.clear()
        chosen = ranking.best(rows)
        if more:
            chosen[0] = ranking.best(rows + more)[0]
        levels = list(source.levels(chosen))
        with collecting_warnings():
            header = draft.describe()
        if described(header["smoothing"]).has_arpa_form:
            levels = _without_empty_orders(levels)
        latest[rows, more] = draft._replace(levels=levels, describe=header.copy)
        return latest[rows, more]

    with progress_bar("Pruning", None, " trials", shown) as advance:

        @cache
        def trial(rows: int, more: int) -> int:
            size = size_of(best(rows, more))
            advance(1)
            return size

        rows, more, limit = most, 0, limits.max_size
        if limit is not None:
            rows = _most_that_fit(lambda rows: trial(rows, 0), most, limit)
            if rows < most and trial(rows, 0) < _NEAR_ENOUGH * limit:
                # One row more would widen a whole order's records. Bigrams can use the room.
                more = _most_that_fit(partial(trial, rows), most - rows, limit)
        result = best(rows, more)
    draft.describe()  # for its warnings
    return result


def _most_that_fit(size_of: Callable[[int], int], most: int, limit: int) -> int:
    """Size grows nearly in line with the rows, so a line through two trials gives the next."""
    fits, too_many = 0, most + 1
    sizes: dict[int, int] = {}
    rows = min(most, limit // (2 * _FIRST_GUESS_BYTES))
    while True:
        sizes[rows] = size = size_of(rows)
        if size > limit and rows == 0:
            raise _too_small(f"a --max-size of {limit:,} bytes", f"{size:,} bytes")
        fits, too_many = (rows, too_many) if size <= limit else (fits, rows)
        if _NEAR_ENOUGH * limit <= size <= limit or (
            fits in sizes and too_many - fits <= (1 + fits // 1000 if too_many <= most else 1)
        ):
            return fits
        slope: float = _FIRST_GUESS_BYTES
        if len(sizes) > 1:
            earlier = list(sizes)[-2]
            slope = max((size - sizes[earlier]) / (rows - earlier), 1)
        rows = min(max(round(rows + (_AIM * limit - size) / slope), 0), most)
        if rows in sizes or not fits <= rows < too_many or (len(sizes) > 5 and too_many <= most):
            rows = (fits + too_many) // 2


def _without_empty_orders(levels: list[Scored]) -> list[Scored]:
    """Down to 2, the least that KenLM loads."""
    order = max(sum(level.size > 0 for level in levels), min(len(levels), 2))
    return [*levels[: order - 1], replace(levels[order - 1], backoffs=None, offsets=None)]


def _too_small(limit: str, least: str) -> TallygramError:
    return TallygramError(
        f"{limit} is too small: the unigrams alone are {least}; raise it, or build from a store "
        "with fewer words, as by --closed-vocabulary 20000"
    )
