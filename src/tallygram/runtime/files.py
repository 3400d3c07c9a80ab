"""Reads local files, object stores and standard input, compressed or not."""

import bz2
import gzip
import io
import lzma
import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import IO, Any

from tallygram.errors import TallygramError

PathLike = str | os.PathLike[str]
STDIN = "-"
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zstd")
_MAGIC = re.compile(
    rb"(?P<gz>\x1f\x8b)|(?P<bz2>BZh\d(?:1AY&SY|\x17rE8P))|(?P<xz>\xfd7zXZ\0)"
    rb"|(?P<zst>\x28\xb5\x2f\xfd|[P-_]\x2a\x4d\x18)"
)


def is_remote(path: str) -> bool:
    return re.match(r"(?i)[a-z][a-z0-9]+://", path) is not None


def absolute(path: PathLike) -> str:
    path = os.fspath(path)
    return path.rstrip("/") if is_remote(path) else os.path.realpath(os.path.expanduser(path))


def display_name(path: str) -> str:
    if path == STDIN:
        return "standard input"
    return path.removeprefix(os.getcwd() + os.sep)


def printable(path: str) -> str:
    """A file's name need not be valid Unicode."""
    return path.encode(errors="backslashreplace").decode()


def filesystem(path: str) -> tuple[Any, str]:
    """The pyarrow filesystem that holds `path`, and the path within it."""
    from pyarrow import fs

    if not is_remote(path):
        return fs.LocalFileSystem(), path
    scheme, inner = path.split("://", 1)
    endpoint = os.getenv("AWS_ENDPOINT_URL_S3") or os.getenv("AWS_ENDPOINT_URL")
    region = os.getenv("AWS_REGION") or os.getenv("AWS_DEFAULT_REGION")
    return _object_store(scheme.lower(), inner.split("/")[0], endpoint, region), inner


@cache
def _object_store(scheme: str, bucket: str, endpoint: str | None, region: str | None) -> Any:
    from pyarrow import fs

    if scheme == "s3" and (endpoint or region):
        return fs.S3FileSystem(endpoint_override=endpoint, region=region or "us-east-1")
    if scheme in ("s3", "gs", "gcs"):
        return fs.FileSystem.from_uri(f"{scheme}://{bucket}")[0]
    raise TallygramError(f"cannot read {scheme}:// addresses; use a path, s3:// or gs://")


@contextmanager
def open_raw(path: str) -> Iterator[io.BufferedReader]:
    """The bytes as stored."""
    source: Any
    if path == STDIN:
        source = io.FileIO(sys.stdin.fileno(), closefd=False)
    elif path.lower().startswith(("http://", "https://")):
        from tallygram.runtime.downloads import Download

        source = Download(path)
    elif is_remote(path):
        store, inner = filesystem(path)
        source = store.open_input_file(inner)
    else:
        try:
            source = io.FileIO(path)
        except OSError as error:
            raise TallygramError(f"cannot read {display_name(path)}: {error.strerror}") from None
    with io.BufferedReader(source) as stream:
        yield stream


def compression(stream: io.BufferedReader) -> str | None:
    match = _MAGIC.match(stream.peek(10))
    return match.lastgroup if match else None


@contextmanager
def decompressed(stream: io.BufferedReader, name: str) -> Iterator[IO[bytes]]:
    kind = compression(stream)
    if kind is None:
        yield stream
    else:
        with io.BufferedReader(_Decompressor(stream, kind, name)) as plain:
            yield plain


class _Decompressor(io.RawIOBase):
    """Gives the four libraries' many errors one message."""

    def __init__(self, stream: io.BufferedReader, kind: str, name: str) -> None:
        self._name = name
        self._stream: Any
        if kind == "zst":
            import pyarrow as pa

            self._stream = pa.CompressedInputStream(stream, "zstd")
        else:
            self._stream = {"gz": gzip, "bz2": bz2, "xz": lzma}[kind].open(stream)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return self._stream.readinto(buffer)
        except ConnectionError:
            raise
        except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            raise damaged_archive(self._name, error) from None


def damaged_archive(name: str, error: Exception) -> TallygramError:
    return TallygramError(f"{name} is cut off or damaged ({error}); fetch or make it again")


@contextmanager
def open_input(path: str) -> Iterator[IO[bytes]]:
    with open_raw(path) as raw, decompressed(raw, display_name(path)) as stream:
        yield stream


def starts_like(pattern: bytes, path: str) -> bool:
    with open_input(path) as file:
        return re.match(pattern, file.read(1 << 16)) is not None


def suffix(path: str) -> str:
    """The ending that names the format: ".tsv" for both a.TSV and a.tsv.gz."""
    stem, ending = os.path.splitext(path.lower())
    return os.path.splitext(stem)[1] if ending in COMPRESSED_SUFFIXES else ending


def checksum(path: str, start: int = 0, end: int | None = None) -> int:
    """The CRC-32 of the stored bytes, or of a range of them."""
    value, left = 0, sys.maxsize if end is None else end - start
    with open_raw(path) as stream:
        stream.seek(start)
        while block := stream.read(min(left, 1 << 20)):
            value = zlib.crc32(block, value)
            left -= len(block)
    return value
