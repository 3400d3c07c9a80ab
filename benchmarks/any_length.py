"""The index beside tokengrams and infini-gram: build time, size on disk and time per count.

    pip install tokengrams infini-gram
    python benchmarks/any_length.py train.txt test.txt

Both files hold one sentence a line, with spaces between tokens. All but the 65,000 commonest
words become <unk>: 16-bit ids are the peers' best case, and on wider ones infini-gram's indexer
asks for 32 GB. The peers are handed the ids, markers included, in a file; our build time also
covers reading the text and numbering its words. Likewise the peers count lists of ids, and we
count strings. Half the phrases come from each file, 1 to 10 tokens long, and every count is
checked against ours.
"""

import argparse
import contextlib
import os
import random
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

import tallygram.index
from tallygram.execution.budget import worker_count

WORDS, PHRASES = 65_000, 200_000
# infini-gram starts threads for each count, so it gets fewer.
INFINI_GRAM_PHRASES = 5_000


class Result(NamedTuple):
    build: float
    size: float
    per_count: float


class Work(NamedTuple):
    ids: np.ndarray
    vocabulary: int
    phrases: list[list[int]]
    counts: list[int]


def fastest(call: Callable[[], Any], runs: int = 3) -> tuple[float, Any]:
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - started)
    return min(times), result


def folder_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.iterdir())


def with_common_words(paths: list[Path], folder: Path) -> list[Path]:
    """Copies of the files, with only the first one's commonest words."""
    with open(paths[0], "rb") as lines:
        counts = Counter(token for line in lines for token in line.split())
    kept = {word: word for word, _ in counts.most_common(WORDS)}
    copies = [folder / f"{number}.txt" for number in range(len(paths))]
    for path, copy in zip(paths, copies, strict=True):
        with open(path, "rb") as lines, open(copy, "wb") as file:
            for line in lines:
                file.write(b" ".join([kept.get(token, b"<unk>") for token in line.split()]) + b"\n")
    return copies


def sample_phrases(path: Path, count: int) -> list[list[bytes]]:
    generator = random.Random(0)
    lines = [line for line in path.read_bytes().split(b"\n") if line.strip()]
    phrases = []
    for line in generator.choices(lines, k=count):
        tokens = line.split()
        length = min(generator.randint(1, 10), len(tokens))
        start = generator.randint(0, len(tokens) - length)
        phrases.append(tokens[start : start + length])
    return phrases


def ours(train: Path, test: Path, folder: Path) -> tuple[Result, Work]:
    def build() -> None:
        tallygram.index.build(train, folder, tokenizer="whitespace", force=True).close()

    build_seconds, _ = fastest(build)
    phrases = sample_phrases(train, PHRASES // 2) + sample_phrases(test, PHRASES // 2)
    random.Random(0).shuffle(phrases)
    texts = [b" ".join(phrase).decode() for phrase in phrases]
    with tallygram.index.open(folder) as index:
        count_seconds, counts = fastest(lambda: list(map(index.count, texts)))

    numbers = {b"</s>": 0, b"<s>": 1}
    with open(train, "rb") as lines:
        tokens = (token for line in lines for token in (b"<s>", *line.split(), b"</s>"))
        ids = np.fromiter((numbers.setdefault(token, len(numbers)) for token in tokens), np.uint16)
    unknown = len(numbers)
    queries = [[numbers.get(token, unknown) for token in phrase] for phrase in phrases]
    result = Result(build_seconds, folder_bytes(folder) / len(ids), count_seconds / len(texts))
    return result, Work(ids, unknown + 1, queries, counts)


def time_counts(count: Callable[[list[int]], int], work: Work, phrases: int) -> float:
    """Neither peer has a call that counts many phrases."""
    seconds, counts = fastest(lambda: list(map(count, work.phrases[:phrases])))
    if counts != work.counts[:phrases]:
        raise AssertionError("its counts differ from ours")
    return seconds / phrases


def tokengrams(work: Work, folder: Path) -> Result:
    from tokengrams import MemmapIndex

    tokens, table = str(folder / "tokens"), str(folder / "table")
    work.ids.tofile(tokens)
    build, index = fastest(lambda: MemmapIndex.build(tokens, table, vocab=work.vocabulary))
    size = folder_bytes(folder) / len(work.ids)
    return Result(build, size, time_counts(index.count, work, PHRASES))


def infini_gram(work: Work, folder: Path) -> Result:
    from infini_gram.engine import InfiniGramEngine
    from infini_gram.indexing import build_sa

    # The whole corpus is one document, which is the least it can store.
    width = work.ids.itemsize
    (folder / "tokenized.0").write_bytes(b"\xff" * width + work.ids.tobytes())
    (folder / "offset.0").write_bytes(bytes(8))
    settings = SimpleNamespace(
        save_dir=folder,
        temp_dir=folder,
        worker_id=0,
        shards=1,
        workers=1,
        mem=2,
        cpus=worker_count(None),
        token_width=width,
    )
    with contextlib.chdir(os.getcwd()), contextlib.redirect_stdout(sys.stderr):
        build, _ = fastest(lambda: build_sa(settings), runs=1)
    engine = InfiniGramEngine(str(folder), 0, work.vocabulary, token_dtype=f"u{8 * width}")
    count = time_counts(lambda ids: engine.count(ids)["count"], work, INFINI_GRAM_PHRASES)
    return Result(build, folder_bytes(folder) / len(work.ids), count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    arguments = parser.parse_args()
    rows, notes = [], []
    with tempfile.TemporaryDirectory() as scratch:
        train, test = with_common_words([arguments.train, arguments.test], Path(scratch))
        own, work = ours(train, test, Path(scratch, "ours"))
        for peer in tokengrams, infini_gram:
            name, folder = peer.__name__.replace("_", "-"), Path(scratch, peer.__name__)
            folder.mkdir()
            try:
                theirs = peer(work, folder)
            except (Exception, SystemExit) as error:
                notes.append(f"\n{name} will not run here: {error!r}")
                continue
            measures = ("Build, s", 1), ("Bytes a token", 1), ("One count, µs", 1e6)
            for (what, scale), mine, other in zip(measures, own, theirs, strict=True):
                figures = f"{mine * scale:.2f} | {other * scale:.2f} | {other / mine:.1f}×"
                rows.append(f"| {what} | {name} | {figures} |")
    print(f"{len(work.ids):,} tokens, {worker_count(None)} cores.\n")
    print("| Measure | Peer | tallygram | Peer's | Peer's / ours |\n|---|---|--:|--:|--:|")
    print(*rows, *notes, sep="\n")


if __name__ == "__main__":
    main()
