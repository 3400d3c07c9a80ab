"""Writes a store as `ngram TAB count` lines, as SRILM and Web 1T do, an order at a time."""

from collections.abc import Callable, Iterator
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from tallygram.arrays import spans
from tallygram.execution.progress import Advance
from tallygram.execution.tasks import parallel_map
from tallygram.store.tables import Tables, WordColumn, word_columns
from tallygram.text.strings import Strings, as_arrow

_BLOCK_ROWS = 1 << 16


def write_counts(
    tables: Tables, file: IO[bytes], compress: Callable[[Any], Any], workers: int, advance: Advance
) -> None:
    def blocks() -> Iterator[tuple[list[WordColumn], Any]]:
        for order in tables.manifest.orders:
            for group in tables.table_groups(f"ngrams{order}"):
                columns, (counts,) = tables.read(group, word_columns(order))
                for start, end in spans(group.rows, _BLOCK_ROWS):
                    yield [WordColumn(w, i[start:end]) for w, i in columns], counts[start:end]

    def format_block(block: tuple[list[WordColumn], Any]) -> tuple[Any, int]:
        columns, counts = block
        lines = joined([joined([ngram_text(columns), spelled(counts)], "\t"), ""], "\n")
        return compress(Strings.of_arrow(lines).data.data), len(counts)

    for text, rows in parallel_map(format_block, blocks(), workers):
        file.write(text)
        advance(rows)


def ngram_text(columns: list[WordColumn]) -> Any:
    return joined([column.words.arrow().take(as_arrow(column.indices)) for column in columns], " ")


def spelled(values: Any) -> Any:
    return as_arrow(values).cast(pa.large_string())


def joined(columns: list[Any], separator: str) -> Any:
    """Row by row. A column may be one str for all rows."""
    parts = [Strings.of([c]).arrow()[0] if isinstance(c, str) else c for c in [*columns, separator]]
    return pc.binary_join_element_wise(*parts)
