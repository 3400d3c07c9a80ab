"""Count n-grams into Parquet, query them with SQL, and score and generate text.

store = tallygram.count("books/", "counts")
model = store.build("books.tgm")
model.score("It was a dark and stormy night.")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tallygram.errors import TallygramError, TallygramWarning

__version__ = "0.2.0"

if TYPE_CHECKING:
    from tallygram.api.counts import count, count_ids, count_texts, merge
    from tallygram.api.filter import filter
    from tallygram.api.imports import import_counts, import_google_books
    from tallygram.api.model import Model
    from tallygram.api.models import build, load, mix
    from tallygram.api.paths import export, info, verify
    from tallygram.api.store import Store, open, prepare
    from tallygram.api.train import train
    from tallygram.client.calls import Client, connect

# Imported on first use, because numba, Arrow and DuckDB take half a second.
_MODULES = {
    "api.counts": ["count", "count_ids", "count_texts", "merge"],
    "api.filter": ["filter"],
    "api.imports": ["import_counts", "import_google_books"],
    "api.model": ["Model"],
    "api.models": ["build", "load", "mix"],
    "api.paths": ["export", "info", "verify"],
    "api.store": ["Store", "open", "prepare"],
    "api.train": ["train"],
    "client.calls": ["Client", "connect"],
}
__all__ = [
    "Client",
    "Model",
    "Store",
    "TallygramError",
    "TallygramWarning",
    "build",
    "connect",
    "count",
    "count_ids",
    "count_texts",
    "export",
    "filter",
    "import_counts",
    "import_google_books",
    "info",
    "load",
    "merge",
    "mix",
    "open",
    "prepare",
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
