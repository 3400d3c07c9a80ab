"""Makes a filtered copy of each of this shard's files that is not yet done.

Quantiles take two passes. The first leaves each file's scores beside its output. The second starts
only once every shard's are there, so a job array runs the same command twice.
"""

import json
import os
import pickle
import re
import tempfile
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from tallygram.errors import TallygramError, note
from tallygram.execution.cluster import TaskPool, task_pool
from tallygram.execution.progress import Advance, progress_bar
from tallygram.execution.resources import Resources
from tallygram.execution.tasks import grouped, parallel_map
from tallygram.files.outputs import check_local, hidden, write_whole
from tallygram.files.paths import STDIN, absolute, content, display_name, is_remote, status
from tallygram.filters.blocks import BlockCodec, Copy
from tallygram.filters.claims import claiming
from tallygram.filters.criteria import Criteria
from tallygram.filters.outputs import check_output
from tallygram.filters.passes import Passes, digest
from tallygram.filters.quantiles import Cuts
from tallygram.text.inputs.own_outputs import Receipt
from tallygram.text.inputs.reader import Reader
from tallygram.text.inputs.sources import Source

_TASK_BYTES, _FILE_BYTES = 64 << 20, 1 << 12
_REQUESTS_AT_ONCE = 16
_Pass = Callable[[Passes, list[Copy], int, Advance], Counter[str]]


class Filtered(NamedTuple):
    files: int = 0
    skipped_files: int = 0
    documents: int = 0
    kept: int = 0
    overlapping: int = 0
    # Other shards' files that have no scores yet. If there are any, nothing has been written.
    unscored_files: int = 0


def filter_files(
    criteria: Criteria,
    reader: Reader,
    paths: list[str],
    target: str,
    scoring: list[Any],
    shard: str | tuple[int, int] | None,
    job: Resources,
) -> Filtered:
    """`scoring` is whatever tells these models, and their way of scoring, from others."""
    codec = BlockCodec(reader.text_column or "text", reader.encoding, criteria.fields)
    sources, ranks = list(reader.walk(paths)), criteria.shares.are_asked
    is_one_file = len(paths) == 1 and sources[0].path in (paths[0], absolute(paths[0]))
    is_lone = is_one_file and not (shard or os.path.isdir(target) or target[-1:] in "/" + os.sep)
    target = target if target == STDIN else absolute(target)
    named = [(sources[0], target)] if is_lone else _named(sources, target)
    planned = [Copy.of(n, source, path, reader) for n, (source, path) in enumerate(named)]
    if ranks and sources[0].size is None:
        raise TallygramError("--keep and --buckets read the input twice, so it cannot be a pipe")
    scores = digest(scoring, codec.text_column, codec.encoding, reader.input_format)
    # Quantiles depend on every file.
    corpus = [(c.path.removeprefix(target), *c.source[1:3]) for c in planned if ranks]
    index = criteria.index and (criteria.index.fingerprint, criteria.min_tokens)
    choices = criteria.limits, criteria.shares, criteria.fields, index, criteria.drops_overlap
    passes = Passes(criteria, codec, scores, digest(scores, choices, corpus), None)
    own = copies = _sharded(planned, shard)
    if target != STDIN and not is_remote(target):
        check_local(target, "filtered text")
    with ExitStack() as stack:
        folder, settings = (os.path.dirname(target), None) if is_lone else (target, passes.settings)
        stack.enter_context(claiming(folder, [copy.path for copy in own], settings))
        if is_lone:
            if target != STDIN:
                check_output(sources[0], target, next(iter(criteria.fields), None), job.force)
            if ranks:
                scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="tallygram-"))
                passes = replace(passes, scratch=scratch)
            job = job._replace(scheduler=None, executor=None)  # one task gains nothing there
        else:
            passes = replace(passes, folder=target)
            copies = _unfinished(planned, own, passes, job.force)
        run = partial(_run, job, stack.enter_context(task_pool(job)))
        if ranks:
            scored = run("Scoring", Passes.score, passes, _unscored(own, passes))
            if isinstance(cuts := _cuts(planned, passes) if copies else None, int):
                return Filtered(documents=scored["documents"], unscored_files=cuts)
            passes = replace(passes, cuts=cuts)
        tally = run("Filtering", Passes.select, passes, copies)
    return Filtered(len(copies), len(own) - len(copies), **tally)


def _named(sources: list[Source], folder: str) -> list[tuple[Source, str]]:
    """Each output has its input's name and subfolder."""
    if folder == STDIN:
        raise TallygramError("several inputs need a folder for their outputs")
    inside = folder + ("/" if is_remote(folder) else os.sep)
    sources = [source for source in sources if not source.path.startswith(inside)]
    if not sources or any(source.size is None for source in sources):
        raise TallygramError("a folder of outputs needs input files that lie outside it")
    roots = {source.label.partition("/")[0] for source in sources}
    names = [
        source.label.partition("/")[2] if len(roots) == 1 else source.label for source in sources
    ]
    if len(set(names)) < len(names):
        raise TallygramError("two inputs have the same name; filter them into separate folders")
    return [(source, inside + name) for source, name in zip(sources, names, strict=True)]


def _sharded(copies: list[Copy], shard: str | tuple[int, int] | None) -> list[Copy]:
    text = (
        "0/1" if shard is None else shard if isinstance(shard, str) else "/".join(map(str, shard))
    )
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text.strip())
    if not match or int(match[1]) >= int(match[2]):
        raise TallygramError(f"cannot read {text!r} as a shard; write I/N, with I from 0 to N - 1")
    return copies[int(match[1]) :: int(match[2])]


def _each(look: Callable[[Copy], Any], copies: list[Copy]) -> Iterator[Any]:
    """A look at an object store is mostly waiting."""
    is_far = any(is_remote(copy.path) for copy in copies[:1])
    return parallel_map(look, copies, _REQUESTS_AT_ONCE if is_far else 1)


def _unfinished(planned: list[Copy], own: list[Copy], passes: Passes, force: bool) -> list[Copy]:
    """Refuses an output that may not be replaced.

    It looks at every shard's files, so that a folder is never filtered two ways unnoticed.
    """
    receipts = list(_each(lambda copy: Receipt.of(copy.path), planned))

    def is_done(copy: Copy) -> bool:
        found, receipt, source = status(copy.path), receipts[copy.number], copy.source
        if found and receipt and not force:
            if not receipt.is_of(source.path, source.size, source.modified):
                raise TallygramError(
                    f"{display_name(copy.path)} was filtered from another input of that name; "
                    "use --force to replace it, or choose another folder"
                )
            return receipt.source_bytes == source.size and found[1] >= source.modified
        if found:
            check_output(source, copy.path, next(iter(passes.criteria.fields), None), force)
        return False

    copies = [copy for copy, done in zip(own, _each(is_done, own), strict=True) if not done]
    stale = {c.path for c in planned if (r := receipts[c.number]) and r.settings != passes.settings}
    if stale and not force:
        inputs = ", or among other inputs" * passes.criteria.shares.are_asked
        raise TallygramError(
            f"{display_name(min(stale))} was filtered with another model or other options{inputs}; "
            "use --force, in every shard, to do it again, or choose another folder"
        )
    if not force and (foreign := _filtered_otherwise(planned, passes)):
        raise TallygramError(
            f"{display_name(foreign)} was filtered with another model, other options or among "
            "other inputs; choose another folder, or use --force to mix the two"
        )
    if others := stale - {copy.path for copy in own}:
        folder = display_name(passes.folder or "")
        note(f"The other shards need --force too, for {len(others):,} of the files in {folder}.")
    return copies


def _filtered_otherwise(planned: list[Copy], passes: Passes) -> str | None:
    """An output in a local folder that is none of these, and was not made in their way."""
    own = {copy.path for copy in planned}
    for receipt_path in Path(folder := passes.folder or "").rglob(hidden("*", "filtered")):
        path = str(receipt_path.with_name(receipt_path.stem[1:]))
        receipt = None if path in own else Receipt.of(path)
        # Otherwise it is of a folder of outputs within this one.
        is_ours = receipt and receipt.height == path.removeprefix(folder).count(os.sep)
        if receipt and is_ours and receipt.settings != passes.settings:
            return path
    return None


def _unscored(copies: list[Copy], passes: Passes) -> list[Copy]:
    return [c for c, has in zip(copies, _each(passes.has_scores, copies), strict=True) if not has]


def _cuts(planned: list[Copy], passes: Passes) -> Cuts | int:
    """Or how many files still lack scores. The first shard to find the cuts leaves them for all."""
    folder = passes.folder or passes.scratch or ""
    path = f"{folder}/.tallygram-cuts"
    with suppress(ValueError, TypeError):
        seal, *stored = json.loads(content(path))
        if seal == digest(passes.settings, stored):
            return Cuts(*stored)
    if unscored := _unscored(planned, passes):
        return len(unscored)
    scores = (scores[:, -1] for scores in _each(passes.scores, planned))
    cuts = Cuts.of(scores, passes.criteria.shares, None if is_remote(folder) else folder)
    write_whole(path, json.dumps([digest(passes.settings, cuts), *cuts]).encode())
    return cuts


def _run(
    job: Resources, pool: TaskPool, label: str, work: _Pass, passes: Passes, copies: list[Copy]
) -> Counter[str]:
    with progress_bar(label, None, " documents", job.progress) as advance:
        if job.is_local:
            return work(passes, copies, pool.workers, advance)
        share = min(sum(map(_weight, copies)) // (4 * pool.workers), _TASK_BYTES)
        # The number keeps a worker from reusing the model of an earlier job.
        sent, tally = pickle.dumps((uuid.uuid4(), passes)), Counter[str]()
        groups, task = grouped(copies, _weight, share), partial(_task, work, sent)
        for _, done in pool.results((some, partial(task, some)) for some in groups):
            tally.update(done)
            advance(done["documents"])
        return tally


def _weight(copy: Copy) -> int:
    return (copy.source.size or 0) + _FILE_BYTES


def _task(work: _Pass, sent: bytes, copies: list[Copy]) -> Counter[str]:
    return work(_received(sent), copies, 1, lambda _: None)


@lru_cache(1)
def _received(sent: bytes) -> Passes:
    """Unpickling opens the models, which a worker should do once and not for each task."""
    return pickle.loads(sent)[1]
