"""What a task may use, and the files of arrays through which tasks hand their work on."""

import mmap
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from tallygram.files.outputs import replacing


@dataclass(frozen=True)
class Scratch:
    folder: str
    memory: int  # for one task


class ArrayFile(TypedDict):
    """The arrays lie end to end, each padded to a multiple of 8 bytes."""

    path: str
    arrays: list[tuple[str, int]]  # each one's dtype and length


class LostWorkError(OSError):
    """What an earlier task left cannot be used."""


def write_arrays(path: str, arrays: Sequence[np.ndarray]) -> ArrayFile:
    with replacing(path) as file:
        for array in arrays:
            file.write(array.data)
            file.write(bytes(-array.nbytes % 8))
    return ArrayFile(path=path, arrays=[(array.dtype.str, len(array)) for array in arrays])


def mapped_arrays(file: ArrayFile) -> list[np.ndarray]:
    path, arrays = file["path"], file["arrays"]
    sizes = [(np.dtype(dtype).itemsize * length + 7) // 8 * 8 for dtype, length in arrays]
    if not os.path.isfile(path) or os.path.getsize(path) != sum(sizes):
        raise LostWorkError(
            f"the scratch file {path} has gone; every worker must see the same --temp"
        )
    with open(path, "rb") as stream:
        data = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
    return [
        np.frombuffer(data, dtype, length, sum(sizes[:index]))
        for index, (dtype, length) in enumerate(arrays)
    ]
