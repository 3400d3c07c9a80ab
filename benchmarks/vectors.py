"""`embed` beside gensim's skip-gram: time, and accuracy on the test sets that ship with gensim.

    pip install gensim
    python benchmarks/vectors.py train.txt

The file holds one sentence a line, with spaces between tokens. Both learn 100 dimensions with a
window of 4, in lower case, for the words seen 10 times or more, on all cores. Every other setting
is each program's default. Our time runs from an existing store to a written file.
"""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any

import tallygram
import tallygram.vectors
from tallygram.execution.budget import worker_count

DIMENSIONS, WINDOW, MIN_COUNT = 100, 4, 10
SETS = "Analogies, share right", "WordSim-353, Spearman", "SimLex-999, Spearman"


def accuracy(vectors: Any) -> list[float]:
    from gensim.test.utils import datapath

    similarity = ("wordsim353.tsv", "simlex999.txt")
    return [
        vectors.evaluate_word_analogies(datapath("questions-words.txt"))[0],
        *(vectors.evaluate_word_pairs(datapath(name))[1][0] for name in similarity),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("train", type=Path)
    train = parser.parse_args().train
    try:
        from gensim.models import KeyedVectors, Word2Vec
    except ImportError as error:
        raise SystemExit(f"gensim will not run here, and it holds the test sets: {error}") from None

    with tempfile.TemporaryDirectory() as scratch:
        lowered, output = Path(scratch, "lowered.txt"), Path(scratch, "words.vec")
        lowered.write_bytes(train.read_text("utf-8").lower().encode())
        started = time.perf_counter()
        store = tallygram.count(
            lowered, Path(scratch, "counts"), order=WINDOW + 1, tokenizer="whitespace"
        )
        counted = time.perf_counter()
        tallygram.vectors.embed(
            store, output, dimensions=DIMENSIONS, window=WINDOW, min_count=MIN_COUNT
        )
        embedded = time.perf_counter()
        theirs = Word2Vec(
            corpus_file=str(lowered),
            sg=1,
            vector_size=DIMENSIONS,
            window=WINDOW,
            min_count=MIN_COUNT,
            workers=worker_count(None),
        ).wv
        our_time, their_time = embedded - counted, time.perf_counter() - embedded
        ours = KeyedVectors.load_word2vec_format(str(output))

    print(
        f"{len(ours):,} words (gensim: {len(theirs):,}), {worker_count(None)} cores. "
        f"Counting the store took {counted - started:.1f} s.\n"
    )
    print("| Measure | tallygram | gensim | Ratio (above 1 is better) |\n|---|--:|--:|--:|")
    print(f"| Time, s | {our_time:.1f} | {their_time:.1f} | {their_time / our_time:.1f}× |")
    for name, mine, other in zip(SETS, accuracy(ours), accuracy(theirs), strict=True):
        print(f"| {name} | {mine:.3f} | {other:.3f} | {mine / other:.2f}× |")


if __name__ == "__main__":
    main()
