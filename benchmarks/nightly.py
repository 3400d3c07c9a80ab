"""Changes the data under a busy service, and checks every answer against the version it names.

    python benchmarks/nightly.py train.txt [--workers N]

Ten batches are added by `cp -r` and removed by `rm -r`, and the model is replaced ten times, under
16 clients. Needs psutil. The exit status is 1 if a request fails, an answer fits no single version,
or a change is never followed.
"""

import argparse
import asyncio
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import chdir
from dataclasses import dataclass, field
from itertools import cycle, islice
from pathlib import Path

import tallygram
from service import Call, Server, get, percentiles, post, running

BATCHES, CLIENTS, ORDER = 10, 16, 3
PATIENCE_SECONDS = 30
# Batch N has each of these N + 1 times, so that no two states of the folder agree.
MARKS = "Aardvark nightly", "zymurgy nightly"

Answer = tuple[float, ...]


@dataclass
class Probe:
    """A request, with the answer of each state of the data that it reads."""

    call: Call
    column: str
    data: str
    truths: list[Answer] = field(default_factory=list)

    def state_of(self, body: bytes) -> int | None:
        answer = [row[self.column] for row in json.loads(body)["results"]]
        for state, truth in enumerate(self.truths):
            if len(truth) == len(answer) and all(map(is_close, answer, truth)):
                return state
        return None


def is_close(value: float | None, truth: float) -> bool:
    return value is not None and abs(value - truth) < 1e-3


def prepared(text: Path, size: int) -> list[Probe]:
    """Writes the batches and the models. The truths come from one count of each state's text."""
    with text.open(encoding="utf-8") as file:
        lines = [line.strip() for line in islice(file, size * (BATCHES + 1))]
    texts = [MARKS[0], *lines[:20], MARKS[1]]
    pairs = sorted({" ".join(line.split()[:2]) for line in lines if line})
    few, many = ([MARKS[0], *pairs[:number], MARKS[1]] for number in (10, 1500))
    probes = [
        Probe(post("count, few", "/api/count", texts=few), "count", "store"),
        Probe(post("count, many", "/api/count", texts=many), "count", "store"),
        Probe(get("lookup", "/api/lookup", q="* nightly"), "count", "store"),
        Probe(get("named query", "/api/queries/top", n=1, top=5), "count", "store"),
        Probe(
            post("store's score", "/api/score", texts=texts, smoothing="stupid-backoff"),
            "log10",
            "store",
        ),
        Probe(post("model's score", "/api/score", texts=texts), "log10", "model"),
    ]
    options, so_far = {"order": ORDER, "tokenizer": "whitespace"}, []
    for number in range(BATCHES + 1):
        own = [*lines[number :: BATCHES + 1], *MARKS * (number + 1)]
        tallygram.count_texts(own, f"batches/{number:02}", **options).prepare()
        with tallygram.count_texts(so_far := so_far + own, **options) as whole:
            truths = [
                whole.count_batch(few),
                whole.count_batch(many),
                [found for _, found in whole.lookup("* nightly")],
                [row[0] for row in whole.query("top", n=1, top=5).select("count").fetchall()],
                whole.model().score_batch(texts),
                whole.build(f"{number}.tgm").score_batch(texts),
            ]
        for probe, truth in zip(probes, truths, strict=True):
            probe.truths.append(tuple(map(float, truth)))
    return probes


@dataclass
class Record:
    latencies: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    failures: list[str] = field(default_factory=list)
    # The state that each version stands for; and for each client, the last state of each data.
    states: dict[tuple[str, bytes], int] = field(default_factory=dict)
    latest: dict[tuple[str, int], int] = field(default_factory=dict)
    delays: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    is_over: bool = False


async def client(server: Server, number: int, probes: list[Probe], record: Record) -> None:
    reader, writer = await server.connect()
    for probe in islice(cycle(probes), number, None):
        if record.is_over:
            break
        started, kind = time.perf_counter(), probe.call.kind
        writer.write(probe.call.message)
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(header(head, b"content-length")))
        record.latencies[kind].append(time.perf_counter() - started)
        version = header(head, b"x-data-version")
        if head[9:12] != b"200":
            record.failures.append(f"{kind}: {head[9:12].decode()} {body[:200]!r}")
        elif (state := probe.state_of(body)) is None:
            record.failures.append(f"{kind}: an answer fits no single version")
        elif not version or record.states.setdefault((probe.data, version), state) != state:
            record.failures.append(f"{kind}: version {version!r} gave the answer of another")
        else:
            record.latest[probe.data, number] = state
    writer.close()


def header(head: bytes, name: bytes) -> bytes:
    return head.partition(b"\n%s: " % name)[2].partition(b"\r")[0]


def changes() -> Iterator[tuple[str, str, int, str]]:
    """What happens, to which data, the state that results, and the command."""
    for n in range(1, BATCHES + 1):
        yield "A batch is added", "store", n, f"cp -r batches/{n:02} corpus/"
        yield "The model is replaced", "model", n, f"cp {n}.tgm next && mv next model.tgm"
    for n in range(BATCHES, 0, -1):
        yield "A batch is removed", "store", n - 1, f"rm -r corpus/{n:02}"


async def measure(server: Server, probes: list[Probe]) -> Record:
    record = Record()
    clients = [asyncio.create_task(client(server, n, probes, record)) for n in range(CLIENTS)]
    await asyncio.sleep(2)
    for what, data, state, command in changes():
        await asyncio.to_thread(subprocess.run, command, shell=True, check=True)
        started = time.perf_counter()
        while any(record.latest.get((data, n)) != state for n in range(CLIENTS)):
            if time.perf_counter() - started > PATIENCE_SECONDS:
                record.failures.append(f"`{command}` was not followed")
                record.is_over = True
                break
            await asyncio.sleep(0.01)
        if record.is_over:
            break
        record.delays[what].append(time.perf_counter() - started)
    record.is_over = True
    outcomes = await asyncio.gather(*clients, return_exceptions=True)
    record.failures += [repr(error) for error in outcomes if error is not None]
    return record


def report(record: Record, workers: int) -> Iterator[str]:
    total, failed = sum(map(len, record.latencies.values())), len(record.failures)
    yield f"{workers} worker(s), {CLIENTS} clients: {total:,} requests, {failed} failures."
    yield from list(dict.fromkeys(record.failures))[:10]
    yield "\n| Change | Times | Until every client has seen it: median, s | Longest |"
    yield "|---|--:|--:|--:|"
    for what, delays in record.delays.items():
        yield f"| {what} | {len(delays)} | {statistics.median(delays):.2f} | {max(delays):.2f} |"
    yield "\n| Request | Number | p50, ms | p99, ms |\n|---|--:|--:|--:|"
    for kind, latencies in sorted(record.latencies.items()):
        row = percentiles(latencies)
        yield f"| {kind} | {row['requests']:,} | {row['p50_ms']:.1f} | {row['p99_ms']:.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("text", type=Path, help="a sentence to a line")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--lines", type=int, default=2000, help="in each batch")
    options = parser.parse_args()
    warnings.simplefilter("ignore", tallygram.TallygramWarning)
    text = options.text.resolve()
    with tempfile.TemporaryDirectory(dir=".") as folder, chdir(folder):
        probes = prepared(text, options.lines)
        shutil.copytree("batches/00", "corpus/00")
        shutil.copy("0.tgm", "model.tgm")
        with running(["tallygram", "serve", "corpus", "model.tgm"], options.workers) as server:
            record = asyncio.run(measure(server, probes))
    print("\n".join(report(record, options.workers)))
    sys.exit(bool(record.failures))


if __name__ == "__main__":
    main()
