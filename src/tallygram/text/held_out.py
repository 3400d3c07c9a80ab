"""Reads as many tokens of held-out text as fitting a few weights needs."""

from collections.abc import Iterator

from tallygram.options import PathLike
from tallygram.text.inputs.reader import Reader
from tallygram.text.inputs.sources import as_paths
from tallygram.text.token_stream import tokenized
from tallygram.text.tokenizers.scanner import Tokens
from tallygram.text.tokenizers.tokenizer import Tokenizer

MOST_TUNING_TOKENS = 500_000


def held_out_tokens(path: PathLike, tokenizer: Tokenizer) -> Iterator[Tokens]:
    """The sequences at the start of a file, up to about MOST_TUNING_TOKENS."""
    taken = 0
    for passage in Reader(tokenizer).read_all(as_paths(path)):
        tokens = tokenized(passage, tokenizer).tokens
        yield tokens
        if (taken := taken + len(tokens.words)) >= MOST_TUNING_TOKENS:
            return
