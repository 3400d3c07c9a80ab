"""Mixes back-off models into one, with weights that are given or fitted to text."""

import copy
import math
from collections.abc import Sequence

from tallygram.building.mixture import Mixture, check_mixable, fitted_weights
from tallygram.building.options import numbers
from tallygram.building.output import ModelOutput
from tallygram.errors import TallygramError
from tallygram.model.file.writer import Draft
from tallygram.model.query.compiled import CompiledModel
from tallygram.model.query.levels import BACKING_OFF
from tallygram.model.query.predictor import Predictor
from tallygram.model.smoothing.registry import described
from tallygram.options import PathLike
from tallygram.text.held_out import held_out_tokens


def mixed(
    models: list[tuple[str, Predictor]],
    weights: str | Sequence[float] | None,
    tune: PathLike | None,
    output: ModelOutput,
) -> Predictor:
    """Each model comes with its name, for messages."""
    parts = _mixable([(name, output.listed(model)) for name, model in models])
    first = parts[0]
    output.check_carries(first.tokenizer)
    if tune is not None:
        shares = fitted_weights(parts, held_out_tokens(tune, first.tokenizer))
    else:
        shares = _shares([1] * len(parts) if weights is None else weights, len(parts))
    mixture = Mixture([part.file for part in parts], shares, output.space)
    markers = {"uses_bos": first.uses_bos, "uses_eos": first.uses_eos}
    header = {**BACKING_OFF, **markers, "smoothing": "mixture", "details": {"weights": shares}}
    return output.write(Draft(mixture.vocabulary, mixture.levels(), first.tokenizer, header.copy))


def _mixable(models: list[tuple[str, Predictor]]) -> list[CompiledModel]:
    if len(models) < 2:
        raise TallygramError("mixing needs two models or more")
    parts = []
    for name, part in models:
        if not isinstance(part, CompiledModel) or not described(part.smoothing).has_arpa_form:
            raise TallygramError(f"{name} is {part.smoothing}; only models with an ARPA form mix")
        # After <s>, a model that does not use it gives what it does after nothing.
        parts.append(part := copy.copy(part))
        part.uses_bos = any(each.uses_bos for _, each in models)
        check_mixable(name, part, parts[0])
    return parts


def _shares(weights: str | Sequence[float], count: int) -> list[float]:
    values = numbers(weights, float, "weights")
    if len(values) != count or not (min(values) >= 0 and 0 < sum(values) < math.inf):
        raise TallygramError(f"give {count} weights, none negative, as in --weights 0.7,0.3")
    return [value / sum(values) for value in values]
