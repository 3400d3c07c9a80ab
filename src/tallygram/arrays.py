"""Array annotations. mypy reads them as numpy arrays, and `jit.kernel` as its signature."""

from typing import Annotated, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

# Once glibc has freed a block this large, it reuses smaller ones instead of mapping fresh pages
# for each, which would take a fifth of the time of scoring.
np.empty(24 << 20, np.uint8)


class Contiguous(NamedTuple):
    dtype: str
    dimensions: int = 1


WRITABLE = "writable"
_Array = TypeVar("_Array")
Out = Annotated[_Array, WRITABLE]

U8 = Annotated[NDArray[np.uint8], Contiguous("uint8")]
I32 = Annotated[NDArray[np.int32], Contiguous("int32")]
I64 = Annotated[NDArray[np.int64], Contiguous("int64")]
F32 = Annotated[NDArray[np.float32], Contiguous("float32")]
F64 = Annotated[NDArray[np.float64], Contiguous("float64")]
Matrix = Annotated[NDArray[np.int64], Contiguous("int64", 2)]


def offsets_of(lengths: np.ndarray | list[int]) -> I64:
    """Where each of these consecutive pieces starts, and where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, dtype=np.int64, out=offsets[1:])  # `cumsum` is slower to call
    return offsets


def ranges_of(starts: I64, sizes: I64) -> I64:
    """The numbers from each start on, so many of them, end to end."""
    offsets = offsets_of(sizes)
    return np.arange(offsets[-1]) + (starts - offsets[:-1]).repeat(sizes)


def spans(size: int, step: int, start: int = 0) -> list[tuple[int, int]]:
    """`range(start, size)` cut into (start, end) pairs of at most `step`."""
    return [(first, min(first + step, size)) for first in range(start, size, step)]


def exact_sum(counts: I64) -> int:
    """A sum that cannot overflow."""
    if int(np.bitwise_or.reduce(counts)) in range((1 << 63) // max(len(counts), 1)):
        return int(counts.sum())
    parts = (counts[start:end] for start, end in spans(len(counts), 1 << 16))
    return sum((int((part >> 32).sum()) << 32) + int((part & 0xFFFFFFFF).sum()) for part in parts)
