"""Spells arrays of token ids as batches of tokens."""

from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

import numpy as np

from tallygram.arrays import I64, offsets_of
from tallygram.errors import TallygramError
from tallygram.execution.tasks import grouped
from tallygram.text.strings import Strings, as_arrow
from tallygram.text.tokenizers.scanner import Tokens
from tallygram.text.tokenizers.tokenizer import Tokenizer

_BATCH_TOKENS = 1 << 18


def tokens_of_ids(sequences: Iterable[Any], tokenizer: Tokenizer) -> Iterator[Tokens]:
    """An id is a piece of a subword tokenizer; to `whitespace`, the word of its digits."""
    if not (tokenizer.definition or tokenizer.is_literal):
        raise TallygramError(
            f"the {tokenizer.name} tokenizer has no ids; they need hf:FILE, spm:FILE or whitespace"
        )
    arrays = map(_ids_of, count(1), sequences if isinstance(sequences, Iterable) else [None])
    for batch in grouped(arrays, lambda ids: len(ids) + 1, _BATCH_TOKENS):
        ids, bounds = np.concatenate(batch), offsets_of([len(sequence) for sequence in batch])
        if tokenizer.definition:
            yield Tokens(tokenizer.pieces.named(ids), bounds)
        elif ids.min(initial=0) < 0:
            raise TallygramError(f"{ids.min()} is no token id; leave padding out")
        else:
            yield Tokens(Strings.of_arrow(as_arrow(ids).cast("large_string")), bounds)


def _ids_of(number: int, sequence: Any) -> I64:
    try:
        ids = np.asarray(sequence.as_py() if hasattr(sequence, "as_py") else sequence)
    except ValueError:  # ragged
        ids = np.asarray(None)
    if ids.ndim != 1 or (ids.size and ids.dtype.kind not in "iu"):
        raise TallygramError(
            f"item {number} is not a sequence of whole numbers; give a list of them, as "
            "[[464, 3290], [40]], or an array with a row for each"
        )
    return ids.astype(np.int64)
