"""Usage: batches.py list|TARGET INPUT STORE OPTION...

`list` prints a make target for each subfolder of INPUT that needs counting, and writes nothing.
Given such a target, this counts its subfolder into STORE. A target spells its folder's name in
plain characters, so make never meets a space, a colon or a percent sign.
"""

import os
import sys
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

from record_inputs import digest_of, holds, update

from tallygram import TallygramError
from tallygram.files.paths import absolute, display_name, is_remote, printable
from tallygram.kinds import MANIFEST, is_store
from tallygram.text.inputs.sources import is_hidden, walk

PREFIX = "batch-"  # as in batches.mk


def target_of(name: str) -> str:
    return PREFIX + quote(os.fsencode(name), safe="").replace("%", "+")


def name_of(target: str) -> str:
    return os.fsdecode(unquote_to_bytes(target.removeprefix(PREFIX).replace("+", "%")))


def record_of(store: Path) -> Path:
    """As in text.mk. It is hidden, so that STORE shows only stores."""
    return store.with_name(f".{store.name}.inputs")


def shown(path: Path) -> str:
    return printable(display_name(str(path)))


def say(message: str) -> None:
    """In one write, so that the lines of parallel jobs do not run together."""
    print(f"{message}\n", end="", file=sys.stderr, flush=True)


def checked(given_input: str, given_store: str) -> tuple[Path, Path]:
    if not given_input:
        raise TallygramError("name the folder whose subfolders to count, as in INPUT=crawl")
    if is_remote(given_input) or is_remote(given_store):
        raise TallygramError("INPUT and STORE must be local folders")
    texts, stores = Path(absolute(given_input)), Path(absolute(given_store))
    if not texts.is_dir():
        raise TallygramError(f"INPUT must be one folder, and {given_input} is not")
    if texts.is_relative_to(stores):
        raise TallygramError("STORE is to hold only stores, so it cannot hold INPUT")
    if is_store(str(stores)) or stores.is_file():
        raise TallygramError(f"{given_store} is not a folder for stores; choose another STORE")
    return texts, stores


def visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not is_hidden(path.name))


def is_empty(folder: Path) -> bool:
    try:
        next(walk([str(folder)]))
    except (TallygramError, OSError) as error:  # any other fault is for its count to report
        return str(error).startswith("no files to read")
    return False


def is_current(folder: Path, store: Path, options: list[str]) -> bool:
    """The record is written before the count, so one that failed leaves the store the older."""
    record = record_of(store)
    try:
        is_newer = (store / MANIFEST).stat().st_mtime_ns >= record.stat().st_mtime_ns
        return is_newer and holds(record, digest_of([str(folder)], options))
    except (TallygramError, OSError):
        return False


def list_stale(texts: Path, stores: Path, options: list[str]) -> None:
    batches = []
    for path in visible(texts):
        if not path.is_dir():
            say(f"Warning: {shown(path)} is in no subfolder, so it is not counted")
        elif path.resolve() == stores:
            continue
        elif is_empty(path):
            say(f"Warning: {shown(path)} has no files to count")
        else:
            batches.append(path.name)
    for store in visible(stores) if stores.exists() else []:
        if store.name not in batches and is_store(str(store)):
            say(
                f"Warning: the text of {shown(store)} has gone from {shown(texts)}; "
                "it stays counted until you delete that store"
            )
    if not batches:
        raise TallygramError(
            f"{shown(texts)} has no subfolder with files; `make counts` needs none"
        )
    stale = [name for name in batches if not is_current(texts / name, stores / name, options)]
    say(f"Batches to count: {len(stale):,} of {len(batches):,}")
    print(*map(target_of, stale))


def count(folder: Path, store: Path, options: list[str]) -> None:
    say(f"Counting {shown(folder)} into {shown(store)}")
    update(record_of(store), digest_of([str(folder)], options))
    arguments = ["count", str(folder), "-o", str(store), "--force", *options]
    os.execv(sys.executable, [sys.executable, "-m", "tallygram", *arguments])


def main(action: str, given_input: str, given_store: str, *options: str) -> None:
    texts, stores = checked(given_input, given_store)
    if action == "list":
        list_stale(texts, stores, list(options))
    else:
        count(texts / name_of(action), stores / name_of(action), list(options))


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except (TallygramError, OSError) as error:
        sys.exit(f"Error: {error}")
