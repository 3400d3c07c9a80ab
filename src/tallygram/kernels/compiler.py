"""numba's compiler, less the work that a kernel has no use for.

numba optimises every helper alone and turns it into machine code, then does both again in each
caller. Here a helper is only tidied, and waits to be inlined. Like `kernel_cache.py`, this uses
private names.
"""

from types import SimpleNamespace
from typing import Any

from llvmlite import binding
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _Definitions:
    """A module, seen without the functions that it merely declares."""

    def __init__(self, module: Any) -> None:
        self._module = module
        self.functions = [function for function in module.functions if not function.is_declaration]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._module, name)


class KernelCode(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """numba would set up its passes afresh for every function that is merely declared."""
        module.data_layout = self._codegen._data_layout
        if module.name != "wrapper":  # which is optimised enough with its kernel, at the end
            super()._optimize_functions(_Definitions(module))


class HelperCode(KernelCode):
    """Is linked into its callers, and never run by itself."""

    codegen = SimpleNamespace(set_env=lambda *_: None)

    @classmethod
    def of_bitcode(cls, codegen: Any, bitcode: bytes) -> "HelperCode":
        code = cls(codegen, "helper")
        code._final_module, code._finalized = binding.parse_bitcode(bitcode), True
        return code

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class KernelCompiler(Compiler):
    def __init__(self, typing: Any, target: Any, _library: Any, *others: Any) -> None:
        super().__init__(typing, target, None, *others)
        kind = HelperCode if self.state.flags.no_cpython_wrapper else KernelCode
        self.state.library = kind(target.codegen(), "kernel")
        self.state.library.enable_object_caching()
