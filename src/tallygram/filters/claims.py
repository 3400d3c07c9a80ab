"""Keeps jobs that filter into one folder out of each other's way, and clears up after killed ones.

Shards share a folder, so it has no one lock. Each job leaves a claim, which lists its outputs and
stands for as long as its own lock is held.
"""

import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from tallygram.errors import TallygramError
from tallygram.files.paths import STDIN, display_name, is_remote

_CLAIM = ".tallygram-job-"
# What `outputs.replacing` writes first, for an output or for one of its hidden neighbours.
_TEMPORARY = re.compile(
    r"\.(?:\.(.+)\.tallygram-(?:scores|overlaps)|(.+))\.tallygram-(?:[0-9a-f]{8}|partial)"
).fullmatch


@contextmanager
def claiming(folder: str, outputs: list[str], settings: str | None) -> Iterator[None]:
    """With `settings`, the folder is the job's output, and all in it must be filtered one way."""
    if is_remote(folder) or outputs == [STDIN]:  # an object store has no locks
        yield
        return
    is_new, own = not os.path.isdir(folder), Path(folder, _CLAIM + uuid.uuid4().hex)
    own.parent.mkdir(parents=True, exist_ok=True)
    names = {os.path.relpath(path, folder) for path in outputs}
    try:
        with FileLock(own.with_suffix(".lock")):
            own.with_suffix(".json").write_text(json.dumps([settings, [*names]]))
            # Of two jobs that start at once, each has claimed before it looks.
            for theirs, taken in _live_claims(own):
                if names & {*taken} or (settings and theirs and theirs != settings):
                    raise TallygramError(
                        f"another job is filtering into {display_name(folder)}; wait for it, "
                        "or choose another output"
                    )
            _remove_remains(outputs)
            yield
    finally:
        _remove(own)
        if is_new:
            with suppress(OSError):  # unless it is still empty
                os.rmdir(folder)


def _live_claims(own: Path) -> Iterator[tuple[str | None, list[str]]]:
    for claim in own.parent.glob(f"{_CLAIM}*.json"):
        if claim.stem == own.name:
            continue
        try:
            FileLock(claim.with_suffix(".lock")).acquire(blocking=False).lock.release()
            _remove(claim)
        except Timeout:
            # One that is still being written belongs to a job that has yet to look at ours.
            with suppress(FileNotFoundError, ValueError):
                yield json.loads(claim.read_text())


def _remove(claim: Path) -> None:
    for ending in ".json", ".lock":
        with suppress(OSError):
            claim.with_suffix(ending).unlink()


def _remove_remains(outputs: list[str]) -> None:
    own = set(map(os.path.split, outputs))
    for folder in filter(os.path.isdir, {folder for folder, _ in own}):
        for name in os.listdir(folder):
            if (match := _TEMPORARY(name)) and (folder, match[1] or match[2]) in own:
                Path(folder, name).unlink(missing_ok=True)
