"""Smooths a store's counts into a model."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from tallygram.building.estimation import Estimation, Recipe
from tallygram.building.options import closed_words
from tallygram.building.output import ModelOutput
from tallygram.columns.blocks import Workspace
from tallygram.errors import TallygramError, collecting_warnings, warn
from tallygram.execution.progress import Advance, progress_bar
from tallygram.execution.resources import Resources
from tallygram.model.file.writer import Draft, scratch_model
from tallygram.model.query.compiled import CompiledModel
from tallygram.model.query.evaluation import sequence_sums
from tallygram.model.query.predictor import Predictor
from tallygram.model.smoothing.registry import METHODS
from tallygram.model.trie.count_trie import CountTrie
from tallygram.model.trie.scored_levels import Scored
from tallygram.store.batches import Batches
from tallygram.store.coverage import missing
from tallygram.store.manifest import Manifest
from tallygram.store.tables import Tables
from tallygram.store.unigrams import commonest_words, unigrams
from tallygram.text.held_out import held_out_tokens
from tallygram.text.inputs.word_lists import read_word_list
from tallygram.text.strings import Strings
from tallygram.text.tokenizers.scanner import Tokens
from tallygram.text.tokenizers.tokenizer import Tokenizer
from tallygram.text.vocabulary import BOS, EOS, UNK


def estimate(
    tables: Tables, recipe: Recipe, tokenizer: Tokenizer, output: ModelOutput
) -> Predictor:
    space, progress = output.space, output.resources.progress
    order, tune = recipe.order or tables.manifest.order, recipe.tune
    tables.check_model_order(order)
    recipe.thresholds(order)
    if tune is not None and (tables.manifest.whole or not recipe.method.is_tunable):
        tunable = " or ".join(method.label for method in METHODS.values() if method.is_tunable)
        raise TallygramError(
            f"--tune fits {tunable} to cut counts; other models have nothing to fit"
        )
    if gaps := missing(tables.manifest):
        warn(f"the store lacks {'; '.join(gaps)}. The model will take what is missing as unseen")
    if recipe.vocabulary is not None:
        recipe = replace(recipe, vocabulary=read_word_list(recipe.vocabulary, tokenizer))
    closed = closed_words(recipe.closed_vocabulary, tokenizer)
    with ExitStack() as stack:

        def scratch() -> str:
            return stack.enter_context(
                tempfile.TemporaryDirectory(".tallygram-build", ".", space.folder)
            )

        derived = partial(_derived, Resources(space.budget, progress=progress))
        if recipe.years is not None or recipe.where is not None:
            from tallygram.counting.subsets import chosen_parts, subset_counts

            parts = chosen_parts(tables, recipe.years, recipe.where)
            is_last = closed is None and tables.manifest.whole
            tables = derived(partial(subset_counts, tables, parts, order), scratch(), is_last)
        if closed is not None:
            from tallygram.counting.closed_vocabulary import closed_counts

            if isinstance(closed, int):
                closed, _ = commonest_words(unigrams(tables), closed, [BOS, EOS, UNK])
            stages = partial(closed_counts, tables, closed, order)
            tables = derived(stages, scratch(), tables.manifest.whole)
        if isinstance(tables, Batches):
            from tallygram.counting.subsets import summed_counts

            tables = derived(partial(summed_counts, tables, order), scratch(), True)
        trie = CountTrie(tables, space, order)
        promised = Strings.of([]) if closed is None else closed
        if tokenizer.definition and closed is None and recipe.vocabulary is None:
            promised = tokenizer.pieces.listed
        held_out = None if tune is None else list(held_out_tokens(tune, tokenizer))
        estimation = Estimation(trie, recipe, promised)
        sizes = [tables.manifest.rows(f"ngrams{n}") for n in range(1, order + 1)]
        levels = _with_progress(estimation.levels(), sizes, progress)
        draft = Draft(estimation.vocabulary, levels, tokenizer, estimation.description)
        if held_out is not None:
            with progress_bar("Tuning", None, " trials", progress) as advance:
                estimation.tune(partial(_held_out_loss, space, draft, held_out, advance))
        return output.write(draft, estimation)


def _with_progress(levels: Iterator[Scored], sizes: list[int], shown: bool) -> Iterator[Scored]:
    with progress_bar("Building", sum(sizes), " n-grams", shown) as advance:
        for size in sizes:
            yield next(levels)
            advance(size)
        yield from levels


def _derived(
    resources: Resources, stages: Callable[..., Manifest], scratch: str, as_ids: bool
) -> Tables:
    """Temporary tables, which the stages make from others."""
    from tallygram.counting.destination import Destination

    return Destination(f"{scratch}/counts", resources).for_build("derived", stages, as_ids)


def _held_out_loss(
    space: Workspace, draft: Draft, texts: list[Tokens], advance: Advance, levels: Iterator[Scored]
) -> float:
    """Unknown words are not fitted to."""
    with collecting_warnings():
        model = CompiledModel(scratch_model(space, draft._replace(levels=levels)))
    sums = [sequence_sums(model.score(text, True, True), model.uses_bos) for text in texts]
    if sum(len(text.words) for text in texts) == sum(each.oov.sum() for each in sums):
        raise TallygramError("the text to tune on has no words that the counts know")
    advance(1)
    return -sum(each.known_log10.sum() for each in sums)
