"""Gives the surprisal of each word as it was written.

A written word is what lies between spaces. It may be several tokens, whose surprisals add up.
"""

import math
import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple, Unpack

import numpy as np

from tallygram.arrays import I64, offsets_of, ranges_of
from tallygram.errors import check_choice, warn
from tallygram.execution.budget import worker_count
from tallygram.execution.tasks import parallel_map
from tallygram.libraries import pa, pc
from tallygram.model.query.evaluation import totals
from tallygram.model.query.line_scores import warn_if_unknown
from tallygram.model.query.predictor import Predictor
from tallygram.options import RowReading
from tallygram.text.inputs.joined_rows import JoinedRows, all_rows
from tallygram.text.inputs.text_rows import TextRows, free_name, text_rows
from tallygram.text.strings import Strings, as_arrow, concatenated
from tallygram.text.tokenizers.scanner import Tokens
from tallygram.text.tokenizers.sentences import split_sentences
from tallygram.text.tokenizers.tokenizer import SPLITS, Tokenizer

_WORDS_IN_A_ROW_OF_ONE = 1.1  # a few are such as "New York"
_SPACES = "\0\t\n\r "
_IS_SPACE = np.isin(range(256), list(_SPACES.encode()))
_WRAPPERS = re.compile(r"^\s*<s>\s*|\s*</s>\s*$")


class Surprisal(NamedTuple):
    """`line` is the text's number, and `position` the word's within it, both from 1."""

    line: int
    position: int
    word: str
    surprisal: float  # in bits
    matched: int  # the shortest n-gram that any of its tokens was scored by
    unknown: bool


def surprisals(predictor: Predictor, texts: Strings, split: str | None, bos: bool) -> list[Any]:
    """The columns of `Surprisal`."""
    tokenizer = predictor.tokenizer
    check_choice("split", split := split or tokenizer.split, SPLITS)
    sentences, bounds = texts, np.arange(len(texts) + 1)
    if split in ("auto", "sentences"):
        sentences, bounds = split_sentences(texts, tokenizer.language)
    written = _written_words(sentences)
    words, sentences = (
        written.words,
        Strings(written.words.data, written.words.offsets[written.bounds]),
    )
    tokens = tokenizer.tokenize_each(sentences)
    scores, lengths = predictor.score(tokens, bos, False), np.diff(tokens.bounds)
    places = ranges_of(scores.bounds[:-1] + (bos and predictor.uses_bos), lengths)
    edges = offsets_of(_token_counts(written, lengths, tokenizer))
    matched, has_tokens = np.zeros(len(edges) - 1, np.int64), edges[:-1] < edges[1:]
    matched[has_tokens] = np.minimum.reduceat(scores.matched[places], edges[:-1][has_tokens])
    firsts = written.bounds[bounds]
    lines = np.arange(len(texts)).repeat(np.diff(firsts))
    return [
        lines + 1,
        np.arange(len(lines)) - firsts[lines] + 1,
        Strings.of_arrow(pc.ascii_ltrim(words.arrow(), _SPACES)),
        0 - totals(scores.log10[places], edges, np.float64) / math.log10(2),
        matched,
        totals(scores.unknown[places], edges, np.int64) > 0,
    ]


def _written_words(sentences: Strings) -> Tokens:
    """Each has the spaces that come before it."""
    wrapped = np.flatnonzero(sentences.matching("s>"))
    sentences = sentences.rewritten(wrapped, lambda text: _WRAPPERS.sub("", text))
    sentences = Strings.of_arrow(pc.ascii_rtrim(sentences.arrow(), _SPACES))
    is_space, is_edge = _IS_SPACE.take(sentences.data), np.zeros(len(sentences.data) + 1, bool)
    is_edge[1:-1] = is_space[1:] & ~is_space[:-1]
    is_edge[sentences.offsets] = True
    offsets = np.flatnonzero(is_edge)
    return Tokens(Strings(sentences.data, offsets), offsets.searchsorted(sentences.offsets))


def _token_counts(written: Tokens, lengths: I64, tokenizer: Tokenizer) -> I64:
    """For each word: how many more tokens the text has with it. `lengths` are the sentences'."""

    def sizes(texts: Strings) -> I64:
        return np.diff(tokenizer.tokenize_each(texts).bounds)

    (words, bounds), nexts = written, np.arange(len(written.words) + 1)
    nexts[bounds] = len(words)
    following = Strings.joined([words, Strings.of([""])]).take(nexts[1:])
    counts = sizes(concatenated(words, following)) - sizes(following)
    is_odd = totals(counts, bounds, np.int64) != lengths
    # A tokenizer whose pieces span words needs the whole sentence.
    for number in np.flatnonzero(is_odd | (totals(counts < 0, bounds, np.int64) > 0)):
        sentence = words.slice(bounds[number], bounds[number + 1]).tolist()
        ends = np.maximum.accumulate(sizes(Strings.of(accumulate(sentence))))
        counts[bounds[number] : bounds[number + 1]] = np.diff(
            ends.clip(0, lengths[number]), prepend=0
        )
    return counts


def surprisal_batches(
    predictor: Predictor,
    path: str,
    split: str | None,
    bos: bool,
    join_rows: str | None,
    **reading: Unpack[RowReading],
) -> Iterator[Any]:
    """Arrow record batches, at least one, of a table's other columns and then `Surprisal`'s."""

    def scored(rows: TextRows) -> tuple[TextRows, I64, list[Any]]:
        if join_rows is None:
            columns = surprisals(predictor, rows.texts, split, bos)
            return rows, columns[0] - 1, columns
        joined = JoinedRows.of(rows, join_rows, path)
        return rows, *joined.by_row(surprisals(predictor, joined.texts, split, bos))

    lines = words = unknown = 0
    with text_rows(path, predictor.tokenizer, **reading) as (batches, is_pipe):
        whole, threads = batches if join_rows is None else all_rows(batches), worker_count(None)
        for rows, owners, columns in parallel_map(scored, whole, 1 if is_pipe else threads):
            yield _batch(rows, owners, columns, lines)
            lines, words = lines + len(rows.texts), words + len(columns[-1])
            unknown += int(columns[-1].sum())
    if not lines:
        columns = surprisals(predictor, Strings.of([]), split, bos)
        yield _batch(TextRows(Strings.of([]), {}), columns[0], columns, 0)
    elif join_rows is None and 1 < words <= lines * _WORDS_IN_A_ROW_OF_ONE:
        warn(
            "the rows hold one word each, so every word was scored without its context; if they "
            "are running text, name the column that tells the texts apart with --join-rows"
        )
    warn_if_unknown(predictor.tokenizer, unknown, words)


def _batch(rows: TextRows, owners: I64, columns: list[Any], lines_before: int) -> Any:
    """`owners` has the row of each word."""
    lines, positions, words, bits, matched, unknown = columns
    arrays = [
        *(cells.take(as_arrow(owners)) for cells in rows.others.values()),
        as_arrow(lines + lines_before),
        as_arrow(positions),
        words.arrow(),
        as_arrow(bits),
        as_arrow(matched),
        as_arrow(unknown.view(np.int8)).cast(pa.bool_()),
    ]
    own = list(Surprisal._fields)
    return pa.RecordBatch.from_arrays(arrays, [free_name(n, own) for n in rows.others] + own)
