"""Decides which documents to keep, and which fields to add to each."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tallygram.arrays import F64
from tallygram.errors import TallygramError, check_range
from tallygram.filters.quantiles import Cuts, Shares
from tallygram.options import Choosing

# For each field that marks an overlap: the part of a span that it holds, and its Arrow type.
_MARKS = {
    "overlap_tokens": ("tokens", "int64"),
    "overlap_source": ("source", "string"),
    "overlap_record": ("source_record", "int64"),
    "overlap_sentence": ("source_sentence", "int64"),
    "overlap_text": ("text", "string"),
}
PERPLEXITY = "perplexity"
_MIN_TOKENS = 13


class Verdict(NamedTuple):
    """One entry for each document."""

    # In the order of `Criteria.fields`, with None for no value.
    columns: list[list[Any]]
    is_kept: np.ndarray
    # Its longest span in the index, or None.
    spans: list[Any]

    def part(self, start: int, end: int) -> "Verdict":
        columns = [column[start:end] for column in self.columns]
        return Verdict(columns, self.is_kept[start:end], self.spans[start:end])


class ScoreLimits(NamedTuple):
    min_perplexity: float | None
    max_perplexity: float | None
    max_difference: float | None


class Criteria:
    def __init__(
        self, score: Callable[[Any], list[F64]], models: int, index: Any, given: Choosing
    ) -> None:
        """`score` gives the columns of `scores` for an Arrow column of texts, with NaN for none.

        There are no `models`, or one, or that and the general one.
        """
        self.score, self.models, self.index = score, models, index
        self.shares = Shares.of(given.get("keep"), given.get("buckets"))
        self.column, tokens = given.get("column", PERPLEXITY), given.get("min_tokens")
        self.drops_overlap = given.get("drop_overlap", False)
        if index is None and (self.drops_overlap or tokens is not None):
            raise TallygramError("--min-tokens and --drop-overlap go with --overlap")
        self.min_tokens = check_range("min-tokens", _MIN_TOKENS if tokens is None else tokens, 1)
        self.limits = ScoreLimits._make(map(given.get, ScoreLimits._fields))
        least, most, difference = self.limits
        if any(limit is not None and not limit > 0 for limit in (least, most)):
            raise TallygramError("a limit on perplexity must be a number above 0")
        if (least or 0) > (most or math.inf):
            raise TallygramError(
                "--min-perplexity is above --max-perplexity, so nothing would be kept"
            )
        if difference is not None and (self.models < 2 or math.isnan(difference)):
            raise TallygramError("--max-difference takes a number, and goes with --against")
        if not self.models and (least or most or self.shares.are_asked or self.index is None):
            raise TallygramError("give a MODEL; only --overlap works without one")

    @cached_property
    def fields(self) -> dict[str, str]:
        """Each new field's name and Arrow type."""
        others = {"cross_entropy_difference": "double"} if self.models > 1 else {}
        others |= {"bucket": "int64"} if self.shares.buckets else {}
        others |= {name: kind for name, (_, kind) in self._marks.items()}
        prefix = "" if self.column == PERPLEXITY else f"{self.column}_"
        first = {self.column: "double"} if self.models else {}
        return first | {prefix + name: kind for name, kind in others.items()}

    @property
    def _marks(self) -> dict[str, tuple[str, str]]:
        return {} if self.index is None or self.drops_overlap else _MARKS

    def scores(self, texts: Any) -> F64:
        """A row for each text: its perplexity, and then Moore and Lewis's difference in bits.

        Documents are ranked by the last column.
        """
        return np.reshape(self.score(texts), (self.models, len(texts))).T.copy()

    def verdict(self, texts: Any, scores: F64, places: np.ndarray, cuts: Cuts | None) -> Verdict:
        """`places` are the documents' numbers in the whole corpus, by which `cuts` parts ties."""
        columns: list[list[Any]] = np.where(np.isnan(scores), None, scores).T.tolist()  # type: ignore[call-overload]
        is_kept, (least, most, difference) = np.ones(len(texts), bool), self.limits
        if least or most:
            is_kept &= (scores[:, 0] >= (least or 0)) & (scores[:, 0] <= (most or math.inf))
        if difference is not None:
            is_kept &= scores[:, 1] <= difference
        if cuts and self.shares.keep:
            is_kept &= cuts.are_kept(scores[:, -1], places)
        if cuts and self.shares.buckets:
            columns.append([n or None for n in cuts.buckets(scores[:, -1], places).tolist()])
        spans: list[Any] = [None] * len(texts)
        if self.index is not None:
            found = self.index.overlap(texts, self.min_tokens, workers=1).spans
            for span in sorted(found, key=lambda span: span.tokens):
                spans[span.record - 1] = span
                is_kept[span.record - 1] &= not self.drops_overlap
        columns += [
            [span and getattr(span, part) for span in spans] for part, _ in self._marks.values()
        ]
        return Verdict(columns, is_kept, spans)
