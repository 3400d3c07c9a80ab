"""Commands that learn and query word vectors."""

from typing import Any

import click

from tallygram.cli import options
from tallygram.cli.options import given
from tallygram.cli.rows import amount, cost, print_rows, summarise

_top = click.option("--top", type=int, metavar="N", help="How many; 0 for all. Default: 10.")
_COLUMNS = ["word", "similarity"]


@click.command()
@click.argument("store")
@options.output("VECTORS")
@click.option("--dimensions", type=int, metavar="N", help="Of each vector. Default: 100.")
@click.option("--window", type=int, metavar="N", help="Words on each side. Default: up to 4.")
@click.option("--min-count", type=int, metavar="K", help="Leave out rarer words. Default: 5.")
@click.option("--max-words", type=int, metavar="N", help="Keep only the N commonest words.")
@click.option("--epochs", type=int, metavar="N", help="Passes over the pairs. Default: 5.")
@click.option("--negative", type=int, metavar="N", help="Negative samples a pair. Default: 5.")
@click.option("--sample", type=float, help="Play down words above this share. Default: 0.0001.")
@click.option("--seed", type=int, help="With one worker, it fixes the vectors. Default: 0.")
@options.memory
@options.workers
def embed(**settings: Any) -> None:
    """Learn word vectors from a store's counts.

    They are skip-gram vectors in word2vec's format: binary if VECTORS ends in .bin, else text.
    """
    from tallygram import vectors

    words, dimensions = vectors.embed(**given(settings), progress=True).matrix.shape
    summarise(
        f"{settings['output']}: {amount(words, 'words')} in {amount(dimensions, 'dimensions')} "
        f"{cost()}."
    )


@click.command()
@click.argument("path", metavar="VECTORS")
@click.argument("word")
@_top
@options.output_format
def similar(path: str, style: str, **query: Any) -> None:
    """List the words nearest to WORD.

    VECTORS is a word2vec file or an Elman network. Similarity is the cosine.
    """
    from tallygram import vectors

    print_rows(_COLUMNS, [vectors.load(path).similar(**given(query))], style)


@click.command()
@click.argument("path", metavar="VECTORS")
@click.argument("first")
@click.argument("second")
@click.argument("third")
@_top
@options.output_format
def analogy(path: str, style: str, **query: Any) -> None:
    """Answer: FIRST is to SECOND as THIRD is to what?

    For example, `man king woman` lists the words nearest to king - man + woman.
    """
    from tallygram import vectors

    print_rows(_COLUMNS, [vectors.load(path).analogy(**given(query))], style)
