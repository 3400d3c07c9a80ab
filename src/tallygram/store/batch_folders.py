"""Opens a store, or a folder of them whose batches may come and go at any moment.

`cp -r` and `rm -r` are not atomic. A batch whose files are changing is coming or going, and is left
out. One that is broken and does not change is an error.
"""

import os
import time
from contextlib import suppress
from dataclasses import dataclass, field

from tallygram.errors import TallygramError
from tallygram.files.paths import absolute, display_name, filesystem, is_remote
from tallygram.kinds import batch_names, is_store
from tallygram.libraries import fs
from tallygram.options import PathLike
from tallygram.store.addable import check_summable
from tallygram.store.batches import Batches
from tallygram.store.tables import PREPARED, Tables

MOST_BATCHES = 2000
# In seconds: between two looks at a batch's files, and how long a copy may stand still.
_PAUSE, _PATIENCE = 0.02, 2.0
# A prepared file and an index's two are mapped, and each map holds two descriptors.
_DESCRIPTORS_EACH, _OTHER_DESCRIPTORS = 6, 1024


@dataclass(frozen=True)
class _Contents:
    """The size of each of a batch's own files, and when the latest was written or removed."""

    sizes: dict[str, int]
    changed_at: float = field(compare=False)

    @classmethod
    def of(cls, folder: str) -> "_Contents":
        sizes, times = {}, [0.0]
        if is_remote(folder):
            store, inner = filesystem(folder)
            for file in store.get_file_info(fs.FileSelector(inner, True, recursive=True)):
                if file.is_file:
                    sizes[file.path] = file.size
                    times.append(file.mtime_ns / 1e9)
        else:
            for parent, _, names in os.walk(folder):
                for path in parent, *(f"{parent}/{name}" for name in names):
                    with suppress(FileNotFoundError):
                        times.append((status := os.stat(path)).st_ctime)
                        sizes[path] = status.st_size * (path != parent)
        # Preparing a batch does not move it.
        own = {path: size for path, size in sizes.items() if _is_own(os.path.basename(path))}
        return cls(own, max(times))


def _is_own(name: str) -> bool:
    return name != PREPARED and not name.startswith(".")


@dataclass(frozen=True)
class _Folder(Batches):
    """All the batches of a folder, as they were when it was opened."""

    contents: dict[str, _Contents] = field(default_factory=dict)

    @property
    def is_current(self) -> bool:
        if batch_names(self.folder) != self.names:
            return False
        return not self._has_other_files() if is_remote(self.folder) else super().is_current

    @property
    def has_moved(self) -> bool:
        return batch_names(self.folder) != self.names or self._has_other_files()

    def _has_other_files(self) -> bool:
        return any(_Contents.of(f"{self.folder}/{n}") != seen for n, seen in self.contents.items())


def open_store(path: PathLike, earlier: Tables | None = None) -> Tables:
    """Batches of an `earlier` opening are kept if unchanged; and it is, if they all are."""
    folder = absolute(path)
    members, contents = _opened_batches(folder, earlier if isinstance(earlier, _Folder) else None)
    if not members:
        return Tables.open(folder)
    stores = list(members.values())
    if earlier and list(map(id, earlier.stores)) == list(map(id, stores)):
        return earlier
    check_summable(stores)
    for tables in stores:
        if tables.manifest.orders != stores[0].manifest.orders:
            one, other = (
                f"{display_name(t.folder)} has order {t.manifest.order}"
                for t in (stores[0], tables)
            )
            raise TallygramError(
                f"{one} and {other}; count every batch with one --order, or merge with the lower"
            )
    _allow_descriptors(_OTHER_DESCRIPTORS + _DESCRIPTORS_EACH * len(stores))
    return _Folder(folder, Batches.of(folder, members).manifest, None, members, contents)


def stores_in(path: PathLike) -> list[Tables]:
    """A store, or a folder's batches, which may not add up."""
    return list(_opened_batches(absolute(path), None)[0].values()) or [Tables.open(path)]


def _opened_batches(
    folder: str, earlier: _Folder | None
) -> tuple[dict[str, Tables], dict[str, _Contents]]:
    if len(names := batch_names(folder)) > MOST_BATCHES:
        raise TallygramError(
            f"{display_name(folder)} has {len(names):,} batches, and the limit is "
            f"{MOST_BATCHES:,}; move some to another folder, and merge that into one batch"
        )
    members, contents = {}, {}
    for name in names:
        path = f"{folder}/{name}"
        if earlier and name in earlier.members and _is_unchanged(earlier, name):
            members[name], contents[name] = earlier.members[name], earlier.contents[name]
        elif settled := _settled(path):
            members[name], contents[name] = settled
    if names and not members and not is_store(folder):
        raise TallygramError(f"every batch of {display_name(folder)} is coming or going; try again")
    return members, contents


def _is_unchanged(earlier: _Folder, name: str) -> bool:
    if is_remote((tables := earlier.members[name]).folder):
        return _Contents.of(tables.folder) == earlier.contents[name]
    return tables.is_current


def _settled(folder: str) -> tuple[Tables, _Contents] | None:
    """None for a batch that is coming or going."""
    seen, waited = _Contents.of(folder), 0.0
    while True:
        try:
            tables = Tables.open(folder)
        except TallygramError:
            if max(waited, time.time() - seen.changed_at) > _PATIENCE and seen.sizes:
                raise
            tables = None
        if tables is None or time.time() - seen.changed_at < _PAUSE:
            time.sleep(_PAUSE)
            waited += _PAUSE
        before, seen = seen, _Contents.of(folder)
        if tables and seen == before:
            return tables, seen
        # One that has been replaced whole, as by --append, is not to be missed even for a moment.
        is_replaced = tables and seen.sizes.keys() - before.sizes.keys() and not tables.is_current
        if not seen.sizes or (seen != before and not is_replaced):
            return None


def _allow_descriptors(wanted: int) -> None:
    """The usual soft limit, of 1,024, is too few for a year of batches."""
    with suppress(ImportError, ValueError, OSError):  # Windows has no such limit
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < wanted:
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (wanted if hard < 0 else min(wanted, hard), hard)
            )
