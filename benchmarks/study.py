"""Times a corpus study: counts by year and document, each query, and whole jobs beside peers.

NOVELS is a folder of files named like Hardy_Tess_1891.txt. The peers get the first --share of them,
as tallygram does beside them, since they hold every 4-gram in memory. With --rscript the peer is
quanteda; otherwise the peers are scikit-learn and NLTK.
"""

import argparse
import csv
import os
import re
import sys
from functools import partial
from pathlib import Path
from typing import Any

from harness import HERE, Command, agree, heading, once, ours, remove, row, seconds_of

NODE, SPAN, PER_MILLION, RANGE, TOP = "heart", 4, 10, 5, 20
WORD = r"\w+(?:['’-]\w+)*"


def sheet_for(novels: list[Path], name: str) -> str:
    with open(name, "w", encoding="utf-8", newline="") as file:
        rows = [(path, path.stem.split("_")[0], path.stem.split("_")[-1]) for path in novels]
        csv.writer(file).writerows([("file", "author", "year"), *rows])
    return name


def count(inputs: list[Path], store: str, *options: Any) -> Command:
    return ours("count", *inputs, "-o", store, "--force", "--lowercase", *options)


def counts(novels: list[Path]) -> None:
    heading("Counts")
    plain = once(count(novels, "study"))
    ways = {
        "By year": ["--year-pattern", r"\d{4}"],
        "By document": ["--metadata", sheet_for(novels, "sheet.csv")],
    }
    for work, options in ways.items():
        remove("study")
        usage = once(count(novels, "study", *options))
        row(work, usage.seconds, "a plain count", plain.seconds)
        row(f"{work}, memory", usage.private, "a plain count", plain.private, "MB")


def every_line(novels: list[Path]) -> None:
    once(count(novels, "job", "--order", 1, "--index"))
    usage = once(ours("concordance", "job", "the", "--top", 0, "-o", "lines.parquet", "--force"))
    row(f"`concordance the --top 0 -o lines.parquet`: {usage.output.strip()}", usage.seconds)
    row("… memory", usage.private, unit="MB")
    remove("lines.parquet")


def queries(path: str, title: str) -> None:
    import tallygram

    heading(title)
    store = tallygram.open(path)
    author = store.query("groups", column="author").fetchall()[0][0]
    asked: dict[str, dict[str, Any]] = {
        "bundles": {},
        "keyness": {"target": f"author={author}"},
        "collocates": {"word": NODE},
        "frames": {},
        "by_group": {"phrase": "for the first time", "column": "author"},
        "top": {"where": f"author={author}", "min_range": 2},
        "risers": {"before": "1700-1859", "after": "1860-1950", "min_range": RANGE},
    }

    def answer(name: str) -> None:
        store.query(name, asked[name]).fetchall()

    for name in asked:
        row(f"`{name}`", *seconds_of(partial(answer, name), runs=3))
    asked["keyness"]["n"] = 4
    row("`keyness` with `n=4`", *seconds_of(partial(answer, "keyness"), runs=3))


def whole_jobs(novels: list[Path], rscript: str | None) -> None:
    """The peers do not split sentences or keep punctuation, so the counts agree only roughly."""
    heading(f"From {len(novels)} text files to a table")
    jobs = [
        ("bundles", "scikit-learn", ["--by-document", "--order", 4], []),
        ("collocates", "NLTK", ["--order", SPAN + 1], ["--param", f"word={NODE}"]),
    ]
    for query, peer, options, parameters in jobs:
        remove("job", "ours.csv")
        steps = [
            once(count(novels, "job", *options)),
            once(ours("sql", "job", "--query", query, *parameters, "-o", "ours.csv")),
        ]
        command = [sys.executable, HERE / "study.py", f"peer-{query}"]
        if rscript:
            peer, command = "quanteda", [rscript, HERE / "study_peer.R", query]
        theirs = once([*command, *novels])
        mine, other = (counts_in(name) for name in ("ours.csv", "theirs.csv"))
        first = next(key for key in mine if key in other)
        agree(f"The count of {first!r}", mine[first], other[first], 0.25)
        row(f"`{query}`", sum(step.seconds for step in steps), peer, theirs.seconds)
        row(f"`{query}`, memory", max(s.private for s in steps), peer, theirs.private, "MB")


def counts_in(name: str) -> dict[str, int]:
    with open(name, encoding="utf-8-sig", newline="") as file:
        return {line[0]: int(line[1]) for line in list(csv.reader(file))[1:]}


def peer_bundles(paths: list[str]) -> list[tuple[Any, ...]]:
    import numpy as np
    from sklearn.feature_extraction.text import CountVectorizer

    counter = CountVectorizer(input="filename", token_pattern=WORD, ngram_range=(4, 4))
    matrix = counter.fit_transform(paths).tocsc()
    sizes = np.asarray(matrix.sum(axis=1)).ravel() + 3
    totals, ranges = np.asarray(matrix.sum(axis=0)).ravel(), np.diff(matrix.indptr)
    is_bundle = (1e6 * totals / sizes.sum() >= PER_MILLION) & (ranges >= min(RANGE, len(paths)))
    kept = sorted(np.flatnonzero(is_bundle), key=lambda column: -totals[column])[:TOP]
    shares = matrix[:, kept].toarray() / totals[kept]
    dp = abs(shares - (sizes / sizes.sum())[:, None]).sum(axis=0) / 2
    names = {column: name for name, column in counter.vocabulary_.items() if is_bundle[column]}
    return [(names[c], totals[c], ranges[c], value) for c, value in zip(kept, dp, strict=True)]


def peer_collocates(paths: list[str]) -> list[tuple[Any, ...]]:
    from nltk.collocations import BigramAssocMeasures, BigramCollocationFinder

    texts = (Path(path).read_text("utf-8").lower() for path in paths)
    words = (word for text in texts for word in re.findall(WORD, text))
    finder = BigramCollocationFinder.from_words(words, window_size=SPAN + 1)
    pairs, own = finder.ngram_fd, finder.word_fd
    found = {word: pairs[word, NODE] + pairs[NODE, word] for word in own}
    scored = [
        (word, count, BigramAssocMeasures.dice(count, (own[NODE], own[word]), own.N()))
        for word, count in found.items()
        if count >= 5
    ]
    return sorted(scored, key=lambda line: -line[-1])[:TOP]


def ten_times(novels: list[Path]) -> None:
    """Copies would add no n-grams, so in each but the first, all rarer words get a mark."""
    common = {"the", "of", "and", "to", "for", "first", "time", NODE}
    copies = []
    for number in range(10):
        os.makedirs(f"copies/{number}", exist_ok=True)

        def marked(word: re.Match[str], mark: str = "x" * number) -> str:
            return word[0] if word[0] in common else word[0] + mark

        for path in novels:
            copies.append(Path(f"copies/{number}", path.name).resolve())
            copies[-1].write_text(re.sub(r"\w{5,}", marked, path.read_text("utf-8")), "utf-8")
    usage = once(count([Path("copies")], "tenfold", "--metadata", sheet_for(copies, "copies.csv")))
    queries("tenfold", "Queries on ten times the corpus")
    row("Counting it by document", usage.seconds)
    remove("copies", "tenfold")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("novels", type=Path)
    parser.add_argument("work", type=Path, help="a folder for the outputs; delete it afterwards")
    parser.add_argument("--share", type=float, default=0.5, help="of the novels, beside the peers")
    parser.add_argument("--ten-times", action="store_true", help="only the queries, on ten copies")
    parser.add_argument("--rscript", help="the Rscript of an R that has quanteda")
    options = parser.parse_args()
    novels = sorted(options.novels.resolve().glob("*.txt"))
    options.work.mkdir(parents=True, exist_ok=True)
    os.chdir(options.work)
    once(count(novels[:1], "study", "--by-document"))  # compiles the kernels
    if options.ten_times:
        ten_times(novels)
    else:
        counts(novels)
        queries("study", "Queries")
        every_line(novels)
        whole_jobs(novels[: max(round(len(novels) * options.share), 1)], options.rscript)
    remove("study", "job")


if __name__ == "__main__":
    peers = {"peer-bundles": peer_bundles, "peer-collocates": peer_collocates}
    if peer := peers.get("".join(sys.argv[1:2])):
        with open("theirs.csv", "w", encoding="utf-8", newline="") as table:
            csv.writer(table).writerows([("item", "count"), *peer(sys.argv[2:])])
    else:
        main()
