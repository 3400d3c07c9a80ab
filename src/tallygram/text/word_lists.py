"""Reads a list of words to keep."""

import os
from collections.abc import Iterable

from tallygram.errors import TallygramError
from tallygram.runtime.files import PathLike
from tallygram.text.decoding import read_text
from tallygram.text.strings import Strings
from tallygram.text.tokenizer import Tokenizer


def read_word_list(source: PathLike | Iterable[str], tokenizer: Tokenizer) -> Strings:
    """Words between white space, in the case and Unicode form that the tokenizer gives."""
    texts = [read_text(os.fspath(source))] if isinstance(source, str | os.PathLike) else [*source]
    if tokenizer.name == "words":
        texts = [text + " " + text.replace("’", "'") * ("’" in text) for text in texts]
    normalised = Strings.of(map(tokenizer.normalise, texts))
    words = Tokenizer("whitespace").scan(normalised).words
    if len(words) == 0:
        raise TallygramError("the vocabulary lists no words")
    return words
