"""The `Finder` that answers from a store's prepared file."""

from collections.abc import Iterator, Sequence
from time import perf_counter

import numpy as np

from tallygram.arrays import I64, spans
from tallygram.errors import TallygramError, warn
from tallygram.files.mapped_files import reads_map
from tallygram.files.paths import display_name
from tallygram.model.from_store.count_codes import PreparedTrie
from tallygram.model.from_store.prepared_file import PreparedFile
from tallygram.model.from_store.walks import count_ngrams, count_text, fill_gap, score_in_trie
from tallygram.model.query.single_text import TextModel, ids_of_lines, ids_of_text
from tallygram.store.finder import NO_ORDER, Continuations, Finder, Scores
from tallygram.store.longest_matches import DirectScoring
from tallygram.store.parquet_search import NgramFinder
from tallygram.store.tables import Tables
from tallygram.text.markers import NO_MARKER, marked
from tallygram.text.strings import Strings, not_text
from tallygram.text.tokenizers.scanner import Tokens
from tallygram.text.vocabulary import MISSING

_WORDS_AT_ONCE = 1 << 19
# The id of a word that is in no row, where it cannot stand for <unk> either.
_NOWHERE = -2


class PreparedFinder(Finder):
    is_instant, phrases_per_task = True, 1 << 12

    def __init__(self, tables: Tables, prepared: PreparedFile) -> None:
        trie = prepared.trie
        self.tables, self.file, self.mapped = tables, trie, trie.mapped
        self._orders, self.prepared_bytes = tables.manifest.orders, len(trie.data)
        self.marker_ids = trie.bos, trie.eos, trie.unk
        self._unknown = trie.unk if tables.manifest.closed else _NOWHERE
        # As the kernels take them.
        self._scored_reader = TextModel.of(trie, trie.bos, trie.eos, self._unknown)
        self._reader = TextModel.of(trie, NO_MARKER, NO_MARKER, MISSING)
        self.trie = PreparedTrie(trie.data, trie.layouts, prepared.lists)

    def beats_sql(self, gap: int, order: int) -> bool:
        return True

    @reads_map
    def scores(self, tokens: Tokens, bos: bool, eos: bool, scoring: DirectScoring) -> Scores:
        ends = self.file.bos if bos else NO_MARKER, self.file.eos if eos else NO_MARKER
        ids = self.file.vocabulary.find(tokens.words, self._unknown)
        ids, bounds = marked(ids, tokens.bounds, *ends)
        return *score_in_trie(self.trie, scoring, ids), bounds

    def text_scores(self, text: bytes, bos: bool, eos: bool, scoring: DirectScoring) -> Scores:
        ids = ids_of_text.unchecked(self._scored_reader, text, bos, eos)
        log10, matched, unknown = score_in_trie.unchecked(self.trie, scoring, ids)
        self.mapped.check_unchanged()
        return log10[1:], matched[1:], unknown[1:]

    def check_unchanged(self) -> None:
        self.mapped.check_unchanged()

    def counts(self, tokens: Strings, starts: I64, order: int, workers: int = 1) -> I64:
        return self._between(tokens, starts, starts + order)

    def phrase_counts(self, phrases: Tokens, workers: int) -> I64:
        words, bounds = phrases
        counts = self._between(words, bounds[:-1], bounds[1:])
        counts[~np.isin(np.diff(bounds), self._orders, kind="table")] = NO_ORDER
        return counts

    @reads_map
    def _between(self, tokens: Strings, starts: I64, ends: I64) -> I64:
        counts = np.empty(len(starts), np.int64)
        count_ngrams(self.trie, self.file.vocabulary.find(tokens), starts, ends, counts)
        return counts

    def count(self, tokens: Sequence[str]) -> int:
        count, order = count_text.unchecked(_as_lines(tokens), True, self._reader, self.trie)
        self._check(count)
        return count if order == len(tokens) else super().count(tokens)

    def text_count(self, text: bytes) -> int:
        count, order = count_text.unchecked(text, False, self._reader, self.trie)
        self._check(count)
        return count if order in self._orders else NO_ORDER

    def _check(self, count: int) -> None:
        """A look at the file costs as much as the count, and a folder has many files."""
        if count < 0 or perf_counter() - self.mapped.patience >= self.mapped.next_look:
            self.mapped.check_unchanged(at_once=count < 0)

    def unigrams(self) -> Iterator[tuple[Strings, I64]]:
        words = self.file.vocabulary.words
        for start, end in spans(len(words), _WORDS_AT_ONCE):
            ids, counts = np.arange(start, end, dtype=np.int32), np.empty(end - start, np.int64)
            count_ngrams(self.trie, ids, np.arange(len(ids)), np.arange(len(ids)) + 1, counts)
            batch = words.take(ids[counts > 0]), counts[counts > 0]
            self.mapped.check_unchanged()
            yield batch

    def continuations(self, prefix: Sequence[str], suffix: Sequence[str] = ()) -> Continuations:
        vocabulary = self.file.vocabulary
        ids = ids_of_lines.unchecked(self._reader, _as_lines(tokens := [*prefix, *suffix]))
        if len(ids) != len(tokens):  # one holds a line break
            ids = vocabulary.find(Strings.of(tokens))
        assert len(ids) < self._orders[-1]
        found = fill_gap.unchecked(self.trie, ids, len(prefix))
        self.mapped.check_unchanged()
        return Continuations(vocabulary.words, *found)


def _as_lines(tokens: Sequence[str]) -> bytes:
    try:
        return "\n".join([*tokens, ""]).encode()
    except (TypeError, UnicodeEncodeError) as error:
        raise not_text(error) from None


def finder_of(tables: Tables) -> Finder:
    """Parquet gives the same answers, so a fault in the prepared file only costs time."""
    try:
        prepared = PreparedFile.open(tables)
    except TallygramError as error:
        warn(f"{_explained(error, tables)}. Until then, look-ups are slower")
        prepared = None
    return NgramFinder(tables) if prepared is None else PreparedFinder(tables, prepared)


def verify_prepared(tables: Tables) -> None:
    try:
        if prepared := PreparedFile.open(tables):
            prepared.trie.mapped.check_content(afresh=True)
    except TallygramError as error:
        raise TallygramError(_explained(error, tables)) from None


def _explained(error: TallygramError, tables: Tables) -> str:
    fault = str(error).rpartition("; ")[0] or str(error)
    return f"{fault}; delete it, or run `tallygram prepare {display_name(tables.folder)}`"
