"""Writes a dated store in the layout of Google's 2020 release."""

import gzip
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tallygram.arrays import spans
from tallygram.errors import TallygramError
from tallygram.execution.progress import Advance
from tallygram.execution.tasks import parallel_map
from tallygram.formats.counts.writer import joined, ngram_text, spelled
from tallygram.kinds import SHARDS_MARK
from tallygram.store.manifest import TableFile
from tallygram.store.tables import Tables, WordColumn, word_columns
from tallygram.text.strings import Strings, as_arrow
from tallygram.text.tokenizers import google

_BLOCK_ROWS = 1 << 16


def write_shards(tables: Tables, folder: Path, workers: int, advance: Advance) -> None:
    """One shard for each file of the year tables, and the totals of each order."""
    manifest, shards = tables.manifest, []
    if manifest.division:
        raise TallygramError(
            f"this store keeps counts by {manifest.scheme.parts}, and Google's format holds only "
            "years; "
            "count the text with just --year-column or --year-pattern, or save the view years1"
        )
    for order in manifest.orders:
        files = manifest.table(f"years{order}") + manifest.table(f"tagged{order}")
        shards += [
            (f, folder / f"{order}-{n:05}-of-{len(files):05}.gz") for n, f in enumerate(files)
        ]
        # A store has no pages.
        totals = [f"{y},{c},0,{v}\t" for n, y, c, v in manifest.year_totals if n == order]
        if totals:
            (folder / f"totalcounts-{order}").write_text(" \t" + "".join(totals), "utf-8")

    def write(shard: tuple[TableFile, Path]) -> int:
        file, path = shard
        with gzip.GzipFile(path, "wb", compresslevel=2, mtime=0) as output:
            for number, text in enumerate(_text(tables, file)):
                output.write(text[1:] if number == 0 else text)
            output.write(b"\n" * bool(file.rows))
        return file.rows

    for rows in parallel_map(write, shards, workers):
        advance(rows)
    (folder / SHARDS_MARK).touch()


def _text(tables: Tables, file: TableFile) -> Iterator[memoryview]:
    """Each n-gram is written with a line break before it, and each year with a tab."""
    previous = None
    for group in tables.groups(file):
        names = word_columns(len(group.first))
        columns, numbers = tables.read(group, names, ["year", "count", "volumes"])
        if not file.table.startswith("tagged"):
            columns = [WordColumn(_respelled(words), indices) for words, indices in columns]
        for start, end in spans(group.rows, _BLOCK_ROWS):
            ngrams = ngram_text([WordColumn(w, indices[start:end]) for w, indices in columns])
            is_new = np.any([np.diff(i[start:end], prepend=0) != 0 for _, i in columns], axis=0)
            is_new[0], previous = ngrams[0].as_py() != previous, ngrams[-1].as_py()
            flags = as_arrow(is_new.view(np.int8)).cast(pa.bool_())
            heads = pc.if_else(flags, joined(["", ngrams], "\n"), Strings.of([""]).arrow()[0])
            fields = joined([spelled(column[start:end]) for column in numbers], ",")
            yield Strings.of_arrow(joined([heads, fields], "\t")).data.data


def _respelled(words: Strings) -> Strings:
    markers = {ours: theirs for theirs, ours in google.MARKERS.items()}
    odd = words.matching(f"^</?s>$|{google.MISTAKABLE}")
    return words.rewritten(
        np.flatnonzero(odd), lambda word: markers.get(word, word + google.ESCAPE)
    )
