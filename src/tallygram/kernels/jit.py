"""Turns annotated functions into numba kernels, compiled on first use and cached on disk.

A kernel has one signature, read from its annotations, so it never compiles twice. It releases
the GIL and works in arrays that its caller allocates, which spares it reference counting. Arrays
that travel together come as one NamedTuple.
"""

import inspect
import threading
from collections.abc import Callable
from functools import cache, cached_property, update_wrapper
from typing import Any, Generic, ParamSpec, TypeVar, cast, get_args

import numba
from numba import types
from numba.core.registry import cpu_target
from numba.extending import typeof_impl

from tallygram.arrays import WRITABLE
from tallygram.kernels.cache import HelperCache, KernelCache
from tallygram.kernels.compiler import KernelCompiler

_Params = ParamSpec("_Params")
_Result = TypeVar("_Result")
_Function = TypeVar("_Function", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "pipeline_class": KernelCompiler}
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
        with _compiling:
            dispatcher = numba.njit(nogil=True, _nrt=self._allocates, **_OPTIONS)(self._function)
            dispatcher._cache = KernelCache(self._function, self._allocates)
            dispatcher.compile(signature)
        dispatcher.disable_compile()
        return dispatcher

    @cached_property
    def unchecked(self) -> Callable[_Params, _Result]:
        """The machine code's own entry. It skips the type check, which dominates a tiny call."""
        (compiled,) = self.dispatcher.overloads.values()
        return compiled.entry_point


def kernel(function: Callable[_Params, _Result]) -> Kernel[_Params, _Result]:
    return Kernel(function, allocates=False)


def allocating_kernel(function: Callable[_Params, _Result]) -> Kernel[_Params, _Result]:
    return Kernel(function, allocates=True)


def inlined(function: _Function) -> _Function:
    """A helper that only kernels call."""
    options = {"forceinline": True, "no_cpython_wrapper": True, "_nrt": False, **_OPTIONS}
    helper = numba.njit(**options)(function)
    helper._cache = HelperCache(function, allocates=False)
    # numba would compile it again for each constant that it is given.
    typed = helper.get_call_template
    helper.get_call_template = lambda args, named: typed(list(map(types.unliteral, args)), named)
    return cast(_Function, helper)


@typeof_impl.register(Kernel)
def _kernel_as_callee(callee: Kernel, _context: object) -> Any:
    return types.Dispatcher(callee.dispatcher)


def _numba_type(annotation: Any) -> Any:
    if annotation in _SCALARS:
        return _SCALARS[annotation]
    if hasattr(annotation, "_fields"):
        return _group_type(annotation)
    _, array, *marks = get_args(annotation)
    element = getattr(types, array.dtype)
    return types.Array(element, array.dimensions, "C", readonly=WRITABLE not in marks)


@cache
def _group_type(group: type) -> Any:
    fields = list(map(_numba_type, group.__annotations__.values()))
    declared = types.BaseTuple.from_types(fields, group)

    # numba lets a writable array stand for a read-only one, but not within a tuple.
    @typeof_impl.register(group)
    def type_of(value: Any, _context: object) -> Any:
        given = list(map(numba.typeof, value))
        fits = all(map(cpu_target.typing_context.can_convert, given, fields))
        return declared if fits else types.BaseTuple.from_types(given, group)

    return declared
