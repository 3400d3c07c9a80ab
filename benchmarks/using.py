"""Suites that score, predict and query."""

import json
import os
import random
import re
import subprocess
from collections import deque
from itertools import pairwise
from pathlib import Path

import numpy as np

import inputs
import tallygram
import tallygram.kenlm
from harness import (
    Bench,
    agree,
    kenlm,
    made,
    once,
    ours,
    peer,
    remove,
    row,
    seconds_of,
    size_of,
    timed,
)
from tallygram.execution.budget import worker_count
from tallygram.model.query.scorer import score_into
from tallygram.text.markers import marked
from tallygram.text.strings import Strings

MODULE = "`kenlm` module"
BEAM = 100


def score(test: Path, model: str, binary: str) -> None:
    import kenlm as module

    mine, theirs = tallygram.load(model), module.Model(binary)
    lines, tokens = inputs.lines_of(test), inputs.tokens_in(test)
    agree("the total score", mine.score_batch(lines).sum(), sum(map(theirs.score, lines)))
    loop, *seconds = seconds_of(
        lambda: list(map(theirs.score, lines)),
        lambda: mine.score_batch(lines, workers=1),
        lambda: mine.score_batch(lines, workers=2),
        lambda: list(map(mine.score, lines)),
    )
    works = "`score_batch`, one thread", "`score_batch`, two threads", "`model.score`"
    for work, taken in zip(works, seconds, strict=True):
        row(f"… {work}, a token", taken / tokens, MODULE, loop / tokens)
    ids("… word ids, one thread, a token", test, mine, binary)
    some = lines[:5000]
    taken, loop = seconds_of(
        lambda: deque(map(mine.full_scores, some), 0),
        lambda: deque(map(list, map(theirs.full_scores, some)), 0),
    )
    row("… `full_scores`, a sentence", taken / len(some), MODULE, loop / len(some))


def ids(work: str, test: Path, model: tallygram.Model, binary: str) -> None:
    file = model.predictor.file
    words, bounds = model.tokenizer.tokenize_each(Strings.of(inputs.lines_of(test)))
    stream = marked(file.vocabulary.find(words, file.unk), bounds, file.bos, file.eos).ids
    file.mapped.expect_heavy_use()
    (mine,) = seconds_of(
        lambda: score_into(
            file.trie, stream, np.empty(len(stream), np.float32), np.empty(len(stream), np.uint8)
        )
    )
    with open(test, "rb") as text, open("test.ids", "wb") as numbered:
        subprocess.run(
            kenlm("kenlm_benchmark", "-v", "-m", binary), stdin=text, stdout=numbered, check=True
        )
    reports = [
        once(kenlm("kenlm_benchmark", "-q", "-t", 1, "-m", binary), "test.ids") for _ in range(5)
    ]
    theirs = [
        re.findall(r"Seconds per query excluding load, CPU: \S+ Wall: (\S+)", r.output)[0]
        for r in reports
    ]
    name = f"`kenlm_benchmark`, {binary.partition('.')[2]}"
    row(
        work,
        mine / (len(words) + len(bounds) - 1),
        name,
        float(np.median(list(map(float, theirs)))),
    )


def cold(model: str, text: Path) -> None:
    """What loading a model and scoring one sentence read, with its file out of the page cache."""
    sentence = min(inputs.lines_of(text)[:1000], key=lambda line: abs(len(line.split()) - 20))
    with tallygram.load(model) as warm:  # a file is read through once, to check it
        warm.score(sentence)
    del warm
    with open(model, "rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def read_so_far() -> int:
        return int(re.findall(r"read_bytes: (\d+)", Path("/proc/self/io").read_text())[0])

    before = read_so_far()
    with tallygram.load(model) as loaded:
        loaded.score(sentence)
    work = f"Read from disk for one cold sentence, from a model of {size_of(model) / 1e9:.1f} GB"
    row(work, read_so_far() - before, unit="MB")


def stream(bench: Bench) -> None:
    model, binary, text = (
        inputs.model(bench),
        inputs.probing(bench),
        inputs.ten_million_tokens(bench),
    )
    theirs = timed(kenlm("query", "-v", "sentence", binary), stdin=text).seconds
    row("`score`, 10 M tokens", timed(ours("score", model, text)).seconds, "`query`", theirs)
    theirs = timed(kenlm("query", "-v", "word", "-v", "sentence", binary), stdin=text).seconds
    row("`score --words`", timed(ours("score", model, text, "--words")).seconds, "`query`", theirs)
    theirs = timed(kenlm("query", "-v", "summary", binary), stdin=text).seconds
    row("`perplexity`, the same", timed(ours("perplexity", model, text)).seconds, "`query`", theirs)
    records = inputs.json_lines(text)
    mine = timed(ours("filter", model, records, "-o", "a.jsonl"), "a.jsonl").seconds
    theirs = timed(peer("kenlm_filter", binary, records, "b.jsonl", worker_count(None))).seconds
    last = [json.loads(inputs.lines_of(name)[-1])["perplexity"] for name in ("a.jsonl", "b.jsonl")]
    agree("the last perplexity", *last)
    row("`filter`, the same as JSON Lines", mine, f"{MODULE} in a pool", theirs)
    remove("a.jsonl", "b.jsonl")


def decode(bench: Bench) -> None:
    import kenlm as module

    model = tallygram.load(inputs.model(bench))
    sides = [
        (library, library.Model(path))
        for library, path in ((tallygram.kenlm, model.path), (module, inputs.probing(bench)))
    ]
    words = bench.test.read_text("utf-8").split()[: 2000 * BEAM]
    # A hypothesis follows its own stretch of the text.
    steps = [words[step::2000] for step in range(2000)]

    def one_by_one(library, scorer) -> None:
        states, spare = ([library.State() for _ in range(BEAM)] for _ in range(2))
        for beam in steps:
            deque(map(scorer.BaseScore, states, beam, spare), 0)
            states, spare = spare, states

    mine = sides[0][1]
    numbered = [mine.word_ids(beam) for beam in steps]

    def together(beams) -> None:
        states = mine.states([tallygram.kenlm.State()] * BEAM)
        for beam in beams:
            _, states = mine.step(states, beam)

    single, theirs, by_word, by_id = seconds_of(
        *(lambda side=side: one_by_one(*side) for side in sides),
        lambda: together(steps),
        lambda: together(numbered),
    )
    row("One `BaseScore`", single / len(words), MODULE, theirs / len(words))
    for work, taken in ("as strings", by_word), ("as ids", by_id):
        row(
            f"`step`, {BEAM} words {work}", taken / 2000, f"{BEAM} `BaseScore` calls", theirs / 2000
        )

    real, vocabulary, spare = sides[1][1], mine.words, module.State()
    contexts, states = [" ".join(beam[:2]) for beam in steps[:10]], []
    for context in contexts:
        states.append([module.State() for _ in range(3)])
        for word, (before, after) in zip(context.split(), pairwise(states[-1]), strict=True):
            real.BaseScore(before, word, after)
    taken, theirs = seconds_of(
        lambda: [model.next_words(context, bos=False) for context in contexts],
        lambda: [[real.BaseScore(s[-1], word, spare) for word in vocabulary] for s in states],
    )
    row("`next_words`, top 10", taken / 10, "`BaseScore` on every word", theirs / 10)
    tokens = len(model.generate(sentences=2000, seed=1).split()) + 2000
    row(
        "`generate`, a token",
        seconds_of(lambda: model.generate(sentences=2000, seed=1))[0] / tokens,
    )


def sizes(bench: Bench) -> None:
    model, arpa = inputs.model(bench), inputs.arpa(bench)
    small = made("small.tgm", ours("build", model, "-o", "small.tgm", "--quantize", 8))
    rounding = "-q", 8, "-b", 8, "-a", 255
    for work, mine, flags, name in (
        ("Model file", model, (), "theirs.trie"),
        ("With `--quantize 8`", small, rounding, "theirs.8-bit trie"),
    ):
        made(name, kenlm("build_binary", "-T", "scratch/", "-S", "2G", *flags, "trie", arpa, name))
        row(work, size_of(mine), f"KenLM's {name.partition('.')[2]}", size_of(name), "MB")
    rounded, exact = (tallygram.load(m).evaluate_files(bench.test)[0] or 0 for m in (small, model))
    row("… its perplexity", rounded, "ours, lossless", exact, "")
    ids("… its word ids, a token", bench.test, tallygram.load(small), "theirs.8-bit trie")


def query(bench: Bench) -> None:
    import duckdb

    store, generator = tallygram.open(inputs.store(bench)), random.Random(0)
    lines = [words for line in inputs.lines_of(bench.test) if len(words := line.split()) > 4]
    trigrams = [words[1:4] for words in generator.choices(lines, k=100_000)]
    phrases = [" ".join(words) for words in trigrams]
    connection = duckdb.connect()
    connection.execute("SET parquet_metadata_cache = true")
    connection.execute(f"CREATE VIEW t AS FROM '{store.path}/ngrams3/*.parquet'")

    def plain(sql: str, size: int) -> list:
        return [connection.execute(sql, words[:size]).fetchall() for words in trigrams[:20]]

    where = "SELECT coalesce(sum(count), 0) FROM t WHERE w1 = ? AND w2 = ? AND w3 = ?"
    agree(
        "counts",
        sum(rows[0][0] for rows in plain(where, 3)),
        store.count_batch(phrases[:20]).sum(),
        0,
    )
    following = "SELECT w3, count FROM t WHERE w1 = ? AND w2 = ? ORDER BY count DESC LIMIT 10"
    prefixes = [" ".join(words[:2]).replace("*", r"\*") for words in trigrams[:20]]
    exact, prefix, single, batch, lookup, named = seconds_of(
        lambda: plain(where, 3),
        lambda: plain(following, 2),
        lambda: deque(map(store.count, phrases[:2000]), 0),
        lambda: store.count_batch(phrases),
        lambda: [store.lookup(f"{words} *") for words in prefixes],
        lambda: [store.query("continuations", prefix=words).fetchall() for words in prefixes],
        runs=3,
    )
    row("`store.count`", single / 2000, "DuckDB `WHERE`", exact / 20)
    row("`count_batch`, an n-gram", batch / len(phrases))
    row("`lookup` of `a b *`", lookup / 20, "DuckDB `WHERE`", prefix / 20)
    row("The `continuations` query", named / 20, "DuckDB `WHERE`", prefix / 20)
    for name, params in {"top": {"n": 3}, "collocations": {}, "sparsity": {}}.items():
        (taken,) = seconds_of(lambda n=name, p=params: store.query(n, p).fetchall(), runs=3)
        row(f"The `{name}` query", taken)
    model, texts = tallygram.load(inputs.model(bench)), inputs.lines_of(bench.test)
    sql = f"""SELECT sum(log10_score(line)) FROM read_csv('{bench.test}', delim = '\t', quote = '',
        columns = {{line: 'VARCHAR'}}, header = false, auto_detect = false)"""
    taken, direct = seconds_of(
        lambda: store.sql(sql, model=model).fetchall(), lambda: model.score_batch(texts), runs=3
    )
    row("`log10_score` in SQL, the test text", taken, "our `score_batch`", direct)
