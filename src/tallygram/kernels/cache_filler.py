"""Fills the kernel cache ahead of need, in other processes, as numba compiles on one thread."""

import atexit
import os
import re
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tallygram.errors import TallygramError
from tallygram.kernels.cpus import PORTABLE_CPUS

_PACKAGE = Path(__file__).parents[1]
# What the commands that usually follow the first one will need, in their order.
_NEEDED_NEXT = (
    "columns.packed_numbers columns.windows columns.bit_records model.trie model.file "
    "model.smoothing.interpolation text.vocabulary model.query.decoder_step model.query.scorer "
    "model.query.prediction"
)
_MOST_HELPERS = 3
_HELPER_BYTES = 1 << 30
# A library starts no process unasked, so only the command line sets this.
may_start_early = False


def modules_with_kernels() -> list[str]:
    """Read from the source, since importing every module would need every extra."""
    return sorted(
        ".".join(path.relative_to(_PACKAGE.parent).with_suffix("").parts)
        for path in _PACKAGE.rglob("*.py")
        if re.search(rb"(?m)^@\w*kernel\b", path.read_bytes())
    )


def fill_cache(modules: list[str], portable: bool, workers: int) -> int:
    """For this CPU, or else for each portable kind. Returns how many kernels there are."""
    from tallygram.execution.tasks import parallel_map

    kinds = [{"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": ""} for name in PORTABLE_CPUS]
    workers = min(workers, len(modules))
    for cpu in kinds if portable else [{}]:
        tasks = [(iter(modules), cpu)] * workers
        kernels = sum(parallel_map(lambda task: _delegate(*task), tasks, workers))
    return kernels


def start_early() -> None:
    """While a first command compiles on one core, the others work for the commands to come."""
    from tallygram.execution.budget import default_memory, worker_count

    def help_out() -> None:
        with suppress(TallygramError, OSError):  # whoever needs the kernel will meet the fault
            _delegate(modules, {}, "--idle")

    if may_start_early:
        found = modules_with_kernels()
        modules = iter([name for part in _NEEDED_NEXT.split() for name in found if part in name])
        for _ in range(
            min(worker_count(None) - 1, _MOST_HELPERS, default_memory() // _HELPER_BYTES)
        ):
            threading.Thread(target=help_out, daemon=True).start()


def _delegate(modules: Iterator[str], cpu: dict[str, str], *flags: str) -> int:
    """One process compiles modules until there are none left. It does not outlast this one."""
    kernels, pipe = 0, subprocess.PIPE
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "tallygram.kernels.cache_worker", *flags],
        stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, env=os.environ | cpu, bufsize=0,
    ) as process:  # fmt: skip
        assert process.stdin and process.stdout
        atexit.register(process.kill)
        for module in modules:
            process.stdin.write(f"{module}\n".encode())
            said = b"its process was killed; give fewer --workers"
            for line in process.stdout:
                if line.strip().isdigit():
                    kernels += int(line)
                    break
                said = line.strip() or said
            else:
                raise TallygramError(f"cannot compile {module}: {said.decode(errors='replace')}")
    return kernels
