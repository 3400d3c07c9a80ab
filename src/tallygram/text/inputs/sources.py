"""Expands the files, folders, globs and addresses that a user names into files to read."""

import fnmatch
import glob
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import PurePath
from typing import NamedTuple

from tallygram.errors import TallygramError
from tallygram.files.outputs import hidden
from tallygram.files.paths import STDIN, absolute, filesystem, is_remote, printable
from tallygram.kinds import MANIFEST, Kind, is_store, kind_of
from tallygram.libraries import fs
from tallygram.options import PathLike
from tallygram.text.inputs.own_outputs import is_filtered, is_own_output

# What desktops, and Spark and its kin, leave beside the data.
_CLUTTER = re.compile(
    r"\..*|__MACOSX|Thumbs\.db|desktop\.ini|_SUCCESS|_(common_|spark_)?metadata|_temporary"
    r"|_(started|committed)_\w+|~\$.*\.(docx|xlsx)"
).fullmatch


class Source(NamedTuple):
    path: str
    size: int | None  # None for a pipe, which can be read only once
    modified: int = 0
    # Its path from the folder that the user named, that folder included.
    label: str = ""


class Patterns(NamedTuple):
    """Globs, each matched in any letter case against any run of the parts of a file's path."""

    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()

    @classmethod
    def of(cls, include: str | Iterable[str], exclude: str | Iterable[str]) -> "Patterns":
        return cls(*((p,) if isinstance(p, str) else tuple(p) for p in (include, exclude)))

    def allow(self, label: str, is_archive: bool) -> bool:
        """`include` chooses among an archive's members, and so lets the archive itself through."""
        is_included = not self.include or is_archive or _matches(label, self.include)
        return is_included and not _matches(label, self.exclude)


def _matches(label: str, patterns: Iterable[str]) -> bool:
    path = f"/{label.replace(os.sep, '/').lower()}/"
    globs = (pattern.lower().removeprefix("./").strip("/") for pattern in patterns)
    return any(fnmatch.fnmatchcase(path, f"*/{glob}/*") for glob in globs)


def as_paths(inputs: PathLike | Iterable[PathLike]) -> list[str]:
    paths = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
    if not paths:
        raise TallygramError("no input was given")
    return [os.fspath(path) for path in paths]


def walk(inputs: Sequence[str], for_text: bool = False) -> Iterator[Source]:
    """Each file once, in a fixed order. As text, our own outputs are read only if named."""
    seen: set[int] = set()
    for name in inputs:
        found, folder, named = False, _named_folder(name), absolute(name)
        for source in _expand(name, for_text):
            is_met = for_text and source.size and source.path != named
            if is_met and is_own_output(source.path, folder):
                continue
            found = True
            if hash(source.path) not in seen:
                seen.add(hash(source.path))
                yield source._replace(label=_label(source.path, folder))
        if not found:
            raise TallygramError(f"no files to read in {name}")


def gone_from(inputs: Sequence[str], paths: Iterable[str]) -> list[str]:
    """Those of the printable `paths` that a folder or glob would give, were they still there."""
    reaches = [_reach(name) for name in inputs if name != STDIN and not os.path.isfile(name)]
    gone = {p for p in paths if any(reach(p) for reach in reaches) and not os.path.exists(p)}
    if gone:  # only a listing shows what is on an object store, or has a name that is not Unicode
        gone.difference_update(printable(source.path) for source in walk(inputs))
    return sorted(gone)


def _reach(name: str) -> Callable[[str], bool]:
    """Tells whether a file's path lies within this input."""
    name = name if is_remote(name) else os.path.expanduser(name)
    wildcard = None if os.path.exists(name) else re.search(r"[*?[]", name)
    if is_remote(name):
        pattern = printable(name.rstrip("/") + ("" if wildcard else "/*"))
        return lambda path: fnmatch.fnmatchcase(path, pattern)
    folder = printable(os.path.join(_named_folder(name), ""))
    if not wildcard:
        return lambda path: path.startswith(folder)
    globs = PurePath(printable(name)).parts[len(PurePath(name[: wildcard.end()]).parts) - 1 :]
    return lambda path: (
        path.startswith(folder) and _starts_like(PurePath(path.removeprefix(folder)).parts, globs)
    )


def _starts_like(parts: Sequence[str], globs: Sequence[str]) -> bool:
    """A star stays within one part, as in `glob`. A folder that matches gives all that it holds."""
    if not globs:
        return True
    if globs[0] == "**":
        return any(_starts_like(parts[skipped:], globs[1:]) for skipped in range(len(parts)))
    is_like = bool(parts) and fnmatch.fnmatch(parts[0], globs[0])
    return is_like and _starts_like(parts[1:], globs[1:])


def _named_folder(name: str) -> str:
    if not os.path.exists(name) and (wildcard := re.search(r"[*?[]", name)):
        return absolute(os.path.dirname(name[: wildcard.start()]))
    return absolute(os.path.dirname(name) if os.path.isfile(name) else name)


def _label(path: str, folder: str) -> str:
    if path.startswith(folder) and path != folder:
        return (os.path.basename(folder) + path.removeprefix(folder)).replace(os.sep, "/")
    return "/".join(path.replace(os.sep, "/").split("/")[-2:])


def is_hidden(name: str) -> bool:
    """Whether a name found in a folder or archive is passed over."""
    parts = [part for part in name.split("/") if part not in (".", "..")]
    return name.endswith(".tgm") or any(map(_CLUTTER, parts))


def _expand(name: str, for_text: bool) -> Iterator[Source]:
    if name == STDIN:
        yield Source(STDIN, None)
    elif is_remote(name):
        yield from _expand_remote(name.rstrip("/"), for_text)
    elif os.path.exists(path := os.path.expanduser(name)):
        if os.path.isdir(path) and is_store(path):
            raise TallygramError(f"{name} is a store of counts, not text; `merge` adds stores")
        yield from _expand_local(absolute(path) if _is_on_disk(path) else path, set())
    elif re.search(r"[*?[]", name):
        for match in sorted(glob.iglob(path, recursive=True)):
            if not is_hidden(os.path.basename(match)) and not _is_in_store(absolute(match)):
                yield from _expand_local(absolute(match), set())
    else:
        raise TallygramError(f"no such file or folder: {name}")


def _is_on_disk(path: str) -> bool:
    return os.path.isfile(path) or os.path.isdir(path)


def _is_in_store(path: str) -> bool:
    parent = os.path.dirname(path)
    is_table = path.endswith(".parquet") or os.path.isdir(path)
    return (is_table or path.endswith(MANIFEST)) and (
        is_store(parent) or is_store(os.path.dirname(parent))
    )


def _expand_local(path: str, ancestors: set[str]) -> Iterator[Source]:
    status = os.stat(path)
    if not stat.S_ISDIR(status.st_mode):
        size = status.st_size if stat.S_ISREG(status.st_mode) else None
        yield Source(path, size, status.st_mtime_ns)
    elif path not in ancestors and kind_of(path) is Kind.FOLDER:
        with os.scandir(path) as entries:
            names = sorted((entry.name, entry.is_symlink()) for entry in entries)
        ancestors = ancestors | {path}
        for name, is_link in names:
            if not is_hidden(name):
                child = os.path.join(path, name)
                yield from _expand_local(absolute(child) if is_link else child, ancestors)


def _expand_remote(address: str, for_text: bool) -> Iterator[Source]:
    store, inner = filesystem(address)
    scheme = address.removesuffix(inner)
    wildcard = re.search(r"[*?[]", inner)
    root = inner[: wildcard.start()].rpartition("/")[0] if wildcard else inner
    found = [store.get_file_info(root)]
    if found[0].type == fs.FileType.NotFound:
        raise TallygramError(f"no such file or folder: {address}")
    if not found[0].is_file:
        found = store.get_file_info(fs.FileSelector(root, recursive=True))
    folders = (file.path.removesuffix(MANIFEST) for file in found if file.base_name == MANIFEST)
    stores = tuple(folder for folder in folders if is_store(scheme + folder.rstrip("/")))
    paths = {file.path for file in found} if for_text else set()
    for file in sorted(found, key=lambda file: file.path):
        is_wanted = not wildcard or fnmatch.fnmatchcase(file.path, inner)
        is_skipped = is_hidden(file.path.removeprefix(root)) or file.path.startswith(stores)
        if file.is_file and is_wanted and not is_skipped:
            path, has_receipt = scheme + file.path, hidden(file.path, "filtered") in paths
            if not (has_receipt and is_filtered(path, scheme + root)):
                yield Source(path, file.size, file.mtime_ns or 0)
