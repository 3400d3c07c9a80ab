"""Turns annotated functions into numba kernels, compiled on first use and cached on disk.

A kernel has one signature, read from its annotations, so it never compiles twice. It releases
the GIL and works in arrays that its caller allocates, which spares it reference counting.
"""

import hashlib
import inspect
import logging
import os
import threading
from collections.abc import Callable
from functools import cache, cached_property, update_wrapper
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeVar, cast, get_args

import numba
from numba import types
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import typeof_impl

from tallygram.runtime.arrays import WRITABLE

_Params = ParamSpec("_Params")
_Result = TypeVar("_Result")
_Function = TypeVar("_Function", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_SCALARS = {
    int: types.int64,
    float: types.float64,
    bool: types.boolean,
    bytes: numba.typeof(b""),
    bytearray: numba.typeof(bytearray()),
}
_compiling = threading.RLock()


class Kernel(Generic[_Params, _Result]):
    def __init__(self, function: Callable[_Params, _Result], allocates: bool) -> None:
        self._function = function
        self._allocates = allocates
        update_wrapper(self, function)

    def __call__(self, *args: _Params.args, **kwargs: _Params.kwargs) -> _Result:
        return self.dispatcher(*args, **kwargs)

    @cached_property
    def dispatcher(self) -> Any:
        parameters = inspect.signature(self._function).parameters.values()
        signature = tuple(_numba_type(parameter.annotation) for parameter in parameters)
        folder = _cache_folder()
        with _compiling, event.install_listener("numba:compile", _Announcer()):
            dispatcher = numba.njit(nogil=True, _nrt=self._allocates, **_OPTIONS)(self._function)
            if folder:
                dispatcher._cache = _Cache(self._function, folder, self._allocates)
            dispatcher.compile(signature)
        dispatcher.disable_compile()
        return dispatcher

    @cached_property
    def unchecked(self) -> Callable[_Params, _Result]:
        """The machine code's own entry. It skips the type check, which dominates a tiny call."""
        (compiled,) = self.dispatcher.overloads.values()
        return compiled.entry_point


class _Cache(FunctionCache):
    def __init__(self, function: Callable[..., Any], folder: str, allocates: bool) -> None:
        self._allocates = allocates
        # numba has one cache folder for the whole process, so ours is only lent to it.
        theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, folder
        try:
            super().__init__(function)
        finally:
            numba.config.CACHE_DIR = theirs

    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba's own first imports its whole compiler, which takes a third of a short command."""
        if self._allocates:
            rtsys.initialize(context)
        return self._load_overload(signature, context)


def kernel(function: Callable[_Params, _Result]) -> Kernel[_Params, _Result]:
    return Kernel(function, allocates=False)


def allocating_kernel(function: Callable[_Params, _Result]) -> Kernel[_Params, _Result]:
    return Kernel(function, allocates=True)


def inlined(function: _Function) -> _Function:
    """A helper that only kernels call."""
    options = {"forceinline": True, "no_cpython_wrapper": True, "_nrt": False, **_OPTIONS}
    return cast(_Function, numba.njit(**options)(function))


@typeof_impl.register(Kernel)
def _kernel_as_callee(callee: Kernel, _context: object) -> Any:
    return types.Dispatcher(callee.dispatcher)


def _numba_type(annotation: Any) -> Any:
    if annotation in _SCALARS:
        return _SCALARS[annotation]
    _, array, *marks = get_args(annotation)
    element = getattr(types, array.dtype)
    return types.Array(element, array.dimensions, "C", readonly=WRITABLE not in marks)


@cache
def _cache_folder() -> str:
    """A folder named after the kernels' source, or "" if none can be written.

    numba alone would miss an edit to a helper in another file.
    """
    package = Path(__file__).parents[1]
    digest = hashlib.sha256(repr(numba.config.BOUNDSCHECK).encode())
    for path in sorted(package.rglob("*.py")):
        source = path.read_bytes()
        if b"runtime.jit" in source or b"numba" in source:
            digest.update(source)
    user_cache = os.getenv("XDG_CACHE_HOME") or os.getenv("LOCALAPPDATA") or "~/.cache"
    for parent in filter(None, [numba.config.CACHE_DIR, user_cache, package / "__pycache__"]):
        folder = os.path.join(os.path.expanduser(parent), "tallygram", digest.hexdigest()[:16])
        try:
            os.makedirs(folder, exist_ok=True)
        except OSError:
            continue
        if os.access(folder, os.W_OK):
            return folder
    return ""


class _Announcer(event.Listener):
    def on_start(self, _event: object) -> None:
        _announce()

    def on_end(self, _event: object) -> None:
        pass


@cache
def _announce() -> None:
    when = (
        "this takes a few seconds, and later runs reuse them"
        if _cache_folder()
        else "set NUMBA_CACHE_DIR to a writable folder to do this only once"
    )
    logging.getLogger("tallygram").warning(
        "Compiling kernels that have not been needed before; %s.", when
    )
