"""Decompresses all of every stream in a file, or raises an error."""

import bz2
import io
import lzma
import sys
import zlib
from collections.abc import Iterator
from functools import partial
from typing import Any

from isal import igzip, isal_zlib

_READ_BYTES = 1 << 17
DAMAGE: tuple[Any, ...] = EOFError, OSError, zlib.error, isal_zlib.error, lzma.LZMAError


def plain_blocks(stream: io.BufferedReader, kind: str) -> Iterator[bytes]:
    """Raises one of DAMAGE for a damaged file."""
    if kind == "gz":
        return iter(partial(igzip.open(stream).read1, _READ_BYTES), b"")
    return _every_stream(stream, kind)


def _every_stream(stream: io.BufferedReader, kind: str) -> Iterator[bytes]:
    """Python's own readers take padding, or a later stream that is damaged, for the file's end."""
    data = b""
    while data := data or stream.read1(_READ_BYTES):
        decoder, error_type = _decoder(kind)
        while not decoder.eof:
            if decoder.needs_input and not (data := data or stream.read1(_READ_BYTES)):
                raise EOFError("it ends within a compressed stream")
            try:
                yield decoder.decompress(data, _READ_BYTES)
            except error_type as error:
                raise OSError(error) from None
            data = b""
        data = decoder.unused_data or stream.read1(_READ_BYTES)
        while kind == "xz" and data.startswith(b"\0"):  # only xz allows zeros between streams
            data = data.lstrip(b"\0") or stream.read1(_READ_BYTES)


def _decoder(kind: str) -> tuple[Any, type[Exception]]:
    if kind == "bz2":
        return bz2.BZ2Decompressor(), OSError
    if kind == "xz":
        return lzma.LZMADecompressor(lzma.FORMAT_XZ), lzma.LZMAError
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    window = zstd.DecompressionParameter.window_log_max  # `zstd --long` passes the default
    return zstd.ZstdDecompressor(options={window: window.bounds()[1]}), zstd.ZstdError
