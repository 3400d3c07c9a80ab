"""`filter`: perplexity for each document of a corpus."""

import json
import math
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from typing import IO, Any, NamedTuple

import numpy as np

from tallygram.api.loading import as_model
from tallygram.api.model import Model
from tallygram.errors import TallygramError
from tallygram.formats.annotating import Annotator
from tallygram.runtime import files
from tallygram.runtime.budget import worker_count
from tallygram.runtime.files import STDIN, PathLike, absolute, display_name
from tallygram.runtime.outputs import check_new_file, compressor, new_file, write_whole
from tallygram.runtime.progress import progress_bar
from tallygram.text.decoding import Encoding
from tallygram.text.reader import Reader
from tallygram.text.sources import Source, as_paths, walk

_SETTINGS = ".tallygram-filter.json"


class Filtered(NamedTuple):
    files: int = 0
    skipped_files: int = 0
    documents: int = 0
    kept: int = 0


def filter(
    model: Model | PathLike,
    inputs: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    max_perplexity: float | None = None,
    min_perplexity: float | None = None,
    column: str = "perplexity",
    text_column: str | None = None,
    split: str | None = None,
    shard: str | tuple[int, int] | None = None,
    encoding: str = "utf-8",
    encoding_errors: str = "strict",
    workers: int | None = None,
    force: bool = False,
    progress: bool = False,
) -> Filtered:
    """Copy JSON Lines, Parquet or lines of text, adding each document's perplexity.

    One file gives one file. A folder, a glob or several files give a folder with a file for
    each, and those already there are skipped. `shard` "I/N" takes every Nth file from the Ith.
    """
    opened = as_model(model)
    least, most = min_perplexity, max_perplexity
    if any(limit is not None and not limit > 0 for limit in (least, most)):
        raise TallygramError("a limit on perplexity must be a number above 0")
    if (least or 0) > (most or math.inf):
        raise TallygramError("--min-perplexity is above --max-perplexity, so nothing would be kept")
    if column == (text_column or "text"):
        raise TallygramError("the new column would replace the text; choose another --column")

    def is_kept(scores: np.ndarray) -> np.ndarray:
        if least is None and most is None:
            return np.ones(len(scores), bool)
        return (scores >= (least or 0)) & (scores <= (most or math.inf))

    reader = Reader(opened.tokenizer, Encoding(encoding, encoding_errors), text_column)
    annotator = Annotator(
        lambda texts: opened.perplexity_batch(texts, split, workers=1),
        is_kept,
        column,
        text_column or "text",
        reader.encoding,
        worker_count(workers),
    )
    paths, target = as_paths(inputs), os.fspath(output)
    sources = list(walk(paths))
    is_one_file = len(paths) == 1 and sources[0].path in (paths[0], absolute(paths[0]))
    if (
        is_one_file
        and not os.path.isdir(target)
        and not target.endswith(("/", os.sep))
        and not shard
    ):
        if target != STDIN:
            target = absolute(target)
            check_new_file(
                target,
                force,
                "filtered text",
                lambda path: path != sources[0].path and _has_scores(path, column),
            )
        jobs, skipped = [(sources[0], target)], 0
    else:
        settings = [
            opened.info() | {"path": None},
            least,
            most,
            column,
            text_column,
            split,
            encoding,
        ]
        planned = _sharded(_plan(sources, absolute(target)), shard)
        _claim_folder(absolute(target), settings, planned, force)
        jobs = [(source, path) for source, path in planned if force or not _is_done(source, path)]
        skipped = len(planned) - len(jobs)
    documents = kept = 0
    with progress_bar("Filtering", None, " documents", progress) as advance:
        for source, path in jobs:
            with nullcontext(sys.stdout.buffer) if path == STDIN else new_file(path) as file:
                for read, written in _copy(annotator, reader, source, path, file):
                    documents, kept = documents + read, kept + written
                    advance(read)
    return Filtered(len(jobs), skipped, documents, kept)


def _copy(
    annotator: Annotator, reader: Reader, source: Source, path: str, target: IO[bytes]
) -> Iterator[tuple[int, int]]:
    kind, wanted = reader.format(source.path), reader.format(path)
    name = display_name(source.path)
    if kind not in ("json", "parquet", "text"):
        raise TallygramError(f"{name}: filter reads JSON Lines, Parquet and text, not {kind}")
    if path != STDIN and (kind == "parquet") != (wanted == "parquet"):
        raise TallygramError(f"{name} and its output must both be Parquet, or neither")
    if wanted in ("csv", "zip", "tar") or (kind, wanted) == ("json", "tsv"):
        raise TallygramError(f"filter cannot write {name} as {wanted}; name the output .jsonl")
    with files.open_raw(source.path) as raw:
        if kind == "parquet":
            yield from annotator.parquet(raw, source.path, target)
            return
        compress = compressor(path)
        with files.decompressed(raw, name) as stream:
            for block, read, written in annotator.lines(
                stream, source.path, kind == "json", wanted == "json", compress
            ):
                target.write(block)
                yield read, written
        target.write(compress(b""))  # an empty input still gives a valid archive


def _plan(sources: list[Source], folder: str) -> list[tuple[Source, str]]:
    """Each output has its input's name and subfolder."""
    if files.is_remote(folder) or folder.endswith(os.sep + STDIN):
        raise TallygramError("several inputs need a local folder for their outputs")
    sources = [source for source in sources if not source.path.startswith(folder + os.sep)]
    if not sources or any(source.size is None for source in sources):
        raise TallygramError("a folder of outputs needs input files that lie outside it")
    roots = {source.label.partition("/")[0] for source in sources}
    names = [
        source.label.partition("/")[2] if len(roots) == 1 else source.label for source in sources
    ]
    if len(set(names)) < len(names):
        raise TallygramError("two inputs have the same name; filter them into separate folders")
    return [(s, os.path.join(folder, name)) for s, name in zip(sources, names, strict=True)]


def _sharded(jobs: list[Any], shard: str | tuple[int, int] | None) -> list[Any]:
    text = (
        "0/1" if shard is None else shard if isinstance(shard, str) else "/".join(map(str, shard))
    )
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text.strip())
    if not match or int(match[1]) >= int(match[2]):
        raise TallygramError(f"cannot read {text!r} as a shard; write I/N, with I from 0 to N - 1")
    return jobs[int(match[1]) :: int(match[2])]


def _claim_folder(
    folder: str, settings: list[Any], jobs: list[tuple[Source, str]], force: bool
) -> None:
    """Outputs count as done only if the same model and options made them."""
    record, text = os.path.join(folder, _SETTINGS), json.dumps(settings).encode()
    has_outputs = any(os.path.exists(path) for _, path in jobs)
    if os.path.exists(record):
        with open(record, "rb") as file:
            if file.read() == text:
                return
        if has_outputs and not force:
            raise TallygramError(
                f"{display_name(folder)} was filtered with another model or other options; "
                "use --force to do it again, or choose another folder"
            )
        for _, path in jobs:  # so that a rerun after a kill does not take them as done
            if os.path.exists(path):
                os.unlink(path)
    elif has_outputs:
        raise TallygramError(
            f"{display_name(folder)} has files that tallygram did not write; choose another folder"
        )
    write_whole(record, text)


def _is_done(source: Source, path: str) -> bool:
    return os.path.exists(path) and os.stat(path).st_mtime_ns >= source.modified


def _has_scores(path: str, column: str) -> bool:
    if files.suffix(path) == ".parquet":
        from tallygram.text.records import open_parquet

        return column in open_parquet(path, path).schema_arrow.names
    with files.open_input(path) as file:
        line = file.readline(1 << 25)
    return (
        not line
        or json.dumps(column).encode() in line
        or bool(re.search(rb"\t[\d.e+inf]*\n", line))
    )
