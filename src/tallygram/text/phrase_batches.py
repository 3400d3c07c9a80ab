"""Shares out many phrases, from a list, an iterable or an Arrow column, to be counted."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tallygram.arrays import I64, spans
from tallygram.execution.budget import worker_count
from tallygram.execution.tasks import parallel_map
from tallygram.text.many_texts import check_many


def batch_counts(
    count: Callable[[list[Any]], I64], phrases: Any, workers: int | None, size: int | None = None
) -> I64:
    """`count` is given `size` phrases at a time, or all of them."""
    if isinstance(phrases, Mapping) and all(map(np.isscalar, phrases.values())):
        phrases = list(phrases)  # keyed by phrase, as a Counter is, and so no table of columns
    check_many(phrases)
    listed = phrases.to_pylist() if hasattr(phrases, "to_pylist") else list(phrases)
    threads = worker_count(workers)
    if size is None or len(listed) <= size:
        return count(listed)
    batches = (listed[start:end] for start, end in spans(len(listed), size))
    return np.concatenate(list(parallel_map(count, batches, threads)))
