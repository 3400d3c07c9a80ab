"""Stupid backoff and MLE straight from a store's counts, with no build and at any size."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tallygram.arrays import F64, I64
from tallygram.errors import TallygramError, check_range
from tallygram.model.from_store.count_sampler import CountSampler
from tallygram.model.query.predictor import (
    Gap,
    Neighbours,
    Prediction,
    Predictor,
    TextScorer,
    TokenRows,
    TokenScores,
)
from tallygram.model.smoothing.registry import Options, checked_options, chosen
from tallygram.store.finder import Continuations, Finder
from tallygram.store.longest_matches import DirectScoring
from tallygram.store.rows import MAX_ORDER
from tallygram.store.unigrams import commonest_words
from tallygram.text.strings import Strings
from tallygram.text.tokenizers import google
from tallygram.text.tokenizers.scanner import Tokens
from tallygram.text.vocabulary import BOS, EOS, MISSING, UNK, Interner, Vocabulary

# Rarer words are proposed only after a history that they have been seen with.
MOST_PROPOSED = 500_000
_SPECIAL = BOS, EOS, UNK
_BOS_ID, _EOS_ID, _UNK_ID = range(3)


class _Unigrams(NamedTuple):
    vocabulary: Vocabulary  # starts with the three special words
    counts: I64
    log10: F64


class _Counts:
    """What is read once from one generation of the store."""

    def __init__(self, finder: Finder, charge: float, unknown_count: int) -> None:
        self.finder, self.tables = finder, finder.tables
        manifest = self.tables.manifest
        self.special = finder.counts(Strings.of(_SPECIAL), np.arange(3), 1)
        tokens = max(manifest.totals.tokens, manifest.sums["ngrams1"])
        self.total = max(tokens - self.special[_BOS_ID], 1)
        uses = np.array([manifest.uses(BOS), manifest.uses(EOS), False])
        # Google's tables have no rows for the markers themselves.
        self.special[uses & (self.special == 0)] = manifest.totals.sentences
        self.total = max(self.total, self.special[_EOS_ID])
        self.sampler: CountSampler | None = None
        markers = np.column_stack([finder.marker_ids, self.special])
        settings = charge, unknown_count, float(self.total), markers, manifest.orders_disagree
        self.scorings = [DirectScoring(top, *settings) for top in range(MAX_ORDER + 1)]

    @cached_property
    def unigrams(self) -> _Unigrams:
        words, counts = commonest_words(self.finder.unigrams(), MOST_PROPOSED, _SPECIAL)
        vocabulary = Vocabulary.of(Strings.joined([Strings.of(_SPECIAL), words]))
        counts = np.concatenate([self.special, counts]).clip(self.scorings[0].least)
        with np.errstate(divide="ignore"):
            return _Unigrams(vocabulary, counts, np.log10(counts / self.total))

    def total_of(self, history: list[str], following: I64) -> float:
        """The history's own count takes in continuations that were cut."""
        own = 0 if self.tables.manifest.whole else self.finder.count(history)
        return float(max(own, following.sum(dtype=np.float64)))


class DirectModel(Predictor):
    is_normalised = False

    def __init__(self, store: Any, smoothing: str, order: int | None, options: Options) -> None:
        """`store` is open, and its `current` finder changes when text is appended."""
        self._store, self._method, finder = store, chosen(smoothing), store.current.finder
        if self._method.step_charge is None:
            label = self._method.label
            raise TallygramError(f"{label} cannot be answered from look-ups; build a model")
        manifest = finder.tables.manifest
        order = manifest.order if order is None else check_range("order", order, 1, MAX_ORDER)
        finder.tables.check_model_order(order)
        self.tokenizer, self.order, self.smoothing = manifest.model_tokenizer, order, smoothing
        self.uses_bos, self.uses_eos = manifest.uses(BOS), manifest.uses(EOS)
        self._options = self._method.own(checked_options(options))
        self._charge = self._method.step_charge(self._options)
        self._counts = self._latest_counts()

    @property
    def checksum(self) -> str:
        return str(self._store.manifest.generation)

    @property
    def is_instant(self) -> bool:
        return self._store.current.finder.is_instant

    def _fresh(self) -> _Counts:
        if self._store.current.finder is not (counts := self._counts).finder:
            counts = self._counts = self._latest_counts()
        return counts

    def _latest_counts(self) -> _Counts:
        settings = self._charge, self._method.unknown_count
        return self._store.on_latest(lambda current: _Counts(current.finder, *settings))

    def score(self, tokens: Tokens, bos: bool, eos: bool) -> TokenScores:
        given = tokens, bos and self.uses_bos, eos and self.uses_eos
        scores = self._across_swaps(lambda s: s.finder.scores(*given, s.scorings[self.order]))
        return TokenScores(*scores)

    def predict(self, context: list[str]) -> Prediction:
        return self._across_swaps(lambda store: self._predict(store, context, Interner()))

    def neighbours(self, gap: Gap) -> Neighbours:
        return self._across_swaps(lambda store: self._neighbours(store, *self.gap_sides(gap)))

    def _neighbours(self, store: _Counts, left: list[str], right: list[str]) -> Neighbours:
        """With no back-offs, only an n-gram that goes on into the right side ties a word."""
        left, right = self._history(store, left), self._history(store, right)
        # In closed counts, every such n-gram holds the bigram.
        longest = min(2, self.order) if store.tables.manifest.closed else self.order
        found = [
            store.finder.continuations(left[len(left) - before :], right[:after])
            for after in range(1, min(len(right), longest - 1) + 1)
            for before in range(min(len(left), longest - 1 - after) + 1)
        ]
        tied = Strings.joined([Strings.of([]), *(words.take(ids) for words, ids, _ in found)])
        rare = Interner()
        places = np.unique(_places(store.unigrams.vocabulary, rare, tied))
        words, log10, _ = self._predict(store, left, rare)
        return Neighbours(words, log10, np.zeros_like(log10), places)

    def _across_swaps(self, call: Callable[[_Counts], Any]) -> Any:
        return self._store.on_latest(lambda _: call(self._fresh()))

    def token_scorer(self) -> TextScorer[TokenRows]:
        as_batch, tokenizer = super().token_scorer(), self.tokenizer
        if tokenizer.definition:
            return as_batch

        def score(text: bytes, bos: bool, eos: bool) -> TokenRows:
            store, spaced = self._fresh(), text
            if not tokenizer.is_scanned:
                spaced = google.spaced(text.decode(), tokenizer.language, tokenizer.rules).encode()
            try:
                log10, matched, unknown = store.finder.text_scores(
                    spaced, bos and self.uses_bos, eos and self.uses_eos, store.scorings[self.order]
                )
            except TallygramError:  # perhaps the store was replaced meanwhile
                return as_batch(text, bos, eos)
            return zip(log10.tolist(), matched.tolist(), unknown.tolist(), strict=True)

        return score

    def _history(self, store: _Counts, context: list[str]) -> list[str]:
        history = context[max(len(context) - self.order + 1, 0) :]
        if not store.tables.manifest.closed:
            return history
        counts = store.finder.counts(Strings.of(history), np.arange(len(history)), 1).tolist()
        return [w if n or w in _SPECIAL else UNK for w, n in zip(history, counts, strict=True)]

    def _draw(self, context: list[str], most: int, temperature: float, state: I64) -> list[str]:
        if temperature < 1e-3:  # the weights would be too sharp to propose by
            return []
        return self._across_swaps(lambda s: self._drawn(s, context, most, temperature, state))

    def _drawn(
        self, store: _Counts, context: list[str], most: int, temperature: float, state: I64
    ) -> list[str]:
        barred = {BOS, UNK} if self.uses_eos else {BOS, UNK, EOS}
        if (sampler := store.sampler) is None or sampler.temperature != temperature:
            vocabulary, counts, _ = store.unigrams
            ids = np.arange(len(counts), dtype=np.int32)
            unigrams = Continuations(vocabulary.words, ids, counts.copy())
            unigrams.counts[[_SPECIAL.index(word) for word in barred]] = 0
            sampler = store.sampler = CountSampler(
                store.finder, store.total_of, unigrams, float(store.total), temperature
            )
        history, words = self._history(store, context), list[str]()
        while len(words) < most and EOS not in words[-1:]:
            if (word := sampler.draw(history, self._charge, barred, state)) is None:
                break
            words.append(word)
            history = [*history, word][len(history) + 1 >= self.order :]
        store.finder.check_unchanged()
        return words

    def _predict(self, store: _Counts, context: list[str], rare: Interner) -> Prediction:
        """Words beyond the commonest are added to `rare`, and listed after those."""
        history = self._history(store, context)
        vocabulary, _, log10 = store.unigrams
        log10 = np.pad(log10, (0, rare.size), constant_values=-np.inf)
        log10 += len(history) * self._charge if history else 0
        for length in range(1, len(history) + 1):
            prefix = history[-length:]
            words, ids, counts = store.finder.continuations(prefix)
            if len(counts) == 0:
                continue
            following, total = words.take(ids), store.total_of(prefix, counts)
            places = _places(vocabulary, rare, following)
            if rare.size:
                log10 = np.pad(log10, (0, len(vocabulary.words) + rare.size - len(log10)))
            steps = len(history) - length
            log10[places] = np.log10(counts / total) + (steps * self._charge if steps else 0)
        store.finder.check_unchanged()
        log10[[_BOS_ID, _BOS_ID if self.uses_eos else _EOS_ID]] = -np.inf
        choices = Strings.joined([vocabulary.words, rare.words]) if rare.size else vocabulary.words
        return Prediction(choices, log10.astype(np.float32), _UNK_ID)

    def knows(self, word: str) -> bool:
        if word in _SPECIAL:
            return word != UNK and bool(self._fresh().special[_SPECIAL.index(word)])
        return self._across_swaps(lambda store: store.finder.count([word]) > 0)

    def _backoffs(self, context: list[str]) -> list[float]:
        return [self._charge] * self.order

    def info(self) -> dict[str, Any]:
        manifest = self._fresh().tables.manifest
        sizes = [manifest.rows(f"ngrams{order}") for order in range(1, self.order + 1)]
        return {"ngrams": sizes, "vocabulary": sizes[0], **self._options}


def _places(common: Vocabulary, rare: Interner, words: Strings) -> np.ndarray:
    """Where each word is listed. One that is not common is added to the rare."""
    places = common.find(words)
    if len(missing := np.flatnonzero(places == MISSING)):
        places[missing] = len(common.words) + rare.add(words.take(missing))
    return places
