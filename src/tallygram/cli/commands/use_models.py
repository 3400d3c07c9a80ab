"""Commands that use a model."""

from collections.abc import Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import click

import tallygram
from tallygram.cli import neural_options, options
from tallygram.cli.cells import cell
from tallygram.cli.options import flag, given
from tallygram.cli.rows import (
    Row,
    amount,
    print_columns,
    print_rows,
    summarise,
)
from tallygram.files.paths import absolute
from tallygram.kinds import Kind, kind_of
from tallygram.model.smoothing.registry import OPTIONS

if TYPE_CHECKING:
    from tallygram.api.model import Model

_model = options.group(options.model, options.attached_tokenizer)
_no_bos = flag("--no-bos", "Do not take the text as the start of a sentence.")
_no_eos = flag("--no-eos", "Do not score the end of the sentence.")
_ranking = options.group(
    click.option("--top", type=int, metavar="N", help="How many; 0 for all. Default: 10."),
    click.option(
        "--starts-with", metavar="TEXT", help="Only words, or pieces, whose text begins so."
    ),
)


def load(settings: dict[str, Any]) -> "Model":
    return tallygram.load(settings.pop("model"), **_model_choices(settings))


def _model_choices(settings: dict[str, Any]) -> dict[str, Any]:
    """Takes the options that choose a model out of `settings`."""
    names = "smoothing", "order", "tokenizer", *OPTIONS
    return given({name: settings.pop(name, None) for name in names})


@click.command()
@_model
@click.argument("file", default="-")
@flag("--words", "Add each token's score and the length of the n-gram that matched.")
@click.option("--context", metavar="TEXT", help="Score each line as going on from this.")
@_no_bos
@_no_eos
@options.rows
@options.workers
@options.output_format
def score(style: str, words: bool | None, **settings: Any) -> None:
    """Score each line of FILE, or of standard input, in log10.

    In a table it scores each row's text, and keeps the other columns.
    """
    from tallygram.cli.token_details import as_json, as_text
    from tallygram.model.query.line_scores import score_lines
    from tallygram.text.inputs.text_rows import free_name

    model, own = load(settings), ["log10", "tokens", "oov", *["words"] * bool(words)]
    detail = None if not words else as_json if style == "json" else as_text
    batches = score_lines(model.predictor, **given(settings), detail=detail)
    first = list(islice(batches, 1))
    others = [free_name(name, own) for batch in first for name in batch.other_names]
    print_columns([*own, *others], (batch.columns for batch in chain(first, batches)), style)


@click.command()
@_model
@click.argument("inputs", metavar="[FILE]...", nargs=-1)
@options.stored_split
@options.files
@options.workers
@neural_options.interpolating
@options.output_format
def perplexity(inputs: tuple[str, ...], style: str, **settings: Any) -> None:
    """Measure perplexity over all the tokens of FILE, or of standard input."""
    model = load(settings)
    other = settings.pop("interpolate", None)
    mixing = given({name: settings.pop(name, None) for name in ("weight", "tune")})
    if other:
        from tallygram.neural import interpolate

        model = interpolate(model, tallygram.load(other), **mixing)
    elif mixing:
        raise click.UsageError("--weight and --tune go with --interpolate")
    result = model.evaluate_files(inputs or "-", **given(settings))
    print_rows(result._fields, [[result]], style)


@click.command("next")
@_model
@click.argument("context", default="")
@_ranking
@_no_bos
@options.output_format
def next_words(style: str, **settings: Any) -> None:
    """List the likeliest words after CONTEXT."""
    model = load(settings)
    _print_words(["word", "probability"], model.next_words(**given(settings)), model, style)


@click.command()
@_model
@click.argument("text")
@click.option("--candidates", metavar="A,B", help="Rank only these words or phrases.")
@_ranking
@flag("--words-only", "Leave out punctuation.")
@_no_bos
@_no_eos
@options.output_format
def fill(style: str, **settings: Any) -> None:
    """Rank the words for the * in TEXT, by the probability of the whole."""
    model = load(settings)
    rows, columns = model.fill(**given(settings)), ["word", "probability", "log10"]
    _print_words(columns, rows, model if settings["candidates"] is None else None, style)


def _print_words(columns: list[str], rows: Sequence[Row], of: "Model | None", style: str) -> None:
    """A subword model's pieces are shown as text too."""
    if of and of.tokenizer.definition:
        columns, rows = [*columns, "text"], [(*row, of.token_text(row[0])) for row in rows]
    print_rows(columns, [rows], style)


@click.command()
@_model
@click.argument("prompt", default="")
@click.option("--sentences", type=int, metavar="N", help="How many, one to a line. Default: 1.")
@click.option("--max-tokens", type=int, metavar="N", help="For each sentence. Default: 200.")
@click.option("--seed", type=int, help="The same seed gives the same text.")
@click.option("--temperature", type=float, help="0 takes the likeliest word. Default: 1.")
@click.option("--top-k", type=int, metavar="K", help="Draw from the K likeliest words.")
@click.option("--top-p", type=float, metavar="P", help="Draw from the likeliest share P.")
@_no_bos
@options.output_format
def generate(style: str, **settings: Any) -> None:
    """Continue PROMPT with sampled text."""
    model = load(settings)
    text = model.generate(**given(settings), separator="\n")
    if style == "table":
        click.echo("\n".join(map(cell, text.split("\n"))))
    else:
        print_rows(["text"], [[(line,) for line in text.split("\n")]], style)


@click.command("filter")
@_model
@click.argument("inputs", metavar="INPUT...", nargs=-1)
@options.output("OUT")
@click.option("--max-perplexity", type=float, metavar="X", help="Drop documents above this.")
@click.option("--min-perplexity", type=float, metavar="X", help="Drop documents below this.")
@click.option("--keep", metavar="SHARE", help="Keep the best of all the documents, as in 33%.")
@click.option(
    "--buckets", metavar="N", help="Mark N equal parts, or cut at 30%,60%; bucket 1 is the best."
)
@click.option("--against", metavar="GENERAL", help="Rank by cross-entropy, less this model's.")
@click.option("--max-difference", type=float, metavar="BITS", help="Drop documents above this.")
@flag("--ccnet", "Normalise and score as datatrove's CCNet recipe does.")
@click.option("--overlap", metavar="INDEX", help="Mark documents that share a span with this.")
@click.option("--min-tokens", type=int, metavar="N", help="The shortest such span. Default: 13.")
@flag("--drop-overlap", "Drop those documents instead.")
@click.option("--column", metavar="NAME", help="For the new value. Default: perplexity.")
@click.option("--shard", metavar="I/N", help="Take every Nth file, from the Ith; I starts at 0.")
@options.stored_split
@options.files
@options.workers
@options.cluster
def filter_(inputs: tuple[str, ...], **settings: Any) -> None:
    """Add each document's perplexity to a corpus, and drop some.

    INPUT is JSON Lines, Parquet or lines of text. One file gives the file OUT. A folder or
    several files give the folder OUT, in which finished files are skipped. With --overlap, MODEL
    may be left out.
    """
    choices, first, model = _model_choices(settings), settings.pop("model"), None
    texts = Kind.OTHER, Kind.FOLDER, Kind.COUNTS, Kind.VECTORS
    if settings["overlap"] and kind_of(absolute(first)) in texts:
        if choices:
            raise click.UsageError(f"--{min(choices)} applies to a MODEL")
        inputs = first, *inputs
    elif inputs:
        model = tallygram.load(first, **choices)
    else:
        raise click.UsageError("give a MODEL, and then the INPUT to filter")
    if settings["against"]:
        settings["against"] = tallygram.load(settings["against"], **choices)
    done = tallygram.filter(model, inputs, **given(settings), progress=True)
    if done.unscored_files:
        summary = (
            f"this shard is scored, but the others have {amount(done.unscored_files, 'files')} to "
            "score, so nothing is written yet. When all have finished, run each again."
        )
    else:
        summary = f"kept {done.kept:,} of {done.documents:,} documents."
    if done.overlapping:
        summary += f" Overlap with {settings['overlap']}: {amount(done.overlapping, 'documents')}"
        summary += ", named in .NAME.tallygram-overlaps" * (settings["output"] != "-") + "."
    if done.skipped_files:
        summary += f" Skipped {amount(done.skipped_files, 'finished files')}."
    summarise(f"{settings['output']}: {summary}")
