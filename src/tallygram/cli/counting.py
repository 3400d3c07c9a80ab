"""Commands that make a store."""

import time
from typing import TYPE_CHECKING, Any

import click

import tallygram
from tallygram.cli import options
from tallygram.cli.options import given
from tallygram.cli.printing import summarise

if TYPE_CHECKING:
    from tallygram.api.store import Store


@click.command()
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@options.output("STORE")
@options.order
@options.reading
@options.min_count
@options.flag("--append", "Add to the store, skipping files that it has already counted.")
@options.resources
@options.cluster
def count(**settings: Any) -> None:
    """Count the n-grams of text into a store.

    INPUT is a file, a folder, a glob, an s3:// or gs:// address, or - for standard input. Files
    may be text, JSON Lines, Parquet, CSV, TSV, zip or tar, and compressed with gz, bz2, xz or zst.
    """
    started = time.monotonic()
    _summarise(tallygram.count(**given(settings), progress=True), settings["output"], started)


@click.command()
@click.argument("stores", metavar="STORE...", nargs=-1, required=True)
@options.output("STORE")
@click.option("--order", type=int, metavar="N", help="Longest n-gram. Default: the stores' own.")
@options.min_count
@options.resources
@options.cluster
def merge(**settings: Any) -> None:
    """Add stores together."""
    started = time.monotonic()
    _summarise(tallygram.merge(**given(settings), progress=True), settings["output"], started)


def _summarise(store: "Store", name: str, started: float) -> None:
    from tallygram.runtime.budget import format_size

    info = store.info()
    held = [f"{info[what]:,} {what}" for what in ("words", "sentences", "documents") if info[what]]
    skipped = f" Skipped {info['null_texts']:,} null texts." if info["null_texts"] else ""
    summarise(
        f"{name}: {sum(info['ngrams']):,} n-grams up to order {info['order']}"
        f"{' from ' * bool(held)}{', '.join(held)} "
        f"({format_size(info['bytes'])}, {time.monotonic() - started:.1f} s).{skipped}"
    )


COMMANDS = [count, merge]
