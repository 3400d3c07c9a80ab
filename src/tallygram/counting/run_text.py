"""Joins neighbouring pieces into one text with one vocabulary, from which a run is made."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tallygram.arrays import I32, I64, Out, offsets_of
from tallygram.counting.chunks import PieceArrays, TextPiece
from tallygram.counting.scratch import mapped_arrays
from tallygram.execution.tasks import parallel_map
from tallygram.kernels.intrinsics import unsigned
from tallygram.kernels.jit import kernel
from tallygram.text.strings import Strings
from tallygram.text.vocabulary import unite

_WORDS_PER_THREAD = 50_000


@dataclass(frozen=True)
class RunPlan:
    pieces: list[TextPiece]
    order: int
    # The tokens after the last piece, which complete its last n-grams.
    following: list[str]
    # Negative names for the first and the last document, if other runs have some of them, or 0.
    cut_documents: tuple[int, int]


class Stretch(NamedTuple):
    """A piece's place in the text. `words` and `counts` are indexed by its own ids plus 1."""

    start: int
    own_ids: I32
    words: I32  # the ids in the text's vocabulary
    counts: I64


class Documents(NamedTuple):
    """Document d ends at position `ends[d]`, and comes at place `ranks[d]` when sorted by part.

    The other arrays are in that order. A row may count together the documents of one `kind`:
    those of a part, except that each one with a name stands alone.
    """

    ends: I64
    ranks: I64
    parts: I32
    names: I64
    kinds: I64


class RunText(NamedTuple):
    words: Strings
    # An id of 0 ends a sequence. The last `order` belong to no stretch.
    ids: I32
    stretches: list[Stretch]
    documents: Documents | None


def joined_text(plan: RunPlan, threads: int) -> RunText:
    pieces = [PieceArrays(*mapped_arrays(piece["file"])) for piece in plan.pieces]
    following = sorted({"", *plan.following})
    vocabularies = [Strings(piece.word_bytes, piece.word_offsets) for piece in pieces]
    words, new_ids = _united([*vocabularies, Strings.of(following)], threads)
    starts = offsets_of([len(piece.ids) for piece in pieces]).tolist()
    ids = np.zeros(starts[-1] + plan.order, np.int32)
    for position, word in enumerate(plan.following, starts[-1]):
        ids[position] = new_ids[-1][following.index(word)]

    def renumbered(number: int) -> Stretch:
        piece, start = pieces[number], starts[number]
        table = np.append(np.int32(0), new_ids[number].take(piece.ranks))
        stretch = Stretch(start, piece.ids, table, np.zeros(len(table), np.int64))
        _renumber(piece.ids, table, ids[start:], stretch.counts)
        return stretch

    stretches = list(parallel_map(renumbered, range(len(pieces)), threads))
    has_parts = any(piece["documents"] for piece in plan.pieces)
    return RunText(words, ids, stretches, _documents(plan, pieces, starts) if has_parts else None)


def _united(vocabularies: list[Strings], threads: int) -> tuple[Strings, list[I32]]:
    """`unite`, with a stretch of the alphabet for each thread."""
    largest = max(vocabularies, key=len)
    count = min(threads, sum(map(len, vocabularies)) // _WORDS_PER_THREAD + 1)
    edges = [largest.raw(len(largest) * number // count) for number in range(1, count)]
    cuts = [
        [0, *(bisect_left(range(len(words)), edge, key=words.raw) for edge in edges), len(words)]
        for words in vocabularies
    ]

    def united(n: int) -> tuple[Strings, list[I32]]:
        return unite([w.slice(c[n], c[n + 1]) for w, c in zip(vocabularies, cuts, strict=True)])

    words, new_ids = zip(*parallel_map(united, range(count), threads), strict=True)
    firsts = offsets_of([*map(len, words)]).tolist()
    return Strings.joined(words), [
        np.concatenate([ids + first for ids, first in zip(each, firsts, strict=False)])
        for each in zip(*new_ids, strict=True)
    ]


def _documents(plan: RunPlan, pieces: list[PieceArrays], starts: list[int]) -> Documents:
    # A document that goes on in the next piece is listed there.
    goes_on = [piece["continues_document"] for piece in plan.pieces[1:]] + [False]
    numbers = [
        mapped_arrays(described["parts"])[0] if "parts" in described else piece.document_parts
        for described, piece in zip(plan.pieces, pieces, strict=True)
    ]
    listed = [
        (start + np.cumsum(piece.document_sizes[:last]), own[:last])
        for piece, own, start, cut in zip(pieces, numbers, starts, goes_on, strict=False)
        for last in [-1 if cut else None]
    ]
    ends, parts = map(np.concatenate, zip(*listed, strict=True))
    names = np.zeros(len(ends), np.int64)
    names[0] = plan.cut_documents[0]
    names[-1] = plan.cut_documents[1] or names[-1]
    order = np.lexsort((names, parts))
    parts, names, ranks = parts[order], names[order], np.empty_like(order)
    ranks[order] = np.arange(len(order))
    kinds = offsets_of((np.diff(parts) != 0) | (np.diff(names) != 0))
    return Documents(ends, ranks, parts.astype(np.int32), names, kinds)


@kernel
def _renumber(own_ids: I32, words: I32, ids: Out[I32], counts: Out[I64]) -> None:
    """A piece's id i goes into `ids` as `words[i + 1]`, and is tallied in `counts[i + 1]`."""
    for position in range(len(own_ids)):
        word = unsigned(own_ids[position] + 1)
        ids[position] = words[word]
        counts[word] += 1
