"""Turns `build`'s options, as users write them, into a checked recipe."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tallygram.building.estimation import Recipe
from tallygram.building.output import ModelOutput
from tallygram.errors import TallygramError, check_range
from tallygram.files.paths import open_raw
from tallygram.model.smoothing.registry import OPTIONS, checked_options
from tallygram.options import BuildOptions, Estimating, PathLike, only
from tallygram.text.inputs.word_lists import read_word_list
from tallygram.text.strings import Strings
from tallygram.text.tokenizers.tokenizer import Tokenizer


def recipe_of(prune: str | Sequence[int] = (), **given: Any) -> Recipe:
    own: dict[str, Any] = {}
    for name in given.keys() & OPTIONS:
        value, is_list = given.pop(name), isinstance(OPTIONS[name].default, tuple)
        own[name] = (
            tuple(numbers(value, float, name.replace("_", "-"))) if is_list else float(value)
        )
    prune = tuple(numbers(prune, int, "prune"))
    return Recipe(prune=prune, options=checked_options(own), **given)


def check_early(options: BuildOptions, output: PathLike | None, default_order: int) -> ModelOutput:
    """A bad option for the model should not wait for the counting to end."""
    recipe = recipe_of(**only(Estimating, options))
    recipe.thresholds(recipe.order or default_order)
    for listed in recipe.vocabulary, recipe.closed_vocabulary:
        if isinstance(listed, str | os.PathLike):
            with open_raw(os.fspath(listed)):
                pass
    if not isinstance(recipe.closed_vocabulary, Iterable | os.PathLike):
        closed_words(recipe.closed_vocabulary, Tokenizer())
    target = ModelOutput(output, options)
    target.check_holds(recipe.smoothing)
    return target


def closed_words(given: Any, tokenizer: Tokenizer) -> Strings | int | None:
    """A closed vocabulary's words, or their number."""
    if not isinstance(given, Iterable | os.PathLike):
        return None if given is None else check_range("closed-vocabulary", given, 1)
    words = read_word_list(given, tokenizer)
    if tokenizer.name == "words":  # the list has both apostrophes, but tokens have one
        return words.take(np.flatnonzero(~words.matching(".’")))
    return words


def numbers(values: str | float | Iterable[Any], kind: type, name: str) -> list[Any]:
    """A list of numbers, which may be written "0,0,1" or "0 0 1"."""
    if not isinstance(values, str):
        return np.ravel(list(values) if isinstance(values, Iterable) else values).tolist()
    try:
        return [kind(value) for value in values.replace(",", " ").split()]
    except ValueError:
        raise TallygramError(
            f"{name} must be numbers with commas between, not {values!r}"
        ) from None
