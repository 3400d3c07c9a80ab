"""`text.bin`: the entries of `text/written_forms.py`, one for each token that is not a marker.

It is zstd frames of a few thousand entries each. Then, from a multiple of eight bytes, comes a
table of 64-bit numbers: the first entry, first stored byte and first plain byte of each frame, and
of a frame that would come next.
"""

from itertools import pairwise
from typing import IO, NamedTuple

import numpy as np

from tallygram.arrays import I64, U8, offsets_of, ranges_of
from tallygram.errors import TallygramError
from tallygram.libraries import pa
from tallygram.text.strings import Strings
from tallygram.text.written_forms import SPELLED_OUT

FRAME_ENTRIES = 1 << 13
_FRAMES_AT_ONCE = 1 << 6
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

    def entries(self, starts: I64, sizes: I64) -> Strings:
        """So many from each of the ascending `starts`, end to end."""
        # An entry's first bytes may end the frame that holds the entry before it.
        firsts = self._firsts[:-1].searchsorted(np.maximum(starts - 1, 0), "right") - 1
        lasts = self._firsts.searchsorted(starts + sizes).clip(firsts + 1, len(self.table) - 1)
        # Only a few frames are unpacked at a time, however far apart the entries lie.
        unpacked = np.diff(lasts, prepend=lasts[0]).clip(0, lasts - firsts)
        cuts = np.flatnonzero(np.diff(unpacked.cumsum() // _FRAMES_AT_ONCE)) + 1
        groups = (np.split(each, cuts) for each in (starts, sizes, firsts, lasts))
        return Strings.joined(list(map(self._entries_in, *groups)))

    def _entries_in(self, starts: I64, sizes: I64, firsts: I64, lasts: I64) -> Strings:
        frames = np.unique(ranges_of(firsts, lasts - firsts))
        plain = b"".join(_plain(self.data, *self.table[n : n + 2]) for n in frames.tolist())
        content = np.frombuffer(plain, np.uint8)
        held = Strings(content, np.append(0, np.flatnonzero(content >= SPELLED_OUT) + 1))
        before = offsets_of(self._firsts[frames + 1] - self._firsts[frames])
        places = starts - self._firsts[firsts] + before[frames.searchsorted(firsts)]
        if places.min() < 0 or (places + sizes).max() > len(held):
            raise damaged_text()
        return held.take(ranges_of(places, sizes))


def _plain(data: U8, start: I64, end: I64) -> bytes:
    stored, size = data[start[_STORED] : end[_STORED]], int(end[_PLAIN] - start[_PLAIN])
    try:
        return pa.decompress(stored.data, size, "zstd", asbytes=True)
    except (OSError, ValueError):
        raise damaged_text() from None


def damaged_text() -> TallygramError:
    return TallygramError("the index's text is damaged; index the text again")
