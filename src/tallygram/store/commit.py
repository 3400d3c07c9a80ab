"""Puts a finished store in its place, so that readers see the old one or the new one, whole."""

import re
from pathlib import Path

from tallygram.errors import TallygramError
from tallygram.files.folders import check_new_folder, put_in_place
from tallygram.files.paths import filesystem, is_remote
from tallygram.kinds import INDEX_FILES, MANIFEST, is_store
from tallygram.libraries import fs
from tallygram.store.manifest import Manifest
from tallygram.store.parts import SCHEMES

# By name and not by the manifest's list, so that a store whose manifest is damaged can be replaced.
_TABLES = [rf"{each.table}\d+|{each.parts if each.is_listed else 'sources'}" for each in SCHEMES]
_INDEX = rf"index-[0-9a-f]{{8}}(/({INDEX_FILES}))?"
_OWN_FILES = (
    rf"({'|'.join(_TABLES)})(/part(-\d+)+-[0-9a-f]{{8}}\.parquet)?|{_INDEX}"
    r"|manifest\.json|prepared\.bin|\.prepared\.bin\.tallygram-partial"
)


def check_destination(folder: str, force: bool) -> None:
    if is_remote(folder):
        if is_store(folder):
            raise TallygramError(
                f"{folder} already exists, and a store on an object store is never replaced; "
                "write to a new path"
            )
        return
    check_new_folder(folder, force, "a store", is_store, _OWN_FILES)


def publish(manifest: Manifest, staging: str, folder: str) -> None:
    """On an object store, `staging` is the folder itself, and the manifest's arrival commits."""
    manifest.write(staging)
    if is_remote(folder):
        return
    listed = {Path(staging, name) for name in [MANIFEST, *(file.path for file in manifest.files)]}
    for path in [*Path(staging).rglob("*")]:
        is_index = re.fullmatch(_INDEX, path.relative_to(staging).as_posix())
        if path.is_file() and not is_index and path not in listed:  # left by a killed task
            path.unlink()
    put_in_place(Path(staging), folder)


def discard_generation(folder: str, generation: str) -> None:
    """Remove the files that an abandoned job wrote straight to an object store."""
    store, inner = filesystem(folder)
    for file in store.get_file_info(fs.FileSelector(inner, recursive=True, allow_not_found=True)):
        if file.path.endswith(f"-{generation}.parquet"):
            store.delete_file(file.path)
