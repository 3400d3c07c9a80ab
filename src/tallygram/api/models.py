"""`load`, `build` and `mix`: the ways to a `Model` that need no counting."""

import os
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

from tallygram.api.model import Model
from tallygram.errors import TallygramError, note
from tallygram.files.paths import absolute, display_name, is_remote
from tallygram.kinds import Kind, batch_names, kind_of
from tallygram.model.file.container import ModelFile
from tallygram.model.query.compiled import CompiledModel
from tallygram.model.query.predictor import Predictor
from tallygram.model.smoothing.registry import DEFAULT, OPTIONS, chosen
from tallygram.options import BuildOptions, PathLike, Pruning, Tokenizing, check_keywords, only
from tallygram.text.tokenizers.tokenizer import Tokenizer

if TYPE_CHECKING:
    from tallygram.api.store_handle import StoreHandle
    from tallygram.building.output import ModelOutput
    from tallygram.store.tables import Tables

_SLOW_SECONDS = 2
_QUICKLY_COMPILED = 10_000_000
# More n-grams than this are not compiled on every run.
MOST_COMPILED_ON_THE_SPOT = 50_000_000


def load(path: PathLike, **options: Any) -> Model:
    """Open a model. An ARPA file or a store is compiled on the spot, with `build`'s options.

    `tokenizer`, `split`, `lowercase` and `language` say how the model is to read text.
    """
    full = absolute(path)
    kind, name, reopen = kind_of(full), display_name(full), partial(load, full, **options)
    options = {option: value for option, value in options.items() if value is not None}
    if kind is Kind.INDEX:
        from tallygram.api import index

        return index.load(full, **options)
    if kind is Kind.NETWORK:
        from tallygram.elman.predictor import ElmanModel

        for option in options:
            raise TallygramError(f"{name} is a network, so --{option} does not apply")
        return Model(ElmanModel.open(full), full, reopen)
    if kind is Kind.FOLDER and is_remote(full) and not batch_names(full):
        raise TallygramError(f"{name} is not a store; if it is a model, copy it to a local disk")
    if not kind.opens_as_store and not os.path.exists(full):
        raise TallygramError(f"no such model: {name}")
    # The name only chooses the error for a file that is nothing we know.
    if kind is Kind.MODEL or (kind is Kind.OTHER and full.endswith(".tgm")):
        file = ModelFile.open(full)
        file = replace(file, tokenizer=_attached(file.tokenizer, options))
        return _as_built(Model(CompiledModel(file), full, reopen), options)
    if kind is Kind.KENLM:
        from tallygram.formats.kenlm.predictor import BinaryModel
        from tallygram.formats.kenlm.reader import BinaryFile

        binary = BinaryModel(BinaryFile.open(full), _attached(Tokenizer("whitespace"), options))
        return _as_built(Model(binary, full, reopen), options)
    command, started = f"tallygram build {name} -o model.tgm", time.monotonic()
    if kind.opens_as_store:
        from tallygram.api.store_handle import StoreHandle

        store = StoreHandle(full)
        size = sum(store.info()["ngrams"][: options.get("order")])
        is_plain = options.keys() <= {"smoothing", "order", *OPTIONS}
        is_direct = is_plain and chosen(options.get("smoothing", DEFAULT.name)).is_direct
        # Compiling beats look-ups in Parquet, but would give fillers counts that look-ups lack.
        is_quicker_compiled = not store.current.finder.is_instant and size <= _QUICKLY_COMPILED
        if is_direct and not (is_quicker_compiled and store.manifest.closed):
            return direct_model(store, **options)
        if size > MOST_COMPILED_ON_THE_SPOT:
            raise TallygramError(
                f"{name} has {size:,} n-grams, too many to compile on the spot; "
                f"run `{command}` once"
            )
    predictor = build(full, **options).predictor
    if time.monotonic() - started > _SLOW_SECONDS:
        note(f"Compiling {name} took {time.monotonic() - started:.0f} s; `{command}` does it once.")
    return Model(predictor, full, reopen)


def _attached(own: Tokenizer, options: dict[str, Any]) -> Tokenizer:
    """Takes the tokenizer's settings out of `options`."""
    return own.changed(**{name: options.pop(name) for name in only(Tokenizing, options)})


def _as_built(model: Model, options: dict[str, Any]) -> Model:
    for option, value in options.items():
        if model.info().get(option) != value:
            raise TallygramError(
                f"{display_name(model.path or '')} is already built, with {model.smoothing} at "
                f"order {model.order}; --{option} applies to a store"
            )
    return model


def as_model(model: Model | PathLike) -> Model:
    return model if isinstance(model, Model) else load(model)


def direct_model(
    store: "StoreHandle", smoothing: str, order: int | None = None, **options: Any
) -> Model:
    from tallygram.model.from_store.direct import DirectModel

    reopen = partial(direct_model, store, smoothing, order, **options)
    return Model(DirectModel(store, smoothing, order, options), store.path, reopen)


def build(
    source: "StoreHandle | PathLike",
    output: PathLike | None = None,
    **options: Unpack[BuildOptions],
) -> Model:
    """Build a model from a store, or compile an ARPA file. Without `output` its file is temporary.

    `tokenizer`, `split`, `lowercase` and `language` say how the model is to read text.
    An `output` that ends in .arpa or .lm is written as ARPA, and so is "-", to standard output.
    `max_size` and `max_ngrams` keep the n-grams that matter most; `prune_entropy` is Stolcke's.
    One that ends in .binary, .bin or .klm is a KenLM binary: probing, or with `trie` or `quantize`
    a trie. It holds no tokenizer, so any but "whitespace" needs `drop_tokenizer`.
    """
    if isinstance(source, str | os.PathLike):
        if not kind_of(absolute(source)).opens_as_store:
            return model_of(source, output, options)
        from tallygram.api.store_handle import StoreHandle

        source = StoreHandle(source)
    return source.on_latest(lambda current: model_of(current.tables, output, options))


def model_of(source: "Tables | PathLike", output: PathLike | None, options: BuildOptions) -> Model:
    from tallygram.building.output import ModelOutput
    from tallygram.building.sources import built

    check_keywords(BuildOptions, options)
    target = ModelOutput(output, options, options.get("form"))
    return _written(built(source, options, target), target)


def mix(
    models: Iterable[Model | PathLike],
    output: PathLike | None = None,
    *,
    weights: str | Sequence[float] | None = None,
    tune: PathLike | None = None,
    **options: Unpack[Pruning],
) -> Model:
    """Interpolate back-off models into one. Weights are given, fitted to `tune`, or equal."""
    from tallygram.building.from_models import mixed
    from tallygram.building.output import ModelOutput

    if weights is not None and tune is not None:
        raise TallygramError("give either --weights or --tune, not both")
    check_keywords(Pruning, options)
    target = ModelOutput(output, options)
    parts = [(model.path or "a model", model.predictor) for model in map(as_model, models)]
    return _written(mixed(parts, weights, tune, target), target)


def _written(predictor: Predictor, output: "ModelOutput") -> Model:
    reopen = partial(load, output.path) if output.path and output.is_read_in_place else None
    return Model(predictor, output.path, reopen)
