"""Remembers which files have passed their checksums, so that each is read through only once.

A file is known by its inode, size and times, and by the checksum expected of it. No copy has the
same time of change, even if it keeps the time of modification. Digests of these lie in a fixed
number of buckets, of which each keeps its latest, so the memory never outgrows 4 MB.
"""

import hashlib
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path

from tallygram.files.user_cache import cache_folder, keep, kept, private_temp

# A smaller file is checked about as quickly as it is remembered.
SMALLEST = 256 << 10
_BUCKETS, _BUCKET_BYTES, _DIGEST_BYTES = 1024, 4096, 16
_known_here: set[bytes] = set()


def check_once(
    file: str | int, checksum: int, check: Callable[[], object], afresh: bool = False
) -> None:
    """Call `check`, which raises if the file is damaged, unless it has passed as it now is.

    `file` is a local path or a descriptor. With `afresh`, what was known of it is forgotten.
    """
    status = os.stat(file)  # first, so that a change during the check is not vouched for
    if status.st_size < SMALLEST:
        check()
        return
    facts = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, checksum
    digest = hashlib.blake2b(repr(facts).encode(), digest_size=_DIGEST_BYTES).digest()
    folder, bucket = _folder(), str(int.from_bytes(digest) % _BUCKETS)
    if afresh:
        _known_here.discard(digest)
        keep(folder, bucket, kept(folder, bucket).replace(digest, b""))
    if digest not in _known_here and digest not in kept(folder, bucket):
        check()
        # What is lost to a race is only checked again.
        keep(folder, bucket, (kept(folder, bucket) + digest)[-_BUCKET_BYTES:])
    _known_here.add(digest)


def remember(path: str, checksum: int) -> None:
    """Vouch for a file that has just been written."""
    check_once(path, checksum, lambda: None)


def can_remember() -> bool:
    """Whether what is checked in this run will be known in the next."""
    return _folder() is not None


@cache
def _folder() -> Path | None:
    """A container may have only its temporary folder to write in."""
    folder = cache_folder("checked")
    return folder if folder and os.access(folder, os.W_OK) else private_temp()
