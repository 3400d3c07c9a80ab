"""How much memory and how many threads a job may use."""

import ctypes
import math
import os
import re
import time
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from pathlib import Path

from tallygram.errors import TallygramError, check_range

MEGABYTE = 1 << 20
LEAST_MEMORY = 512_000_000  # 512MB, which is a little less than 512M
# Python, numba, Arrow and DuckDB hold about this much before any work starts.
_LIBRARIES = 200 * MEGABYTE
# Taken as the machine's memory where Python cannot ask for it, as on Windows.
_ASSUMED_MEMORY = 4096 * MEGABYTE
_LEAST_PER_WORKER = 100 * MEGABYTE
_SECONDS_BETWEEN_CHECKS = 0.02
_OWN_PAGES = Path("/proc/self/statm")
_CGROUP_ROOT = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")


@dataclass(frozen=True)
class Budget:
    memory: int
    workers: int

    @classmethod
    def of(cls, memory: int | str | None = None, workers: int | None = None) -> "Budget":
        size = default_memory() if memory is None else memory_size(memory)
        if size < LEAST_MEMORY:
            share = f", which is {size // MEGABYTE}M here" * ("%" in str(memory))
            raise TallygramError(f"memory must be at least 512M, not {memory}{share}")
        return cls(size, min(worker_count(workers), (size - _LIBRARIES) // _LEAST_PER_WORKER))

    @property
    def usable(self) -> int:
        return self.memory - _LIBRARIES

    @property
    def per_worker(self) -> int:
        return self.usable // self.workers


class Trimmer:
    """glibc keeps what each thread frees. Near the budget, this makes it give that back."""

    def __init__(self, budget: Budget) -> None:
        self._least = self._trigger = budget.memory * 9 // 10
        self._next_check = 0.0
        self._trim = _OWN_PAGES.exists() and getattr(ctypes.CDLL(None), "malloc_trim", None)

    def check(self) -> None:
        if self._trim and time.monotonic() > self._next_check:
            self._next_check = time.monotonic() + _SECONDS_BETWEEN_CHECKS
            if _private_bytes() > self._trigger:
                self._trim(0)
                # The caller's own data may be what fills the process.
                self._trigger = max(self._least, _private_bytes() + 32 * MEGABYTE)


def _private_bytes() -> int:
    _, resident, shared, *_ = map(int, _OWN_PAGES.read_bytes().split())
    return (resident - shared) * os.sysconf("SC_PAGE_SIZE")


def parse_size(size: int | str, what: str = "a size; write 500K or 5M") -> int:
    """Bytes. As for `truncate` and `split`, 5M and 5MiB are in units of 1024, and 5MB of 1000."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([KMGT])(B|IB)?|B)?", str(size).strip().upper())
    if not match:
        raise TallygramError(f"cannot read {size!r} as {what}")
    unit = 1000 if match[3] == "B" else 1024
    return int(Decimal(match[1]) * unit ** " KMGT".index(match[2] or " "))


def memory_size(size: int | str) -> int:
    """A percentage is of the machine's memory, or of the container's if that is less."""
    share = re.fullmatch(r"(\d+(?:\.\d+)?) ?%", str(size).strip())
    if share and float(share[1]) <= 100:
        return int(float(share[1]) / 100 * min([_machine_memory(), *_container_limits()]))
    return parse_size(size, "an amount of memory; write 512M, 2G or 80%")


def format_size(size: float) -> str:
    power = min(int(math.log(max(size, 1), 1000)), 4)
    return f"{size / 1000**power:.{min(power, 1)}f} {['B', 'kB', 'MB', 'GB', 'TB'][power]}"


def worker_count(workers: int | None) -> int:
    """The number asked for, or else the cores that affinity and container limits leave us."""
    if workers is not None:
        return check_range("workers", workers, 1)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = _cgroup_values("", "cpu.max") + _cgroup_values(
        "cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"
    )
    return min([cores or 1, *(math.ceil(quota / period) for quota, period in quotas)])


def default_memory() -> int:
    """A machine has other programs to run, and a container seldom has."""
    shares = _machine_memory() // 2, *(limit * 3 // 4 for limit in _container_limits())
    return max(LEAST_MEMORY, min(shares))


def _machine_memory() -> int:
    if not hasattr(os, "sysconf"):
        return _ASSUMED_MEMORY
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def _container_limits() -> list[int]:
    limits = _cgroup_values("", "memory.max") + _cgroup_values("memory", "memory.limit_in_bytes")
    return [limit for (limit,) in limits]


@cache  # reading them takes longer than scoring a small batch
def _cgroup_values(controller: str, *names: str) -> list[list[int]]:
    """The numbers in these files, for each enclosing control group that sets a limit.

    Version 2 of control groups has the empty controller name.
    """
    found = []
    memberships = _OWN_CGROUPS.read_text("utf-8").splitlines() if _OWN_CGROUPS.exists() else []
    for _, controllers, path in (line.split(":", 2) for line in memberships):
        if controller not in controllers.split(","):
            continue
        own = Path(path.lstrip("/"))
        for group in own, *own.parents:
            files = [_CGROUP_ROOT / controller / group / name for name in names]
            if all(os.access(file, os.R_OK) for file in files):
                fields = [field for file in files for field in file.read_text("utf-8").split()]
                if all(field.isdigit() for field in fields):  # "max" and -1 mean no limit
                    found.append([int(field) for field in fields])
    return found
