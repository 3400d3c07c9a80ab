import os
import re
import subprocess
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from support import ROOT
from tallygram.kernels.cache_filler import fill_cache, modules_with_kernels
from tallygram.kernels.cpus import PORTABLE_CPUS

# Its module is named as one of ours, since only those are followed into helpers.
PROGRAM = """
__name__ = "tallygram"
from tallygram.kernels.jit import inlined, kernel
STEP = {step}
@inlined
def stepped(number): return number + STEP
@kernel
def twice(number: int) -> int: return stepped(stepped(number))
print(twice(1), len(twice.dispatcher.stats.cache_misses))
"""


def run(*arguments, **environment):
    environment = os.environ | {"NUMBA_CACHE_DIR": "cache"} | environment
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)


def answer(step=1, **environment):
    """What the kernel gives in a new process, and whether it had to be compiled."""
    return tuple(map(int, run("-c", PROGRAM.format(step=step), **environment).stdout.split()))


def test_a_kernel_is_reused_until_a_helpers_constant_changes():
    assert [answer(1), answer(1), answer(5)] == [(3, True), (3, False), (11, True)]


GROUPS = """
__name__ = "tallygram"
from typing import NamedTuple
import numpy as np
from tallygram.arrays import I64
from tallygram.kernels.jit import kernel
Pair = NamedTuple("Pair", [(name, I64) for name in {names}])
Outer = NamedTuple("Outer", [("pair", Pair), ("place", int)])
@kernel
def picked(outer: Outer) -> int: return outer.pair.left[outer.place]
print(picked(Outer(Pair(left=np.array([1]), right=np.array([2])), 0)))
try:
    picked(Outer(Pair(left=np.array([1.5]), right=np.array([2])), 0))
except TypeError:
    print("refused")
"""


def test_a_kernel_takes_a_group_by_its_fields_names_and_types():
    for names in ["left", "right"], ["right", "left"]:
        assert run("-c", GROUPS.format(names=names)).stdout.split() == ["1", "refused"]


@pytest.mark.parametrize("kept", [0, 500])
def test_a_damaged_entry_heals(kept):
    answer()
    (entry,) = Path("cache").rglob("twice-*")
    entry.write_bytes(entry.read_bytes()[:kept])
    assert [answer(), answer()] == [(3, True), (3, False)]


def test_the_notice_is_given_once():
    notices = [run("-c", PROGRAM.format(step=step)).stderr for step in (1, 2)]
    assert "tallygram compile" in notices[0] and not notices[1]


def test_a_cached_helper_serves_another_kernel():
    answer()
    thrice = PROGRAM.format(step=1).replace("stepped(number))", "stepped(stepped(number)))")
    assert run("-c", thrice + "print(len(stepped.stats.cache_misses))").stdout.split() == [*"410"]


def test_portable_kernels_serve_any_cpu_until_it_has_its_own(monkeypatch):
    def used(**environment):
        program = """if True:
            from tallygram.kernels import cache as kernel_cache
            from tallygram.text.markers import mark_into
            read = kernel_cache.kept
            kernel_cache.kept = lambda *path: read(*path) and not print(path[1]) and read(*path)
            assert not mark_into.dispatcher.stats.cache_misses"""
        return run("-c", program, **environment).stdout.strip()

    def made(portable):
        before = set(Path("cache").rglob("mark_into-*"))
        assert fill_cache(["tallygram.text.markers"], portable, workers=1) == 1
        return {path.name for path in set(Path("cache").rglob("mark_into-*")) - before}

    monkeypatch.setenv("NUMBA_CACHE_DIR", "cache")
    portable = made(portable=True)
    assert len(portable) == len(PORTABLE_CPUS)
    oldest = used(NUMBA_CPU_FEATURES="-avx2" if len(portable) > 1 else "")
    assert oldest == used(NUMBA_CPU_NAME="generic") and used() in portable
    assert made(portable=False) == {used()}


def test_every_kernel_is_found():
    """Whatever makes one must be a decorator, where the search of the source will see it."""
    package = ROOT / "src" / "tallygram"
    users = {
        ".".join(path.relative_to(package.parent).with_suffix("").parts)
        for path in package.rglob("*.py")
        if re.search(r"kernels\.jit import .*kernel", path.read_text("utf-8"))
    }
    assert set(modules_with_kernels()) == users


def test_numba_is_capped_at_the_release_whose_private_names_are_tested_here():
    """Raise the cap only together with the numba that these tests run on."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    (numba,) = [each for each in map(Requirement, project["dependencies"]) if each.name == "numba"]
    tested = Version(version("numba"))
    assert tested in numba.specifier
    assert any(limit.operator == "<" for limit in numba.specifier)
    if os.getenv("CI"):  # which installs the newest that is allowed
        assert f"{tested.major}.{tested.minor + 1}" not in numba.specifier
