"""Makes an undated copy of a store in which every unlisted word is <unk>."""

from tallygram.counting.aggregation import aggregate, undivided
from tallygram.counting.jobs import Job
from tallygram.counting.store_runs import table_runs, whole_store_runs
from tallygram.store.manifest import Manifest
from tallygram.store.parts import TOTALS
from tallygram.store.tables import Tables
from tallygram.text.strings import Strings
from tallygram.text.vocabulary import BOS, EOS, UNK, Interner, Vocabulary

_ALWAYS = ["", BOS, EOS, UNK]


def closed_counts(tables: Tables, words: Strings, order: int, job: Job) -> Manifest:
    old, listed = tables.manifest, Interner(_ALWAYS)
    listed.add(words)
    known = Vocabulary.of(listed.words)

    def renamed(seen: Strings) -> Strings:
        return known.words.take(known.find(seen, _ALWAYS.index(UNK)))

    # Whole counts follow from the longest n-grams alone, which are far fewer rows to sum.
    if from_longest := old.whole and old.markers:
        runs = whole_store_runs(job, tables.stores, order, renamed)
    else:
        runs = table_runs(job, tables.stores, TOTALS, order, renamed=renamed)
    orders = list(range(1, order + 1))
    summed = aggregate(job, runs, job.tables(orders, from_longest))
    return undivided(old, summed, orders, job)
