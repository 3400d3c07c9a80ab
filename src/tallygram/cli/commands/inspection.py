"""Commands that show what a store or a model is, and the one that compiles the kernels."""

import sys
from dataclasses import replace
from typing import Any

import click

import tallygram
from tallygram.cli import options
from tallygram.cli.cells import cell, json_text
from tallygram.cli.options import given
from tallygram.cli.rows import print_rows
from tallygram.errors import TallygramError


@click.command()
@click.argument("path")
@options.output_format
def info(path: str, style: str) -> None:
    """Describe a store or a model."""
    facts = tallygram.info(path)
    if style == "json":
        click.echo(json_text(facts))
    elif style == "table":
        width = max(map(len, facts))
        for name, value in facts.items():
            if value is not None and value != []:
                click.echo(f"{name.replace('_', ' '):{width}}  {_readable(value)}")
    else:
        print_rows(list(facts), [[list(facts.values())]], style)


def _readable(value: Any) -> str:
    if isinstance(value, list | tuple):
        separator = " / " if any(isinstance(item, list) for item in value) else "  "
        return separator.join(map(_readable, value))
    if isinstance(value, dict):
        return ", ".join(f"{_readable(item)} {name}" for name, item in value.items())
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.4g}"
    return f"{value:,}" if isinstance(value, int) else cell(value)


@click.command()
@click.argument("path")
@options.workers
def verify(path: str, workers: int | None) -> None:
    """Check every byte of a store or a model."""
    tallygram.verify(path, workers)
    click.echo(f"{path} is intact.")


@click.command()
@click.argument("path")
@click.argument("inputs", metavar="[FILE]...", nargs=-1)
@options.attached_tokenizer
@options.stored_split
@options.files
def tokenize(path: str, inputs: tuple[str, ...], split: str | None, **reading: Any) -> None:
    """Print text as a store or a model tokenizes it."""
    from tallygram.api.paths import opened
    from tallygram.text.inputs.reader import Reader
    from tallygram.text.token_lines import tokenized_lines

    name = reading.pop("tokenizer")
    tokenizer = (tallygram.load(path, tokenizer=name) if name else opened(path)).tokenizer
    reader = Reader.of(replace(tokenizer, split=split or tokenizer.split), **given(reading))
    sys.stdout.writelines(tokenized_lines(reader, list(inputs) or ["-"]))


@click.command("compile")
@click.option("--portable", is_flag=True, help="For any CPU of this family, as an image needs.")
@options.workers
def compile_kernels(portable: bool, workers: int | None) -> None:
    """Compile every kernel now, so that no later run has to."""
    from tallygram.execution.budget import worker_count
    from tallygram.kernels.cache import can_keep_kernels, kernel_folder
    from tallygram.kernels.cache_filler import fill_cache, modules_with_kernels

    if not can_keep_kernels():
        raise TallygramError(
            "there is nowhere to keep kernels; set NUMBA_CACHE_DIR to a writable folder"
        )
    kernels = fill_cache(modules_with_kernels(), portable, worker_count(workers))
    click.echo(f"{kernels} kernels are ready in {kernel_folder()}.")
