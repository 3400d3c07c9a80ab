"""Writes the tables of a probing KenLM binary, a window of buckets at a time."""

import struct
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, pairwise
from typing import IO, NamedTuple

import numpy as np

from tallygram.arrays import F32, I32, I64, U8, Out, spans
from tallygram.columns.blocks import Readable, Workspace, mapped, of_array, row_numbers
from tallygram.columns.windows import Buckets, even_windows, gather, scatter
from tallygram.formats.kenlm.hashes import extended_keys
from tallygram.formats.kenlm.layout import buckets
from tallygram.formats.kenlm.links import BinaryParts, Linked
from tallygram.kernels.intrinsics import load64, prefetch, store64
from tallygram.kernels.jit import kernel

_LOOKAHEAD = 32
_WRAPPED_BUCKETS = 4096


class _TableRows(NamedTuple):
    keys: Readable
    # What follows the key in a bucket, as one number.
    values: Readable
    bucket_bytes: int


def write_probing(file: IO[bytes], space: Workspace, parts: BinaryParts) -> None:
    packing, ngrams, hashes, by_id, levels = parts
    file.write(struct.pack("<II", 0, len(hashes)))
    ids = mapped(lambda rows: rows + np.uint64(1), row_numbers(len(hashes) - 1, np.uint64))
    # One array serves every window, since fresh pages cost more than filling them does.
    room = np.empty(min(16 * buckets(packing, max(ngrams)), space.window_bytes + 16), np.uint8)
    write = partial(_write_table, file, space, room)
    write(_TableRows(of_array(hashes[1:]), ids, 12), buckets(packing, len(hashes)))
    for order, entries in enumerate(space.ahead(_entries(space, levels)), 1):
        if order > 1:
            write(entries, buckets(packing, entries.keys.size))
        else:
            values = gather(space, space.computed(entries.values, np.uint64), of_array(by_id))
            file.writelines(block.data for block in space.scan(values))
            file.write(bytes(8))


def _entries(space: Workspace, levels: Iterable[Linked]) -> Iterator[_TableRows]:
    keys = None
    for level, longer in pairwise(chain(levels, [None])):
        assert level is not None
        if keys is None:
            keys = space.computed(level.firsts, np.uint64)
        else:
            shorter = gather(space, keys, level.suffixes)
            keys = space.computed(mapped(extended_keys, shorter, level.firsts), np.uint64)
            del shorter
        if longer is None or level.backoffs is None:
            yield _TableRows(keys, mapped(_value_bits, level.probabilities), 12)
        else:
            endings = scatter(space, keys.size, np.int32, longer.suffixes)
            values = mapped(_value_bits, level.probabilities, level.backoffs, endings)
            yield _TableRows(keys, values, 16)


def _value_bits(
    probabilities: F32, backoffs: F32 | float = 0, endings: I32 | int = 0
) -> np.ndarray:
    """`endings` counts the longer rows that end with each."""
    values = np.empty((len(probabilities), 2), np.float32)
    np.copysign(probabilities, np.subtract(endings, 0.5, dtype=np.float32), out=values[:, 0])
    values[:, 1] = backoffs
    return values.view(np.uint64).ravel()


def _write_table(
    file: IO[bytes], space: Workspace, room: U8, entries: _TableRows, size: int
) -> None:
    width, position = entries.bucket_bytes, file.tell()
    windows = even_windows(space, size, width)

    def homes_of(keys: np.ndarray) -> I64:
        divisor = np.uint64(size)
        return (keys - keys // divisor * divisor).view(np.int64)  # numpy divides faster than %

    parts = Buckets(space, windows, mapped(homes_of, entries.keys), entries.keys, entries.values)

    def insert(table: U8, homes: I64, keys: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Gives the keys and values that ran off the table's end."""
        left = np.empty(len(keys), np.int32)
        count = _insert(table, width, homes, keys.view(np.int64), values.view(np.int64), left)
        return np.stack([keys[left[:count]], values[left[:count]]])

    carried = np.empty((2, 0), np.uint64)
    for number, (start, end) in enumerate(windows):
        table = room[: (end - start) * width]
        table.fill(0)
        left = [insert(table, np.zeros(carried.shape[1], np.int64), *carried)]
        for block in parts.blocks(number):
            homes, keys, values = (column.read(*block) for column in parts.columns)
            left.append(insert(table, homes - start, keys, values))
        carried = np.concatenate(left, axis=1)
        file.write(table.data)
    for start, end in spans(size, _WRAPPED_BUCKETS):
        if not carried.size:
            break
        file.seek(position + start * width)
        table = np.frombuffer(bytearray(file.read((end - start) * width)), np.uint8)
        carried = insert(table, np.zeros(carried.shape[1], np.int64), *carried)
        file.seek(position + start * width)
        file.write(table.data)
    file.seek(position + size * width)


@kernel
def _insert(table: Out[U8], width: int, homes: I64, keys: I64, values: I64, left: Out[I32]) -> int:
    """Put each row in the first free bucket from its home. `left` lists those that found none."""
    count = 0
    for row in range(len(keys)):
        ahead = width * homes[min(row + _LOOKAHEAD, len(keys) - 1)]
        prefetch(table, ahead)
        prefetch(table, ahead + 48)
        position = width * homes[row]
        while position < len(table) and load64(table, position) != 0:
            position += width
        if position < len(table):
            store64(table, position + width - 8, values[row] << (8 * (16 - width)))
            store64(table, position, keys[row])
        else:
            left[count] = row
            count += 1
    return count
