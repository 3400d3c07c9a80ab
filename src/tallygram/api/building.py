"""`build` and `train`."""

import inspect
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import IO, Any

from tallygram.api.kinds import subpackage
from tallygram.api.model import Model
from tallygram.api.store import Store
from tallygram.errors import TallygramError, check_choice, check_range
from tallygram.model.columns import Workspace
from tallygram.model.compiled import CompiledModel
from tallygram.model.direct import DirectModel
from tallygram.model.estimation import Estimation, Recipe
from tallygram.model.file import ModelFile, is_model
from tallygram.model.layout import KNESER_NEY
from tallygram.model.levels import Scored
from tallygram.model.packing import write_model
from tallygram.model.smoothing.kneser_ney import FALLBACK_DISCOUNTS
from tallygram.model.trie import CountTrie
from tallygram.runtime.budget import Budget
from tallygram.runtime.files import PathLike, absolute, display_name, open_raw
from tallygram.runtime.outputs import beside, check_new_file, new_file, sole_writer
from tallygram.runtime.progress import progress_bar
from tallygram.store.tables import Tables
from tallygram.text.word_lists import read_word_list


def build(
    source: Store | PathLike,
    output: PathLike | None = None,
    *,
    smoothing: str = "kneser-ney",
    order: int | None = None,
    prune: str | Sequence[int] = (),
    vocabulary: PathLike | Iterable[str] | None = None,
    eos: bool = True,
    alpha: float = 0.4,
    quantize: int | None = None,
    vocab_pad: int = 0,
    interpolate_unigrams: bool = True,
    discount_fallback: str | Sequence[float] = FALLBACK_DISCOUNTS,
    force: bool = False,
    memory: int | str | None = None,
    workers: int | None = None,
    temp: PathLike | None = None,
    progress: bool = False,
) -> Model:
    """Build a model from a store. Without `output` its file is temporary."""
    tables = source.current.tables if isinstance(source, Store) else Tables.open(source)
    recipe = Recipe(
        smoothing,
        order,
        numbers(prune, int, "prune"),
        None if vocabulary is None else read_word_list(vocabulary, tables.manifest.tokenizer),
        eos,
        alpha,
        vocab_pad,
        interpolate_unigrams,
        numbers(discount_fallback, float, "discount-fallback"),
    )
    write = partial(_estimate, tables, recipe, quantize, progress)
    return written_model(output, write, force, Budget.of(memory, workers), temp)


def _estimate(
    tables: Tables,
    recipe: Recipe,
    quantize: int | None,
    progress: bool,
    file: IO[bytes],
    space: Workspace,
) -> None:
    manifest = tables.manifest
    order = recipe.order or manifest.order
    _check_orders(tables, order)
    estimation = Estimation(CountTrie(tables, space), manifest, recipe, space)
    sizes = [manifest.rows(f"ngrams{n}") for n in range(1, order + 1)]

    def describe() -> dict[str, Any]:
        return {**estimation.description(), "tokenizer": manifest.tokenizer.to_json()}

    with progress_bar("Building", sum(sizes), " n-grams", progress) as advance:

        def levels() -> Iterator[Scored]:
            remaining = estimation.levels()
            for size in sizes:
                yield next(remaining)
                advance(size)
            yield from remaining

        write_model(file, space, estimation.vocabulary, levels(), describe, quantize)


def direct_model(store: Store, smoothing: str, order: int | None, alpha: float) -> Model:
    Recipe(smoothing, order, alpha=alpha)
    if smoothing == KNESER_NEY:
        raise TallygramError("Kneser-Ney cannot be answered from look-ups; build a model")
    _check_orders(store.current.tables, order or store.order)
    predictor = DirectModel(lambda: store.current.index, smoothing, order or store.order, alpha)
    return Model(predictor, store.path, partial(direct_model, store, smoothing, order, alpha))


def _check_orders(tables: Tables, order: int) -> None:
    name, orders = display_name(tables.folder), tables.manifest.orders
    if order > orders[-1]:
        raise TallygramError(
            f"{name} has orders up to {orders[-1]}, so it cannot give a model of order {order}; "
            "count with a higher --order"
        )
    if missing := [f"{n}-grams" for n in range(1, order) if n not in orders]:
        raise TallygramError(
            f"{name} lacks the {' and '.join(missing)}, and a model needs every lower order; "
            "import those too"
        )


def written_model(
    output: PathLike | None,
    write: Callable[[IO[bytes], Workspace], None],
    force: bool,
    budget: Budget,
    temp: PathLike | None,
) -> Model:
    path = None if output is None else absolute(output)
    folder = absolute(temp) if temp else path and os.path.dirname(path)
    space = Workspace(budget, folder)
    if path is not None:
        check_new_file(path, force, "a model", is_model)
    if folder:
        os.makedirs(folder, exist_ok=True)
    if path is None:
        with space.scratch_file() as file:
            write(file, space)
            return Model(CompiledModel(ModelFile.map(file, "the model")))
    with new_file(path) as file:
        write(file, space)
    from tallygram.api.loading import load

    return load(path)


def train(
    inputs: PathLike | Iterable[PathLike],
    output: PathLike | None = None,
    *,
    model: str = "ngram",
    counts: PathLike | None = None,
    min_count: int = 1,
    **options: Any,
) -> Model:
    """`count`, then `build`, with the options of both. `counts` keeps the store, uncut."""
    from tallygram.api.counting import Running, count

    check_choice("model", model, ("ngram", "elman"))
    if model == "elman":
        extra = {"counts": counts} if counts else {}
        given = extra | ({"min_count": min_count} if min_count != 1 else {})
        return subpackage("neural").train(inputs, output, **given, **options)
    check_range("min-count", min_count, 1)
    shared = ("order", "force", "memory", "workers", "temp", "progress")
    of_build = inspect.signature(build).parameters
    building = {name: value for name, value in options.items() if name in of_build}
    counting = {name: v for name, v in options.items() if name in shared or name not in of_build}
    for name in (
        counting.keys() - inspect.signature(count).parameters.keys() - Running.__optional_keys__
    ):
        raise TallygramError(f"--{name.replace('_', '-')} is not an option of an n-gram model")
    prune = numbers(building.get("prune", ()), int, "prune") or [0]
    building["prune"] = [max(threshold, min_count - 1) for threshold in prune]
    _check_early(building)
    if output is not None:
        check_new_file(absolute(output), options.get("force", False), "a model", is_model)
    if counts is not None:
        return build(count(inputs, counts, _reuse=True, **counting), output, **building)
    if output is None:
        with count(inputs, **counting) as store:
            return build(store, **building)
    # The counts lie where a rerun finds them, should this one be killed.
    hidden = beside(absolute(output), "counts")
    with sole_writer(str(hidden)):
        try:
            counting["force"] = True
            with count(inputs, hidden / "counts", _reuse=True, **counting) as store:
                built = build(store, output, **building)
        except TallygramError:
            shutil.rmtree(hidden, ignore_errors=True)
            raise
        shutil.rmtree(hidden, ignore_errors=True)
    return built


def _check_early(building: dict[str, Any]) -> None:
    """A bad option for the model should not wait for the counting to end."""
    simple = ("smoothing", "order", "prune", "alpha", "vocab_pad")
    recipe = Recipe(**{name: building[name] for name in simple if name in building})
    recipe.thresholds(recipe.order or len(recipe.prune))
    if isinstance(listed := building.get("vocabulary"), str | os.PathLike):
        with open_raw(os.fspath(listed)):
            pass


def numbers(values: str | int | Iterable[Any], kind: type, name: str) -> list[Any]:
    """A list of numbers, which may be written "0,0,1" or "0 0 1"."""
    if isinstance(values, str):
        try:
            return [kind(value) for value in values.replace(",", " ").split()]
        except ValueError:
            raise TallygramError(
                f"{name} must be numbers with commas between, not {values!r}"
            ) from None
    return list(values) if isinstance(values, Iterable) else [values]
