"""`export`: a model as ARPA, a store as a file of counts."""

import functools
import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from tallygram.api.loading import opened
from tallygram.api.model import Model
from tallygram.api.store import Store
from tallygram.errors import TallygramError, warn
from tallygram.formats.arpa_writer import ARPA_START, write_arpa
from tallygram.model.compiled import CompiledModel
from tallygram.runtime.budget import Budget
from tallygram.runtime.files import STDIN, PathLike, absolute, is_remote, starts_like, suffix
from tallygram.runtime.outputs import (
    beside,
    check_new_file,
    check_replaceable,
    compressor,
    new_file,
    sole_writer,
)
from tallygram.runtime.progress import progress_bar

_KENLM_ORDERS = range(2, 7)
_SHARD_NAME = r"\d+-\d+-of-\d+\.gz|totalcounts-\d+"
_COUNTS_START = rb"[^\t\n]+\t\d+\n"


def export(
    source: Model | Store | PathLike,
    output: PathLike,
    *,
    force: bool = False,
    memory: int | str | None = None,
    workers: int | None = None,
    temp: PathLike | None = None,
    progress: bool = False,
) -> None:
    """A model becomes ARPA text, and a store `ngram TAB count` lines, or ARPA if so named.

    The output is compressed if its name ends in .gz, .bz2, .xz or .zst. "-" is standard output.
    A dated store exported to a name with no ending becomes a folder in Google's 2020 layout.
    """
    path, budget = os.fspath(output), Budget.of(memory, workers)
    if not isinstance(source, Model | Store):
        source = opened(source)
    if (
        isinstance(source, Store)
        and source.manifest.years
        and path != STDIN
        and not os.path.splitext(path)[1]
    ):
        _export_shards(source, absolute(path), force, budget, progress)
        return
    if isinstance(source, Store) and suffix(path) != ".arpa":
        if suffix(path) in (".csv", ".parquet", ".xlsx"):
            raise TallygramError(
                f"export writes counts as .tsv; for a table use: "
                f'tallygram sql STORE "FROM ngrams" -o {path}'
            )
        from tallygram.formats.counts_writer import write_counts

        tables = source.current.tables
        rows = sum(source.info()["ngrams"])
        with (
            _output(path, force, "a file of counts", _COUNTS_START) as file,
            progress_bar("Exporting", rows, " n-grams", progress) as advance,
        ):
            write_counts(tables, file, compressor(path), budget.workers, advance)
        return
    if suffix(path) in (".tsv", ".csv"):
        raise TallygramError("a model holds no counts; export its store, or name an .arpa file")
    with _output(path, force, "an ARPA file", ARPA_START) as file:
        if isinstance(source, Store):
            source = source.build(memory=memory, workers=workers, temp=temp, progress=progress)
        _export_arpa(source, file, path, budget, progress)


def _export_shards(store: Store, folder: str, force: bool, budget: Budget, progress: bool) -> None:
    from tallygram.formats.google_writer import MARK, write_shards

    def is_ours(folder: str) -> bool:
        names = os.listdir(folder) if os.path.isdir(folder) else []
        return MARK in names and all(
            name == MARK or re.fullmatch(_SHARD_NAME, name) for name in names
        )

    tables = store.current.tables
    if is_remote(folder):
        raise TallygramError(f"shards must be written to a local folder, not {folder}")
    if os.path.exists(folder) and not (os.path.isdir(folder) and not os.listdir(folder)):
        check_replaceable(folder, force, "a folder of shards", is_ours)
    rows = sum(
        file.rows for file in tables.manifest.files if file.table.startswith(("years", "tagged"))
    )
    partial = beside(folder, "partial")
    with sole_writer(folder), progress_bar("Exporting", rows, " rows", progress) as advance:
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir()
        try:
            write_shards(tables, partial, budget.workers, advance)
            shutil.rmtree(folder, ignore_errors=True)
            partial.rename(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)


def _export_arpa(model: Model, file: IO[bytes], path: str, budget: Budget, progress: bool) -> None:
    predictor = model.predictor
    if not isinstance(predictor, CompiledModel) or not predictor.file.backs_off_properly:
        raise TallygramError(
            f"{model.smoothing} has no ARPA form; build with --smoothing kneser-ney to export"
        )
    if not model.tokenizer.is_literal or model.tokenizer.lowercase:
        warn(
            "ARPA cannot carry a tokenizer: its users must tokenise their text as this model does "
            f"({model.tokenizer}); `tallygram tokenize` does so"
        )
    if model.order not in _KENLM_ORDERS:
        warn(
            f"a default build of KenLM loads orders 2 to 6, and this model has order {model.order}"
        )
    rows = sum(predictor.file.description["ngrams"])
    with progress_bar("Exporting", rows, " n-grams", progress) as advance:
        write_arpa(predictor.file, file, compressor(path), budget.workers, advance)


@contextmanager
def _output(path: str, force: bool, kind: str, start: bytes) -> Iterator[IO[bytes]]:
    if path == STDIN:
        yield sys.stdout.buffer
        return
    check_new_file(absolute(path), force, kind, functools.partial(starts_like, start))
    with new_file(absolute(path)) as file:
        yield file
