"""`text.bin`: the entries of `text/written_forms.py`, one for each token that is not a marker.

It is zstd frames of a few thousand entries each. Then, from a multiple of eight bytes, comes a
table of 64-bit numbers: the first entry, first stored byte and first plain byte of each frame, and
of a frame that would come next.
"""

from functools import lru_cache
from itertools import pairwise
from typing import IO, NamedTuple

import numpy as np

from tallygram.arrays import I64, U8
from tallygram.errors import TallygramError
from tallygram.libraries import pa
from tallygram.text.strings import Strings
from tallygram.text.written_forms import SPELLED_OUT

FRAME_ENTRIES = 1 << 13
_ENTRY, _STORED, _PLAIN = range(3)


class Frame(NamedTuple):
    entries: int
    stored: bytes
    plain_bytes: int


def frames_of(entries: U8) -> list[Frame]:
    ends = np.flatnonzero(entries >= SPELLED_OUT) + 1
    cuts = sorted({0, *ends[FRAME_ENTRIES - 1 : -1 : FRAME_ENTRIES].tolist(), len(entries)})
    counts = np.diff(ends.searchsorted(cuts, "right")).tolist()
    return [
        Frame(count, pa.compress(entries[start:end].data, "zstd", asbytes=True), end - start)
        for count, (start, end) in zip(counts, pairwise(cuts), strict=True)
    ]


class FrameWriter:
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._sizes = file, [np.zeros((1, 3), np.int64)]

    def carry_on(self, earlier: "WrittenText") -> None:
        self._file.write(earlier.data[: earlier.table[-1, _STORED]].data)
        self._sizes.append(np.diff(earlier.table, axis=0))

    def add(self, frames: list[Frame]) -> None:
        self._file.writelines(frame.stored for frame in frames)
        sizes = [(entries, len(stored), plain) for entries, stored, plain in frames]
        self._sizes.append(np.array(sizes, np.int64).reshape(-1, 3))

    def finish(self) -> int:
        """Returns the number of frames."""
        table = np.concatenate(self._sizes).cumsum(axis=0)
        self._file.write(bytes(-self._file.tell() % 8) + table.tobytes())
        return len(table) - 1


class WrittenText:
    def __init__(self, data: U8, frames: int) -> None:
        self.data, self.table = data, data[-24 * (frames + 1) :].view(np.int64).reshape(-1, 3)
        self._firsts = self.table[:, _ENTRY].copy()

        @lru_cache(64)
        def unpacked(first: int, last: int, table: I64 = self.table) -> Strings:
            plain = b"".join(_plain(data, *table[n : n + 2]) for n in range(first, last))
            content = np.frombuffer(plain, np.uint8)
            return Strings(content, np.append(0, np.flatnonzero(content >= SPELLED_OUT) + 1))

        self._unpacked = unpacked

    def entries(self, start: int, end: int) -> Strings:
        # An entry's first bytes may end the frame that holds the entry before it.
        first = int(self._firsts.searchsorted(max(start - 1, 0), "right")) - 1
        last, before = int(self._firsts.searchsorted(end)), int(self._firsts[first])
        return self._unpacked(first, max(last, first + 1)).slice(start - before, end - before)


def _plain(data: U8, start: I64, end: I64) -> bytes:
    stored, size = data[start[_STORED] : end[_STORED]], int(end[_PLAIN] - start[_PLAIN])
    try:
        return pa.decompress(stored.data, size, "zstd", asbytes=True)
    except (OSError, ValueError):
        raise TallygramError("the index's text is damaged; index the text again") from None
