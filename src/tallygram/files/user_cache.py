"""The user's own folders, and the small files kept there between runs, which can be made again."""

import os
import stat
import tempfile
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path

from tallygram.files.outputs import write_whole


@cache
def cache_folder(purpose: str, preferred: str = "") -> Path | None:
    """The first that can be written; else one that can be read, as in an image; else None."""
    user_cache = os.getenv("XDG_CACHE_HOME") or os.getenv("LOCALAPPDATA") or "~/.cache"
    parents = filter(None, [preferred, user_cache, f"{Path(__file__).parents[1]}/__pycache__"])
    folders = [Path(os.path.expanduser(parent), "tallygram", purpose) for parent in parents]
    for folder in folders:
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            return folder
    return next(filter(os.path.isdir, folders), None)


def private_temp() -> Path | None:
    """A lasting folder within the temporary one, which no other user can enter; or None."""
    user = os.getuid() if os.name == "posix" else 0
    with suppress(OSError):
        folder = Path(tempfile.gettempdir(), f"tallygram.{user}")
        folder.mkdir(0o700, exist_ok=True)
        status = folder.lstat()  # someone may have made it first, or made it a link
        if stat.S_ISDIR(status.st_mode) and status.st_uid == user:
            folder.chmod(0o700)
            return folder
    return None


def keep(folder: Path | None, name: str, data: bytes) -> None:
    """Writes the data after its CRC-32. A full disk costs only a later run's time."""
    if folder is not None:
        with suppress(OSError):
            write_whole(str(folder / name), zlib.crc32(data).to_bytes(4) + data)


def kept(folder: Path | None, name: str) -> bytes:
    """Empty if it is missing or damaged."""
    try:
        stored = b"" if folder is None else (folder / name).read_bytes()
    except OSError:
        return b""
    return stored[4:] if stored[:4] == zlib.crc32(stored[4:]).to_bytes(4) else b""
