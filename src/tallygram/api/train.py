"""`train`: `count`, then `build`."""

import os
import shutil
import tempfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from tallygram.api.model import Model
from tallygram.api.models import model_of
from tallygram.building.options import check_early, numbers
from tallygram.counting.additions import DEFAULT_ORDER, text_job
from tallygram.counting.destination import destination_at
from tallygram.counting.numbered_tables import NumberedTables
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
    Running,
    Tokenizing,
    only,
)
from tallygram.store.tables import Tables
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
    as_ids = all(building.get(name) is None for name in ("years", "where", "closed_vocabulary"))
    tables_in = partial(_counted, as_paths(inputs), counts, counting, as_ids)
    if output is None or os.fspath(output) == STDIN:
        with tempfile.TemporaryDirectory(prefix="tallygram-", dir=options.get("temp")) as folder:
            return model_of(tables_in(Path(folder)), output, building)
    # The counts lie where a rerun finds them, should this one be killed or refused.
    home = absolute(output)
    if counts is not None and Path(home).is_relative_to(absolute(counts)):
        home = absolute(counts)  # which must be empty, or a store, until it is written
    hidden = beside(home, "counts")
    with sole_writer(str(hidden)):
        private_folder(hidden)
        try:
            tables = tables_in(hidden)
        except TallygramError:
            shutil.rmtree(hidden, ignore_errors=True)
            raise
        try:
            built = model_of(tables, output, building)
        except TallygramError as error:
            if counts is not None:
                shutil.rmtree(hidden, ignore_errors=True)
                raise
            raise TallygramError(
                f"{error}. The counts are kept in {display_name(str(hidden))}, for `train` to go "
                "on from"
            ) from None
        shutil.rmtree(hidden, ignore_errors=True)
    return built


def _counted(
    paths: list[str], store: PathLike | None, options: CountOptions, as_ids: bool, work: Path
) -> Tables:
    """A store that this very count has written is left as it is. All else is written in `work`."""
    running = only(Running, options)
    if store is None:
        running["force"] = True
        with destination_at(work / "counts", **running) as to:
            job = text_job(to, paths, None, options)
            assert job is not None
            return to.for_build(job.fingerprint(), job.run, as_ids)
    with destination_at(store, options.get("append", False), **running) as to:
        # A cluster's workers need see only the store.
        to.ids_folder = ids = str(work / "ids") if as_ids and to.resources.is_local else None
        if job := text_job(to, paths, None, options):
            to.write(job, reuse=True)
        spelled = Tables.open(to.folder)
    numbered = NumberedTables(ids, spelled.manifest) if ids else None
    return numbered if numbered and numbered.is_complete else spelled
