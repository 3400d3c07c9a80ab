"""Writes the tokens of files as lines of text."""

from collections.abc import Iterator
from itertools import pairwise

from tallygram.text.inputs.reader import Reader
from tallygram.text.token_stream import tokenized


def tokenized_lines(reader: Reader, inputs: list[str]) -> Iterator[str]:
    """The text as the counter sees it: a sequence to a line, with spaces between tokens."""
    for passage in reader.read_all(inputs):
        tokens = tokenized(passage, reader.tokenizer).tokens
        words = tokens.words.tolist()
        lines = [" ".join(words[start:end]) for start, end in pairwise(tokens.bounds.tolist())]
        if lines:
            yield "\n".join(lines) + (" " if passage.unfinished else "\n")
