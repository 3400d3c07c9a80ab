"""Turns a stream into blocks of bytes and back, so that a filter can be a generator."""

import io
import sys
from collections.abc import Iterable, Iterator
from typing import IO, Any

_BLOCK_BYTES = 1 << 19


def blocks_of(stream: IO[bytes], size: int = sys.maxsize) -> Iterator[bytes]:
    """At most `size` bytes of the stream."""
    while block := stream.read(min(size, _BLOCK_BYTES)):
        size -= len(block)
        yield block


def stream_of(blocks: Iterable[bytes]) -> io.BufferedReader:
    return io.BufferedReader(_Joined(iter(blocks)))


class _Joined(io.RawIOBase):
    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks, self._ready = blocks, io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (size := self._ready.readinto(buffer)):
            if (block := next(self._blocks, None)) is None:
                break
            self._ready = io.BytesIO(block)
        return size
