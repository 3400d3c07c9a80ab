"""Counts the places that match a pattern, and chooses those that are to be shown.

Places stream through in bounded pieces, and only the best so far are kept.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from tallygram.arrays import I32, I64, Matrix, offsets_of, spans
from tallygram.errors import TallygramError
from tallygram.libraries import pc
from tallygram.text.strings import Strings, as_numpy
from tallygram.text_index.files import IndexFiles
from tallygram.text_index.suffix_ranges import HIGH, LOW, RANGE_COLUMNS

PIECE_PLACES = 1 << 20
_SORT_KEY = re.compile(r"([LR])([1-9]\d?)|MATCH")


class Neighbour(NamedTuple):
    """The token `steps` from the one at `offset` in the match, passing over markers."""

    offset: int
    steps: int

    def words(self, files: IndexFiles, places: I64) -> I32:
        """Its id for the match at each place, or -1 beyond the document."""
        starts, ends = files.documents.extents(files.documents.at_each(places))
        return files.shards.neighbours(places + self.offset, self.steps, starts, ends)


def neighbours_named(sort: str, length: int) -> list[Neighbour]:
    neighbours = []
    for key in str(sort).upper().replace(",", " ").split() or [""]:
        if not (found := _SORT_KEY.fullmatch(key)):
            raise TallygramError(
                f"cannot sort by {sort!r}; give L1 for the token before, R1 for the one after, "
                "R2 for the next, or match, or several as in R1,R2"
            )
        if found[1]:
            steps = int(found[2])
            neighbours += [
                Neighbour(0, -steps) if found[1] == "L" else Neighbour(length - 1, steps)
            ]
        else:
            neighbours += [Neighbour(offset, 0) for offset in range(length)]
    return neighbours


def alphabetical_ranks(words: Strings) -> I64:
    """By id, in any case; then a last rank, the lowest, for id -1."""
    ranks = pc.rank(pc.utf8_lower(words.arrow()), tiebreaker="dense")
    return np.append(as_numpy(ranks).astype(np.int64), 0)


class Places:
    """Positions in the text, counting through all the shards. They can be gone through once."""

    def __init__(
        self,
        files: IndexFiles,
        ranges: Iterable[np.ndarray],
        allowed: np.ndarray | None,
        check: Callable[[], None],
    ) -> None:
        """`allowed` has a flag for each document."""
        self._shards, self._allowed = files.shards, allowed
        self._ranges = (batch.reshape(-1, RANGE_COLUMNS) for batch in ranges)
        self._files, self._check, self.total = files, check, 0

    def __iter__(self) -> Iterator[I64]:
        for ranges in self._ranges:
            firsts = offsets_of(ranges[:, HIGH] - ranges[:, LOW])
            for start, end in spans(int(firsts[-1]), PIECE_PLACES):
                self._check()
                places = self._shards.positions(_between(ranges, firsts, start, end))
                places.sort()  # which makes every later look-up run through memory in order
                if self._allowed is not None:
                    places = places[self._allowed[self._files.documents.at_each(places)]]
                self.total += len(places)
                yield places

    def sample(self, size: int, seed: int) -> I64:
        """Each place is equally likely. Unless documents are chosen, the others are never read."""
        generator, kept, keys = np.random.default_rng(seed), np.empty(0, np.int64), np.empty(0)
        for count, places_at in self._groups():
            # The smallest few of `count` exponential keys, without drawing the rest.
            drawn = min(size, count)
            smallest = (generator.exponential(size=drawn) / (count - np.arange(drawn))).cumsum()
            kept = np.append(kept, places_at(generator.choice(count, drawn, replace=False)))
            keys = np.append(keys, smallest)
            best = keys.argsort()[:size]
            kept, keys = kept[best], keys[best]
        return np.sort(kept)

    def _groups(self) -> Iterator[tuple[int, Callable[[I64], I64]]]:
        if self._allowed is not None:
            yield from ((len(places), places.take) for places in self)
            return
        for ranges in self._ranges:
            firsts = offsets_of(ranges[:, HIGH] - ranges[:, LOW])

            def places_at(numbers: I64, ranges: Matrix = ranges, firsts: I64 = firsts) -> I64:
                rows = firsts.searchsorted(numbers, "right") - 1
                single = ranges[rows]
                single[:, LOW] += numbers - firsts[rows]
                single[:, HIGH] = single[:, LOW] + 1
                return self._shards.positions(single)

            self.total += int(firsts[-1])
            yield int(firsts[-1]), places_at

    def first(
        self, pieces: Iterable[I64], top: int | None, neighbours: list[Neighbour], ranks: I64
    ) -> I64:
        """The `top` of these places, by the `ranks` of their neighbours and then as in the text."""
        kept = [np.empty((len(neighbours) + 1, 0), np.int64)]
        for places in pieces:
            keys = []
            for neighbour in neighbours:
                keys.append(ranks[neighbour.words(self._files, places)])
                if len(keys) == 1 and top is not None and len(places) > top:
                    is_near = keys[0] <= np.partition(keys[0], top - 1)[top - 1]
                    places, keys = places[is_near], [keys[0][is_near]]
            kept.append(np.array([*keys, places]))
            if top is not None:
                kept = [_in_order(kept)[:, :top]]
        return _in_order(kept)[-1]


def _in_order(keys: list[np.ndarray]) -> np.ndarray:
    joined = np.concatenate(keys, axis=1)
    keys.clear()
    if len(joined) == 1:
        joined.sort()
        return joined
    return joined[:, np.lexsort(joined[::-1])]


def _between(ranges: Matrix, firsts: I64, start: int, end: int) -> Matrix:
    """The ranges, cut down to the places from `start` to `end` of them all."""
    cut, kept = ranges.copy(), firsts.clip(start, end)
    cut[:, LOW] += kept[:-1] - firsts[:-1]
    cut[:, HIGH] = cut[:, LOW] + np.diff(kept)
    return cut
