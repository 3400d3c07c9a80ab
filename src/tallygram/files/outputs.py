"""Writes outputs so that a reader sees all of one or none of it."""

import bz2
import gzip
import io
import lzma
import os
import shutil
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from tallygram.errors import TallygramError
from tallygram.files.paths import STDIN, absolute, display_name, filesystem, is_remote
from tallygram.libraries import pa


def hidden(path: str, purpose: str) -> str:
    """A neighbour of `path`. Being on the same disk or object store, it can take its place."""
    name = os.path.basename(path)
    return f"{path.removesuffix(name)}.{name}.tallygram-{purpose}"


def beside(path: str, purpose: str) -> Path:
    return Path(hidden(os.path.normpath(path), purpose))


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


def check_local(path: str, kind: str) -> None:
    if is_remote(path):
        raise TallygramError(f"{kind} must be written to a local path, not {path}")
    if os.path.basename(path) == STDIN:
        raise TallygramError(f"{kind} cannot be written to standard output; give -o a name")
    if path.startswith("/proc/"):  # where /dev/stdout and the like lead, if they are pipes
        raise TallygramError(f"{kind} cannot be written to a pipe by its name; name a file")


def check_new_file(path: str, force: bool, kind: str, is_ours: Callable[[str], bool]) -> None:
    check_local(path, kind)
    # An empty file has nothing to lose, and is what `mktemp` hands out.
    if os.path.exists(path) and not (os.path.isfile(path) and os.path.getsize(path) == 0):
        check_replaceable(path, force, kind, lambda path: os.path.isfile(path) and is_ours(path))


def copy_access(old: Path, new: Path) -> None:
    """Give `new` the owner, group, mode and access list of what it replaces. Its times stay."""
    before, now = old.stat(), new.stat()
    # We must be able to empty a folder when it is replaced in its turn.
    mode = before.st_mode & 0o7777 | 0o700 * new.is_dir()
    if before.st_gid != now.st_gid:
        try:
            os.chown(new, -1, before.st_gid)
        except OSError:  # what the old group could do is not for another to do
            mode &= ~0o070
    with suppress(OSError):  # some file systems have no modes, and only root gives files away
        shutil.copystat(old, new)
        os.chmod(new, mode)
        os.utime(new, ns=(now.st_atime_ns, now.st_mtime_ns))
        if before.st_uid != now.st_uid:
            os.chown(new, before.st_uid, -1)


@contextmanager
def replacing(path: str, partial: Path | None = None) -> Iterator[IO[bytes]]:
    """Write under another name, then rename. No one can read more than they could before."""
    partial = partial or beside(path, uuid.uuid4().hex[:8])
    mode = 0o600 if os.path.exists(path) else 0o666
    try:
        with open(partial, "w+b", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            if os.path.exists(path):  # a power cut must not take both copies
                file.flush()
                os.fsync(file.fileno())
                copy_access(Path(path), partial)
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def new_file(path: str) -> Iterator[IO[bytes]]:
    """`replacing` for a user's output: one writer, and a killed run's remains are cleared."""
    with sole_writer(path):
        beside(path, "partial").unlink(missing_ok=True)
        with replacing(path, beside(path, "partial")) as file:
            yield file


@contextmanager
def new_stream(path: str) -> Iterator[IO[bytes]]:
    """`new_file`, or standard output for "-"."""
    if path != STDIN:
        with new_file(absolute(path)) as file:
            yield file
        return
    sys.stdout.flush()
    if isinstance(sys.stdout.buffer, io.RawIOBase):
        # As under PYTHONUNBUFFERED. A raw write may take only part of its bytes, with no error.
        with open(sys.stdout.fileno(), "wb", closefd=False) as file:
            yield file
    else:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()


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
        return lambda block: pa.compress(pa.py_buffer(block), "zstd")
    compressors: dict[str, Callable[[Any], Any]] = {
        ".gz": lambda block: gzip.compress(block, compresslevel=2, mtime=0),
        ".bz2": bz2.compress,
        ".xz": lambda block: lzma.compress(block, preset=1),
    }
    return compressors.get(ending, lambda block: block)
