"""Writes a store's prepared file, and opens it if it was made from the tables as they now are."""

import hashlib
import os
from collections.abc import Iterator
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tallygram.arrays import Matrix
from tallygram.columns.windows import constant
from tallygram.errors import TallygramError
from tallygram.execution.progress import progress_bar
from tallygram.execution.resources import Resources
from tallygram.files.known_files import remember
from tallygram.files.outputs import beside, copy_access, replacing, sole_writer
from tallygram.files.paths import display_name, is_remote
from tallygram.kinds import MANIFEST
from tallygram.model.file.container import ModelFile, damaged
from tallygram.model.from_store.count_codes import CountPacker, LargeCounts
from tallygram.model.smoothing.registry import Method
from tallygram.model.trie.assembly import Node
from tallygram.model.trie.scored_levels import Scored
from tallygram.store.tables import PREPARED, Tables
from tallygram.text.vocabulary import BOS, EOS

_COUNTS = Method("counts", "Counts")
_METHODS = {_COUNTS.name: _COUNTS}
# Nothing is rounded, but this chooses the compact offsets and guide of a quantised model.
_COMPACT = 16


class PreparedFile(NamedTuple):
    trie: ModelFile
    lists: Matrix  # a line of `LargeCounts` for each order, from 0

    @classmethod
    def open(cls, tables: Tables) -> "PreparedFile | None":
        """None if there is none. A stale or damaged one is an error."""
        path = f"{tables.folder}/{PREPARED}"
        if is_remote(path) or not os.path.lexists(path):
            return None
        name = display_name(path)
        try:
            trie = ModelFile.open(path, _METHODS)
            details = trie.description["details"]
            lists = [LargeCounts(*line) for line in details["large_counts"]]
            rows = [trie.layout(order).rows for order in range(1, trie.order + 1)]
            if not all(one.fits(n, len(trie.data)) for one, n in zip(lists, rows, strict=True)):
                raise ValueError
        except TallygramError:
            raise
        except OSError as error:
            raise TallygramError(f"{name} cannot be read ({error.strerror})") from None
        except (KeyError, TypeError, ValueError):
            raise damaged(name, "its description does not fit it") from None
        if details.get("tables") != _digest(tables) or trie.order != tables.manifest.order:
            raise TallygramError(f"{name} was made from other counts")
        return cls(trie, np.array([LargeCounts(), *lists], np.int64))


def write_prepared(folder: str, resources: Resources) -> None:
    """Does nothing if the store has a sound one already, unless forced."""
    from tallygram.columns.blocks import Workspace
    from tallygram.model.file.writer import Draft, write_model
    from tallygram.model.trie.count_tables import CountTables

    if is_remote(folder):
        raise TallygramError(f"a prepared file is mapped from a local disk; copy {folder} to one")
    if not resources.force and _is_prepared(Tables.open(folder)):
        return
    path, lists = f"{folder}/{PREPARED}", list[LargeCounts]()
    space = Workspace(resources.budget, resources.temp or folder)
    with sole_writer(folder):  # the lock that counting takes
        tables = Tables.open(folder)
        manifest, unfinished = tables.manifest, beside(path, "partial")

        header = {
            "uses_bos": manifest.uses(BOS),
            "uses_eos": manifest.uses(EOS),
            "smoothing": _COUNTS.name,
            "exports_fillers": False,
            "details": {"tables": _digest(tables), "large_counts": lists},
        }

        rows = sum(manifest.rows(f"ngrams{order}") for order in manifest.orders)
        unfinished.unlink(missing_ok=True)
        with (
            progress_bar("Preparing", rows, " n-grams", resources.progress) as advance,
            replacing(path, unfinished) as file,
        ):
            copy_access(Path(folder, MANIFEST), unfinished)
            counts = CountTables(tables, space, manifest.order, advance)
            draft = Draft(
                counts.vocabulary, _levels(counts.nodes()), manifest.tokenizer, header.copy
            )
            checksum = write_model(file, space, draft, _COMPACT, partial(CountPacker, lists))
        remember(path, checksum)


def _levels(nodes: Iterator[Node]) -> Iterator[Scored]:
    """With counts in place of probabilities. A node is finished once the next has been read."""
    for node, _ in pairwise(chain(nodes, [None])):
        assert node is not None
        backoffs = node.offsets and constant(node.words.size, 0, np.int64)
        yield Scored(node.words, node.values[0], backoffs, node.offsets)


def _is_prepared(tables: Tables) -> bool:
    try:
        prepared = PreparedFile.open(tables)
        if prepared is not None:
            prepared.trie.mapped.check_content(afresh=True)
    except TallygramError:
        return False
    return prepared is not None


def _digest(tables: Tables) -> str:
    manifest = tables.manifest
    files = [(file.path, file.rows, file.crc32) for file in manifest.files]
    return hashlib.blake2b(repr((manifest.generation, files)).encode(), digest_size=16).hexdigest()
