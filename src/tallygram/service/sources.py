"""Names the paths to serve, and compiles what needs it once, into files that all workers map."""

import os
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from tallygram.api.models import MOST_COMPILED_ON_THE_SPOT, build, load
from tallygram.api.store import Store
from tallygram.errors import TallygramError, collecting_warnings, note, warn
from tallygram.files.paths import absolute, display_name
from tallygram.kinds import Kind, kind_of
from tallygram.model.smoothing.registry import DEFAULT
from tallygram.service.settings import Served


def prepare(
    paths: Sequence[str], scratch: str, compile_stores: bool, tokenizer: str | None = None
) -> list[Served]:
    given = {absolute(path): os.path.abspath(os.path.expanduser(path)) for path in paths}
    kinds = {path: kind_of(path) for path in given}
    has_arpa = any(map(is_arpa, kinds))
    # An index or a network is served to be compared with an n-gram model, not to stand in for it.
    should_compile = (
        compile_stores and not has_arpa and not {Kind.MODEL, Kind.KENLM} & {*kinds.values()}
    )
    if tokenizer and not has_arpa and Kind.KENLM not in kinds.values():
        raise TallygramError("--tokenizer is for ARPA files and KenLM binaries, and none was given")
    sources: list[Served] = []
    for path, kind in kinds.items():
        watched = path if kind.opens_as_store else given[path]
        name = _free_name(path, sources)
        source = Served(name=name, path=path, watched=watched, is_store=kind.opens_as_store)
        if not source.is_store:
            source = with_latest_model(source, scratch, tokenizer, progress=True)
        else:
            Store(path).close()  # a bad path fails here with one message, not in each worker
            if should_compile:
                source = _with_first_model(source, scratch)
        for message in source.warnings:
            warn(message)
        sources.append(source)
    return sources


def is_arpa(path: str) -> bool:
    """Other programs' ARPA files need not start as ours do."""
    return kind_of(path) in (Kind.ARPA, Kind.OTHER) and os.path.isfile(path)


def stamp_of(data: Store | str) -> tuple[str, float | None]:
    """A mark that changes when a store or a model's files do, and the time of their writing."""
    if isinstance(data, Store):
        tables = data.current.tables
        return tables.manifest.generation, tables.written_at
    with suppress(OSError, ValueError):  # it has gone, or is an empty folder
        files = sorted(Path(data).iterdir()) if os.path.isdir(data) else [Path(data)]
        found = [file.stat() for file in files]
        marks = [(each.st_ino, each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in found]
        return repr(marks), max(each.st_mtime for each in found)
    return "", None


def with_latest_model(
    source: Served, scratch: str, tokenizer: str | None, progress: bool = False
) -> Served:
    """Compiles or checks what is at its path now. Raises if that gives no model."""
    path = absolute(source.watched)
    latest = Served(name=source.name, path=path, watched=source.watched, is_store=source.is_store)
    # Never the old name, since Windows cannot replace a mapped file.
    output = os.path.join(scratch, f"{uuid.uuid4().hex}.tgm")
    # The stamp comes first, so that a change during the work is seen as one afterwards.
    with collecting_warnings() as messages:
        if source.is_store:
            with Store(path) as store:
                latest.stamp, latest.written_at = stamp_of(store)
                _check_size(store, source.name)
                store.build(output, progress=progress, temp=scratch).close()
            latest.compiled = output
        else:
            latest.stamp, latest.written_at = stamp_of(path)
            if is_arpa(path):
                build(path, output, tokenizer=tokenizer, progress=progress, temp=scratch).close()
                latest.compiled = output
            elif (kind := kind_of(path)).opens_as_store:  # which `load` would compile
                raise TallygramError(f"{display_name(path)} is {kind.value}, and no model")
            else:
                latest.tokenizer = tokenizer if kind is Kind.KENLM else None
                load(path, tokenizer=latest.tokenizer).close()
    latest.warnings = [message.replace(display_name(path), source.name) for message in messages]
    return latest


def _free_name(path: str, sources: list[Served]) -> str:
    taken, base = {source.name for source in sources}, os.path.basename(path.rstrip("/"))
    names = [base, *(f"{base}-{number}" for number in range(2, len(taken) + 2))]
    return next(name for name in names if name not in taken)


def _check_size(store: Store, name: str) -> None:
    if (size := sum(store.info()["ngrams"])) > MOST_COMPILED_ON_THE_SPOT:
        raise TallygramError(
            f"{name} has {size:,} n-grams, too many to compile here; run `tallygram build` and "
            "serve the model beside the store"
        )


def _with_first_model(source: Served, scratch: str) -> Served:
    note(f"Compiling {DEFAULT.label} for {source.name}; serve a built model too to skip this.")
    try:
        return with_latest_model(source, scratch, None, progress=True)
    except TallygramError as error:  # its counts are still worth serving
        note(f"No {DEFAULT.label} model: {error}")
        return source
