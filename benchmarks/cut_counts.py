"""How well Kneser-Ney does from cut counts alone, beside lmplz, which prunes the whole text's."""

import os
from pathlib import Path

import inputs
import tallygram
from harness import Bench, counting, lmplz, once, remove, row
from making import kenlm_perplexity

LEAST_COUNTS = 2, 5, 40


def cut(bench: Bench) -> None:
    """Both sides keep every unigram, so that they know the same words."""
    for name, train, test in [(bench.corpus.name, bench.train, bench.test), *inputs.others(bench)]:
        remove("whole")
        once(counting(train, "whole"))
        for least in LEAST_COUNTS:
            once(lmplz(train, "pruned.arpa", "--prune", 0, least - 1))
            theirs = kenlm_perplexity("pruned.arpa", test, "excluding")
            with _cut_at(least) as store:
                mine = store.build().evaluate_files(test).perplexity_without_oov or 0
            work = f"{name}: perplexity without OOVs, from counts of {least} or more"
            row(work, mine, f"`lmplz --prune 0 {least - 1}`", theirs, "")
    remove("whole", "pruned.arpa", "rows")


def _cut_at(least: int) -> tallygram.Store:
    remove("rows")
    os.mkdir("rows")
    with tallygram.open("whole") as store:
        kept = store.sql(f"SELECT ngram, count FROM ngrams WHERE n = 1 OR count >= {least}")
        kept.write_parquet(str(Path("rows", "kept.parquet")))
    return tallygram.import_counts("rows")
