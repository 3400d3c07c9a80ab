"""Suites for inputs larger than the memory budget."""

import gzip
import os
import random
from pathlib import Path

import numpy as np

import inputs
import making
import tallygram
import using
from harness import (
    Bench,
    agree,
    counting,
    once,
    ours,
    peer,
    remove,
    row,
    seconds_of,
    size_of,
    timed,
    training,
)
from tallygram.execution.budget import parse_size

LEAST_GOOGLE_BYTES = 2e9


def tight(bench: Bench) -> None:
    making.text_to_model("Text at 512M", bench.train, bench.test, "tight-", "512M")
    remove(*map(str, Path().glob("tight-*")))


def large(bench: Bench) -> None:
    if bench.large is None:
        return
    tokens = inputs.tokens_in(bench.large)
    label = f"{tokens / 1e6:.0f} M tokens"
    test = inputs.head(bench.large, 50_000, "large-test.txt")
    seconds = making.text_to_model(label, bench.large, test, "large-")
    remove("large-theirs.arpa", "large-theirs.probing")
    using.cold("large-ours.tgm", test)
    usual = timed(training(bench.train, "usual.tgm"), "usual.tgm", "usual.tgm.counts").seconds
    row("… a token", seconds / tokens, "ours, on the corpus", usual / inputs.tokens_in(bench.train))
    recount = timed(counting(bench.large, "large-counts"), "large-counts").seconds
    sentences = tallygram.open("large-counts").totals.sentences
    making.appending(
        "large-counts", inputs.head(bench.large, sentences // 100, "extra.txt"), recount
    )
    within_budget("`build` of that model", "build", "large-counts", "-o", "large-tight.tgm")
    remove(*map(str, [*Path().glob("large-*"), *Path().glob("usual.*")]))


def within_budget(work: str, *arguments: object) -> None:
    usage = once(ours(*arguments, "--memory", "512M", "--force"))
    work = (
        f"{work} at 512M ({usage.seconds:.0f} s; {usage.resident / 1e6:.0f} MB with mapped pages)"
    )
    row(work, usage.private, "the budget + 15%", 1.15 * parse_size("512M"), "MB")


def budget(bench: Bench) -> None:
    """Awkward inputs, and every command that takes --memory."""
    generator, small = np.random.default_rng(0), ["--order", 3, "--tokenizer", "whitespace"]
    with open("odd.txt", "w") as file:
        for block in generator.permutation(20_000_000).reshape(-1, 10):
            file.write("".join(f"the w{number} " for number in block.tolist()) + "\n")
    within_budget(
        "20 M distinct words, `the` half of all", "train", "odd.txt", "-o", "odd.tgm", *small
    )
    line = inputs.head(bench.test, 20_000, "odd.txt").read_bytes().replace(b"\n", b" ")
    with open("odd.txt", "wb") as file:
        file.writelines([line] * -(-(1 << 30) // len(line)))
    within_budget("A line of 1 GB", "count", "odd.txt", "-o", "odd", *small)
    lines = inputs.lines_of(bench.test)
    for folder in range(1000):
        os.makedirs(f"tiny/{folder}", exist_ok=True)
        for file in range(1000):
            Path(f"tiny/{folder}/{file}.txt").write_bytes(random.choice(lines).encode())
    within_budget("A million files", "count", "tiny", "-o", "odd", *small)
    remove("odd.txt", "odd.tgm", "odd", "tiny")
    store, model = inputs.store(bench), inputs.model(bench)
    within_budget("`merge`", "merge", store, "-o", "odd")
    within_budget("`export` of counts", "export", store, "-o", "odd.tsv")
    within_budget("`import counts`", "import", "counts", "odd.tsv", "-o", "odd")
    within_budget("`export` of a model", "export", model, "-o", "odd.arpa")
    within_budget("ARPA → model", "build", "odd.arpa", "-o", "odd.tgm")
    remove("odd", "odd.tsv", "odd.arpa", "odd.tgm")


def google(bench: Bench) -> None:
    """The corpus is dealt out over a century, three times over, to give 2 GB of rows."""
    generator, texts = random.Random(0), inputs.documents(bench.train)
    remove("years", "dated", "shards")
    os.mkdir("years")
    for copy in range(3):
        generator.shuffle(texts)
        for year in range(100):
            Path(f"years/{copy}_{1800 + 100 * copy + year}.txt").write_bytes(
                "\n".join(texts[year::100]).encode()
            )
    once(counting("years", "dated", "--year-pattern", r"\d{4}"))
    once(ours("export", "dated", "-o", "shards"))
    plain = sum(len(gzip.decompress(path.read_bytes())) for path in Path("shards").glob("*.gz"))
    mine = timed(
        ours("import", "google-books", "shards", "-o", "books", "--temp", "scratch"), "books"
    )
    theirs = timed(peer("duckdb_google", "shards", "duck", *range(1, 6)), "duck")
    store = tallygram.open("books")
    rows = sum(file.rows for file in store.manifest.files)
    listed = store.sql("SELECT sum(num_rows) FROM parquet_file_metadata('duck/*')").fetchall()[0][0]
    agree("the number of rows", rows, listed, 0)
    row(
        f"Import {plain / 1e9:.1f} GB of Google rows", mine.seconds, "DuckDB script", theirs.seconds
    )
    row("… peak memory", mine.private, "DuckDB script", theirs.private, "MB")
    row("… the store", size_of("books"), "the shards", size_of("shards"), "MB")
    row("… peak scratch disk", mine.scratch, "the shards", size_of("shards"), "MB")
    sums = once(
        ours("import", "google-books", "shards", "-o", "sums", "--no-years", "--temp", "scratch")
    )
    row("… the store with `--no-years`", size_of("sums"), "the shards", size_of("shards"), "MB")
    row("… its scratch disk", sums.scratch, "the shards", size_of("shards"), "MB")
    if plain < LEAST_GOOGLE_BYTES:
        print("| (Under 2 GB of rows; use a larger corpus) | | | | |")
    lines = [line.split()[:3] for line in generator.sample(inputs.lines_of(bench.train), 200)]
    phrases = [" ".join(words) for words in lines if len(words) == 3 and "".join(words).isalpha()][
        :20
    ]
    trend, following = seconds_of(
        lambda: list(map(store.trend, phrases)),
        lambda: [store.query("continuations", prefix=phrase).fetchall() for phrase in phrases],
        runs=3,
    )
    row(f"A phrase's `trend`, {rows / 1e6:.0f} M rows", trend / len(phrases))
    row("Its `continuations`", following / len(phrases))
    remove("years", "dated", "shards", "books", "sums", "duck")


def dense_google(bench: Bench) -> None:
    """A tenth of the corpus's 3-grams as Google's shards, with 60 invented years to a line."""
    remove("shards")
    os.mkdir("shards")
    store = tallygram.open(inputs.store(bench))
    for shard in range(4):
        store.sql(
            f"""
            SELECT ngram || array_to_string([
                concat('\t', year, ',', 1 + hash(ngram, year) % (30 * count), ',', 1 + year % 7)
                FOR year IN range(1840, 2020, 3)
            ], '')
            FROM ngrams
            WHERE n = 3 AND hash(ngram) % 40 = {shard} AND regexp_full_match(ngram, '[A-Za-z ]+')
            """
        ).write_csv(f"shards/3-{shard:05}-of-00004.gz", sep="\x01", header=False, quotechar="")
    Path("shards/totalcounts-3").write_text(
        "\t".join(f"{y},{10**9},1,1" for y in range(1840, 2020))
    )
    plain = sum(len(gzip.decompress(path.read_bytes())) for path in Path("shards").glob("*.gz"))
    importing = "import", "google-books", "shards", "-o", "books", "--memory", "2G"
    for work, options, script, table in (
        ("by year", [], ["duckdb_google", "shards", "duck", 3], "duck/ngrams3.parquet"),
        ("with `--no-years`", ["--no-years"], ["duckdb_google_totals", "shards", "duck"], "duck"),
    ):
        mine, theirs = timed(ours(*importing, *options), "books"), timed(peer(*script), "duck")
        with tallygram.open("books") as books:
            sums = (
                f"SELECT sum(count) FROM {rows}" for rows in ("ngrams3", f"read_parquet('{table}')")
            )
            agree("the counts", *(books.sql(query).fetchall()[0][0] for query in sums), 0)
        row(f"Import {plain / 1e6:.0f} MB, {work}", mine.seconds, "DuckDB script", theirs.seconds)
        row("… peak memory", mine.private, "DuckDB script", theirs.private, "MB")
    remove("shards", "books", "duck")
