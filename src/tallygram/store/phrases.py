"""Counts phrases that are given as text or as lists of tokens.

Most text needs only the scanner. What has markers or escapes, or may be spelled otherwise in a
`google` store, is then asked for again with the tokenizer's full rules.
"""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from tallygram.arrays import I64
from tallygram.errors import TallygramError, warn
from tallygram.store.finder import NO_ORDER, Finder
from tallygram.store.manifest import Manifest
from tallygram.store.spellings import pattern_in
from tallygram.text.patterns import escaped
from tallygram.text.strings import Strings
from tallygram.text.tokenizers import google
from tallygram.text.tokenizers.normal_form import lowered
from tallygram.text.tokenizers.scanner import scan
from tallygram.text.tokenizers.tokenizer import unescaped

Phrase = str | Sequence[str]
_LISTS = list, tuple
# What Google's rules may cut elsewhere than at the spaces. It is valid RE2 too.
_MAY_BE_CUT = r"[^ -~]|[*_\\]|[^ ][^A-Za-z0-9 ]|[^A-Za-z0-9 ][^ ]|(?i:cannot)"
_may_be_cut = re.compile(_MAY_BE_CUT).search


class PhraseCounter:
    def __init__(self, finder: Finder) -> None:
        self._finder, self._manifest = finder, finder.tables.manifest
        self._tokenizer = tokenizer = self._manifest.tokenizer
        self._orders = self._manifest.orders
        self._is_google = tokenizer.name == "google"
        self._marks = [r"\*", r"\|"]
        if self._is_google:
            self._marks += [*google.MARKERS, "\0"]
        elif tokenizer.layer == "lemma":
            self._marks.append(" ")  # it may be within a lemma
        elif not tokenizer.is_literal:
            self._marks.append("s>")
        self._is_marked = re.compile("|".join(map(re.escape, self._marks))).search

    def count(self, ngram: Phrase) -> int:
        tokenizer, count = self._tokenizer, NO_ORDER
        if isinstance(ngram, _LISTS):
            if len(ngram) in self._orders:
                count, text = self._finder.count(ngram), ""
        elif isinstance(ngram, str) and not tokenizer.definition and not self._is_marked(ngram):
            if not self._is_google:
                text = tokenizer.normalise(ngram)
            else:
                text = tokenizer.lower(ngram) if tokenizer.lowercase else ngram
            try:  # noqa: SIM105, since `suppress` takes a tenth of the time
                count = self._finder.text_count(text.encode())
            except UnicodeEncodeError:
                pass
        if count == NO_ORDER or (count == 0 and self._is_google and _may_be_cut(text)):
            count = int(self._by_full_rules([ngram], 1)[0])
        if count == 0:
            warn_of_cut(self._manifest)
        return count

    def counts(self, ngrams: list[Phrase], workers: int, strict: bool = True) -> I64:
        """Unless `strict`, an n-gram of an order that the store lacks gives NO_ORDER."""
        texts = None
        with suppress(TallygramError):
            texts = Strings.of(ngrams)  # type: ignore[arg-type]
        if texts is None:
            counts = self._by_full_rules(ngrams, workers, strict)
        else:
            counts = self._of_texts(texts, workers)
            if len(again := np.flatnonzero(counts == NO_ORDER)):
                others = [ngrams[n] for n in again.tolist()]
                counts[again] = self._by_full_rules(others, workers, strict)
        if not counts.all():
            warn_of_cut(self._manifest)
        return counts

    def _of_texts(self, texts: Strings, workers: int) -> I64:
        """NO_ORDER for each that must be asked for again."""
        tokenizer, data = self._tokenizer, texts.data.tobytes()
        if self._is_google:
            spelled = lowered(texts, tokenizer.lower) if tokenizer.lowercase else texts
            tokens = scan(spelled, tokenizer.scanner)
            counts = self._finder.phrase_counts(tokens, workers)
            if len(unseen := np.flatnonzero(counts == 0)):
                counts[unseen[spelled.take(unseen).matching(_MAY_BE_CUT)]] = NO_ORDER
        else:
            counts = self._finder.phrase_counts(tokenizer.tokenize_each(texts), workers)
        for mark in self._marks:
            places = [match.start() for match in re.finditer(re.escape(mark.encode()), data)]
            counts[texts.offsets.searchsorted(places, "right") - 1] = NO_ORDER
        return counts

    def _by_full_rules(self, ngrams: list[Phrase], workers: int, strict: bool = True) -> I64:
        spelled = [self._as_spelled(n) if isinstance(n, str) else n for n in ngrams]
        phrases = self._tokenizer.phrases(spelled)
        counts = self._finder.phrase_counts(phrases, workers)
        for place in np.flatnonzero(counts == NO_ORDER)[:1].tolist() if strict else ():
            order = int(phrases.bounds[place + 1] - phrases.bounds[place])
            self._finder.tables.check_order(order, repr(ngrams[place]))
        return counts

    def _as_spelled(self, phrase: str) -> Phrase:
        """In a store of Google's tokens or of lemmas, the tokens that the store holds."""
        if not self._is_google and self._tokenizer.layer != "lemma":
            return phrase
        literal = escaped(unescaped(phrase))
        return list(filter(None, pattern_in(self._finder.tables, literal, self._finder)))


def warn_of_cut(manifest: Manifest) -> None:
    if not manifest.whole:
        least = f" of {manifest.min_count}" if manifest.min_count > 1 else ""
        warn(f'this store lacks its rare n-grams, so zero means "below the cut{least}"')
