"""Finds the document that holds a position of the indexed text, and that document's name.

A document is a whole text file, or one record of JSON, Parquet, CSV or TSV. They are numbered from
0 in the order read, empty and null records included, so that a record's number is its own.
"""

from typing import NamedTuple

import numpy as np

from tallygram.arrays import I64
from tallygram.errors import TallygramError
from tallygram.text.inputs.sources import Patterns
from tallygram.text.strings import Strings


class SourceFiles(NamedTuple):
    names: Strings
    first_documents: I64
    has_records: np.ndarray


class IndexedDocuments(NamedTuple):
    sources: SourceFiles
    # Where each document starts, counting through all the shards; and where the last one ends.
    first_tokens: I64
    end: int

    def at_each(self, positions: I64) -> I64:
        return self.first_tokens.searchsorted(positions, "right") - 1

    def extents(self, documents: I64) -> tuple[I64, I64]:
        ends = self.first_tokens.take(documents + 1, mode="clip")
        ends[documents + 1 == len(self.first_tokens)] = self.end
        return self.first_tokens[documents], ends

    def where(self, condition: str) -> I64:
        """The documents that `file=GLOB` names, matched as --include is."""
        column, _, glob = condition.partition("=")
        if column.strip() != "file" or not glob:
            raise TallygramError(
                f"these documents have only their files' names, so write --where 'file=Hardy*' and "
                f"not {condition!r}; for other columns, count with --metadata and --index"
            )
        patterns, sources = Patterns.of(glob.strip(), ()), self.sources
        is_named = [patterns.allow(name, is_archive=False) for name in sources.names.tolist()]
        if not any(is_named):
            raise TallygramError(f"no file matches {glob!r}; the first is {sources.names[0]}")
        sizes = np.diff(sources.first_documents, append=len(self.first_tokens))
        return np.flatnonzero(np.repeat(is_named, sizes))

    def names(self, documents: I64) -> tuple[Strings, I64]:
        """Each one's file, and which record of that file it is, from 1; or 0 for a whole file."""
        names, first_documents, has_records = self.sources
        sources = first_documents.searchsorted(documents, "right") - 1
        records = documents - first_documents[sources] + 1
        return names.take(sources), records * has_records[sources]
