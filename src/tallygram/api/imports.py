"""`import_counts` and `import_google_books`."""

from collections.abc import Iterable
from typing import Unpack

from tallygram.api.store import Store
from tallygram.counting.destination import destination_at
from tallygram.counting.imports.count_files import import_files
from tallygram.counting.imports.google_books import import_shards
from tallygram.errors import TallygramError
from tallygram.options import PathLike, Running, ShardOptions, TableOptions, check_keywords, only
from tallygram.text.inputs.sources import as_paths


def import_counts(
    inputs: PathLike | Iterable[PathLike],
    output: PathLike | None = None,
    **options: Unpack[TableOptions],
) -> Store:
    """Make a store from SRILM or Web 1T count files, or from CSV, TSV, JSON or Parquet tables.

    A column is given by its name, or by its number from 1. The n-gram may be in several.
    `tokenizer` and `split` are for later queries. With `google`, Google's tags and markers in
    the files are understood.
    """
    check_keywords(TableOptions, options)
    with destination_at(output, **only(Running, options)) as to:
        import_files(to, as_paths(inputs), options)
        return Store(to.folder, to.temporary)


def import_google_books(
    inputs: PathLike | Iterable[PathLike] = (),
    output: PathLike | None = None,
    *,
    download: bool = False,
    **options: Unpack[ShardOptions],
) -> Store:
    """Make a store from Google Books shards and totals: files as downloaded, or a `download`.

    When appending, options that are not given are the store's. A download that may not fit the
    disk is refused, unless `confirm`, which is shown every estimate, allows it.
    """
    if download == bool(inputs):
        raise TallygramError("name the files to import, or use --download, but not both")
    check_keywords(ShardOptions, options)
    with destination_at(output, options.get("append", False), **only(Running, options)) as to:
        import_shards(to, [] if download else as_paths(inputs), options)
        return Store(to.folder, to.temporary)
