"""Keeps each compiled kernel in a file of its own, named by a digest of all that shaped it.

numba's own cache misses an edit to a helper in another file, stops at a damaged entry, and lets
two kinds of CPU overwrite each other's code. It has no public way to plug in another, so this file
and `jit.py` use private names, and pyproject.toml caps numba at the newest release tested.
"""

import hashlib
import inspect
import logging
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from functools import cache
from itertools import product
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult, compile_result
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from tallygram import __version__
from tallygram.files.user_cache import cache_folder, keep, kept
from tallygram.kernels.cache_filler import start_early
from tallygram.kernels.compiler import HelperCode
from tallygram.kernels.cpus import runnable


class KernelCache(NullCache):
    # While the cache is being filled, portable code will not do, and a failed write is an error.
    is_filling = False

    def __init__(self, function: Callable[..., Any], allocates: bool) -> None:
        self._function, self._allocates = function, allocates

    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba's own first imports its whole compiler, which takes a third of a short command."""
        triple, _, features = own = context.codegen().magic_tuple()
        portable = [] if self.is_filling else [(triple, name, "") for name in runnable(features)]
        for cpu, folder in product([own, *portable], [kernel_folder(), _named_folder()]):
            if pickled := kept(folder, self._name(signature, cpu)):
                return self._rebuilt(context, *pickle.loads(pickled))
        if not self.is_filling:
            _announce(own)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        name, folder = self._name(signature, compiled.codegen.magic_tuple()), kernel_folder()
        keep(folder, name, dumps(self._reduced(compiled)))
        if self.is_filling and not kept(folder, name):
            raise OSError(f"cannot write in {folder}")

    def _reduced(self, compiled: Any) -> tuple[Any, ...]:
        return compiled._reduce()

    def _rebuilt(self, context: Any, *parts: Any) -> Any:
        if self._allocates:
            rtsys.initialize(context)
        return CompileResult._rebuild(context, *parts)

    def _name(self, signature: Any, cpu: tuple[str, ...]) -> str:
        facts = str(signature), self._allocates, _digest(self._function)
        return f"{self._function.__name__.strip('_')}-{_stamp(cpu, *facts)}"


class HelperCache(KernelCache):
    """Several commands' kernels share a helper, and only the first need translate it."""

    def _reduced(self, compiled: Any) -> tuple[Any, ...]:
        described = compiled.fndesc
        described.typemap = described.calltypes = None
        bitcode = compiled.library._final_module.as_bitcode()
        return bitcode, described, compiled.environment, compiled.signature

    def _rebuilt(self, context: Any, *parts: Any) -> Any:
        bitcode, described, environment, signature = parts
        library = HelperCode.of_bitcode(context.codegen(), bitcode)
        return compile_result(
            typing_context=context.typing_context,
            target_context=context,
            entry_point=context.get_executable(library, described, environment),
            library=library,
            environment=environment,
            fndesc=described,
            signature=signature,
            objectmode=False,
            reload_init=[],
        )


def kernel_folder() -> Path | None:
    return cache_folder("kernels", numba.config.CACHE_DIR)


def can_keep_kernels() -> bool:
    return (folder := kernel_folder()) is not None and os.access(folder, os.W_OK)


def _named_folder() -> Path | None:
    """An image's cache is read even though it is read-only and new kernels go elsewhere."""
    named = numba.config.CACHE_DIR
    return Path(os.path.expanduser(named), "tallygram", "kernels") if named else None


def _stamp(cpu: tuple[str, ...], *facts: object) -> str:
    versions = sys.version_info[:2], numba.__version__, np.__version__, __version__
    described = repr((cpu, numba.config.BOUNDSCHECK, versions, facts))
    return hashlib.sha256(described.encode()).hexdigest()[:24]


@cache
def _digest(function: Any) -> str:
    """Of a function's code, and of every constant and helper of ours that the code names."""
    facts: list[object] = [function.__module__, function.__qualname__, function.__defaults__]
    facts += [_described(cell.cell_contents) for cell in function.__closure__ or ()]
    facts += map(_described, function.__annotations__.values())
    for code in _with_inner(function.__code__):
        constants = [value for value in code.co_consts if not isinstance(value, CodeType)]
        facts += [code.co_code, code.co_names, constants]
        named = [function.__globals__.get(name) for name in code.co_names]
        for module in [value for value in named if isinstance(value, ModuleType)]:
            if module.__name__.startswith("tallygram"):
                named += [vars(module).get(name) for name in code.co_names]
        facts += map(_described, named)
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for value in code.co_consts:
        if isinstance(value, CodeType):
            yield from _with_inner(value)


def _described(value: Any) -> object:
    if isinstance(value, np.ndarray):
        return value.dtype.name, value.shape, value.tobytes()
    if isinstance(value, int | float | str | bytes | tuple | np.generic):
        return value
    if isinstance(value, ModuleType):
        return value.__name__
    if inspect.isfunction(function := getattr(value, "__wrapped__", value)):
        return _digest(function) if function.__module__.startswith("tallygram") else None
    fields = getattr(value, "_fields", ())
    return [(name, _described(value.__annotations__[name])) for name in fields]


@cache
def _announce(cpu: tuple[str, ...]) -> None:
    """Once for each installation and CPU, or once a run if that cannot be remembered."""
    log, notice = logging.getLogger("tallygram"), f"notice-{_stamp(cpu)}"
    if not can_keep_kernels():
        log.warning("Compiling kernels; set NUMBA_CACHE_DIR to a writable folder to do this once.")
    elif not kept(kernel_folder(), notice):
        keep(kernel_folder(), notice, b"given")
        log.warning(
            "Compiling kernels: each command takes a few seconds longer the first time. "
            "`tallygram compile` does them all at once."
        )
        start_early()
