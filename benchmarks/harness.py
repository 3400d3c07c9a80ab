"""Times whole processes and calls, and prints each result as a row of a Markdown table."""

import math
import os
import select
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import psutil

HERE = Path(__file__).resolve().parent
TALLYGRAM = Path(sys.executable).with_name("tallygram")
RUNS, PATIENCE = 3, 20
Command = list[Any]


class Usage(NamedTuple):
    seconds: float
    private: int  # peak bytes of memory outside the page cache
    resident: int  # the same, with mapped pages
    scratch: int  # peak bytes of scratch files
    output: str


@dataclass(frozen=True)
class Bench:
    """Suites run in WORK, where later ones reuse the files of earlier ones."""

    corpus: Path
    large: Path | None
    others: Path | None

    @property
    def train(self) -> Path:
        return self.corpus / "train.txt"

    @property
    def test(self) -> Path:
        return self.corpus / "test.txt"


def ours(*arguments: Any) -> Command:
    return [TALLYGRAM, *arguments]


def training(text: Path, output: str, *options: Any, keeps_counts: bool = True) -> Command:
    counts = ["--counts", f"{output}.counts"] * keeps_counts
    usual = "--tokenizer", "whitespace", "--temp", "scratch", "--memory", "2G"
    return ours("train", text, "-o", output, *usual, *counts, *options)


def counting(text: Any, output: str, *options: Any) -> Command:
    return ours(
        "count", text, "-o", output, "--tokenizer", "whitespace", "--memory", "2G", *options
    )


def kenlm(name: str, *arguments: Any) -> Command:
    program = shutil.which(name, path=os.getenv("KENLM_BIN"))
    return [program or sys.exit(f"{name} is not on the PATH or in KENLM_BIN"), *arguments]


def lmplz(text: Path, arpa: str, *options: Any, order: int = 5, memory: str = "2G") -> Command:
    files = "--text", text, "--arpa", arpa, "-T", "scratch/"
    return kenlm("lmplz", "-o", order, "-S", memory, "--discount_fallback", *files, *options)


def peer(name: str, *arguments: Any) -> Command:
    return [sys.executable, HERE / "peers.py", name, *arguments]


def remove(*names: str) -> None:
    for name in names:
        shutil.rmtree(name) if os.path.isdir(name) else Path(name).unlink(missing_ok=True)


def size_of(path: str | Path) -> int:
    files = Path(path).rglob("*") if os.path.isdir(path) else [Path(path)]
    return sum(file.stat().st_size for file in files if file.is_file())


def once(command: Command, stdin: Any = os.devnull) -> Usage:
    os.makedirs("scratch", exist_ok=True)
    os.sync()  # so that no run pays for writing out the one before
    private = resident = scratch = 0
    with open(stdin, "rb") as source, tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        process = psutil.Popen(list(map(str, command)), stdin=source, stdout=output, stderr=output)
        watcher = os.pidfd_open(process.pid)
        while not _has_ended(watcher):
            with suppress(psutil.Error, OSError):
                memory = process.memory_info()
                private = max(private, memory.rss - memory.shared)
                resident = max(resident, memory.rss)
                scratch = max(scratch, _scratch_bytes(process.pid))
        seconds = time.perf_counter() - started
        os.close(watcher)
        output.seek(max(output.seek(0, 2) - 4000, 0))
        text = output.read().decode(errors="replace")
    if process.wait():
        raise subprocess.CalledProcessError(process.returncode, f"{command}\n{text}")
    return Usage(seconds, private, resident, scratch, text)


def _has_ended(watcher: int) -> bool:
    return bool(select.select([watcher], [], [], 0.05)[0])


def _scratch_bytes(pid: int) -> int:
    """Named files in the scratch folder, and open ones there that have been deleted."""
    opened = [
        link for link in Path(f"/proc/{pid}/fd").iterdir() if "/scratch/" in os.readlink(link)
    ]
    files = {
        status.st_ino: status for status in map(os.stat, [*opened, *Path("scratch").rglob("*")])
    }
    return 512 * sum(status.st_blocks for status in files.values())


def timed(command: Command, *outputs: str, stdin: Any = os.devnull) -> Usage:
    """The median of up to RUNS runs, stopping after PATIENCE seconds. `outputs` go before each."""
    runs: list[Usage] = []
    while len(runs) < RUNS and sum(run.seconds for run in runs) < PATIENCE:
        remove(*outputs)
        runs.append(once(command, stdin))
    return max(runs, key=lambda run: run.private)._replace(
        seconds=statistics.median(run.seconds for run in runs)
    )


def made(path: str, command: Command) -> str:
    if not os.path.exists(path):
        once(command)
    return path


def seconds_of(*calls: Callable[[], Any], runs: int = 5) -> list[float]:
    """Each call's median, after a call to warm it. The calls take turns."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(1 + runs):
        for call, taken in zip(calls, times, strict=True):
            started = time.perf_counter()
            call()
            taken.append(time.perf_counter() - started)
    return [statistics.median(taken[1:]) for taken in times]


def agree(what: str, mine: float, theirs: float, tolerance: float = 1e-4) -> None:
    if not math.isclose(mine, theirs, rel_tol=tolerance):
        sys.exit(f"{what} differs from the peer's: {mine} against {theirs}")


def heading(title: str) -> None:
    print(f"\n### {title}\n\n| Work | tallygram | Peer | Peer's | Ratio |\n|---|--:|---|--:|--:|")


def row(work: str, mine: float, name: str = "", theirs: float = 0, unit: str = "s") -> None:
    """Less is better in every unit, so a ratio above 1 is in our favour."""
    other = f"{spelled(theirs, unit)} | {spelled(theirs / mine, '×')}" if name else " |"
    print(f"| {work} | {spelled(mine, unit)} | {name} | {other} |", flush=True)


def spelled(value: float, unit: str) -> str:
    if unit == "s":
        power = min(max(-math.floor(math.log(value, 1000)), 0), 3)
        value, unit = value * 1000**power, ["s", "ms", "µs", "ns"][power]
    elif unit == "MB":
        value /= 1e6
    digits = 0 if value >= 100 else 1 if value >= 10 else 2 if value >= 0.1 else 3
    return f"{value:,.{digits + (unit == '')}f} {unit}".strip().replace(" ×", "×")
