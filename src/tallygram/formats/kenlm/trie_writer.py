"""Writes the records of a KenLM trie, from linked levels sorted by their last word."""

from collections.abc import Iterable
from typing import IO

import numpy as np

from tallygram.arrays import F32, spans
from tallygram.columns.bit_records import packed_records
from tallygram.columns.blocks import Readable, Workspace, joined, mapped, of_array, row_numbers
from tallygram.columns.windows import constant, gather, scatter
from tallygram.formats.kenlm.layout import QUANTIZER_VERSION, BinaryKind, Section, sections_of
from tallygram.formats.kenlm.links import BinaryParts, Linked
from tallygram.model.file.value_codes import quantized
from tallygram.model.trie.assembly import Assembly, Listed, Node
from tallygram.model.trie.families import count_below
from tallygram.model.trie.scored_levels import Scored

# Stands for a dead end's -0.0 while back-offs are rounded, which leaves both it and 0 alone.
_STAND_IN = np.float32(-np.inf)


def write_trie(file: IO[bytes], space: Workspace, parts: BinaryParts) -> None:
    packing, ngrams, hashes, _, levels = parts
    ordered = _sorted(space, levels)
    vocabulary, *sections = sections_of(packing, ngrams)
    _write_at(file, vocabulary.start, np.array([len(hashes) - 1], np.uint64), hashes[1:])
    if packing.probability_bits:
        settings = QUANTIZER_VERSION, packing.probability_bits, packing.backoff_bits
        _write_at(file, sections[0].start, np.array(settings, np.uint8))
    for section in sections:
        _write_level(file, space, packing, section, ordered.pop(0).scored())
    file.seek(file.truncate(sections[-1].end))


def _sorted(space: Workspace, levels: Iterable[Linked]) -> list[Node]:
    """Each order's rows by their suffix's place, and then by their first word."""
    ordered: list[Node] = []
    origins = constant(1, 0, np.int64)  # for each place in the order below, the row that went there
    for level in levels:
        rows = row_numbers(origins.size, np.int64)
        places = scatter(space, origins.size, np.int64, origins, rows)
        parents = space.computed(gather(space, places, level.suffixes), np.int64)
        values = [level.probabilities]
        if level.backoffs is not None:
            values += [level.backoffs, row_numbers(parents.size, np.int64)]
        assembly = Assembly(space, origins.size, [], None)
        assembly.add(Listed([parents, level.firsts], values))
        above, node = assembly.levels
        if ordered:
            ordered[-1].offsets = above.offsets
        ordered.append(Node(node.words, node.values[:2]))
        origins = node.values[-1]
    return ordered


def _write_level(
    file: IO[bytes], space: Workspace, packing: BinaryKind, section: Section, level: Scored
) -> None:
    probabilities = _bits(level.probabilities)
    if section.probability_table:
        _, probabilities, table = quantized(space, level.probabilities, section.probability_bits)
        assert table is not None
        _write_at(file, section.probability_table, table)
    fields = [(level.words, section.word_bits), (probabilities, section.probability_bits)]
    if level.backoffs is not None and level.offsets is not None:
        backoffs = _bits(level.backoffs)
        if section.backoff_table:
            backoffs, table = _backoff_codes(space, level.backoffs, section.backoff_bits)
            _write_at(file, section.backoff_table, table)
        fields.insert(1 if section.backoff_table else 2, (backoffs, section.backoff_bits))
        # The unigrams' pointers are wider in the file than when they are read.
        fields.append((level.offsets, section.stride - section.pointer_shift))
        if section.high_count:
            _write_at(file, section.start, np.array([0, packing.chopped_bits], np.uint8))
            blocks = space.blocks(section.high_count)
            limits = (np.arange(*block) << section.pointer_bits for block in blocks)
            _write_at(file, section.highs, *count_below(limits, space.scan(level.offsets)))
    # Each block is whole words. The last spills over only into the section's spare bytes.
    blocks = spans(section.rows + 1, 64 * -(-space.block // 64))
    file.seek(section.records)
    file.writelines(space.map(lambda block: packed_records(fields, *block).data, blocks))


def _bits(floats: Readable) -> Readable:
    return mapped(lambda block: block.view(np.uint32), floats)


def _backoff_codes(space: Workspace, backoffs: Readable, bits: int) -> tuple[Readable, F32]:
    def marked(block: F32) -> F32:
        return np.where((block == 0) & np.signbit(block), _STAND_IN, np.maximum(block, -1e9))

    reserved = of_array(np.array([_STAND_IN, 0], np.float32))
    _, codes, table = quantized(space, joined(mapped(marked, backoffs), reserved), bits)
    assert table is not None
    # The stand-in is the least value, and so has code 0 already.
    zero, swap = codes.read(codes.size - 1, codes.size)[0], np.arange(len(table))
    swap[[1, zero]] = zero, 1
    table = table[swap]
    table[:2] = -0.0, 0.0
    return mapped(lambda _, code: swap[code], backoffs, codes), table


def _write_at(file: IO[bytes], position: int, *arrays: np.ndarray) -> None:
    """What is skipped reads as zeros."""
    file.seek(position)
    file.writelines(array.data for array in arrays)
