"""An open store: look-ups on its latest generation, which appending replaces."""

import os
import shutil
import threading
import weakref
from collections.abc import Callable
from functools import cached_property, partial
from time import perf_counter
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

from tallygram.api.pickling import pickled
from tallygram.errors import TallygramError, check_range
from tallygram.files.paths import display_name
from tallygram.options import PathLike
from tallygram.store.coverage import describe_import
from tallygram.store.finder import Finder
from tallygram.store.gaps import can_find, found_rows
from tallygram.store.manifest import Manifest, Totals
from tallygram.store.parquet_search import NgramFinder
from tallygram.store.parts import DOCUMENTS
from tallygram.store.phrases import PhraseCounter, warn_of_cut
from tallygram.store.selection import check_range_known, chosen_list, documents_where
from tallygram.store.spellings import pattern_in
from tallygram.store.tables import PREPARED, Tables
from tallygram.text.patterns import Pattern, is_token, literal_prefix
from tallygram.text.tokenizers.tokenizer import Tokenizer

if TYPE_CHECKING:
    from tallygram.api.index import Index
    from tallygram.store.sql.database import Database
    from tallygram.text_index.lines import Lines

_Result = TypeVar("_Result")
_LOOKUP = """
    FROM frequencies(
        $pattern, $parts::INTEGER[], $min_range,
        words_only := $words_only, ignore_case := $ignore_case
    )
    ORDER BY count DESC, ngram LIMIT $top
"""
# Beyond this many rows, a relation holds them better than a list.
_MOST_LISTED = 1000
# A look at the folder costs as much as a count. A writer takes longer than this to clear up.
_SECONDS_BETWEEN_LOOKS = 50e-6


class Search(NamedTuple):
    """The options of `Store.lookup`. The hook is handed any DuckDB cursor, to interrupt it by."""

    ignore_case: bool = False
    words_only: bool = False
    where: str | None = None
    min_range: int = 1
    cursor_hook: Callable[[Any], None] | None = None

    @property
    def is_whole(self) -> bool:
        return self.where is None and self.min_range <= 1


class Generation:
    """One writing of a store, with what has been cached from it."""

    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self._database: Database | None = None

    @cached_property
    def finder(self) -> Finder:
        if not os.path.lexists(f"{self.tables.folder}/{PREPARED}"):  # spares the imports
            return NgramFinder(self.tables)
        from tallygram.model.from_store.prepared_finder import finder_of

        return finder_of(self.tables)

    @cached_property
    def counter(self) -> PhraseCounter:
        return PhraseCounter(self.finder)

    @property
    def database(self) -> "Database":
        from tallygram.store.sql.database import Database

        if self._database is None or self._database.is_inherited:
            self._database = Database(self.tables)
        return self._database

    @cached_property
    def index(self) -> "Index":
        """The `Index` that `count --index` made."""
        from tallygram.api.index import Index

        if not self.tables.has_index:
            raise TallygramError(
                f"{display_name(self.tables.folder)} has no index of its text, which a concordance "
                "needs; count the text with --index. A merged store has none"
            )
        return Index(self.tables.index_folder)

    def concordance(self, pattern: str, top: int | None, **options: Any) -> "Lines":
        if (
            isinstance(where := options.get("where"), str)
            and self.tables.manifest.scheme == DOCUMENTS
        ):
            options["where"] = documents_where(self.tables, where)
        return self.index.concordance_stream(pattern, top, **options)

    def lookup(self, pattern: str, top: int | None, search: Search, as_list: bool) -> Any:
        """A list of `LookupRow`; or, unless `as_list`, perhaps a relation of them."""
        tokens = pattern_in(self.tables, pattern, self.finder)
        self.tables.check_order(len(tokens), repr(pattern))
        top = min(check_range("top", top or 0, 0), 1 << 60) or None
        may_list = as_list or (top and top <= _MOST_LISTED)
        if (
            may_list
            and search.is_whole
            and not search.ignore_case
            and can_find(self.finder, tokens)
        ):
            rows = found_rows(self.finder, tokens, top, search.words_only)
        else:
            relation = self._matching(tokens, top, search)
            rows = relation.fetchall() if as_list else relation
        if len(rows):
            return rows
        warn_of_cut(self.tables.manifest)
        # With a range, a phrase may well have been seen.
        is_unseen = search.min_range <= 1 and all(map(is_token, tokens))
        return [(" ".join(filter(None, tokens)), 0, 0.0)] if is_unseen else []

    def _matching(self, tokens: Pattern, top: int | None, search: Search) -> Any:
        from tallygram.store.sql.database import plain_errors

        known = [] if search.ignore_case else literal_prefix(tokens)
        check_range_known(self.tables, check_range("min-range", search.min_range, 0, 1 << 60))
        table = "ngrams" if search.is_whole else "years"
        cursor = self.database.cursor(known, [f"{table}{len(tokens)}"], search.cursor_hook)
        values = {
            "pattern": tokens,
            "top": top,
            "parts": chosen_list(self.tables, search.where),
            "min_range": search.min_range,
            "words_only": search.words_only,
            "ignore_case": search.ignore_case,
        }
        rows = self.database.run(cursor, _LOOKUP, values)
        with plain_errors():
            return rows.materialize()  # else it would run again each time it is read


class StoreHandle:
    """What stays the same of an open store, whichever generation is the latest."""

    def __init__(self, path: PathLike, temporary: str | None = None) -> None:
        """`temporary` is a folder to delete once the store is closed or forgotten."""
        self._generation: Generation | None = Generation(Tables.open(path))
        self.path = self._generation.tables.folder
        self._lock, self._next_look = threading.Lock(), 0.0
        self._delete = temporary and weakref.finalize(self, shutil.rmtree, temporary, True)

    @property
    def current(self) -> Generation:
        if (now := perf_counter()) < self._next_look and (generation := self._generation):
            return generation
        with self._lock:
            if self._generation is None:
                raise TallygramError("the store is closed")
            if not self._generation.tables.is_current:
                self._generation = Generation(Tables.open(self.path))
            self._next_look = now + _SECONDS_BETWEEN_LOOKS
            return self._generation

    def on_latest(self, call: Callable[[Generation], _Result]) -> _Result:
        """If the store is replaced during a call, its files vanish; then ask the new one."""
        while True:
            current = self.current
            try:
                return call(current)
            except TallygramError:
                if current.tables.is_current:
                    raise

    @property
    def manifest(self) -> Manifest:
        return self.current.tables.manifest

    @property
    def order(self) -> int:
        return self.manifest.order

    @property
    def totals(self) -> Totals:
        return self.manifest.totals

    @property
    def tokenizer(self) -> Tokenizer:
        return self.manifest.tokenizer

    def info(self) -> dict[str, Any]:
        return self.on_latest(self._described)

    def _described(self, current: Generation) -> dict[str, Any]:
        manifest = current.tables.manifest
        return {
            "kind": "store",
            "path": self.path,
            "order": manifest.order,
            **manifest.tokenizer.described(),
            "counts": "whole" if manifest.whole else "cut",
            "min_count": manifest.min_count,
            **vars(manifest.totals),
            "ngrams": [manifest.rows(f"ngrams{n}") for n in range(1, manifest.order + 1)],
            "years": manifest.years,
            "parts": manifest.scheme.parts,
            "columns": manifest.columns,
            **describe_import(manifest),
            "has_index": current.tables.has_index,
            "source_files": manifest.sources["files"],
            "null_texts": manifest.sources["null_texts"],
            **({"left_out": left_out} if (left_out := manifest.sources.get("left_out")) else {}),
            "bytes": sum(file.bytes for file in manifest.files),
            "prepared_bytes": current.finder.prepared_bytes,
        }

    def close(self) -> None:
        """Free the caches. A store made without a path is deleted."""
        self._generation = None
        if self._delete:
            self._delete()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def __reduce__(self) -> Any:
        return pickled(partial(type(self), self.path), self.manifest.generation)

    def __repr__(self) -> str:
        if self._generation is None:
            return f"<Store {self.path}: closed>"
        manifest = self._generation.tables.manifest
        return (
            f"<Store {self.path}: order {manifest.order}, {manifest.totals.words:,} words, "
            f"tokenizer {manifest.tokenizer}{'' if manifest.whole else ', cut'}>"
        )
