"""How much memory and how many threads a job may use."""

import ctypes
import math
import os
import re
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tallygram.errors import TallygramError, check_range

MEGABYTE = 1 << 20
LEAST_MEMORY = 512 * MEGABYTE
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
        size = default_memory() if memory is None else parse_size(memory)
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


def parse_size(size: int | str) -> int:
    """Bytes. A percentage is of the machine's memory, or of the container's if that is less."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:(%)|([KMGT]?)(?:I?B)?)", str(size).strip().upper())
    if not match or (match[2] and float(match[1]) > 100):
        raise TallygramError(f"cannot read {size!r} as an amount of memory; write 512M, 2G or 80%")
    if match[2]:
        return int(float(match[1]) / 100 * min([_machine_memory(), *_container_limits()]))
    return int(float(match[1]) * 1024 ** " KMGT".index(match[3] or " "))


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
