"""Linear interpolation of back-off models into one.

The mixture has every row of every model and its suffixes, each with the weighted sum of the
models' probabilities, and back-offs that make each history's distribution add up to one. A model
gives nothing to a word that only the others know.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from tallygram.arrays import F32, F64, I32
from tallygram.building.backoffs import linear, normalising_backoffs, predicted
from tallygram.building.estimation import LOG_ZERO
from tallygram.columns.blocks import Column, Readable, Workspace, joined, mapped
from tallygram.columns.windows import gather
from tallygram.errors import TallygramError
from tallygram.model.file.container import ModelFile
from tallygram.model.query.levels import extend, last_word_scores, levels_of
from tallygram.model.query.predictor import Predictor
from tallygram.model.trie.assembly import Assembly
from tallygram.model.trie.count_tables import stored_vocabulary
from tallygram.model.trie.families import inherited
from tallygram.model.trie.scored_levels import Scored
from tallygram.text.strings import Strings
from tallygram.text.tokenizers.scanner import Tokens
from tallygram.text.vocabulary import BOS, MISSING

_MOST_ROUNDS = 500
_SETTLED = 1e-6


class _Part(NamedTuple):
    """What one model makes of the mixture's rows of one order."""

    model: ModelFile
    own_ids: I32  # for each of the mixture's words, the model's id or MISSING
    rows: Readable  # the model's row, or NO_ROW
    scores: Column


class Mixture:
    def __init__(
        self, models: Sequence[ModelFile], weights: Sequence[float], space: Workspace
    ) -> None:
        self._models, self._weights, self._space = models, weights, space
        self.vocabulary = stored_vocabulary(space, self._all_words())
        self._bos = self.vocabulary.find(Strings.of([BOS]))[0]
        words = self.vocabulary.words
        self._own_ids = [self._translation(words, model.vocabulary.find) for model in models]

    def levels(self) -> Iterator[Scored]:
        """Each row is scored from its parent and its suffix, so it costs one search in a model."""
        space, assembly = self._space, self._union()
        suffixes, above = assembly.add_suffixes(), assembly.levels[0]
        parts = [
            self._unigrams(*pair, above.words)
            for pair in zip(self._models, self._own_ids, strict=True)
        ]
        probabilities = self._mixed(above.words, parts, is_first=True)
        for order, node in enumerate(assembly.levels[1:], 2):
            assert above.offsets is not None
            shorter = suffixes.pop(0)
            parts = [self._extended(p, order, above.offsets, node.words, shorter) for p in parts]
            own, lower = self._mixed(node.words, parts), gather(space, probabilities, shorter)
            rows = (predicted(column, node.words, self._bos) for column in (own, lower))
            backoffs = normalising_backoffs(space, above.offsets, *rows)
            del lower, shorter
            yield Scored(above.words, probabilities, backoffs, above.offsets, has_suffixes=True)
            above, probabilities = node, own
        yield Scored(above.words, probabilities, None, None, has_suffixes=True)

    def _union(self) -> Assembly:
        space, assembly = self._space, Assembly(self._space, len(self.vocabulary.words), [], None)
        tries = [self._trie(model) for model in self._models]
        # For each model, the mixture's row for each of its rows of the order before.
        rows = [trie[0].words for trie in tries]
        for depth in range(1, max(map(len, tries))):
            pairs = [pair for pair in zip(tries, rows, strict=True) if depth < len(pair[0])]
            tries = [trie for trie, _ in pairs]
            parents = [inherited(space, cast(Readable, t[depth - 1].offsets), r) for t, r in pairs]
            words = [space.computed(trie[depth].words, np.int32) for trie in tries]
            assembly.add_children(joined(*parents), joined(*words))
            rows = [
                assembly.children(depth, parent, word) if depth + 1 < len(trie) else word
                for trie, parent, word in zip(tries, parents, words, strict=True)
            ]
        return assembly

    def _all_words(self) -> Iterator[Strings]:
        for index, model in enumerate(self._models):
            for block in self._space.blocks(len(model.vocabulary.words)):
                words = model.vocabulary.words.slice(*block)
                for earlier in self._models[:index]:
                    words = words.take(np.flatnonzero(earlier.vocabulary.find(words) == MISSING))
                yield words

    def _translation(self, words: Strings, find: Callable[[Strings], I32]) -> I32:
        ids = self._space.zeros(len(words), np.int32)
        for start, end in self._space.blocks(len(words)):
            ids[start:end] = find(words.slice(start, end))
        return ids

    def _trie(self, model: ModelFile) -> list[Scored]:
        """The model's levels, in the mixture's word ids."""
        ids = self._translation(model.vocabulary.words, self.vocabulary.find)
        return [replace(v, words=mapped(ids.take, v.words)) for v in levels_of(model, model.order)]

    def _unigrams(self, model: ModelFile, own_ids: I32, words: Readable) -> _Part:
        rows = mapped(partial(_as_known, model, own_ids), words)
        scores = mapped(lambda ids: last_word_scores(model, [ids]), rows)
        return _Part(model, own_ids, rows, self._space.computed(scores, np.float32))

    def _extended(
        self, part: _Part, order: int, offsets: Column, words: Readable, shorter: Readable
    ) -> _Part:
        space, known = self._space, partial(_as_known, part.model, part.own_ids)
        histories = inherited(space, offsets, part.rows)
        lower = gather(space, part.scores, shorter)
        rows, scores = Column(space, np.int64), Column(space, np.float32)

        def score(block: tuple[int, int]) -> None:
            found, values = histories.read(*block).astype(np.int64), lower.read(*block).copy()
            extend(part.model, order - 1, found, known(words.read(*block)), values)
            rows.put(block[0], found)
            scores.put(block[0], values)

        space.each(score, space.blocks(words.size))
        return part._replace(rows=rows, scores=scores)

    def _mixed(self, words: Readable, parts: list[_Part], is_first: bool = False) -> Column:
        def mix(ids: I32, *scores: F32) -> F64:
            total = np.zeros(len(ids))
            for part, own, weight in zip(parts, scores, self._weights, strict=True):
                total += weight * linear(own) * (part.own_ids.take(ids) != MISSING)
            if is_first:
                total[ids == self._bos] = 1
            return np.log10(np.clip(total, 10**LOG_ZERO, 1))

        return self._space.computed(mapped(mix, words, *(p.scores for p in parts)), np.float32)


def _as_known(model: ModelFile, own_ids: I32, words: I32) -> I32:
    ids = own_ids.take(words)
    return np.where(ids == MISSING, np.int32(model.unk), ids)


def check_mixable(name: str, part: Predictor, first: Predictor) -> None:
    if not part.tokenizer.gives_same_tokens(first.tokenizer):
        raise TallygramError(
            f"{name} has a different tokenizer ({part.tokenizer}, against {first.tokenizer}); "
            "train them with the same options, or if their tokens do agree, relabel one with "
            "`tallygram build --tokenizer`"
        )
    if (part.uses_bos, part.uses_eos) != (first.uses_bos, first.uses_eos):
        raise TallygramError(
            f"{name} uses other sentence markers than the first model; build both with <s> and "
            "</s>, or both with --no-eos"
        )


def fitted_weights(models: Sequence[Predictor], held_out: Iterable[Tokens]) -> list[float]:
    """The weights that make the held-out text likeliest, by expectation-maximisation."""
    batches = [np.empty((len(models), 0))]
    for tokens in held_out:
        scores = [model.score(tokens, True, True) for model in models]
        unknown, bounds = np.array([s.unknown for s in scores]), scores[0].bounds
        probabilities = linear(np.array([s.log10 for s in scores])) * (
            ~unknown | unknown.all(axis=0)
        )
        unscored = [bounds[1:] - 1, *[bounds[:-1]] * models[0].uses_bos]
        batches.append(np.delete(probabilities, np.concatenate(unscored), axis=1))
    probabilities = np.concatenate(batches, axis=1)
    probabilities = probabilities[:, probabilities.sum(axis=0) > 0]
    if probabilities.size == 0:
        raise TallygramError("the text to tune on is empty")
    weights = np.full(len(models), 1 / len(models))
    for _ in range(_MOST_ROUNDS):
        before = weights
        weights = before * (probabilities / (before @ probabilities)).mean(axis=1)
        if np.abs(weights - before).max() < _SETTLED:
            break
    return (weights / weights.sum()).tolist()
