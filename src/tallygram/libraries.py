"""Arrow and DuckDB, imported when they are first used: each takes longer than many a command."""

from importlib import import_module
from typing import Any


class _OnFirstUse:
    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, value := getattr(import_module(self._module), name))
        return value


pa = _OnFirstUse("pyarrow")
pc = _OnFirstUse("pyarrow.compute")
pq = _OnFirstUse("pyarrow.parquet")
fs = _OnFirstUse("pyarrow.fs")
duckdb = _OnFirstUse("duckdb")
