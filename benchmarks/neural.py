"""An Elman network, 5-gram Kneser-Ney and their mixture, on the same tokens and vocabulary.

    python benchmarks/neural.py CORPUS WORK

CORPUS holds train.txt and test.txt, tokenised, with a sentence on each line. WORK receives the
samples and the network, which later runs reuse; delete it to start afresh.
"""

import argparse
import json
import logging
import time
from collections import Counter
from pathlib import Path

import tallygram
from tallygram import neural

WORDS = 10_000
TRAINING_TOKENS, VALIDATION_TOKENS, TEST_TOKENS = 1_000_000, 50_000, 200_000

Sentences = list[list[str]]


def sampled(lines: list[str], tokens: int) -> tuple[Sentences, list[str]]:
    """Evenly spaced lines with about this many tokens, but at most half, and the other lines."""
    step = max(round(sum(len(line.split()) for line in lines) / tokens), 2)
    rest = [line for number, line in enumerate(lines) if number % step]
    return [line.split() for line in lines[::step]], rest


def write_samples(corpus: Path, work: Path) -> None:
    """Three texts with no line in common, in which all but the commonest words are <unk>."""
    training, rest = sampled(lines_of(corpus / "train.txt"), TRAINING_TOKENS)
    validation, _ = sampled(rest, VALIDATION_TOKENS)
    test, _ = sampled(lines_of(corpus / "test.txt"), TEST_TOKENS)
    counts = Counter(word for sentence in training for word in sentence)
    kept = set(sorted(counts, key=lambda word: (-counts[word], word))[:WORDS])
    work.mkdir(parents=True, exist_ok=True)
    for name, sentences in ("training", training), ("validation", validation), ("test", test):
        lines = (" ".join(w if w in kept else "<unk>" for w in words) for words in sentences)
        (work / f"{name}.txt").write_text("\n".join(lines) + "\n", "utf-8")


def lines_of(path: Path) -> list[str]:
    return path.read_text("utf-8").splitlines()


def trained_network(corpus: Path, work: Path) -> tallygram.Model:
    path = work / "elman.safetensors"
    if not path.exists():
        write_samples(corpus, work)
        wall, cpu = time.monotonic(), time.process_time()
        tallygram.train(
            work / "training.txt",
            path,
            model="elman",
            tokenizer="whitespace",
            validation=work / "validation.txt",
            vocabulary_size=WORDS,
            progress=True,
        )
        seconds = {"wall": time.monotonic() - wall, "cpu": time.process_time() - cpu}
        (work / "seconds.json").write_text(json.dumps(seconds), "utf-8")
    return tallygram.load(path)


def kneser_ney(work: Path, order: int) -> tallygram.Model:
    return tallygram.train(work / "training.txt", order=order, tokenizer="whitespace")


def mixed(network: tallygram.Model, other: tallygram.Model, work: Path) -> tallygram.Model:
    return neural.interpolate(network, other, tune=work / "validation.txt")


def command_line(description: str | None) -> argparse.ArgumentParser:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("tallygram").setLevel(logging.INFO)
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpus", type=Path)
    parser.add_argument("work", type=Path)
    return parser


def main() -> None:
    arguments = command_line(__doc__).parse_args()
    work = arguments.work
    network, counted = trained_network(arguments.corpus, work), kneser_ney(work, 5)
    models = {"Kneser-Ney, order 5": counted, "Elman": network}
    models["Mixture"] = mixed(network, counted, work)
    print("| Model | Perplexity | Change | Without `<unk>` | Tokens | `<unk>` | CPU s to score |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    baseline = 0.0
    for name, model in models.items():
        started = time.process_time()
        perplexity, without_unknown, tokens, unknown = model.evaluate_files(work / "test.txt")
        assert perplexity is not None
        baseline = baseline or perplexity
        print(
            f"| {name} | {perplexity:.1f} | {perplexity / baseline - 1:+.1%} "
            f"| {without_unknown:.1f} | {tokens:,} | {unknown:,} "
            f"| {time.process_time() - started:.1f} |"
        )
    seconds = json.loads((work / "seconds.json").read_text("utf-8"))
    print(
        f"\nTraining on {network.info()['tokens']:,} tokens took {seconds['cpu']:.0f} s of CPU "
        f"and {seconds['wall']:.0f} s of wall time."
    )


if __name__ == "__main__":
    main()
