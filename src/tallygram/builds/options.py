"""`build`'s options as users write them in, a checked recipe out."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tallygram.builds.limits import SizeLimits
from tallygram.builds.output import ModelOutput
from tallygram.errors import TallygramError, check_range
from tallygram.model.build.estimation import Recipe
from tallygram.model.smoothing.registry import OPTIONS, checked_options
from tallygram.runtime.files import PathLike, open_raw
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


def check_early(
    options: dict[str, Any], output: PathLike | None, default_order: int
) -> ModelOutput:
    """A bad option for the model should not wait for the counting to end."""
    named = options.keys() & {"smoothing", "order", "prune", "vocab_pad", *OPTIONS}
    recipe = recipe_of(**{name: options[name] for name in named})
    recipe.thresholds(recipe.order or default_order)
    for listed in map(options.get, ("vocabulary", "closed_vocabulary")):
        if isinstance(listed, str | os.PathLike):
            with open_raw(os.fspath(listed)):
                pass
    if not isinstance(closed := options.get("closed_vocabulary"), Iterable | os.PathLike):
        closed_words(closed, Tokenizer())
    limits = SizeLimits.of(*map(options.get, SizeLimits._fields))
    named = options.keys() & {"quantize", "force", "trie", "drop_tokenizer"}
    target = ModelOutput(output, limits, **{name: options[name] for name in named})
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
