"""One writing of a store, or one list of a folder's batches, and the look-ups on it."""

import os
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from tallygram.arrays import offsets_of
from tallygram.errors import TallygramError, check_range
from tallygram.files.paths import display_name
from tallygram.store.batch_finder import BatchFinder
from tallygram.store.batches import Batches
from tallygram.store.finder import Finder
from tallygram.store.gaps import can_find, found_rows
from tallygram.store.parquet_search import NgramFinder
from tallygram.store.parts import DOCUMENTS
from tallygram.store.phrases import PhraseCounter, warn_of_cut
from tallygram.store.selection import among_batches, check_range_known, chosen_list, documents_where
from tallygram.store.spellings import pattern_in
from tallygram.store.tables import PREPARED, Tables
from tallygram.text.patterns import Pattern, is_token, literal_prefix

if TYPE_CHECKING:
    from tallygram.api.index import Index
    from tallygram.store.sql.database import Database
    from tallygram.text_index.lines import Lines

_LOOKUP = """
    FROM frequencies(
        $pattern, $parts::INTEGER[], $min_range,
        words_only := $words_only, ignore_case := $ignore_case
    )
    ORDER BY count DESC, ngram LIMIT $top
"""
# Beyond this many rows, a relation holds them better than a list.
_MOST_LISTED = 1000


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

    def __init__(self, tables: Tables, earlier: "Generation | None" = None) -> None:
        """It shares the caches of any batches that an `earlier` one has too."""
        self.tables = tables
        self._database: Database | None = None
        known = {id(batch.tables): batch for batch in earlier.batches} if earlier else {}
        stores = tables.stores if isinstance(tables, Batches) else ()
        self.batches: list[Generation] = [
            known.get(id(each)) or Generation(each) for each in stores
        ]
        self._last_chosen: Generation | None = None

    def chosen(self, where: str | None) -> tuple["Generation", str | None]:
        """The batches that a condition chooses, and what is left of it."""
        tables, rest = among_batches(self.tables, where)
        if tables is self.tables:
            return self, rest
        last = self._last_chosen
        if last is None or last.tables.manifest.generation != tables.manifest.generation:
            last = self._last_chosen = Generation(tables, self)
        return last, rest

    @cached_property
    def finder(self) -> Finder:
        if self.batches:
            return BatchFinder(self.tables, [batch.finder for batch in self.batches])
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

    def held(self, rows: Any) -> Any:
        """A relation reads its files when it is read, by when a batch may have gone."""
        from tallygram.store.sql.database import plain_errors

        with plain_errors():
            return rows.materialize() if self.batches and rows is not None else rows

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
        chosen, where = self, options.pop("where", None)
        if isinstance(where, str):
            chosen, where = self.chosen(where)
        if isinstance(where, str) and chosen.tables.manifest.scheme == DOCUMENTS:
            where = documents_where(chosen.tables, where)
        if not chosen.batches:
            return chosen.index.concordance_stream(pattern, top, where=where, **options)
        from tallygram.api.batch_lines import lines_of_batches

        # A null record has a number too.
        each = (batch.tables.manifest for batch in self.batches)
        firsts = offsets_of([m.totals.documents + m.sources["null_texts"] for m in each])
        numbered = dict(zip(self.batches, firsts.tolist(), strict=False))
        indexes = [(batch.index, numbered[batch]) for batch in chosen.batches]
        return lines_of_batches(indexes, pattern, top, where, **options)

    def lookup(self, pattern: str, top: int | None, search: Search, as_list: bool) -> Any:
        """A list of `LookupRow`; or, unless `as_list`, perhaps a relation of them."""
        if search.where is not None:
            chosen, where = self.chosen(search.where)
            if chosen is not self:
                return chosen.lookup(pattern, top, search._replace(where=where), as_list)
            search = search._replace(where=where)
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
