"""Writes outputs so that a reader sees all of one or none of it."""

import bz2
import gzip
import lzma
import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from tallygram.errors import TallygramError
from tallygram.runtime.files import display_name, filesystem, is_remote


def beside(path: str, purpose: str) -> Path:
    """A hidden neighbour of `path`. Being on the same disk, it can be renamed to `path`."""
    target = Path(path)
    return target.with_name(f".{target.name}.tallygram-{purpose}")


@contextmanager
def sole_writer(path: str) -> Iterator[None]:
    """Refuses a second writer of `path`. The system frees the lock if we are killed."""
    from filelock import FileLock, Timeout

    lock_path = beside(path, "lock")
    lock_path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(lock_path, blocking=False, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise TallygramError(
            f"another job is writing {display_name(path)}; wait for it, or choose another output"
        ) from None
    try:
        yield
    finally:
        with suppress(OSError):
            lock_path.unlink()
        lock.release()


def check_replaceable(path: str, force: bool, kind: str, is_ours: Callable[[str], bool]) -> None:
    if not is_ours(path):
        raise TallygramError(
            f"{display_name(path)} exists and is not {kind} written by tallygram, "
            "so it will not be replaced; choose another output"
        )
    if not force:
        raise TallygramError(f"{display_name(path)} already exists; use --force to replace it")


def check_new_file(path: str, force: bool, kind: str, is_ours: Callable[[str], bool]) -> None:
    if is_remote(path):
        raise TallygramError(f"{kind} must be written to a local path, not {path}")
    # An empty file has nothing to lose, and is what `mktemp` hands out.
    if os.path.exists(path) and not (os.path.isfile(path) and os.path.getsize(path) == 0):
        check_replaceable(path, force, kind, lambda path: os.path.isfile(path) and is_ours(path))


@contextmanager
def replacing(path: str, partial: Path | None = None) -> Iterator[IO[bytes]]:
    """Write under another name, then rename."""
    partial = partial or beside(path, uuid.uuid4().hex[:8])
    try:
        with open(partial, "w+b") as file:
            yield file
        if os.path.exists(path):
            flush_to_disk(partial)
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def new_file(path: str) -> Iterator[IO[bytes]]:
    """`replacing` for a user's output: one writer, and a killed run's remains are reused."""
    with sole_writer(path), replacing(path, beside(path, "partial")) as file:
        yield file


def flush_to_disk(path: Path) -> None:
    """Needed before old data goes: a power cut must not take both copies."""
    with open(path, "r+b") as file:
        os.fsync(file.fileno())


def write_whole(path: str, data: Any) -> None:
    if is_remote(path):
        store, inner = filesystem(path)
        with store.open_output_stream(inner, compression=None) as stream:
            stream.write(data)
    else:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with replacing(path) as file:
            file.write(data)


def compressor(path: str) -> Callable[[Any], Any]:
    """Compresses one block as the name asks. Blocks may be compressed apart and then joined."""
    ending = os.path.splitext(path.lower())[1]
    if ending in (".zst", ".zstd"):
        import pyarrow as pa

        return lambda block: pa.compress(pa.py_buffer(block), "zstd")
    compressors: dict[str, Callable[[Any], Any]] = {
        ".gz": lambda block: gzip.compress(block, compresslevel=2, mtime=0),
        ".bz2": bz2.compress,
        ".xz": lambda block: lzma.compress(block, preset=1),
    }
    return compressors.get(ending, lambda block: block)
