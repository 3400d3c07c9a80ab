"""Lays sequences of word ids end to end as one stream, with their markers and a STOP after each."""

import re
from typing import NamedTuple

import numpy as np

from tallygram.arrays import I32, I64, Out, offsets_of
from tallygram.errors import TallygramError
from tallygram.kernels.jit import kernel
from tallygram.text.inputs.passages import Passage
from tallygram.text.tokenizers.scanner import Tokens
from tallygram.text.tokenizers.tokenizer import Tokenizer

STOP = -1
NO_MARKER = -1


class Stream(NamedTuple):
    """Sequence i, with its markers and STOP, is `ids[bounds[i] : bounds[i + 1]]`."""

    ids: I32
    bounds: I64


def marked(ids: I32, bounds: I64, bos: int, eos: int, passage: Passage | None = None) -> Stream:
    """A sequence gets no marker, and no STOP, on a side where `passage` was cut softly."""
    stream = np.empty(len(ids) + 3 * len(bounds), np.int32)
    stream_bounds = np.empty(len(bounds), np.int64)
    mark_into(ids, bounds, bos, eos, stream, stream_bounds)
    start = int(passage is not None and passage.continues and bos != NO_MARKER)
    end = stream_bounds[-1]
    if passage is not None and passage.unfinished:
        end -= 1 + (eos != NO_MARKER)
    return Stream(stream[start:end], np.clip(stream_bounds, start, end) - start)


@kernel
def mark_into(
    ids: I32, bounds: I64, bos: int, eos: int, stream: Out[I32], stream_bounds: Out[I64]
) -> None:
    """Write the `Stream` (stream, stream_bounds) of `ids`, which `bounds` cuts into sequences."""
    size = stream_bounds[0] = 0
    for sequence in range(len(bounds) - 1):
        stream[size] = bos
        size += bos != NO_MARKER
        for token in range(bounds[sequence], bounds[sequence + 1]):
            stream[size] = ids[token]
            size += 1
        stream[size] = eos
        size += eos != NO_MARKER
        stream[size] = STOP
        size += 1
        stream_bounds[sequence + 1] = size


def without_blanks(tokens: Tokens, documents: I64, tokenizer: Tokenizer) -> tuple[Tokens, I64]:
    """Drop the sequences that are not counted. `documents` bounds each document's sequences."""
    if tokenizer.keeps_blank_lines:
        return tokens, documents
    words, bounds = tokens
    lengths = np.diff(bounds)
    keep = lengths > 0
    if tokenizer.name == "chars":
        space, offsets = "▁".encode(), words.offsets[bounds]
        for index in np.flatnonzero(keep & (np.diff(offsets) == len(space) * lengths)):
            keep[index] = bool(
                words.data[offsets[index] : offsets[index + 1]].tobytes().strip(space)
            )
        if lengths[~keep].any():
            words = words.take(np.flatnonzero(np.repeat(keep, lengths)))
    return Tokens(words, offsets_of(lengths[keep])), offsets_of(keep)[documents]


def without_typed_markers(
    ids: I32, bounds: I64, bos: int, eos: int, passage: Passage, skip: bool
) -> tuple[I32, I64]:
    """Drop a "<s>" that opens a sequence and a "</s>" that closes one; refuse or `skip` others."""
    typed = np.flatnonzero((ids == bos) | (ids == eos))
    if len(typed) == 0:
        return ids, bounds
    sequence = np.searchsorted(bounds, typed, "right") - 1
    in_place = np.where(ids[typed] == bos, bounds[sequence], bounds[sequence + 1] - 1) == typed
    if not skip and not in_place.all():
        raise _misplaced(passage, int(np.argmin(in_place)))
    return np.delete(ids, typed), bounds - np.searchsorted(typed, bounds)


def _misplaced(passage: Passage, markers_before: int) -> TallygramError:
    documents = passage.documents
    found = [
        (document, match)
        for document in range(len(documents))
        for match in re.finditer(
            rb"(?i)(?<![^\0\t\n\r ])</?s>(?![^\0\t\n\r ])", documents.raw(document)
        )
    ]
    document, match = found[min(markers_before, len(found) - 1)]
    return TallygramError(
        f"{passage.origin(document, match.start())}: {match[0].decode()} is a sentence marker, "
        "but stands inside a sentence; remove it, or use --skip-markers to drop all such"
    )
