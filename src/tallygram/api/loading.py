"""`load`, `info` and `verify`: what to do with a path, whatever it holds."""

import os
import time
from functools import partial
from typing import TYPE_CHECKING, Any

from tallygram.api.kinds import is_folder, is_index, is_network, subpackage
from tallygram.api.model import Model
from tallygram.errors import TallygramError, note
from tallygram.model.compiled import CompiledModel
from tallygram.model.file import ModelFile, is_model
from tallygram.model.layout import MLE, STUPID_BACKOFF
from tallygram.runtime.budget import worker_count
from tallygram.runtime.files import PathLike, absolute, display_name

if TYPE_CHECKING:
    from tallygram.api.store import Store

_SLOW_SECONDS = 2
_QUICKLY_COMPILED = 10_000_000
# More n-grams than this are not compiled on every run.
MOST_COMPILED_ON_THE_SPOT = 50_000_000


def load(path: PathLike, **options: Any) -> Model:
    """Open a model file. A store is compiled on the spot, with the options of `build`."""
    full = absolute(path)
    reopen = partial(load, full, **options)
    options = {name: value for name, value in options.items() if value is not None}
    if is_index(full):
        return subpackage("index").load(full, **options)
    if not is_model(full) and is_network(full):
        return subpackage("neural").load(full, **options)
    if not is_folder(full):
        return Model(_open_file(full, options), full, reopen)
    from tallygram.api.building import build
    from tallygram.api.store import Store

    name, store, started = display_name(full), Store(full), time.monotonic()
    command = f"tallygram build {name} -o model.tgm"
    size = sum(store.info()["ngrams"][: options.get("order")])
    is_plain = options.keys() <= {"smoothing", "order", "alpha"}
    if options.get("smoothing") in (STUPID_BACKOFF, MLE) and is_plain and size > _QUICKLY_COMPILED:
        return store.model(**options)
    if size > MOST_COMPILED_ON_THE_SPOT:
        raise TallygramError(
            f"{name} has {size:,} n-grams, too many to compile on the spot; run `{command}` once"
        )
    predictor = build(store, **options).predictor
    if time.monotonic() - started > _SLOW_SECONDS:
        note(f"Compiling {name} took {time.monotonic() - started:.0f} s; `{command}` does it once.")
    return Model(predictor, full, reopen)


def _open_file(path: str, options: dict[str, Any]) -> CompiledModel:
    name = display_name(path)
    if not os.path.exists(path):
        raise TallygramError(f"no such model: {name}")
    if not is_model(path):
        raise TallygramError(f"{name} is not a model; `tallygram train` makes one from text")
    model = CompiledModel(ModelFile.open(path))
    for option, value in options.items():
        if getattr(model, option, None) != value:
            raise TallygramError(
                f"{name} is already built, with {model.smoothing} at order {model.order}; "
                f"--{option} applies to a store"
            )
    return model


def opened(path: PathLike) -> "Model | Store":
    if is_index(absolute(path)):
        return subpackage("index").open(path)
    if is_folder(absolute(path)):
        from tallygram.api.store import Store

        return Store(path)
    return load(path)


def info(path: PathLike) -> dict[str, Any]:
    """What a store or a model holds."""
    return opened(path).info()


def verify(path: PathLike, workers: int | None = None) -> None:
    """Read all of a store or a model file, and raise an error that names any damaged file."""
    full = absolute(path)
    if is_index(full):
        subpackage("index").open(full).verify()
    elif not is_model(full) and is_network(full):
        subpackage("neural").verify(full)
    elif is_folder(full):
        from tallygram.store.tables import Tables
        from tallygram.store.verification import verify_store

        verify_store(Tables.open(full), worker_count(workers))
    else:
        _open_file(full, {}).file.check_blocks()
