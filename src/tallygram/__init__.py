"""Count n-grams into Parquet, query them with SQL, and score and generate text.

store = tallygram.count("books/", "counts", split="sentences")
model = store.build("books.tgm")
model.score("It was a dark and stormy night.")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tallygram.errors import TallygramError, TallygramWarning

__version__ = "0.1.0"

if TYPE_CHECKING:
    from tallygram.api.building import build, train
    from tallygram.api.counting import count, count_texts, merge
    from tallygram.api.exporting import export
    from tallygram.api.loading import info, load, verify
    from tallygram.api.model import Model
    from tallygram.api.store import Store, open

# Imported on first use, because numba, Arrow and DuckDB take half a second.
_MODULES = {
    "api.building": ["build", "train"],
    "api.counting": ["count", "count_texts", "merge"],
    "api.exporting": ["export"],
    "api.loading": ["info", "load", "verify"],
    "api.model": ["Model"],
    "api.store": ["Store", "open"],
}
__all__ = [
    "Model",
    "Store",
    "TallygramError",
    "TallygramWarning",
    "build",
    "count",
    "count_texts",
    "export",
    "info",
    "load",
    "merge",
    "open",
    "train",
    "verify",
]


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            globals()[name] = getattr(import_module(f"{__name__}.{module}"), name)
            return globals()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
