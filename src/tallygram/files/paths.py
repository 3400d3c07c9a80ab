"""Reads local files, object stores and standard input, compressed or not."""

import io
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

from isal.isal_zlib import crc32 as crc32_of

from tallygram.errors import TallygramError
from tallygram.files.compression import DAMAGE, plain_blocks
from tallygram.files.streams import blocks_of, stream_of
from tallygram.libraries import fs
from tallygram.options import PathLike

_Errors = tuple[type[Exception], ...]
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
    if not is_remote(path):
        return fs.LocalFileSystem(), path
    from tallygram.files.buckets import object_store

    scheme, inner = path.split("://", 1)
    endpoint = os.getenv("AWS_ENDPOINT_URL_S3") or os.getenv("AWS_ENDPOINT_URL")
    region = os.getenv("AWS_REGION") or os.getenv("AWS_DEFAULT_REGION")
    return object_store(scheme.lower(), inner.split("/")[0], endpoint, region), inner


@contextmanager
def open_raw(path: str) -> Iterator[io.BufferedReader]:
    """The bytes as stored."""
    source: Any
    if path == STDIN:
        source = io.FileIO(sys.stdin.fileno(), closefd=False)
    elif path.lower().startswith(("http://", "https://")):
        from tallygram.files.downloads import Download

        source = _Remote(Download(path), path)
    elif is_remote(path):
        store, inner = filesystem(path)
        source = _Remote(store.open_input_file(inner), path)
    else:
        try:
            source = io.FileIO(path)
        except OSError as error:
            raise TallygramError(f"cannot read {display_name(path)}: {error.strerror}") from None
    try:
        with io.BufferedReader(source) as stream:
            yield stream
    finally:
        # Parsers report a failed read as damage, and damage makes a job discard its work.
        if isinstance(source, _Remote) and source.failure:
            raise source.failure from None


class _Remote(io.RawIOBase):
    """Remembers that a read failed, whatever its reader then makes of that."""

    def __init__(self, source: Any, path: str) -> None:
        self._source, self._path = source, path
        self.failure: OSError | None = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._attempt(self._source.readinto, buffer)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence != io.SEEK_SET:
            offset += self._attempt(self._source.seek, 0, whence)
        if offset < 0:  # as zipfile does with a file that is too short; the network is not at fault
            raise OSError("cannot seek before the start of a file")
        return self._attempt(self._source.seek, offset)

    def _attempt(self, call: Callable[..., int], *arguments: Any) -> int:
        try:
            return call(*arguments)
        except OSError as error:
            what = error if self._path in str(error) else f"could not read {self._path} ({error})"
            is_lasting = isinstance(error, FileNotFoundError | PermissionError)
            again = ConnectionError(f"{what}; run the same command again to carry on")
            self.failure = error if is_lasting else again
            raise self.failure from None

    def close(self) -> None:
        self._source.close()
        super().close()


def is_failed_read(error: Exception) -> bool:
    """Whether the disk or the network is at fault. Libraries raise OSError for bad data too."""
    return isinstance(error, ConnectionError) or getattr(error, "errno", None) is not None


def compression(stream: io.BufferedReader) -> str | None:
    match = _MAGIC.match(stream.peek(10))
    return match.lastgroup if match else None


def decompressed(stream: io.BufferedReader, name: str) -> io.BufferedReader:
    kind = compression(stream)
    return stream if kind is None else unpacked(plain_blocks(stream, kind), name, DAMAGE)


def unpacked(blocks: Iterable[bytes], name: str, errors: _Errors) -> io.BufferedReader:
    """What a library unpacks from the file `name`, with the library's `errors` told as damage."""

    def checked() -> Iterator[bytes]:
        with as_damage(name, errors):
            yield from blocks

    return stream_of(checked())


@contextmanager
def as_damage(name: str, errors: _Errors, fault: str = "is cut off or damaged") -> Iterator[None]:
    """Gives the libraries' many errors one message."""
    try:
        yield
    except errors as error:
        if is_failed_read(error) or isinstance(error, TallygramError):
            raise
        raise TallygramError(
            f"{display_name(name)} {fault} ({error}); fetch or make it again"
        ) from None


@contextmanager
def open_input(path: str) -> Iterator[IO[bytes]]:
    with open_raw(path) as raw:
        yield decompressed(raw, path)


def suffix(path: str) -> str:
    """The ending that names the format: ".tsv" for both a.TSV and a.tsv.gz."""
    stem, ending = os.path.splitext(path.lower())
    return os.path.splitext(stem)[1] if ending in COMPRESSED_SUFFIXES else ending


def status(path: str) -> tuple[int, int] | None:
    """The size and the time of what is there, in nanoseconds."""
    if is_remote(path):
        store, inner = filesystem(path)
        found = store.get_file_info(inner)
        # An object store rounds its times down to the second.
        return (found.size, (found.mtime_ns or 0) + 10**9) if found.is_file else None
    with suppress(FileNotFoundError, NotADirectoryError):
        found = os.stat(path)
        return found.st_size, found.st_mtime_ns
    return None


def content(path: str, most: int = -1) -> bytes:
    """Empty if there is no such file."""
    if status(path) is None:
        return b""
    with open_raw(path) as file:
        return file.read(most)


def checksum(path: str, start: int = 0) -> int:
    """The CRC-32 of the stored bytes from `start` on."""
    value = 0
    with open_raw(path) as stream:
        stream.seek(start)
        for block in blocks_of(stream):
            value = crc32_of(block, value)
    return value
