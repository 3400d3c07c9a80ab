"""Puts a finished store in its place, so that readers see the old one or the new one, whole."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from tallygram.errors import TallygramError
from tallygram.runtime.files import display_name, filesystem, is_remote
from tallygram.runtime.outputs import beside, check_replaceable, flush_to_disk
from tallygram.store.manifest import Manifest
from tallygram.text.sources import MANIFEST, is_store

_OUR_NAMES = ("ngrams", "years", "tagged", "sources", MANIFEST, ".DS_Store", "Thumbs.db")


def check_destination(folder: str, force: bool) -> None:
    if is_remote(folder):
        if is_store(folder):
            raise TallygramError(
                f"{folder} already exists, and a store on an object store is never replaced; "
                "write to a new path"
            )
        return
    finish_swap(folder)
    if os.path.exists(folder) and not (os.path.isdir(folder) and not os.listdir(folder)):
        check_replaceable(folder, force, "a store", is_store)
        foreign = [name for name in os.listdir(folder) if not name.startswith(_OUR_NAMES)]
        if foreign:
            raise TallygramError(
                f"replacing {display_name(folder)} would delete {foreign[0]}, which is no part of "
                "the store; move it out first"
            )


def publish(manifest: Manifest, staging: str, folder: str) -> None:
    """On an object store, `staging` is the folder itself, and the manifest's arrival commits."""
    manifest.write(staging)
    if is_remote(folder):
        return
    listed = {Path(staging, name) for name in [MANIFEST, *(file.path for file in manifest.files)]}
    for path in [*Path(staging).rglob("*")]:
        if path.is_file() and path not in listed:  # left by a task that was killed
            path.unlink()
    put_in_place(Path(staging), folder)


def put_in_place(staging: Path, folder: str) -> None:
    """If this is cut short, the next reader or writer finishes the swap."""
    if os.path.isdir(folder) and not os.listdir(folder):
        os.rmdir(folder)
    if not os.path.exists(folder):
        os.rename(staging, folder)
        return
    for path in filter(Path.is_file, staging.rglob("*")):
        flush_to_disk(path)
    new, old = beside(folder, "new"), beside(folder, "old")
    for leftover in new, old:
        shutil.rmtree(leftover, ignore_errors=True)
    os.rename(staging, new)
    os.rename(folder, old)
    finish_swap(folder)
    shutil.rmtree(old, ignore_errors=True)


def finish_swap(folder: str) -> None:
    """Complete a swap that has moved the old store out. Any reader or writer may do so."""
    if not is_remote(folder) and not os.path.exists(folder):
        with suppress(FileNotFoundError, NotADirectoryError):
            os.rename(beside(folder, "new"), folder)


def discard_generation(folder: str, generation: str) -> None:
    """Remove the files that an abandoned job wrote straight to an object store."""
    from pyarrow import fs

    store, inner = filesystem(folder)
    for file in store.get_file_info(fs.FileSelector(inner, recursive=True, allow_not_found=True)):
        if file.path.endswith(f"-{generation}.parquet"):
            store.delete_file(file.path)
