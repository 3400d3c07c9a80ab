"""Chooses the route to a model by what `build` was given."""

import os
from dataclasses import replace

from tallygram.building.from_counts import estimate
from tallygram.building.options import recipe_of
from tallygram.building.output import ModelOutput
from tallygram.errors import TallygramError
from tallygram.files.paths import absolute
from tallygram.kinds import Kind, kind_of
from tallygram.model.query.predictor import Predictor
from tallygram.options import BuildOptions, Estimating, PathLike, Tokenizing, only
from tallygram.store.selection import among_batches
from tallygram.store.tables import Tables


def built(source: Tables | PathLike, options: BuildOptions, output: ModelOutput) -> Predictor:
    recipe, tokenizing = recipe_of(**only(Estimating, options)), only(Tokenizing, options)
    output.check_holds(recipe.smoothing)
    if isinstance(source, Tables):
        tables, where = among_batches(source, recipe.where)
        tokenizer = tables.manifest.model_tokenizer.changed(**tokenizing)
        output.check_carries(tokenizer)
        return estimate(tables, replace(recipe, where=where), tokenizer, output)
    from tallygram.building.conversion import convert

    if (kind := kind_of(absolute(path := os.fspath(source)))) in (Kind.INDEX, Kind.NETWORK):
        raise TallygramError(f"{path} is {kind.value}; build from a store, a model or an ARPA file")
    if replace(recipe, order=None) != recipe_of():
        raise TallygramError(
            f"{path} holds probabilities, not counts, so it cannot be smoothed or tuned again, "
            "pruned by count or given another vocabulary; build from a store for that, or use "
            "--max-size, --max-ngrams or --prune-entropy"
        )
    return convert(path, recipe.order, tokenizing, options.get("encoding", "utf-8"), output)
