"""The one place that runs SQL on a store: its views, its macros and its errors."""

import ctypes
import gc
import os
import re
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any
from weakref import WeakSet, finalize

import numpy as np

from tallygram.errors import TallygramError
from tallygram.runtime.arrays import F64
from tallygram.runtime.budget import worker_count
from tallygram.runtime.files import filesystem, is_remote
from tallygram.runtime.libraries import duckdb, pa
from tallygram.runtime.tasks import parallel_each
from tallygram.runtime.user_cache import private_temp
from tallygram.store.manifest import Manifest, TableFile
from tallygram.store.tables import WORD_PATTERN, Tables, word_columns

Parameters = Mapping[str, Any] | Sequence[Any] | None
_SETUP = f"""
    SET parquet_metadata_cache = true;
    SET GLOBAL late_materialization_max_rows = 0;  -- it would decode a row group twice
    CREATE SCHEMA padded;
    CREATE MACRO is_word(token) AS
        token NOT IN ('<s>', '</s>') AND regexp_matches(token, '{WORD_PATTERN}');
    -- A place that opens with a space is a `patterns.Choice`.
    CREATE MACRO fits(token, place, ignore_case := false) AS CASE
        WHEN starts_with(place, ' ') THEN
            (ignore_case OR token >= split_part(place, ' ', 2))
            AND (ignore_case OR token <= split_part(place, ' ', 3))
            AND regexp_full_match(
                token, CASE WHEN ignore_case THEN '(?i)' ELSE '' END || split_part(place, ' ', 5)
            )
            AND (token NOT IN ('<s>', '</s>') OR contains(split_part(place, ' ', 4), token))
        WHEN ignore_case THEN lower(token) = lower(place)
        ELSE token = place END;
    CREATE MACRO unless(fault, files) AS CASE WHEN fault = '' THEN files ELSE error(fault) END;
    CREATE MACRO is_chosen(part, chosen) AS chosen IS NULL OR part IN (SELECT unnest(chosen));
    CREATE MACRO wildcards(n) AS list_resize([]::VARCHAR[], n);
    CREATE MACRO g2(observed, expected) AS
        CASE WHEN observed > 0 AND expected > 0 THEN 2 * ln(observed / expected) * observed
        ELSE 0 END;
"""
# Whatever a store's parts are, these give `parts`, and the columns of `matching_parts`. `at_most`
# is never below the n-gram's total, and a condition on it is tested as the file is read.
_PARTS = {
    "documents": "SELECT document AS part, 1::BIGINT AS documents, * FROM {schema}.documents",
    "groups": "FROM {schema}.groups",
    "years": """
        SELECT year AS part, year, total AS words, volumes AS documents
        FROM (SELECT unnest(range({first:d}, {last:d} + 1))::INTEGER AS year)
        LEFT JOIN {schema}.totals_by_year(1) USING (year)
        LEFT JOIN (FROM {schema}.year_totals WHERE n = 1) USING (year)
    """,
    None: "SELECT 0 AS part, words, documents, NULL::INTEGER AS year FROM {schema}.totals",
}
_PART_COLUMNS = {
    "documents": "document AS part, 1::BIGINT AS documents, total AS at_most",
    "groups": "total AS at_most",
    "years": "year AS part, volumes AS documents, 1::BIGINT << 62 AS at_most",
    None: "0 AS part, NULL::BIGINT AS documents, count AS at_most",
}
# `chosen` is a list of parts, or NULL for all. DuckDB drops the branch that its arguments rule out.
_OVER_PARTS = """
    CREATE MACRO {schema}.matching_parts(pattern, words_only := false, ignore_case := false)
    AS TABLE SELECT *, {part_columns}
        FROM {schema}.{finest}(pattern, words_only := words_only, ignore_case := ignore_case);
    CREATE MACRO {schema}.words_in(chosen) AS nullif(CASE WHEN chosen IS NULL THEN {words:d} ELSE (
        SELECT sum(words)::BIGINT FROM {schema}.parts WHERE part IN (SELECT unnest(chosen))
    ) END, 0);
    CREATE MACRO {schema}.no_range() AS {no_range}::BIGINT;
    CREATE MACRO {schema}.described_parts() AS TABLE
        SELECT part, words, documents, " row" AS described FROM {schema}.parts AS " row"
        QUALIFY greatest(documents, words) > 0 OR count(words) OVER () = 0;
    CREATE MACRO {schema}.ranges(pattern, chosen, words_only, ignore_case := false, fewest := 0)
    AS TABLE
        SELECT ngram, {total}(count)::BIGINT AS count, {total}(documents)::BIGINT AS range
        FROM {schema}.matching_parts(pattern, words_only := words_only, ignore_case := ignore_case)
        WHERE is_chosen(part, chosen) AND at_most >= fewest
        {grouping};
    CREATE MACRO {schema}.frequencies(
        pattern, chosen, min_range, words_only := false, ignore_case := false
    ) AS TABLE SELECT ngram, count, 1e6 * count / {schema}.words_in(chosen) AS per_million FROM (
        SELECT ngram, count
        FROM {schema}.matching(pattern, words_only := words_only, ignore_case := ignore_case)
        WHERE chosen IS NULL AND min_range <= 1
        UNION ALL
        SELECT ngram, count
        FROM {schema}.ranges(
            pattern, chosen, words_only, ignore_case := ignore_case, fewest := min_range
        )
        WHERE (chosen IS NOT NULL OR min_range > 1) AND (min_range <= 1 OR range >= min_range)
    );
"""
_SUMMED = {"total": "sum", "grouping": "GROUP BY ngram", "no_range": "0"}
_AS_STORED = {"total": "", "grouping": "", "no_range": "NULL"}
_YEARS_OF_PARTS = """
    SELECT {words}, year::INTEGER AS year, sum(count)::BIGINT AS count,
        sum(found.documents)::BIGINT AS volumes
    FROM ({rows}) AS found JOIN (SELECT part, year FROM {schema}.parts) USING (part)
    WHERE year IS NOT NULL GROUP BY ALL
"""
_YEAR_TOTALS = """
    CREATE TABLE {schema}.year_totals AS
    SELECT line[1]::INTEGER AS n, line[2]::INTEGER AS year, line[3] AS count, line[4] AS volumes
    FROM unnest('{lines}'::BIGINT[][]) AS lines(line)
"""
_GOOGLES_TOTALS = """
    SELECT year, count AS total FROM {schema}.year_totals
    WHERE n = (SELECT coalesce(max(n) FILTER (n = length), min(n)) FROM {schema}.year_totals)
"""
_STORED_WORDS = """
    SELECT line[1]::INTEGER AS year, line[2] AS total FROM unnest('{lines}'::BIGINT[][]) AS t(line)
"""
# For a store that does not list them. Its tokens are from before any cut, which drops few signs.
_WORDS_BY_YEAR = """
    SELECT year, sum(count)::BIGINT AS total FROM (
        SELECT year, count FROM {schema}.year_totals WHERE n = 1
        UNION ALL SELECT year, -count FROM padded.{schema}_every_year1
        WHERE NOT is_word(w1) AND w1 NOT IN ('<s>', '</s>')
    ) GROUP BY year
"""


_connections: WeakSet[Any] = WeakSet()
# What the latest queries have read by page. Arrow does not say which file has a damaged one.
_paged: deque[tuple[Tables, list[TableFile]]] = deque(maxlen=32)


def _after_fork() -> None:
    """A child never frees its parent's databases, even at exit. Without DuckDB's threads that
    crashes, and it would empty the files into which the parent has spilled.
    """
    for connection in _connections:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(connection))
    gc.freeze()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


class Database:
    """An in-memory catalogue over the store's files. Each query takes a cursor of its own."""

    def __init__(self, tables: Tables, reference: Tables | None = None) -> None:
        # DuckDB makes its folder when it first spills and removes it last of all, but lets anyone
        # read it. With nowhere private to put that, it may not spill.
        spill = f"{parent}/spill-{uuid.uuid4().hex}" if (parent := private_temp()) else ""
        self.tables, self.reference, self._process = tables, reference, os.getpid()
        self._connection = duckdb.connect(
            config={"temp_directory": spill, "threads": worker_count(None)}
        )
        _connections.add(self._connection)
        self._connection.execute(_SETUP)
        self._datasets: dict[str, Any] = {}
        stores = {"main": tables} | ({} if reference is None else {"reference": reference})
        # DuckDB checks no checksum, so a view calls this whenever a query is found to use it.
        # `guarded` is empty while the views are made, which would count as using them all.
        guarded: dict[str, Tables] = {}
        self._connection.create_function(
            "fault_in",
            lambda schema, table: _fault(guarded.get(schema), table),
            ["VARCHAR", "VARCHAR"],
            "VARCHAR",
        )
        for schema, store in stores.items():
            try:
                with plain_errors():
                    self._create_views(store, schema)
            except TallygramError:  # a view takes its columns from the footer of its first file
                firsts = {file.table: file for file in reversed(store.manifest.files)}
                _check(store, list(firsts.values()))
                raise
        guarded |= stores

    @property
    def is_inherited(self) -> bool:
        return self._process != os.getpid()

    def cursor(
        self,
        prefix: Sequence[str] = (),
        tables: Sequence[str] = (),
        hook: Callable[[Any], None] | None = None,
    ) -> Any:
        """In `tables`, the cursor sees only the files that may hold rows with this prefix.

        `hook` is handed the cursor, for a caller that may want to interrupt it.
        """
        private_temp()  # it may have been swept away while a service stood idle
        cursor = self._connection.cursor()
        finalize(cursor, id, self._connection).atexit = False  # `fault_in` is freed with it
        cursor.execute("SET enable_progress_bar = false")
        for name, dataset in self._datasets.items():
            cursor.register(name, dataset)
        if division := self.tables.manifest.division:
            tables = [table.replace("years", division.counts_table) for table in tables]
        for table in tables if prefix else ():
            if files := self.tables.files_with(table, list(prefix)):
                _check(self.tables, files)
                scan = _scan(cursor, self.tables, files, {})
                self.run(cursor, f"CREATE TEMP VIEW {table} AS {scan}")
        if hook is not None:
            hook(cursor)
        return cursor

    @staticmethod
    def run(cursor: Any, sql: str, params: Parameters = None) -> Any:
        if isinstance(params, Mapping):
            params = {name: _plain(value) for name, value in params.items()}
        elif params is not None:
            params = list(map(_plain, params))
        with plain_errors():
            return cursor.sql(sql, params=params or None)

    def _create_views(self, tables: Tables, schema: str) -> None:
        connection, manifest = self._connection, tables.manifest
        connection.execute(f"CREATE SCHEMA IF NOT EXISTS {schema}")
        for name in dict.fromkeys(file.table for file in manifest.files):
            fault = f"fault_in('{schema}', '{name}')"
            scan = _scan(connection, tables, manifest.table(name), self._datasets, fault)
            connection.execute(f"CREATE VIEW {schema}.{name} AS {scan}")
        totals = ", ".join(f"{n:d}::BIGINT AS {name}" for name, n in vars(manifest.totals).items())
        connection.execute(f"CREATE VIEW {schema}.totals AS SELECT {totals}")
        every_order = " UNION ALL ".join(
            f"SELECT {_ngram_columns(order)}, count FROM {schema}.ngrams{order}"
            for order in manifest.orders
        )
        connection.execute(f"CREATE VIEW {schema}.ngrams AS {every_order}")
        pairs = " UNION ALL ".join(
            f"SELECT w1, w{order} AS w2, {order - 1} AS distance, count FROM {schema}.ngrams{order}"
            for order in manifest.orders[manifest.orders[0] == 1 :]
        )
        if pairs:
            connection.execute(f"CREATE MACRO {schema}.word_pairs() AS TABLE {pairs}")
        if manifest.years:
            self._create_year_totals(tables, schema)
        first, last = manifest.years or (0, 0)
        parts = _PARTS[manifest.parts].format(schema=schema, first=first, last=last)
        connection.execute(f"CREATE VIEW {schema}.parts AS {parts}")
        self._create_macros(manifest, schema)

    def _create_macros(self, manifest: Manifest, schema: str) -> None:
        connection, division = self._connection, manifest.division
        kinds = ["ngrams", *["years"] * bool(manifest.years)]
        kinds += [division.counts_table] if division else []
        part_columns = _PART_COLUMNS[manifest.parts]
        # Left bare in the main schema, so that a cursor's own narrower views stand in.
        inside = "" if schema == "main" else f"{schema}."
        for order in manifest.orders:
            if manifest.years and division:
                rows = f"SELECT *, {part_columns} FROM {inside}{division.counts_table}{order}"
                words = ", ".join(word_columns(order))
                years = _YEARS_OF_PARTS.format(words=words, rows=rows, schema=schema)
                connection.execute(f"CREATE VIEW {schema}.years{order} AS {years}")
            for kind in kinds:
                view = _padded(f"{inside}{kind}{order}", order, manifest.order)
                connection.execute(f"CREATE VIEW padded.{schema}_{kind}{order} AS {view}")
        for kind in kinds:
            connection.execute(_matching(schema, kind, manifest.order))
        macros = _OVER_PARTS.format(
            schema=schema,
            finest=_macro_name(kinds[-1]),
            part_columns=part_columns,
            words=manifest.totals.words,
            **(_SUMMED if manifest.parts else _AS_STORED),
        )
        connection.execute(macros)

    def _create_year_totals(self, tables: Tables, schema: str) -> None:
        connection, manifest = self._connection, tables.manifest
        connection.execute(_YEAR_TOTALS.format(schema=schema, lines=manifest.year_totals))
        if manifest.year_words:
            totals = _STORED_WORDS.format(lines=manifest.year_words)
        elif manifest.google:
            totals = _GOOGLES_TOTALS.format(schema=schema)
        else:  # a cursor's own years1 may lack some of the files
            totals, fault = _WORDS_BY_YEAR.format(schema=schema), f"fault_in('{schema}', 'years1')"
            scan = _scan(connection, tables, manifest.table("years1"), self._datasets, fault)
            connection.execute(f"CREATE VIEW padded.{schema}_every_year1 AS {scan}")
        connection.execute(f"CREATE MACRO {schema}.totals_by_year(length) AS TABLE {totals}")


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def add_function(cursor: Any, name: str, scores: Callable[[Any], F64]) -> None:
    """`scores` takes an Arrow column of text, and its NaN becomes NULL.

    DuckDB frees a function with the cursor that made it, so that must be the one that calls it.
    """

    def call(texts: Any) -> Any:
        return pa.array(scores(texts), from_pandas=True)

    cursor.create_function(name, call, ["VARCHAR"], "DOUBLE", type="arrow", null_handling="special")


def _check(tables: Tables, files: list[TableFile]) -> None:
    threads = worker_count(None) if len(files) > 1 and is_remote(tables.folder) else 1
    parallel_each(tables.check, files, threads)
    if not all(map(tables.is_checked_whole, files)) and (tables, files) not in list(_paged)[-1:]:
        _paged.append((tables, files))


def _fault(tables: Tables | None, table: str) -> str:
    """Returned and not raised, since DuckDB would add a traceback to it."""
    try:
        if tables is not None:
            _check(tables, tables.manifest.table(table))
    except (TallygramError, OSError) as error:
        return str(error)
    return ""


def _scan(
    connection: Any,
    tables: Tables,
    files: list[TableFile],
    datasets: dict[str, Any],
    fault: str = "",
) -> str:
    """`fault` is SQL for a reason to refuse, which is asked for before any file is opened."""

    def guarded(source: str) -> str:
        return f"unless({fault}, {source})" if fault else source

    paths = [tables.path(file) for file in files]
    if all(map(tables.is_checked_whole, files)):
        # A view can take no parameter, and DuckDB reads every path as a glob.
        literals = ", ".join(_quoted(re.sub(r"[*?[]", r"[\g<0>]", path)) for path in paths)
        return f"FROM read_parquet({guarded(f'[{literals}]')}, hive_partitioning = false)"
    # Arrow checks each page that it reads, and needs no extension for an object store.
    import pyarrow.dataset

    with tables.parquet(files[0]) as first:
        schema = first.schema_arrow
    name, inner = f"files_{uuid.uuid4().hex}", [filesystem(path)[1] for path in paths]
    checking = pyarrow.dataset.ParquetFileFormat(page_checksum_verification=True)
    datasets[name] = pyarrow.dataset.dataset(inner, schema, checking, filesystem(paths[0])[0])
    connection.register(name, datasets[name])
    return f"FROM query_table({guarded(_quoted(name))})"


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _ngram_columns(order: int) -> str:
    words = word_columns(order)
    ngram, prefix = (" || ' ' || ".join(part) or "''" for part in (words, words[:-1]))
    return f"{order} AS n, {ngram} AS ngram, {prefix} AS prefix, {words[-1]} AS word"


def _padded(source: str, order: int, longest: int) -> str:
    """Every order gets the same columns, so that one macro can filter any of them."""
    words = ", ".join(word_columns(order))
    padding = "".join(f", NULL::VARCHAR AS {name}" for name in word_columns(longest)[order:])
    columns = f"{_ngram_columns(order)}, [{words}] AS tokens, *, w1 AS first_word"
    return f"SELECT {columns}{padding} FROM {source}"


def _macro_name(table: str) -> str:
    return "matching" if table == "ngrams" else f"matching_{table}"


def _matching(schema: str, table: str, longest: int) -> str:
    """A macro for the rows that match a list of tokens, in which NULL is a wildcard.

    DuckDB folds its conditions to plain comparisons, and so skips row groups.
    """
    conditions = " AND ".join(
        f"""CASE WHEN len(pattern) < {index} THEN true
            WHEN pattern[{index}] IS NULL THEN NOT words_only OR is_word({word})
            ELSE fits({word}, pattern[{index}], ignore_case := ignore_case) END"""
        for index, word in enumerate(word_columns(longest), 1)
    )
    name = _macro_name(table)
    return f"""
        CREATE MACRO {schema}.{name}(pattern, words_only := false, ignore_case := false) AS TABLE
        SELECT * EXCLUDE ({", ".join(word_columns(longest))})
        FROM query_table('padded.{schema}_{table}' || len(pattern)) WHERE {conditions}
    """


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        message = str(error)
        if "CRC checksum verification failed" in message:
            for tables, files in reversed(list(_paged)):
                parallel_each(tables.check_afresh, files if tables.is_current else [], 1)
        elif " is damaged: " in message:
            message = message.removeprefix("Invalid Input Error: ")
        raise TallygramError(message) from error
