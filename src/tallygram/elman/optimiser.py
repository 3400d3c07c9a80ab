"""Gradient descent under JAX, from a stream of ids to weights.

A stream is sequences end to end, with a BOUNDARY before each and after the last. Each epoch
shuffles the sequences and deals them into lanes, which are read a window at a time. So every
step has the same shape and is compiled once, and no time goes on padding.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tallygram.arrays import F32, F64, I32, offsets_of
from tallygram.elman import network
from tallygram.elman.network import BOUNDARY, Weights
from tallygram.errors import TallygramError, check_range, import_extra, note
from tallygram.execution.progress import progress_bar

# Gradients flow back through one window; the state itself carries on to the next.
WINDOW = 16
MOST_LANES = 64
# The softmax's denominator is estimated from this many words in each step.
CANDIDATES = 768
# A small corpus gets fewer lanes, so that an epoch still has about this many steps.
_LEAST_STEPS = 100
_PATIENCE = 2
_WEIGHT_DECAY = 0.1
_EMBEDDING_SCALE = 0.1


@dataclass(frozen=True)
class Hyperparameters:
    dimensions: int = 128
    hidden: int = 256
    epochs: int = 8
    learning_rate: float = 0.004
    dropout: float = 0.15
    seed: int = 0

    def __post_init__(self) -> None:
        check_range("dimensions", self.dimensions, 1, 4096)
        check_range("hidden", self.hidden, 1, 4096)
        check_range("epochs", self.epochs, 1)
        check_range("seed", self.seed, 0)
        if not 0 < self.learning_rate <= 1:
            raise TallygramError(
                f"learning-rate must be above 0 and at most 1, not {self.learning_rate}"
            )
        if not 0 <= self.dropout < 1:
            raise TallygramError(f"dropout must be 0 or more and below 1, not {self.dropout}")


class Minibatch(NamedTuple):
    ids: I32  # (WINDOW + 1, lanes): each is the target of the one before
    candidates: I32
    log_chances: F32  # of each candidate's being drawn
    input_mask: F32  # dropout, scaled
    output_mask: F32


def initial_weights(counts: F64, settings: Hyperparameters) -> Weights:
    """A network that starts out close to the unigram model."""
    random = np.random.default_rng(settings.seed)
    dimensions, hidden = settings.dimensions, settings.hidden
    scales = {
        "embeddings": _EMBEDDING_SCALE,
        "input": dimensions**-0.5,
        "recurrent": 0.5 * hidden**-0.5,
        "projection": hidden**-0.5,
    }
    arrays = {
        name: random.normal(0, scales.get(name, 0), shape)
        for name, shape in network.shapes(len(counts), dimensions, hidden).items()
    }
    arrays["word_bias"] = np.log(counts / counts.sum())
    return Weights(**{name: array.astype(np.float32) for name, array in arrays.items()})


def fit(
    weights: Weights,
    counts: F64,
    stream: I32,
    validation: I32,
    settings: Hyperparameters,
    progress: bool,
) -> tuple[Weights, list[float]]:
    """The weights of the epoch that did best on `validation`, and each epoch's perplexity."""
    optax = import_extra("optax", "neural")
    random = np.random.default_rng([settings.seed, 1])
    lanes = min(max(len(stream) // (WINDOW * _LEAST_STEPS), 1), MOST_LANES)
    steps = math.ceil(len(stream) / (WINDOW * lanes))
    rate = optax.linear_schedule(settings.learning_rate, 0, steps * settings.epochs)
    is_matrix = Weights._make(array.ndim > 1 for array in weights)
    optimiser = optax.chain(
        optax.clip_by_global_norm(1.0),
        optax.adamw(rate, weight_decay=_WEIGHT_DECAY, mask=is_matrix),
    )
    descend, moments, chances = _descent(optimiser), optimiser.init(weights), draw_chances(counts)
    best, perplexities = weights, list[float]()
    for epoch in range(1, settings.epochs + 1):
        states, label = network.blank_states(weights, lanes), f"Epoch {epoch}/{settings.epochs}"
        with progress_bar(label, steps * WINDOW * lanes, " tokens", progress) as advance:
            for ids in windows(shuffled(stream, random), lanes, steps):
                batch = _batch(ids, chances, settings, random)
                weights, moments, states = descend(weights, moments, states, batch)
                states.block_until_ready()  # or the bar runs ahead
                advance(WINDOW * lanes)
        current = Weights(*map(np.array, weights))
        perplexities.append(perplexity(current, validation))
        if not math.isfinite(perplexities[-1]):
            raise TallygramError("training diverged; give a lower --learning-rate")
        note(f"{label}: validation perplexity {perplexities[-1]:.1f}")
        best_epoch = int(np.argmin(perplexities)) + 1
        if best_epoch == epoch:
            best = current
        elif epoch - best_epoch >= _PATIENCE:
            note(f"Stopping early, and keeping epoch {best_epoch}.")
            break
    return best, perplexities


def perplexity(weights: Weights, stream: I32) -> float:
    boundaries = np.flatnonzero(stream == BOUNDARY)
    with np.errstate(all="ignore"):
        log10 = network.score_sequences(weights, stream, boundaries[:-1], boundaries[1:] + 1)
        return float(10 ** (-log10.sum(dtype=np.float64) / (len(stream) - 1)))


def shuffled(stream: I32, random: np.random.Generator) -> I32:
    """The sequences in a new order, each after its BOUNDARY, to be read as a ring."""
    boundaries = np.flatnonzero(stream == BOUNDARY)
    order = random.permutation(len(boundaries) - 1)
    lengths = np.diff(boundaries)[order]
    shifts = boundaries[order] - offsets_of(lengths)[:-1]
    return stream[np.repeat(shifts, lengths) + np.arange(len(stream) - 1)]


def windows(ring: I32, lanes: int, steps: int) -> Iterator[I32]:
    places = np.arange(WINDOW + 1)[:, None] + np.arange(lanes) * steps * WINDOW
    for step in range(steps):
        yield ring.take(places + step * WINDOW, mode="wrap")


def draw_chances(counts: F64) -> F64:
    """Each word's chance of being a candidate: 1 for the commonest, and CANDIDATES in all."""
    chances, shares = np.ones(len(counts)), counts**0.75
    is_rare = np.full(len(counts), len(counts) > CANDIDATES)
    while is_rare.any():
        room = CANDIDATES - np.count_nonzero(~is_rare)
        chances[is_rare] = shares[is_rare] * room / shares[is_rare].sum()
        if chances.max() <= 1:
            break
        is_rare &= chances < 1
        chances[~is_rare] = 1
    return chances


def draw_candidates(chances: F64, random: np.random.Generator) -> I32:
    """Systematic sampling: a fixed number of distinct words, each with exactly its chance."""
    order = random.permutation(len(chances)).astype(np.int32)
    points = np.arange(min(len(chances), CANDIDATES)) + random.random()
    return order.take(np.cumsum(chances[order]).searchsorted(points, "right"), mode="clip")


def _batch(
    ids: I32, chances: F64, settings: Hyperparameters, random: np.random.Generator
) -> Minibatch:
    def mask(width: int) -> F32:
        is_kept = random.random((WINDOW, ids.shape[1], width), np.float32) >= settings.dropout
        return is_kept * np.float32(1 / (1 - settings.dropout))

    candidates = draw_candidates(chances, random)
    log_chances = np.log(chances[candidates]).astype(np.float32)
    return Minibatch(ids, candidates, log_chances, mask(settings.dimensions), mask(settings.hidden))


def loss(weights: Weights, states: Any, batch: Minibatch) -> tuple[Any, Any]:
    """The mean cross-entropy of a window, and the states at its end.

    Dividing each candidate's term by its chance makes the estimate of the denominator unbiased.
    With no more words than CANDIDATES it is exact.
    """
    jax = import_extra("jax", "neural")
    jnp = jax.numpy

    def step(states: Any, inputs: tuple[Any, Any]) -> tuple[Any, Any]:
        stimuli, carries_on = inputs
        states = network.advance(weights, states * carries_on[:, None], stimuli, jnp.tanh)
        return states, states

    # One look-up for all three uses, as each would have a gradient the size of the whole table.
    rows = weights.embeddings[jnp.concatenate([batch.ids.ravel(), batch.candidates])]
    embedded, rivals = rows[: batch.ids.size].reshape(*batch.ids.shape, -1), rows[batch.ids.size :]
    stimuli = network.stimulus(weights, embedded[:-1] * batch.input_mask)
    states, history = jax.lax.scan(step, states, (stimuli, batch.ids[:-1] != BOUNDARY))
    targets = batch.ids[1:].ravel()
    outputs = (history * batch.output_mask).reshape(len(targets), -1) @ weights.projection
    own = (outputs * embedded[1:].reshape(outputs.shape)).sum(axis=1) + weights.word_bias[targets]
    others = outputs @ rivals.T + weights.word_bias[batch.candidates] - batch.log_chances
    others = jnp.where(targets[:, None] == batch.candidates, -1e9, others)
    return (jnp.logaddexp(own, jax.nn.logsumexp(others, axis=1)) - own).mean(), states


def _descent(optimiser: Any) -> Callable[[Weights, Any, Any, Minibatch], tuple[Weights, Any, Any]]:
    jax, optax = import_extra("jax", "neural"), import_extra("optax", "neural")

    def descend(
        weights: Weights, moments: Any, states: Any, batch: Minibatch
    ) -> tuple[Any, Any, Any]:
        gradients, states = jax.grad(loss, has_aux=True)(weights, states, batch)
        updates, moments = optimiser.update(gradients, moments, weights)
        return optax.apply_updates(weights, updates), moments, states

    return jax.jit(descend, donate_argnums=(0, 1))
