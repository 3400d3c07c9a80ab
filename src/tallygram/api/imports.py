"""`import_counts` and `import_google_books`."""

from collections.abc import Callable, Iterable, Sequence
from typing import Unpack

from tallygram.api.store import Store
from tallygram.counting.destination import destination_at
from tallygram.counting.imports.count_files import import_files
from tallygram.counting.imports.google_books import Estimate, ShardRequest, import_shards
from tallygram.errors import TallygramError, check_range
from tallygram.formats.counts.columns import Columns
from tallygram.formats.counts.files import CountsReader
from tallygram.formats.google import catalogue
from tallygram.options import PathLike, Running
from tallygram.text.inputs.sources import as_paths
from tallygram.text.inputs.utf8 import Encoding
from tallygram.text.inputs.years import parse_years
from tallygram.text.tokenizers.tokenizer import Tokenizer


def import_counts(
    inputs: PathLike | Iterable[PathLike],
    output: PathLike | None = None,
    *,
    ngram_column: str | int | Sequence[str | int] | None = None,
    count_column: str | int | None = None,
    tokenizer: str = "whitespace",
    split: str = "lines",
    lowercase: bool = False,
    min_count: int = 1,
    vocabulary: PathLike | Iterable[str] | None = None,
    words_only: bool = False,
    encoding: str = "utf-8",
    encoding_errors: str = "strict",
    **running: Unpack[Running],
) -> Store:
    """Make a store from SRILM or Web 1T count files, or from CSV, TSV, JSON or Parquet tables.

    A column is given by its name, or by its number from 1. The n-gram may be in several.
    `tokenizer` and `split` are for later queries. With `google`, Google's tags and markers in
    the files are understood.
    """
    min_count = check_range("min-count", min_count, 1)
    paths, for_queries = as_paths(inputs), Tokenizer.named(tokenizer, split, lowercase)
    decoding, columns = Encoding(encoding, encoding_errors), Columns.of(ngram_column, count_column)
    reader = CountsReader(Tokenizer("whitespace"), decoding, columns=columns)
    with destination_at(output, **running) as to:
        import_files(to, paths, for_queries, reader, vocabulary, words_only, min_count)
        return Store(to.folder, to.temporary)


def import_google_books(
    inputs: PathLike | Iterable[PathLike] = (),
    output: PathLike | None = None,
    *,
    years: str | tuple[int, int] | None = None,
    keep_years: bool | None = None,
    keep_tags: bool | None = None,
    lowercase: bool | None = None,
    words_only: bool | None = None,
    vocabulary: PathLike | Iterable[str] | None = None,
    min_count: int | None = None,
    tokenizer: str | None = None,
    append: bool = False,
    download: bool = False,
    corpus: str = "eng",
    release: str | int = 2020,
    orders: str | Sequence[int] = "1",
    base_url: str = catalogue.BASE_URL,
    confirm: Callable[[Estimate], bool] | None = None,
    **running: Unpack[Running],
) -> Store:
    """Make a store from Google Books shards and totals: files as downloaded, or a `download`.

    When appending, options that are not given are the store's. A download that may not fit the
    disk is refused, unless `confirm`, which is shown every estimate, allows it.
    """
    if download == bool(inputs):
        raise TallygramError("name the files to import, or use --download, but not both")
    given = {
        "years": None if years is None else list(parse_years(years)),
        "keep_years": keep_years,
        "keep_tags": keep_tags,
        "lowercase": lowercase,
        "words_only": words_only,
        "min_count": min_count,
    }
    request = ShardRequest(base_url, corpus, release, orders, confirm)
    with destination_at(output, append, **running) as to:
        import_shards(to, request if download else as_paths(inputs), given, tokenizer, vocabulary)
        return Store(to.folder, to.temporary)
