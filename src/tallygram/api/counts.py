"""`count`, `count_texts`, `count_ids` and `merge`."""

import os
from collections.abc import Iterable
from contextlib import nullcontext
from typing import Any, Unpack

from tallygram.api.store import Store
from tallygram.counting.additions import DEFAULT_ORDER, add_stores, add_text, reader_for
from tallygram.counting.destination import destination_at
from tallygram.counting.divisions import Dividing
from tallygram.errors import check_range
from tallygram.providers import PROVIDERS
from tallygram.runtime.files import PathLike
from tallygram.runtime.resources import Running
from tallygram.store.rows import MAX_ORDER
from tallygram.text.inputs.passages import as_documents
from tallygram.text.inputs.reader import Reading
from tallygram.text.inputs.sources import as_paths
from tallygram.text.tokenizers.tokenizer import Tokenizer


class CountOptions(Running, Reading, total=False):
    append: bool


def count(
    inputs: PathLike | Iterable[PathLike],
    output: PathLike | None = None,
    *,
    order: int | None = None,
    tokenizer: str | None = None,
    split: str | None = None,
    lowercase: bool | None = None,
    language: str | None = None,
    layer: str | None = None,
    min_count: int = 1,
    year_column: str | None = None,
    year_pattern: str | None = None,
    by_document: bool = False,
    metadata: PathLike | None = None,
    metadata_columns: str | Iterable[str] | None = None,
    by: str | Iterable[str] | None = None,
    skip_markers: bool = False,
    index: bool = False,
    _texts: Iterable[str] | None = None,
    _reuse: bool = False,
    **options: Unpack[CountOptions],
) -> Store:
    """Count files, folders, globs, object-store addresses or "-" into a store.

    The defaults are order 5, the `words` tokenizer and `auto`; when appending, the store's own.
    Without `output` the store is temporary. `index` keeps the text too, for `Store.concordance`.
    `by_document` keeps each document's counts, as does a `metadata` sheet or the records' own
    `metadata_columns`. `by` keeps them only for each value of some columns.
    """
    min_count = check_range("min-count", min_count, 1)
    paths, running = as_paths(inputs) if _texts is None else [], dict[str, Any](options)
    reading = {name: running.pop(name) for name in options.keys() & Reading.__optional_keys__}
    reading |= {"year_column": year_column, "year_pattern": year_pattern}
    with destination_at(output, running.pop("append", False), **running) as to:
        reader = reader_for(
            to.old, (tokenizer, split, lowercase, language, layer), reading, bool(paths)
        )
        ways = metadata, metadata_columns, by, by_document
        is_divided = any(ways) or any(old.manifest.division for old in to.old)
        dividing = Dividing.of(to.old, reader, *ways) if is_divided else None
        index = index or any(os.path.isdir(old.index_folder) for old in to.old)
        with PROVIDERS["INDEX"]().alongside(to) if index else nullcontext():
            add_text(to, paths, _texts, reader, order, skip_markers, min_count, _reuse, dividing)
        return Store(to.folder, to.temporary)


def count_texts(texts: Iterable[str], output: PathLike | None = None, **options: Any) -> Store:
    """Count text from memory; each string is a document. The options are those of `count`."""
    return count([], output, _texts=as_documents(texts), **options)


def count_ids(
    sequences: Iterable[Any],
    output: PathLike | None = None,
    *,
    tokenizer: str = "whitespace",
    order: int = DEFAULT_ORDER,
    min_count: int = 1,
    **running: Unpack[Running],
) -> Store:
    """Count sequences of token ids: lists, arrays, a matrix's rows or an Arrow column of lists.

    With an hf: or spm: `tokenizer` an id is that piece; without, the word that its digits spell.
    """
    from tallygram.counting.id_counts import add_ids

    sizes = check_range("order", order, 1, MAX_ORDER), check_range("min-count", min_count, 1)
    chosen = Tokenizer.named(tokenizer, "lines")
    with destination_at(output, **running) as to:
        add_ids(to, sequences, chosen, *sizes)
        return Store(to.folder, to.temporary)


def merge(
    stores: Iterable[Store | PathLike],
    output: PathLike | None = None,
    *,
    order: int | None = None,
    min_count: int = 1,
    **running: Unpack[Running],
) -> Store:
    """Add whole stores up, as if their texts had been counted together."""
    min_count = check_range("min-count", min_count, 1)
    paths = as_paths([store.path if isinstance(store, Store) else store for store in stores])
    with destination_at(output, **running) as to:
        add_stores(to, paths, order, min_count)
        return Store(to.folder, to.temporary)
