"""`filter`: scores each document of a corpus, and chooses among them."""

import os
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from tallygram.api.model import Model
from tallygram.api.models import as_model, load
from tallygram.arrays import F64
from tallygram.errors import TallygramError, check_choice
from tallygram.execution.budget import Budget, default_memory, worker_count
from tallygram.execution.resources import Resources
from tallygram.filters import ccnet as ccnet_recipe
from tallygram.filters.corpus import Filtered, filter_files
from tallygram.filters.criteria import Criteria
from tallygram.model.query.evaluation import Sums, document_sums
from tallygram.options import (
    Choosing,
    FilterOptions,
    PathLike,
    Reading,
    Running,
    check_keywords,
    only,
)
from tallygram.text.inputs.passages import from_texts
from tallygram.text.inputs.reader import Reader
from tallygram.text.inputs.sources import as_paths
from tallygram.text.tokenizers.tokenizer import SPLITS, Tokenizer


def filter(
    model: Model | PathLike | None,
    inputs: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    against: Model | PathLike | None = None,
    overlap: Any = None,
    ccnet: bool = False,
    tokenizer: str | None = None,
    split: str | None = None,
    shard: str | tuple[int, int] | None = None,
    **options: Unpack[FilterOptions],
) -> Filtered:
    """Copy JSON Lines, Parquet or lines of text, adding each document's perplexity.

    One file gives one file. A folder, a glob or several files give a folder with a file for
    each, and those already there are skipped. `shard` "I/N" takes every Nth file from the Ith.

    `keep`, such as "33%", and `buckets` rank the documents of all the shards: by perplexity, or
    `against` a general model, by the difference of cross-entropies. `overlap`, an index or its
    path, marks the documents that share `min_tokens` in a row with it, and needs no model.
    `tokenizer` is attached to the models that are given by their paths.
    """
    if model is None and (against is not None or ccnet or split):
        raise TallygramError("--against, --ccnet and --split need a MODEL")
    check_keywords(FilterOptions, options)
    models = _opened([each for each in (model, against) if each is not None], tokenizer)
    shared = models[0].tokenizer if models else Tokenizer()
    if not all(shared.gives_same_tokens(each.tokenizer) for each in models):
        raise TallygramError(
            f"the two models have different tokenizers ({shared}; {models[1].tokenizer}), so "
            "their cross-entropies cannot be compared; train them with the same options, "
            "or give --tokenizer for one that carries none"
        )
    if ccnet and (shared.name != "spm" or split):
        raise TallygramError(
            "--ccnet scores each document whole, in SentencePiece's pieces; "
            "give --tokenizer spm:FILE, and no --split"
        )
    if isinstance(overlap, str | os.PathLike):
        from tallygram.api.index import Index

        overlap = Index(overlap)
    check_choice("split", split or shared.split, SPLITS)
    split = None if ccnet else split or shared.split
    score = partial(_scores, models, split)
    criteria = Criteria(score, len(models), overlap, only(Choosing, options))
    running: dict[str, Any] = {**only(Running, options)}
    job = Resources(Budget(default_memory(), worker_count(running.pop("workers", None))), **running)
    reader, scoring = Reader.of(shared, **only(Reading, options)), [split, *map(_identity, models)]
    return filter_files(criteria, reader, as_paths(inputs), os.fspath(output), scoring, shard, job)


def _opened(models: list[Model | PathLike], tokenizer: str | None) -> list[Model]:
    if tokenizer is None:
        return list(map(as_model, models))
    if all(isinstance(each, Model) for each in models):
        raise TallygramError("tokenizer is for a model given by its path; or pass it to `load`")
    return [each if isinstance(each, Model) else load(each, tokenizer=tokenizer) for each in models]


def _scores(models: list[Model], split: str | None, texts: Any) -> list[F64]:
    """With no `split`, by CCNet's recipe."""
    if not models:
        return []
    model, against = models[0].predictor, models[1].predictor if models[1:] else None
    if split is None:
        return ccnet_recipe.scores(model, against, texts)
    tokenizer = replace(model.tokenizer, split=split)
    passages = from_texts(texts, tokenizer, blank_if_empty=False)
    batches = list(document_sums(model, tokenizer, passages, 1, against))
    kinds = (Sums.perplexities, Sums.differences)[: len(models)]
    return [np.concatenate([np.empty(0), *map(kind, batches)]) for kind in kinds]


def _identity(model: Model) -> list[Any]:
    """The same for copies of a model. One with no checksum is told by a score of its own."""
    mark = model.predictor.checksum or round(model.score("a 0 ."), 4)
    return [model.info() | {"path": None}, model.tokenizer.to_json(), mark]
