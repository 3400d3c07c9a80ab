"""Sorts the keys within each of many groups, most of which are tiny."""

import numpy as np

from tallygram.arrays import I64, U8, Matrix, Out
from tallygram.kernels.intrinsics import unsigned
from tallygram.kernels.jit import kernel

# Below this size, ranking each key against all the others beats calling numpy's sort.
_SMALL_GROUP = 160


def sort_groups(keys: I64, is_first: U8) -> None:
    """Sort distinct keys within their groups. `is_first` flags each group's start, and the end."""
    large = np.empty((len(keys) // _SMALL_GROUP + 1, 2), np.int64)
    count = _sort_small_groups(keys, is_first, np.empty(_SMALL_GROUP, np.int64), large)
    for start, end in large[:count].tolist():
        keys[start:end].sort()


@kernel
def _sort_small_groups(keys: Out[I64], is_first: U8, spare: Out[I64], large: Out[Matrix]) -> int:
    """Sort the groups that fit in `spare`, list the others' bounds in `large`, and count those."""
    count = start = 0
    for end in range(1, len(keys) + 1):
        if not is_first[end]:
            continue
        size = end - start
        if size > len(spare):
            large[count, 0], large[count, 1] = start, end
            count += 1
        elif size > 1:
            for index in range(size):
                spare[index] = keys[unsigned(start + index)]
            for index in range(size):
                key, rank = spare[index], 0
                for other in range(size):
                    rank += spare[other] < key
                keys[unsigned(start + rank)] = key
        start = end
    return count
