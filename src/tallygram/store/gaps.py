"""`lookup` without SQL, for a pattern with at most one wildcard."""

from collections.abc import Sequence

import numpy as np

from tallygram.arrays import I64
from tallygram.store.finder import Continuations, Finder
from tallygram.store.tables import are_words
from tallygram.text.patterns import is_token

# An n-gram, its count, and its count per million words if the store knows how many there were.
LookupRow = tuple[str, int, float | None]


def can_find(finder: Finder, tokens: Sequence[str | None]) -> bool:
    gaps = [place for place, token in enumerate(tokens) if not is_token(token)]
    if len(gaps) != 1:
        return not gaps
    return tokens[gaps[0]] is None and finder.beats_sql(gaps[0], len(tokens))


def found_rows(
    finder: Finder, tokens: list[str | None], top: int | None, words_only: bool
) -> list[LookupRow]:
    """Commonest first, and ties in the order of their text."""
    words = [token for token in tokens if token is not None]
    if None not in tokens:
        pairs = [(" ".join(words), count)] if (count := finder.count(words)) else []
    else:
        prefix, suffix = words[: tokens.index(None)], words[tokens.index(None) :]
        found = finder.continuations(prefix, suffix)
        if words_only:
            is_word = are_words(
                found.words.take(found.ids), finder.tables.manifest.tokenizer.non_words
            )
            found = Continuations(found.words, found.ids[is_word], found.counts[is_word])
        best = _best(found.counts, top, with_ties=bool(suffix))
        pairs = [
            (" ".join([*prefix, found.words[word], *suffix]), count)
            for word, count in zip(
                found.ids[best].tolist(), found.counts[best].tolist(), strict=True
            )
        ]
        finder.check_unchanged()
        pairs = sorted(pairs, key=lambda pair: (-pair[1], pair[0]))[:top]
    total = finder.tables.manifest.totals.words
    return [(ngram, count, 1e6 * count / total if total else None) for ngram, count in pairs]


def _best(counts: I64, top: int | None, with_ties: bool) -> I64:
    """Of equal counts the first win, unless words follow, which may change their order."""
    if top is None or top >= len(counts):
        return np.arange(len(counts))
    least = np.partition(counts, -top)[-top]
    above, tied = np.flatnonzero(counts > least), np.flatnonzero(counts == least)
    return np.concatenate([above, tied if with_ties else tied[: top - len(above)]])
