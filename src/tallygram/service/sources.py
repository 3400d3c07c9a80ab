"""Names the paths to serve, and compiles what needs it once, into files that all workers map."""

import os
from collections.abc import Sequence

from tallygram.api.models import MOST_COMPILED_ON_THE_SPOT, build, load
from tallygram.api.paths import opened
from tallygram.api.store import Store
from tallygram.errors import TallygramError, collecting_warnings, note, warn
from tallygram.files.paths import absolute, display_name
from tallygram.kinds import Kind, kind_of
from tallygram.model.smoothing.registry import DEFAULT
from tallygram.service.settings import Served


def prepare(
    paths: Sequence[str], scratch: str, compile_stores: bool, tokenizer: str | None = None
) -> list[Served]:
    kinds = {path: kind_of(path) for path in map(absolute, paths)}
    # Other programs' ARPA files need not start as ours do.
    arpa = {p for p, kind in kinds.items() if kind in (Kind.ARPA, Kind.OTHER) and os.path.isfile(p)}
    # An index or a network is served to be compared with an n-gram model, not to stand in for it.
    should_compile = (
        compile_stores and not arpa and not {Kind.MODEL, Kind.KENLM} & {*kinds.values()}
    )
    if tokenizer and not arpa and Kind.KENLM not in kinds.values():
        raise TallygramError("--tokenizer is for ARPA files and KenLM binaries, and none was given")
    sources: list[Served] = []
    for number, path in enumerate(kinds):
        source = Served(name=_free_name(path, sources), path=path)
        output = os.path.join(scratch, f"{number}.tgm")
        with collecting_warnings() as messages:
            if path in arpa:
                build(path, output, tokenizer=tokenizer, progress=True).close()
                source.path = output
            elif kinds[path] is Kind.KENLM:
                source.tokenizer = tokenizer
                load(path, tokenizer=tokenizer)
            opened(source.path)  # a bad path fails here with one message, not in each worker
            if should_compile and kinds[path].opens_as_store:
                source.compiled = _compiled(source, output)
        for message in messages:
            warn(message)
            source.warnings.append(message.replace(display_name(path), source.name))
        sources.append(source)
    return sources


def _free_name(path: str, sources: list[Served]) -> str:
    taken, base = {source.name for source in sources}, os.path.basename(path.rstrip("/"))
    names = [base, *(f"{base}-{number}" for number in range(2, len(taken) + 2))]
    return next(name for name in names if name not in taken)


def _compiled(source: Served, output: str) -> str | None:
    with Store(source.path) as store:
        if (size := sum(store.info()["ngrams"])) > MOST_COMPILED_ON_THE_SPOT:
            note(
                f"{source.name} has {size:,} n-grams, too many to compile at start. For "
                f"{DEFAULT.label}, run `tallygram build` once and serve the model beside the store."
            )
            return None
        note(f"Compiling {DEFAULT.label} for {source.name}; serve a built model too to skip this.")
        try:
            store.build(output, progress=True).close()
        except TallygramError as error:  # its counts are still worth serving
            note(f"No {DEFAULT.label} model: {error}")
            return None
    return output
