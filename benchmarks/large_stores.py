"""Times look-ups in a store, straight from Parquet and after `prepare`, and prints Markdown.

    python benchmarks/large_stores.py STORE test.txt [--sqlite] [--kneser-ney] [--no-prepare]

The text is held out, with a sentence to a line and spaces between tokens. No phrase is asked for
twice, and each figure is a mean. The store's prepared file is deleted and made again. Scratch files
go in the current folder.
"""

import argparse
import random
import sqlite3
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import tallygram
from harness import agree, heading, once, ours, remove, row, size_of

BATCH = 10_000
WORK = "`count`", f"`count_batch` of {BATCH:,}, each", "`lookup` of `a b *`"


class Asked:
    """Distinct queries for each kind of work, and others with which to compile its kernels."""

    def __init__(self, text: Path, order: int, seed: int) -> None:
        generator = random.Random(seed)
        lines = [line for line in text.read_text("utf-8").splitlines() if len(line.split()) > 5]
        generator.shuffle(lines)
        self.sentences, runs = lines[:300], [line.split() for line in lines[300:]]

        def phrases(lengths: Sequence[int], count: int) -> list[str]:
            found: dict[str, None] = {}
            for words in runs * 8:
                length = generator.choice(lengths)
                start = generator.randrange(len(words) - length + 1)
                # Plain words, which every tokenizer leaves as they are.
                if "".join(chosen := words[start : start + length]).isalpha():
                    found[" ".join(chosen)] = None
            return [phrase for phrase in found if "cannot" not in phrase.lower()][:count]

        mixed, self.pairs = phrases(range(2, min(order, 5) + 1), 2 * BATCH), phrases([2], 2000)
        generator.shuffle(mixed)
        self.batch, self.single = mixed[:BATCH], mixed[BATCH:]


def mean_seconds(call: Callable[[Any], Any], items: Sequence[Any], patience: float) -> float:
    """The first two items are not timed. It stops early when `patience` seconds have gone."""
    for item in items[:2]:
        call(item)
    done, started = 0, time.perf_counter()
    for item in items[2:]:
        call(item)
        done += 1
        if time.perf_counter() - started > patience:
            break
    return (time.perf_counter() - started) / done


def look_ups(path: str, asked: Asked, patience: float) -> dict[str, float]:
    """Each kind of work opens the store afresh, so that none gains from another's cache."""

    def mean(work: Callable[[Any], Callable[[Any], Any]], items: Sequence[Any]) -> float:
        with tallygram.open(path) as store:
            return mean_seconds(work(store), items, patience)

    batches = [asked.single[:50], asked.single[50:100], asked.batch]
    seconds = {
        WORK[0]: mean(lambda store: store.count, asked.single),
        "… of a list of tokens": mean(lambda store: store.count, [*map(str.split, asked.single)]),
        WORK[1]: mean(lambda store: store.count_batch, batches) / len(asked.batch),
        WORK[2]: mean(lambda store: store.lookup, [f"{pair} *" for pair in asked.pairs]),
        "Stupid backoff, a sentence": mean(lambda store: store.model().score, asked.sentences),
    }
    with tallygram.open(path) as store:
        model, texts = store.model(), list[str]()

        def generate(seed: int) -> None:
            texts.append(model.generate(seed=seed, max_tokens=40))

        each = mean_seconds(generate, range(300), patience)
        tokens = sum(len(model.tokenize(text)) + 1 for text in texts[2:])
        seconds["`generate`, a token"] = each * len(texts[2:]) / tokens
        is_dated = bool(store.info()["years"])
    patterns = [f"* {pair}" for pair in asked.pairs[:50]]
    seconds["`lookup` of `* b c`"] = mean(lambda store: store.lookup, patterns)
    if is_dated:
        seconds["`trend` of `a b`"] = mean(lambda store: store.trend, asked.pairs[:100])
    return seconds


def beside_sqlite(path: str, asked: Asked, mine: dict[str, float], patience: float) -> None:
    """One table clustered on its key, which is SQLite's smallest and quickest form."""
    remove("counts.sqlite")
    with tallygram.open(path) as store, closing(sqlite3.connect("counts.sqlite")) as database:
        database.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA mmap_size = 100000000000;"
            "CREATE TABLE ngrams (n, ngram, count, PRIMARY KEY (n, ngram)) WITHOUT ROWID"
        )
        rows = store.sql("SELECT n, ngram, count FROM ngrams").iter_rows()
        database.executemany("INSERT INTO ngrams VALUES (?, ?, ?)", rows)
        database.commit()

        def count(phrase: str) -> int:
            query = "SELECT count FROM ngrams WHERE n = ? AND ngram = ?"
            return (database.execute(query, (phrase.count(" ") + 1, phrase)).fetchone() or [0])[0]

        def following(pair: str) -> list[Any]:
            return database.execute(
                "SELECT ngram, count FROM ngrams WHERE n = 3 AND ngram > ? AND ngram < ? "
                "ORDER BY count DESC, ngram LIMIT 10",
                (f"{pair} ", f"{pair}!"),
            ).fetchall()

        theirs = [
            mean_seconds(count, asked.single, patience),
            mean_seconds(following, asked.pairs, patience),
        ]
        agree("the counts", store.count_batch(asked.batch).sum(), sum(map(count, asked.batch)), 0)
        for work, seconds in zip(WORK[::2], theirs, strict=True):
            row(work, mine[work], "SQLite", seconds)
        row("The file", store.info()["prepared_bytes"], "SQLite", size_of("counts.sqlite"), "MB")
    remove("counts.sqlite")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("store", help="of order 3 or more")
    parser.add_argument("text", type=Path)
    parser.add_argument("--memory", default="2G", help="for `prepare` and `build`")
    parser.add_argument("--seconds", type=float, default=10, help="the most for each figure")
    parser.add_argument("--no-prepare", action="store_true", help="time only Parquet")
    parser.add_argument("--sqlite", action="store_true", help="load it all into SQLite too")
    parser.add_argument("--kneser-ney", action="store_true", help="time a build too")
    options = parser.parse_args()
    warnings.simplefilter("ignore", tallygram.TallygramWarning)
    path, resources = options.store, ["--memory", options.memory, "--temp", "scratch"]
    remove(f"{path}/prepared.bin")
    info = tallygram.info(path)
    ngrams, asked = sum(info["ngrams"]), Asked(options.text, info["order"], 0)
    heading(f"{ngrams / 1e6:,.0f} million n-grams, straight from Parquet")
    for work, seconds in (before := look_ups(path, asked, options.seconds)).items():
        row(work, seconds)
    row("The store", info["bytes"], unit="MB")
    if options.kneser_ney:
        usage = once(ours("build", path, "-o", "large.tgm", "--force", *resources))
        row("Building Kneser-Ney", usage.seconds)
        row("… peak memory", usage.private, unit="MB")
        with tallygram.load("large.tgm") as model:
            row("… a sentence", mean_seconds(model.score, asked.sentences, options.seconds))
        remove("large.tgm")
    if options.no_prepare:
        return
    heading("After `prepare`")
    usage = once(ours("prepare", path, *resources))
    for work, seconds in (after := look_ups(path, asked, options.seconds)).items():
        row(work, seconds, "Parquet", before[work])
    row("`prepare`", usage.seconds)
    row("… peak memory", usage.private, unit="MB")
    row("… bytes an n-gram", size_of(f"{path}/prepared.bin") / ngrams, unit="")
    if options.sqlite:
        beside_sqlite(path, asked, after, options.seconds)


if __name__ == "__main__":
    main()
