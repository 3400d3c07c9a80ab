"""Puts a finished folder in its place, so that readers see the old one or the new, whole.

Stores, indexes and exported shards are all replaced this way.
"""

import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tallygram.errors import TallygramError
from tallygram.files.outputs import beside, check_local, check_replaceable, copy_access
from tallygram.files.paths import display_name, is_remote

_CLUTTER = re.compile(r"\.DS_Store|Thumbs\.db|desktop\.ini|\._.*|\.tallygram-.*")


def private_folder(folder: Path) -> Path:
    """Work in progress holds the user's text, and may lie where the output's guards do not."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    return folder


def check_new_folder(
    folder: str, force: bool, kind: str, is_ours: Callable[[str], bool], parts: str
) -> None:
    """`parts` matches the path within `folder` of everything that `kind` is made of."""
    check_local(folder, kind)
    finish_swap(folder)
    if not os.path.exists(folder) or _is_empty(folder):
        return
    check_replaceable(folder, force, kind, is_ours)
    for path in sorted(Path(folder).rglob("*")):
        name = path.relative_to(folder).as_posix()
        if not re.fullmatch(parts, name) and not _CLUTTER.fullmatch(path.name):
            raise TallygramError(
                f"replacing {display_name(folder)} would delete {name}, which is no part of "
                f"{kind}; move it out first"
            )


@contextmanager
def new_folder(folder: str, check: Callable[[], None]) -> Iterator[Path]:
    """Gives a folder to fill, which then replaces `folder`. The caller holds `sole_writer`.

    `check` runs before and after, since the user may save a file there in the meantime.
    """
    check()
    home = beside(folder, "partial")
    shutil.rmtree(home, ignore_errors=True)
    staging = private_folder(home) / "new"
    try:
        staging.mkdir()
        yield staging
        check()
        put_in_place(staging, folder)
    finally:
        shutil.rmtree(home, ignore_errors=True)


def put_in_place(staging: Path, folder: str) -> None:
    """If this is cut short, the next reader or writer finishes the swap."""
    if _is_empty(folder):
        copy_access(Path(folder), staging)
        os.rmdir(folder)
    if not os.path.exists(folder):
        os.rename(staging, folder)
        return
    # A power cut must not take both copies.
    for path in filter(Path.is_file, staging.rglob("*")):
        with open(path, "r+b") as file:
            os.fsync(file.fileno())
    _inherit_access(Path(folder), staging, Path(folder))
    new, old = beside(folder, "new"), beside(folder, "old")
    for leftover in new, old:
        shutil.rmtree(leftover, ignore_errors=True)
    os.rename(staging, new)
    os.rename(folder, old)
    finish_swap(folder)
    shutil.rmtree(old, ignore_errors=True)


def finish_swap(folder: str) -> None:
    """Complete a swap that has moved the old folder out. Any reader or writer may do so."""
    if not is_remote(folder) and not os.path.exists(folder):
        with suppress(FileNotFoundError, NotADirectoryError):
            os.rename(beside(folder, "new"), folder)


def _is_empty(folder: str) -> bool:
    return os.path.isdir(folder) and not os.listdir(folder)


def _inherit_access(old: Path, new: Path, root: Path) -> None:
    """What has no namesake in `old` is guarded like the most private of its kind there."""

    def most_private(is_kind: Callable[[Path], bool]) -> Path | None:
        near = [*filter(is_kind, old.iterdir())] or [*filter(is_kind, root.iterdir())]
        return min(near, key=lambda path: (path.stat().st_mode & 0o077).bit_count(), default=None)

    like_file, like_folder = most_private(Path.is_file), most_private(Path.is_dir)
    for path in new.iterdir():
        namesake = old / path.name
        if path.is_dir():
            _inherit_access(namesake if namesake.is_dir() else like_folder or old, path, root)
        elif like := namesake if namesake.is_file() else like_file:
            copy_access(like, path)
    copy_access(old, new)
