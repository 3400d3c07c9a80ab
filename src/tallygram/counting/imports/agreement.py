"""Looks for an n-gram that is outweighed by those that extend it, as lists from two corpora have.

It follows only the commonest n-grams, so it takes little time in a store of any size.
"""

import heapq
from collections import Counter
from collections.abc import Iterator

import numpy as np

from tallygram.store.finder import Finder
from tallygram.store.unigrams import commonest_words

_FOLLOWED = 100


def disagreement(finder: Finder) -> str | None:
    """The first one found, in words. An n-gram with no row is a hole, and not counted."""
    for ngram, own, side, longer in _sums(finder):
        if 0 < own < longer:
            return (
                f"{' '.join(ngram)[:80]!r} has a count of {own:,}, but {len(ngram) + 1}-grams "
                f"that {side} with it add up to {longer:,}"
            )
    return None


def _sums(finder: Finder) -> Iterator[tuple[tuple[str, ...], int, str, int]]:
    orders = finder.tables.manifest.orders
    if orders[:2] != [1, 2]:
        return
    words, counts = commonest_words(finder.unigrams(), _FOLLOWED, [])
    followed = list[tuple[int, tuple[str, ...]]](
        zip(counts.tolist(), zip(words.tolist()), strict=True)
    )
    for order, held in enumerate(orders[1:], 2):
        longer = []
        for own, history in sorted(followed, reverse=True) if order == held else ():
            words, ids, counts = finder.continuations(history)
            yield history, own, "begin", sum(counts.tolist())
            best = np.argsort(-counts, kind="stable")[:_FOLLOWED]
            longer += [(int(counts[row]), (*history, words[ids[row]])) for row in best]
        followed, endings = heapq.nlargest(_FOLLOWED, longer), Counter[tuple[str, ...]]()
        for count, ngram in followed:
            endings[ngram[1:]] += count
        for ending, total in endings.most_common():
            yield ending, finder.count(ending), "end", total
