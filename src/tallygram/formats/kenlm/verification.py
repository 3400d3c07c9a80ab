"""Checks that the parts of a KenLM binary agree with each other. It has no checksums."""

import numpy as np

from tallygram.columns.blocks import Workspace
from tallygram.errors import note
from tallygram.execution.budget import Budget
from tallygram.formats.kenlm.reader import BinaryFile
from tallygram.formats.kenlm.trie_levels import check_trie
from tallygram.model.file.container import damaged


def verify_binary(path: str, budget: Budget) -> None:
    file, space = BinaryFile.open(path), Workspace(budget, None)
    file.mapped.expect_scan()
    if file.packing.has_words:
        _ = file.words
    (check_trie if file.packing.is_trie else _check_tables)(space, file)
    note("A KenLM binary has no checksums: its structure is sound, but a changed score would pass.")


def _check_tables(space: Workspace, file: BinaryFile) -> None:
    for order, rows in enumerate(file.ngrams[1:], 2):
        table, used = file.section(order), 0
        keys = np.ndarray(table.rows, np.uint64, file.data, table.records, table.stride // 8)
        for start, end in space.blocks(table.rows):
            used += int(np.count_nonzero(keys[start:end]))
        # The header leaves out suffixes that were added, and the top order has none.
        if not rows <= used <= (rows if order == len(file.ngrams) else table.rows - 1):
            raise damaged(file.name, f"it has {used:,} {order}-grams, and its header says {rows:,}")
