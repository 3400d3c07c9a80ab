"""Skip-gram with negative sampling (Mikolov et al. 2013), on pairs drawn by weight.

Each word has a vector as a word and one as a context. A step pulls a word towards a context that
it was seen with, and pushes it away from a few drawn at random. Threads share the vectors without
locks, as in word2vec.
"""

import numpy as np

from tallygram.arrays import F32, I64, Out, spans
from tallygram.execution.progress import Advance
from tallygram.execution.tasks import parallel_each
from tallygram.kernels.intrinsics import prefetch, unsigned
from tallygram.kernels.jit import inlined, kernel
from tallygram.vectors.alias_table import Urn
from tallygram.vectors.arithmetic import WIDTH, attract, dot
from tallygram.vectors.pairs import Learning, Pairs

_FIRST_RATE = 0.05
_NOISE_POWER = 0.75
_BLOCK_PAIRS = 1 << 15
# This many pairs share their negative samples, which then stay in the processor's cache.
_SHARING = 4
_LOGIT_LIMIT, _STEPS_PER_UNIT = 8, 64
_CACHE_LINE = 64


def bytes_per_word(dimensions: int) -> int:
    """Two vectors while learning, and the result."""
    return 3 * 4 * _padded(dimensions)


def learn(pairs: Pairs, counts: I64, draws: int, how: Learning, advance: Advance) -> np.ndarray:
    """A row for each word. Overwrites the pairs' weights."""
    dimensions, _, negative, workers, random = how
    size = _padded(dimensions)
    flat = _aligned_zeros(2 * len(counts) * size)
    as_word = flat.reshape(-1, 2 * size)[:, :dimensions]
    as_word[:] = random.random(as_word.shape, np.float32)
    as_word -= 0.5
    as_word *= 2 / dimensions
    seen, noise = Urn.of(pairs.weights), Urn.of(counts.astype(np.float32) ** _NOISE_POWER)
    logits = np.linspace(-_LOGIT_LIMIT, _LOGIT_LIMIT, 2 * _LOGIT_LIMIT * _STEPS_PER_UNIT + 1)
    sigmoid = (1 / (1 + np.exp(-logits))).astype(np.float32)
    offset = int(random.integers(1 << 40))

    def train(block: tuple[int, int]) -> None:
        start, end = block
        shuffler = np.random.default_rng(offset + start)
        keys = pairs.keys.take(seen.draws(offset + start, end - start))
        # Shuffled, or a pair would meet much the same negative samples each time.
        negatives = noise.draws(offset + start * negative, -(-len(keys) // _SHARING) * negative)
        shuffler.shuffle(negatives)
        rate = _FIRST_RATE * (1 - start / draws)
        _train(flat, size, keys, negatives, rate, sigmoid, np.empty(2 * negative + 2, np.float32))
        advance(end - start)

    parallel_each(train, spans(draws, min(_BLOCK_PAIRS, draws // 100 + 1)), workers)
    return as_word.copy()


def _padded(dimensions: int) -> int:
    return -(-dimensions // WIDTH) * WIDTH


def _aligned_zeros(size: int) -> F32:
    spare = np.zeros(size + _CACHE_LINE, np.float32)
    return spare[-spare.ctypes.data % _CACHE_LINE // 4 :][:size]


@inlined
def _chance(logit: float, sigmoid: F32) -> float:
    step = int((logit + np.float32(_LOGIT_LIMIT + 0.5 / _STEPS_PER_UNIT)) * _STEPS_PER_UNIT)
    return sigmoid[unsigned(min(max(step, 0), len(sigmoid) - 1))]


@kernel
def _train(
    flat: Out[F32],
    size: int,
    keys: I64,
    negatives: I64,
    rate: float,
    sigmoid: F32,
    errors: Out[F32],
) -> None:
    """Train on each pair in `keys`, in both directions, against the word ids in `negatives`.

    In `flat`, each word's two vectors are neighbours. `sigmoid` is a table; `errors` is scratch.
    """
    negative, step = len(errors) // 2 - 1, np.float32(rate)
    for index in range(len(keys)):
        coming = keys[min(index + 2, len(keys) - 1)]
        shared = index // _SHARING * negative
        for byte in range(0, 8 * size, _CACHE_LINE):
            prefetch(flat, 8 * size * (coming >> 32) + byte)
            prefetch(flat, 8 * size * (coming & 0xFFFFFFFF) + byte)
        for sample in range(index % _SHARING, negative, _SHARING):
            ahead = negatives[min(shared + negative + sample, len(negatives) - 1)]
            for byte in range(4 * size, 8 * size, _CACHE_LINE):
                prefetch(flat, 8 * size * ahead + byte)
        pair = 2 * size * (keys[index] >> 32), 2 * size * (keys[index] & 0xFFFFFFFF)
        # All the errors first, so that no product waits for the update before it.
        for side in range(2):
            word, first = pair[side], side * (negative + 1)
            errors[first] = 1 - _chance(dot(flat, size, word, pair[1 - side] + size), sigmoid)
            for sample in range(negative):
                context = 2 * size * negatives[shared + sample] + size
                errors[first + 1 + sample] = -_chance(dot(flat, size, word, context), sigmoid)
        for side in range(2):
            word, first = pair[side], side * (negative + 1)
            attract(flat, size, word, pair[1 - side] + size, step * errors[first])
            for sample in range(negative):
                context = 2 * size * negatives[shared + sample] + size
                attract(flat, size, word, context, step * errors[first + 1 + sample])
