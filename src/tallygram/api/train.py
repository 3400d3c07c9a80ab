"""`train`: `count`, then `build`."""

import os
import shutil
from collections.abc import Iterable
from typing import Any

from tallygram.api.counts import counted
from tallygram.api.model import Model
from tallygram.api.models import build
from tallygram.building.options import check_early, numbers
from tallygram.counting.additions import DEFAULT_ORDER
from tallygram.errors import TallygramError, check_choice, check_range
from tallygram.files.folders import private_folder
from tallygram.files.outputs import beside, sole_writer
from tallygram.files.paths import STDIN, absolute, display_name
from tallygram.options import (
    BuildOptions,
    CountOptions,
    Estimating,
    PathLike,
    Pruning,
    Tokenizing,
    only,
)
from tallygram.text.inputs.sources import as_paths
from tallygram.text.tokenizers.tokenizer import Tokenizer


def train(
    inputs: PathLike | Iterable[PathLike],
    output: PathLike | None = None,
    *,
    model: str = "ngram",
    **options: Any,
) -> Model:
    """Count text and build a model, with the options of both. `counts` keeps the store, uncut."""
    check_choice("model", model, ("ngram", "elman"))
    if model == "elman":
        from tallygram.api import networks

        return networks.train(inputs, output, **options)
    counts, min_count = options.pop("counts", None), options.pop("min_count", 1)
    check_range("min-count", min_count, 1)
    for name in options.keys() - {*CountOptions.__annotations__, *BuildOptions.__annotations__}:
        raise TallygramError(f"--{name.replace('_', '-')} is not an option of an n-gram model")
    # The model reads text as its store does.
    building = only(BuildOptions, {**only(Estimating, options), **only(Pruning, options)})
    counting = only(CountOptions, options)
    # With the whole counts at hand, pruning is exact where cutting would not be.
    prune = numbers(building.get("prune", ()), int, "prune") or [0]
    building["prune"] = [max(threshold, min_count - 1) for threshold in prune]
    target = check_early(building, output, DEFAULT_ORDER)
    if not options.get("append"):  # else the store's own tokenizer is the default
        target.check_carries(Tokenizer.named(**only(Tokenizing, options)))
    paths = as_paths(inputs)
    if counts is not None or output is None or os.fspath(output) == STDIN:
        with counted(paths, None, counts, counting, reuse=True) as store:
            return build(store, output, **building)
    # The counts lie where a rerun finds them, should this one be killed or refused.
    hidden = beside(absolute(output), "counts")
    counting["force"] = True
    with sole_writer(str(hidden)):
        private_folder(hidden)
        try:
            store = counted(paths, None, hidden / "counts", counting, reuse=True)
        except TallygramError:
            shutil.rmtree(hidden, ignore_errors=True)
            raise
        try:
            with store:
                built = build(store, output, **building)
        except TallygramError as error:
            raise TallygramError(
                f"{error}. The counts are kept in {display_name(store.path)}, for `train` or "
                "`build` to go on from"
            ) from None
        shutil.rmtree(hidden, ignore_errors=True)
    return built
