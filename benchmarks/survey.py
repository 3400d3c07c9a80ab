"""Times every command, reader and tokenizer, and the main calls and routes, worst first.

    python benchmarks/survey.py train.txt [--lines N] [--only REGEX]

Each is run once on the text's first lines, and once on ten times as many. Work that goes through
its input costs the difference in time over the difference in tokens, which leaves start-up out.
Its files go in the folder `survey`, and are kept, so that --only can time something again.
"""

import argparse
import asyncio
import os
import re
import shlex
import sys
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

import inputs
import survey_jobs as jobs
import survey_texts
from harness import once, ours, remove, spelled
from large_stores import mean_seconds
from service import Server, running

SIZES = "small", "large"
PATIENCE = 0.5


class Cost(NamedTuple):
    work: str
    seconds: float
    memory: float


def lay_out(text: Path, lines: int) -> None:
    """The inputs that no timed command makes."""
    from sentencepiece import SentencePieceTrainer
    from tokenizers import Tokenizer, models, pre_tokenizers

    both = inputs.lines_of(inputs.head(text, 2 * lines, "both.txt"))
    survey_texts.write_all(both[:lines])
    Path("other.txt").write_text("\n".join(both[lines:]), "utf-8")
    once(ours("train", "other.txt", "-o", "other.tgm", "--counts", "other"))
    some = both[lines:][:5000]
    SentencePieceTrainer.train(
        sentence_iterator=iter(some), model_prefix="pieces", vocab_size=1000, minloglevel=2
    )
    letters = sorted(set("".join(some)))
    words = [word for word, _ in Counter(" ".join(some).split()).most_common(1000)]
    listed = dict.fromkeys(["[UNK]", *words, *letters, *(f"##{letter}" for letter in letters)])
    numbered = {piece: number for number, piece in enumerate(listed)}
    pieces = Tokenizer(models.WordPiece(numbered, unk_token="[UNK]"))
    pieces.pre_tokenizer = pre_tokenizers.Whitespace()
    pieces.save("pieces.json")


def commands(listed: list[str], is_wanted: Callable[[str], object]) -> Iterator[Cost]:
    for command in filter(is_wanted, listed):
        words = shlex.split(command)
        if words[0] == "prepare":
            remove("counts/prepared.bin")
        elif "-o" in words and words[0] != "lmplz":
            remove(words[words.index("-o") + 1])
        usage = once(ours(*words))
        remove(*map(str, Path().glob("out*")))
        yield Cost(f"`{command}`", usage.seconds, usage.private)


def calls(kind: str, is_wanted: Callable[[str], object]) -> Iterator[Cost]:
    """Each in a process of its own, which has its own peak of memory."""
    for name in filter(is_wanted, getattr(jobs, kind)):
        usage = once([sys.executable, __file__, "call", kind, name])
        yield Cost(f"`{name}`", float(usage.output.split()[-1]), usage.private)


def time_call(kind: str, name: str) -> float:
    warnings.simplefilter("ignore")
    call = getattr(jobs, kind)[name]()
    if kind == "SINGLE_CALLS":
        return mean_seconds(call, phrases(), PATIENCE)
    lines = inputs.lines_of("text.txt")
    return mean_seconds(call, [lines[:10], lines[:10], lines], 0)


def phrases() -> list[str]:
    with open("text.txt", encoding="utf-8") as lines:
        found = re.findall(r"(?<= )[a-z]+ [a-z]+ [a-z]+(?= )", lines.read(1 << 19))
    return list(dict.fromkeys(found))


def routes(is_wanted: Callable[[str], object]) -> Iterator[Cost]:
    async def mean(server: Server, route: str) -> float:
        connection, times = await server.connect(), list[float]()
        for phrase in phrases():
            started = time.perf_counter()
            status, body = await connection.exchange(jobs.ROUTES[route](phrase))
            times.append(time.perf_counter() - started)
            if status != 200:
                sys.exit(f"{route} gave {status}: {body!r}")
            if sum(times[2:]) > PATIENCE:
                break
        connection.writer.close()
        return sum(times[2:]) / len(times[2:])

    if wanted := list(filter(is_wanted, jobs.ROUTES)):
        with running(["tallygram", "serve", *jobs.SERVED, "--no-compile"], 1) as server:
            for route in wanted:
                yield Cost(f"`{route}`", asyncio.run(mean(server, route)), 1e6 * server.megabytes())


def table(title: str, sizes: list[list[Cost]], tokens: int | None = None) -> None:
    """With the `tokens` that the large text has more, also the cost of each."""

    def ranked(pair: tuple[Cost, Cost]) -> float:
        return pair[1].seconds if tokens is None else (pair[1].seconds - pair[0].seconds) / tokens

    names = ["Work", *["A token"] * bool(tokens), "Small", "Large", "Peak, small", "Peak, large"]
    print(f"\n#### {title}\n\n| {' | '.join(names)} |\n|---|{'--:|' * (len(names) - 1)}")
    for pair in sorted(zip(*sizes, strict=True), key=ranked, reverse=True):
        cells = [f"{1e9 * ranked(pair):,.0f} ns"] * bool(tokens)
        cells += [spelled(cost.seconds, "s") for cost in pair]
        cells += [spelled(cost.memory, "MB") for cost in pair]
        print(f"| {pair[0].work} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("text", type=Path, help="a sentence to a line, in English, with spaces")
    parser.add_argument("--lines", type=int, default=15_000, help="of the smaller size")
    parser.add_argument("--only", default="", help="a pattern for the names of the work to time")
    options = parser.parse_args()
    text, is_wanted = options.text.resolve(), re.compile(options.only).search
    results, tokens = [], []
    for size, lines in zip(SIZES, (options.lines, 10 * options.lines), strict=True):
        if not options.only:
            remove(f"survey/{size}")
            os.makedirs(f"survey/{size}")
        with chdir(f"survey/{size}"):
            if not options.only:
                lay_out(text, lines)
            tokens.append(inputs.tokens_in("text.txt"))
            results.append(
                [
                    [*commands(jobs.BULK, is_wanted), *calls("BULK_CALLS", is_wanted)],
                    [*commands(jobs.SINGLE, is_wanted)],
                    [*calls("SINGLE_CALLS", is_wanted), *routes(is_wanted)],
                ]
            )
    bulk, single, called = map(list, zip(*results, strict=True))
    table(f"Work on {tokens[0]:,} and {tokens[1]:,} tokens", bulk, tokens[1] - tokens[0])
    table("Commands that give one answer", single)
    table("One call, or one request", called)


if __name__ == "__main__":
    print(time_call(*sys.argv[2:])) if sys.argv[1:2] == ["call"] else main()
