"""`embed`, which learns word vectors from a store."""

import os
from typing import Protocol

import numpy as np

from tallygram.arrays import I64
from tallygram.errors import TallygramError, check_range
from tallygram.execution.budget import Budget
from tallygram.execution.progress import progress_bar
from tallygram.files.paths import absolute, display_name
from tallygram.options import PathLike
from tallygram.store.batch_folders import open_store
from tallygram.store.tables import Tables
from tallygram.store.unigrams import commonest_words, unigrams
from tallygram.text.strings import Strings
from tallygram.text.vocabulary import BOS, EOS
from tallygram.vectors import skip_gram, word2vec
from tallygram.vectors.pairs import Learning, kept_shares, read_pairs
from tallygram.vectors.space import Vectors

_WIDEST_DEFAULT_WINDOW = 4
_BYTES_PER_PAIR = 16
_BYTES_PER_SPELLING = 200
_READER_BYTES = 64 << 20
# Huge counts say no more than their proportions do, so they must not make an epoch huge.
_MOST_DRAWS_PER_PAIR = 8


class _OpenStore(Protocol):
    path: str


def embed(
    store: _OpenStore | PathLike,
    output: PathLike | None = None,
    *,
    dimensions: int = 100,
    window: int | None = None,
    min_count: int = 5,
    max_words: int | None = None,
    epochs: int = 5,
    negative: int = 5,
    sample: float = 1e-4,
    seed: int = 0,
    memory: int | str | None = None,
    workers: int | None = None,
    force: bool = False,
    progress: bool = False,
) -> Vectors:
    """Learn skip-gram vectors from a store's counts, and write them if `output` is given.

    `window` is 4, or as wide as the store's orders allow. With one worker, the same seed gives the
    same vectors.
    """
    check_range("dimensions", dimensions, 1, 4096)
    check_range("min-count", min_count, 1, 1 << 62)
    check_range("epochs", epochs, 1, 10_000)
    check_range("negative", negative, 1, 100)
    check_range("seed", seed, 0)
    if not 0 <= sample <= 1:
        raise TallygramError(f"sample must be from 0 to 1, not {sample}")
    budget, random = Budget.of(memory, workers), np.random.default_rng(seed)
    tables = open_store(store if isinstance(store, str | os.PathLike) else store.path)
    window = _window(tables, window)
    if output is not None:
        word2vec.check_output(absolute(output), force)

    word_bytes = skip_gram.bytes_per_word(dimensions) + _BYTES_PER_SPELLING
    words, counts = _vocabulary(tables, min_count, max_words, budget.usable // 2 // word_bytes)
    readers = max(min(budget.workers, budget.usable // 4 // _READER_BYTES), 1)
    spare = budget.usable - len(words) * word_bytes - readers * _READER_BYTES
    rows = sum(tables.manifest.rows(f"ngrams{order}") for order in range(2, window + 2))
    shares, most = kept_shares(counts, sample), min(spare // _BYTES_PER_PAIR, 1 << 30)
    how = Learning(dimensions, window, negative, budget.workers, random)
    with progress_bar("Reading pairs", rows, "rows", progress) as advance:
        pairs = read_pairs(tables, words, shares, most, how._replace(workers=readers), advance)
    if not pairs.weights.any():
        raise TallygramError(
            f"{display_name(tables.folder)} has no two words near each other that occur "
            f"{min_count} times or more; lower --min-count, or count more text"
        )
    weight = float(pairs.weights.sum(dtype=np.float64))
    draws = epochs * int(min(max(weight, len(pairs.keys)), _MOST_DRAWS_PER_PAIR * len(pairs.keys)))
    with progress_bar("Learning", draws, "pairs", progress) as advance:
        matrix = skip_gram.learn(pairs, counts, draws, how, advance)
    vectors = Vectors(words.tolist(), matrix)
    if output is not None:
        word2vec.write(output, vectors.words, matrix, force)
    return vectors


def _window(tables: Tables, window: int | None) -> int:
    """Imported counts may lack some orders, and a window needs all up to its own."""
    orders = tables.manifest.orders
    missing = next(order for order in range(1, len(orders) + 2) if order not in orders)
    widest, lack = missing - 2, f"{display_name(tables.folder)} has no {missing}-grams"
    if widest < 1:
        raise TallygramError(f"vectors need 1-grams and 2-grams, but {lack}; count or import both")
    if window is None:
        return min(widest, _WIDEST_DEFAULT_WINDOW)
    check_range("window", window, 1)
    if window > widest:
        raise TallygramError(
            f"a window of {window} needs every order up to {window + 1}, but {lack}; "
            f"give --window {widest}, or count or import more orders"
        )
    return window


def _vocabulary(
    tables: Tables, min_count: int, max_words: int | None, room: int
) -> tuple[Strings, I64]:
    if max_words is not None:
        check_range("max-words", max_words, 1)
    most = min(max_words or room + 1, room + 1)
    words, counts = commonest_words(unigrams(tables), most, [BOS, EOS], min_count)
    if len(words) > room:
        raise TallygramError(
            f"there is memory for the vectors of {room:,} words, but more occur {min_count} times; "
            "give --max-words, a higher --min-count or more --memory"
        )
    order = np.argsort(-counts, kind="stable")
    return words.take(order), counts[order]
