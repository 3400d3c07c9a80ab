"""Suites that make stores and models from the corpus."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import inputs
import tallygram
from harness import (
    Bench,
    agree,
    counting,
    kenlm,
    lmplz,
    made,
    once,
    ours,
    peer,
    remove,
    row,
    size_of,
    timed,
    training,
)

KENLM = "`lmplz` + `build_binary`"


def text_to_model(label: str, train: Path, test: Path, name: str, memory: str = "2G") -> float:
    """Checks that both sides give the same totals and perplexity. Returns our seconds."""
    model, arpa, binary = (name + file for file in ("ours.tgm", "theirs.arpa", "theirs.probing"))
    alone = timed(training(train, model, "--memory", memory, keeps_counts=False), model)
    mine = timed(training(train, model, "--memory", memory), model, f"{model}.counts")
    estimated = timed(lmplz(train, arpa, memory=memory), arpa)
    packed = timed(kenlm("build_binary", arpa, binary), binary)
    row(f"{label} → model", alone.seconds, KENLM, estimated.seconds + packed.seconds)
    row("… → counts and model", mine.seconds, KENLM, estimated.seconds + packed.seconds)
    if mine.private > 4e8:
        row("… peak memory", mine.private, KENLM, max(estimated.private, packed.private), "MB")
        row(
            "… with mapped pages",
            mine.resident,
            KENLM,
            max(estimated.resident, packed.resident),
            "MB",
        )
        row("… peak scratch disk", mine.scratch, "`lmplz`", estimated.scratch, "MB")
    with open(arpa, "rb") as file:
        totals = list(map(int, re.findall(rb"ngram \d+=(\d+)", file.read(200))))
    with tallygram.load(model) as built:
        agree("the number of n-grams", sum(built.info()["ngrams"]), sum(totals), 0)
        perplexity = built.evaluate_files(test).perplexity or 0
    agree("perplexity", perplexity, kenlm_perplexity(binary, test), 1e-3)
    if name == "headline-":
        converted = timed(ours("build", arpa, "-o", "a.tgm", "--memory", memory), "a.tgm")
        row("… ARPA → model", converted.seconds, "`build_binary`", packed.seconds)
        for ending, peer_name, theirs in (
            ("arpa", "`lmplz`", estimated.seconds),
            ("binary", KENLM, estimated.seconds + packed.seconds),
        ):
            direct = timed(training(train, f"a.{ending}", keeps_counts=False), f"a.{ending}")
            row(f"… text → `.{ending}`", direct.seconds, peer_name, theirs)
        agree("perplexity", perplexity, kenlm_perplexity("a.binary", test), 1e-3)
        beside_tongrams(train)
        remove(*map(str, Path().glob("a.*")))
    return mine.seconds


def beside_tongrams(train: Path) -> None:
    """Its `estimate` makes only 8-bit models, and will not start if its scratch folder is there."""
    if not (folder := os.getenv("TONGRAMS_BIN")):
        return
    mine = timed(training(train, "a.tgm", "--quantize", 8, keeps_counts=False), "a.tgm")
    options = "--tmp", "a.scratch", "--ram", 2, "--out", "a.tongrams"
    theirs = timed([Path(folder, "estimate"), train, 5, *options], "a.scratch", "a.tongrams")
    row("… text → 8-bit model", mine.seconds, "Tongrams", theirs.seconds)
    sizes = size_of("a.tgm"), size_of("a.tongrams")
    row("… its file", sizes[0], "Tongrams", sizes[1], "MB")


def kenlm_perplexity(model: str, text: Path, kind: str = "including") -> float:
    report = once(kenlm("query", "-v", "summary", model), text).output
    return float(re.findall(rf"Perplexity {kind} OOVs:\s+(\S+)", report)[0])


def count(bench: Bench) -> None:
    plain = timed(counting(bench.train, "counts"), "counts").seconds
    theirs = timed(peer("duckdb_count", bench.train, "duck"), "duck").seconds
    row("Text → count tables", plain, "DuckDB script", theirs)
    store = tallygram.open("counts")
    rows = sum(store.info()["ngrams"])
    agree(
        "rows",
        rows,
        store.sql("SELECT sum(num_rows) FROM parquet_file_metadata('duck/*')").fetchall()[0][0],
        0,
    )
    row("… bytes an n-gram", size_of("counts") / rows, "DuckDB script", size_of("duck") / rows, "B")
    if (prose := bench.corpus / "novels").is_dir():
        raw = timed(ours("count", prose, "-o", "other", "--split", "sentences"), "other").seconds
        scale = store.totals.tokens / tallygram.open("other").totals.tokens
        row("Raw prose, for as many tokens", raw * scale, "ours, tokenised", plain)
    records = inputs.json_lines(bench.train)
    store.sql(f"COPY (FROM '{records}') TO 'train.parquet' (ROW_GROUP_SIZE 2048)")
    for name, path in ("JSON Lines", records), ("Parquet", "train.parquet"):
        row(f"From {name}", timed(counting(path, "other"), "other").seconds, "ours, text", plain)
    extra = inputs.head(bench.test, store.totals.sentences // 100, "extra.txt")
    appending("counts", extra, plain)
    remove("duck", "other", "counts", "train.parquet")


def appending(store: str, extra: Path, recount: float) -> None:
    remove("grown")
    shutil.copytree(store, "grown")
    row("Append 1%", once(counting(extra, "grown", "--append")).seconds, "our recount", recount)
    remove("grown")


def cluster(bench: Bench) -> None:
    from distributed import LocalCluster

    seconds = []
    for workers in 1, 2:
        options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": 0}
        with LocalCluster(n_workers=workers, threads_per_worker=1, **options) as pool:
            command = counting(bench.train, "other", "--scheduler", pool.scheduler_address)
            once([*command, "--force"])  # the workers load their libraries
            seconds.append(timed(command, "other").seconds)
    row("Count on two Dask workers", seconds[1], "one worker", seconds[0])
    row(
        "The same",
        seconds[1],
        "two threads",
        timed(counting(bench.train, "other", "--workers", 2), "other").seconds,
    )
    remove("other")


def convert(bench: Bench) -> None:
    store, model = inputs.store(bench), inputs.model(bench)
    other = made("test.tgm", training(bench.test, "test.tgm"))
    reading = timed(peer("read", store)).seconds
    for work, arguments in {
        "`build`": ["build", store],
        "`build --quantize 8`": ["build", store, "--quantize", 8],
        "`merge` with a ninth more": ["merge", store, f"{other}.counts"],
        "`mix` with a ninth more": ["mix", model, other],
        "`export` of counts": ["export", store],
    }.items():
        seconds = timed(ours(*arguments, "-o", "out"), "out").seconds
        row(work, seconds, "pyarrow reading the store", reading)
    seconds = timed(ours("import", "counts", "out", "-o", "other"), "other").seconds
    row("`import counts`", seconds, "pyarrow reading the store", reading)
    row("`verify` of the store", timed(ours("verify", store)).seconds, "the same", reading)
    remove("out", "other")


def variants(bench: Bench) -> None:
    """Each beside the plain command. The counts are of raw prose, if the corpus has any."""
    prose = bench.corpus / "novels"
    counted = "count", prose if prose.is_dir() else bench.train, "-o", "out"
    once(ours(*counted, "--force"))
    once(ours("export", "out", "-o", "out.tsv", "--force"))
    plain = timed(ours(*counted), "out").seconds
    for work, arguments in {
        "`count --tokenizer google`": [*counted, "--tokenizer", "google"],
        "`count --by-document`": [*counted, "--by-document"],
        "… at 512M, in several runs": [*counted, "--by-document", "--memory", "512M"],
        "`import counts` of the same": ["import", "counts", "out.tsv", "-o", "out"],
    }.items():
        row(work, timed(ours(*arguments), "out").seconds, "a plain count", plain)
    built = "build", inputs.store(bench), "-o", "out.tgm"
    plain = timed(ours(*built), "out.tgm").seconds
    for option, value in ("--closed-vocabulary", 20_000), ("--max-size", "20M"):
        seconds = timed(ours(*built, option, value), "out.tgm").seconds
        row(f"`build {option} {value}`", seconds, "a plain build", plain)
    remove("out", "out.tsv", "out.tgm")


def characters(bench: Bench) -> None:
    text = inputs.head(bench.train, 100_000, "prose.txt")
    options = "--tokenizer", "chars", "--order", 10
    mine = timed(ours("train", text, "-o", "chars.tgm", *options), "chars.tgm").seconds
    mine += timed(ours("export", "chars.tgm", "-o", "chars.arpa"), "chars.arpa").seconds
    with open("chars.txt", "wb") as file:
        subprocess.run(ours("tokenize", "chars.tgm", text), stdout=file, check=True)
    theirs = timed(lmplz(Path("chars.txt"), "chars.arpa", order=10), "chars.arpa").seconds
    row("`chars` at order 10 → ARPA", mine, "`lmplz`", theirs)
    remove(*map(str, Path().glob("chars.*")))


def nltk(bench: Bench) -> None:
    train = inputs.head(bench.train, 1000, "small.txt")
    theirs = timed(peer("nltk", train, train)).seconds
    row("Train and score 1,000 lines", timed(peer("small", train, train)).seconds, "NLTK", theirs)


def small(bench: Bench) -> None:
    train = inputs.head(bench.train, 1000, "small.txt")
    test = inputs.head(bench.test, 1000, "held.txt")
    text_to_model("1,000 lines", train, test, "small-")
    row("`--help`", timed(ours("--help")).seconds)
    line = inputs.head(bench.test, 1, "line.txt")
    theirs = timed(kenlm("query", "-l", "lazy", inputs.probing(bench)), stdin=line).seconds
    row("A first score", timed(ours("score", inputs.model(bench), line)).seconds, "`query`", theirs)
    row("`lookup`", timed(ours("lookup", inputs.store(bench), "of the *")).seconds)
    remove("cache")
    commands = [
        ["count", train, "-o", "first", "--split", "sentences", "--force"],
        ["build", "first", "-o", "first.tgm", "--force"],
        ["perplexity", "first.tgm", test],
        ["next", "first.tgm", "a"],
        ["generate", "first.tgm"],
    ]
    cold, warm = (
        sum(once(["env", "NUMBA_CACHE_DIR=cache", *ours(*command)]).seconds for command in commands)
        for _ in range(2)
    )
    row("Compiling kernels for `count`, `build`, `perplexity`, `next`, `generate`", cold - warm)
    remove("cache")
    row("`compile`", once(["env", "NUMBA_CACHE_DIR=cache", *ours("compile")]).seconds)
