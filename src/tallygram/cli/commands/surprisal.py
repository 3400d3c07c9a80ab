"""The command that gives each word's surprisal."""

from collections.abc import Iterator
from typing import Any

import click

from tallygram.cli import options
from tallygram.cli.commands.use_models import load
from tallygram.cli.options import flag, given
from tallygram.cli.results import deliver
from tallygram.cli.rows import Row, print_rows


@click.command()
@options.model
@click.argument("file", default="-")
@options.choice("--split", "sentences lines", "Where context restarts. Default: as trained.")
@flag("--no-bos", "Do not take the text as the start of a sentence.")
@click.option("--join-rows", metavar="COLUMN", help="Read rows with one value here as one text.")
@options.rows
@options.results
def surprisal(style: str, output: str | None, force: bool | None, **settings: Any) -> None:
    """Give each word's surprisal, in bits.

    FILE, or standard input, has a text on each line, or is a table whose other columns are kept.
    A word is what lies between spaces, and its surprisal is the sum over its tokens.
    """
    model = load(settings)
    batches = model.surprisal_file(**given(settings))
    if output:
        deliver(_Streamed(batches), style, output, force)
    else:
        print_rows(batches.schema.names, map(_rows, batches), style)


def _rows(batch: Any) -> list[Row]:
    return list(zip(*(column.to_pylist() for column in batch.columns), strict=True))


class _Streamed:
    """What `deliver` asks of a relation. DuckDB would hide the errors that reading raises."""

    def __init__(self, batches: Any) -> None:
        self._batches = batches
        self.columns, self.types = batches.schema.names, batches.schema.types

    def iter_rows(self) -> Iterator[Row]:
        return (row for batch in self._batches for row in _rows(batch))

    def to_arrow_reader(self, _rows: int) -> Any:
        return self._batches
