"""Where `filter` writes, on disk or on an object store, and what it leaves hidden beside a file.

.NAME.tallygram-filtered    the receipt, by which a rerun skips the file
.NAME.tallygram-scores      its input's scores, from which every shard finds the same quantiles
.NAME.tallygram-overlaps    which of its input's records share a span with which of the index's
"""

import io
import json
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO

from tallygram.files import paths as files
from tallygram.files.outputs import (
    check_new_file,
    check_replaceable,
    hidden,
    new_stream,
    write_whole,
)
from tallygram.files.paths import STDIN, filesystem, is_remote, status
from tallygram.libraries import fs
from tallygram.text.inputs.own_outputs import Receipt
from tallygram.text.inputs.parquet_rows import open_parquet
from tallygram.text.inputs.sources import Source

# The output of a smaller file is made in memory, which spares it a lock.
SMALL_BYTES = 1 << 20


@contextmanager
def new_output(path: str, source: Source, receipt: Callable[[int], Receipt]) -> Iterator[IO[bytes]]:
    """It appears whole or not at all, and after its receipt, so that a kill leaves none without.

    `receipt` takes the output's size.
    """
    if path == STDIN:
        with new_stream(path) as file:
            yield file
        return
    is_small = source.size is not None and source.size < SMALL_BYTES
    with (_buffered if is_small else _uploaded if is_remote(path) else new_stream)(path) as file:
        yield file
        _write_receipt(hidden(path, "filtered"), json.dumps(receipt(file.tell())).encode())


def _write_receipt(path: str, data: bytes) -> None:
    """In place, which is cheaper: a torn one is not JSON, and so vouches for nothing."""
    if is_remote(path):
        write_whole(path, data)
        return
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "wb") as file:
        file.write(data)


@contextmanager
def _buffered(path: str) -> Iterator[IO[bytes]]:
    yield (file := io.BytesIO())
    write_whole(path, file.getvalue())


@contextmanager
def _uploaded(path: str) -> Iterator[IO[bytes]]:
    """By way of a local file, since closing an object's stream publishes it, even after a fault."""
    store, inner = filesystem(path)
    with tempfile.TemporaryDirectory(prefix="tallygram-") as folder:
        with open(local := os.path.join(folder, "output"), "wb") as file:
            yield file
        fs.copy_files(local, inner, destination_filesystem=store)


def check_output(source: Source, path: str, column: str | None, force: bool) -> None:
    """`column` is the first new field, by which an output that has lost its receipt is known."""

    def is_ours(path: str) -> bool:
        if path == source.path:
            return False
        return bool(Receipt.of(path)) or (column is not None and _has_scores(path, column))

    if not is_remote(path):
        check_new_file(path, force, "filtered text", is_ours)
    elif status(path):
        check_replaceable(path, force, "filtered text", is_ours)


def _has_scores(path: str, column: str) -> bool:
    with files.open_input(path) as file:
        if files.suffix(path) == ".parquet":
            return column in open_parquet(file, path).schema_arrow.names
        line = file.readline(1 << 25)
    return (
        not line
        or json.dumps(column).encode() in line
        or bool(re.search(rb"\t[\d.e+inf]*\n", line))
    )
