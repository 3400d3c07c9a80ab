"""A folder of prepared stores, beside the one store that merging them gives."""

import os
from functools import partial
from pathlib import Path

import inputs
import tallygram
from harness import Bench, agree, counting, once, ours, remove, row, seconds_of, timed
from large_stores import Asked, mean_seconds

SIZES, PATIENCE = (30, 365), 3
MERGED = "the merged store"


def batches(bench: Bench) -> None:
    lines, asked = inputs.lines_of(bench.train), Asked(bench.test, 5, 0)
    for size in SIZES:
        remove("corpus", "days", "whole")
        os.mkdir("days")
        for day in range(size):
            own = lines[len(lines) * day // size : len(lines) * (day + 1) // size]
            Path(f"days/{day}.txt").write_text("\n".join([*own, ""]), "utf-8")
            tallygram.count(f"days/{day}.txt", f"corpus/{day:03}", tokenizer="whitespace")
        tallygram.prepare("corpus")
        row(f"{size} batches: `merge`", once(ours("merge", "corpus", "-o", "whole")).seconds)
        tallygram.prepare("whole")
        compare(asked)
    remove("corpus", "days", "whole", "another", "out.tgm")


def compare(asked: Asked) -> None:
    stores = [tallygram.open(path) for path in ("corpus", "whole")]
    agree("the counts", *(store.count_batch(asked.batch).sum() for store in stores), 0)
    patterns = [f"{pair} *" for pair in asked.pairs]
    for work, call, items in (
        ("`store.count`", lambda store: store.count, asked.single),
        ("`lookup` of `a b *`", lambda store: store.lookup, patterns),
        ("stupid backoff, a sentence", lambda store: store.model().score, asked.sentences),
    ):
        mine, theirs = (mean_seconds(call(store), items, PATIENCE) for store in stores)
        row(f"… {work}", mine, MERGED, theirs)
    for order in 1, 3:
        mine, theirs = seconds_of(*(partial(top, store, order) for store in stores), runs=3)
        row(f"… the `top` query, `n={order}`", mine, MERGED, theirs)
    for work, arguments in ("lookup", ["of the *"]), ("build", ["-o", "out.tgm"]):
        commands = (ours(work, path, *arguments) for path in ("corpus", "whole"))
        mine, theirs = (timed(command, "out.tgm").seconds for command in commands)
        row(f"… the `{work}` command", mine, MERGED, theirs)
    row("… counting one batch", timed(counting("days/0.txt", "another"), "another").seconds)


def top(store: tallygram.Store, order: int) -> None:
    store.query("top", n=order).fetchall()
