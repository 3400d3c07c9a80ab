"""Chooses how a column of floats is stored: as it is, through a table, or rounded to a few."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from tallygram.arrays import F32, I32, I64, Out
from tallygram.columns.blocks import Column, Readable, Workspace, mapped
from tallygram.kernels.intrinsics import prefetch, unsigned
from tallygram.kernels.jit import inlined, kernel

# A larger table would cost the scorer a cache miss for each value.
_MOST_TABLE_BITS = 18
_SAMPLE_ROWS = 1 << 18
_TRIAL_BLOCKS = 4
_ADD_NONE = 0
_LOOKAHEAD = 16
_TOGETHER = 1024
_ROUNDS = 70
# Zero, impossible and ARPA's "impossible" are never rounded.
_LOWEST_ROUNDED = -90


class Coding(NamedTuple):
    bits: int
    codes: Readable
    table: F32 | None = None


def lossless(space: Workspace, values: Readable) -> Coding:
    as_bits = mapped(lambda block: block.view(np.int32), values)
    most = min(1 << _MOST_TABLE_BITS, max(values.size // 4, 1))
    slots, size = np.zeros(1 << (3 * most).bit_length(), np.int64), 0
    codes, blocks = Column(space, np.int32), space.blocks(values.size)

    def look_up(span: tuple[int, int]) -> tuple[int, I32, I64, I32]:
        bits, block = as_bits.read(*span), np.empty(span[1] - span[0], np.int32)
        _number_values(bits, slots, 0, _ADD_NONE, block)
        new = np.flatnonzero(block < 0)
        return span[0], block, new, bits[new]

    def numbered(spans: list[tuple[int, int]]) -> Iterator[tuple[int, I32]]:
        """One thread adds new values, in order, so that the table never depends on timing."""
        nonlocal size
        for start, block, new, bits in space.map(look_up, spans):
            added = np.empty(len(new), np.int32)
            size = _number_values(bits, slots, size, most, added)
            if size > most:
                return
            block[new] = added
            yield start, block

    # Values that are too many usually show it at once, before every thread has set to work.
    for spans in blocks[:_TRIAL_BLOCKS], blocks[_TRIAL_BLOCKS:]:
        space.each(lambda numbers: codes.put(*numbers), numbered(spans))
        if size > most:
            return Coding(32, as_bits)
    used = slots[slots != 0]
    table = np.zeros(1 << max(size - 1, 0).bit_length(), np.int32)
    table[(used & 0xFFFFFFFF) - 1] = used >> 32
    return Coding(len(table).bit_length() - 1, codes, table.view(np.float32))


def quantized(space: Workspace, values: Readable, bits: int) -> Coding:
    """Each value becomes the nearest of 2**bits, placed to make the squared error small."""
    exact, samples = np.empty(0, np.float32), [np.empty(0, np.float32)]
    step = max(values.size // _SAMPLE_ROWS, 1)

    def sampled(span: tuple[int, int]) -> tuple[F32, F32]:
        block = values.read(*span)
        is_exact = (block == 0) | (block < _LOWEST_ROUNDED)
        return np.unique(block[is_exact]), block[~is_exact][::step].copy()

    for unrounded, sample in space.map(sampled, space.blocks(values.size)):
        exact = np.union1d(exact, unrounded)
        exact = exact if len(exact) <= 3 else exact[[0, -2, -1]]
        samples.append(sample)
    centres = _centres(np.sort(np.concatenate(samples)), (1 << bits) - len(exact))
    table = np.unique(np.concatenate([centres, exact]).astype(np.float32))
    padded = np.zeros(1 << max(len(table) - 1, 0).bit_length(), np.float32)
    padded[: len(table)] = table
    return Coding(
        len(padded).bit_length() - 1, mapped(_nearest(table, len(padded)), values), padded
    )


def _centres(sample: F32, count: int) -> np.ndarray:
    """Lloyd's algorithm on sorted values, splitting the worst cells until there are enough."""
    distinct, times = np.unique(sample.astype(np.float64), return_counts=True)
    if len(distinct) <= count:
        return distinct
    moments = np.pad(
        np.cumsum([times * distinct**power for power in range(3)], 1), ((0, 0), (1, 0))
    )
    bounds = np.array([0, len(distinct)])
    for _ in range(_ROUNDS):
        sizes, sums, squares = np.diff(moments[:, bounds])
        centres = sums / sizes
        errors = np.where(np.diff(bounds) > 1, squares - sums * centres, -np.inf)
        worst = np.argsort(-errors)[: min(count - len(centres), len(centres) // 4 + 1)]
        edges = np.concatenate([(centres[1:] + centres[:-1]) / 2, centres[worst]])
        bounds = np.unique([0, *distinct.searchsorted(edges).tolist(), len(distinct)])
    return centres


def _nearest(table: F32, room: int) -> Callable[[F32], I32]:
    finite, midpoints = np.maximum(table, np.float32(-1e30)), np.full(room, np.inf, np.float32)
    midpoints[: max(len(table) - 1, 0)] = (finite[1:] + finite[:-1]) / 2

    def codes(values: F32) -> I32:
        _count_below(midpoints, values, below := np.zeros(len(values), np.int32))
        return below

    return codes


@kernel
def _count_below(edges: F32, values: F32, below: Out[I32]) -> None:
    """`below`, which comes zeroed, gets how many of the ascending `edges` are under each value.

    Their number is a power of two. Many values take each step together, so that none waits.
    """
    for first in range(0, len(values), _TOGETHER):
        step, last = len(edges) >> 1, min(first + _TOGETHER, len(values))
        while step:
            for row in range(unsigned(first), unsigned(last)):
                below[row] += step * (edges[unsigned(below[row] + step - 1)] < values[row])
            step >>= 1


@inlined
def _slot_of(value: Any, mask: int) -> int:
    return ((value * 0x2545F4914F6CDD1D) >> 40) & mask


@kernel
def _number_values(values: I32, slots: Out[I64], size: int, most: int, codes: Out[I32]) -> int:
    """`codes` numbers the `values` by first appearance, through a table of `size` used `slots`.

    Each slot holds a value's bits in its high half and its code + 1 in the low. Returns the new
    size, and stops once that is over `most`. With _ADD_NONE for that, a new value gets -1.
    """
    mask = len(slots) - 1
    for row in range(len(values)):
        prefetch(slots, 8 * _slot_of(values[min(row + _LOOKAHEAD, len(values) - 1)], mask))
        value = np.int64(values[row])
        slot = _slot_of(value, mask)
        entry = slots[unsigned(slot)]  # read once, since another thread may be filling it
        while entry != 0 and entry >> 32 != value:
            slot = (slot + 1) & mask
            entry = slots[unsigned(slot)]
        if entry == 0 and most != _ADD_NONE:
            size += 1
            if size > most:
                break
            entry = slots[slot] = (value << 32) | size
        codes[row] = (entry & 0xFFFFFFFF) - 1
    return size
