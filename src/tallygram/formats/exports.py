"""Exports a store as a file of counts, or as a folder of Google's shards."""

import os
import re
from functools import partial

from tallygram.errors import TallygramError
from tallygram.execution.progress import progress_bar
from tallygram.execution.resources import Resources
from tallygram.files.folders import check_new_folder, new_folder
from tallygram.files.outputs import check_local, check_new_file, compressor, new_stream, sole_writer
from tallygram.files.paths import STDIN, absolute, open_input, suffix
from tallygram.formats.counts.writer import write_counts
from tallygram.formats.google.writer import write_shards
from tallygram.kinds import SHARDS_MARK
from tallygram.store.tables import Tables

_SHARD_NAME = r"\d+-\d+-of-\d+\.gz|totalcounts-\d+"


def export_counts(tables: Tables, path: str, resources: Resources) -> None:
    if tables.manifest.years and path != STDIN and not os.path.splitext(path)[1]:
        _export_shards(tables, absolute(path), resources)
        return
    if suffix(path) in (".csv", ".parquet", ".xlsx"):
        raise TallygramError(
            f"export writes counts as .tsv; for a table use: "
            f'tallygram sql STORE "FROM ngrams" -o {path}'
        )
    if path != STDIN:
        check_new_file(absolute(path), resources.force, "a file of counts", _holds_counts)
    rows = sum(tables.manifest.rows(f"ngrams{n}") for n in tables.manifest.orders)
    bar = progress_bar("Exporting", rows, " n-grams", resources.progress)
    with new_stream(path) as file, bar as advance:
        write_counts(tables, file, compressor(path), resources.budget.workers, advance)


def _holds_counts(path: str) -> bool:
    with open_input(path) as file:
        return re.match(rb"[^\t\n]+\t\d+\n", file.read(1 << 16)) is not None


def _export_shards(tables: Tables, folder: str, resources: Resources) -> None:

    def is_ours(folder: str) -> bool:
        return os.path.exists(f"{folder}/{SHARDS_MARK}")

    kind = "a folder of shards"
    check_local(folder, kind)
    check = partial(check_new_folder, folder, resources.force, kind, is_ours, _SHARD_NAME)
    rows = sum(
        file.rows for file in tables.manifest.files if file.table.startswith(("years", "tagged"))
    )
    bar = progress_bar("Exporting", rows, " rows", resources.progress)
    with sole_writer(folder), new_folder(folder, check) as staging, bar as advance:
        write_shards(tables, staging, resources.budget.workers, advance)
