"""The command that gives each word's surprisal."""

from typing import Any

import click

from tallygram.cli import options
from tallygram.cli.commands.use_models import load
from tallygram.cli.options import flag, given
from tallygram.cli.results import Streamed, deliver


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
    deliver(Streamed(model.surprisal_file(**given(settings))), style, output, force)
