"""Writes finished levels as a model file, with one record of packed bits for each row."""

from collections.abc import Callable, Iterable, Sequence
from typing import IO, Any, NamedTuple

import numpy as np
from isal.isal_zlib import crc32 as crc32_of

from tallygram.arrays import I32, I64, Out
from tallygram.columns.bit_records import Field, packed_records
from tallygram.columns.blocks import Column, Readable, Workspace, mapped
from tallygram.kernels.jit import kernel
from tallygram.model.file.container import FileWriter, ModelFile
from tallygram.model.file.value_codes import Coding, lossless, quantized
from tallygram.model.trie.families import Families, families
from tallygram.model.trie.layout import TAG_BITS, Layout, guide_key, word_scale
from tallygram.model.trie.scored_levels import Scored
from tallygram.text.tokenizers.tokenizer import Tokenizer
from tallygram.text.vocabulary import Vocabulary

_OFFSET_BLOCK_SHIFT = 4
# Back-offs take few values and are not always paid, so they need fewer bits than probabilities.
_FEWER_BACKOFF_BITS = 3


class Draft(NamedTuple):
    """A model that is yet to be written."""

    vocabulary: Vocabulary
    levels: Iterable[Scored]
    tokenizer: Tokenizer
    # Gives the rest of the header. It is called last, when the levels have been worked out.
    describe: Callable[[], dict[str, Any]]


def scratch_model(space: Workspace, draft: Draft, quantize: int | None = None) -> ModelFile:
    with space.scratch_file() as file:
        write_model(file, space, draft, quantize)
        return ModelFile.map(file, "the model")


def write_model(
    file: IO[bytes],
    space: Workspace,
    draft: Draft,
    quantize: int | None,
    packer_of: Callable[..., "Packer"] | None = None,
) -> int:
    """Returns the checksum by which the file is known."""
    vocabulary, levels, tokenizer, describe = draft
    writer, words = FileWriter(file), vocabulary.words
    stored_vocabulary = {
        "words": len(words),
        "bytes": len(words.data),
        "slot_count": len(vocabulary.slots),
        "data": writer.part(words.data),
        "offsets": writer.part(words.offsets),
        "slots": writer.part(vocabulary.slots),
    }
    packer = (packer_of or Packer)(writer, space, len(words), quantize)
    layouts, fillers = zip(*map(packer.pack, space.ahead(levels)), strict=True)
    return writer.finish(
        {
            **describe(),
            "tokenizer": tokenizer.to_json(),
            "is_prose": tokenizer.expects_prose,
            "quantize": quantize,
            "has_suffixes": packer.has_suffixes,
            "ngrams": [layout.rows - count for layout, count in zip(layouts, fillers, strict=True)],
            "vocabulary": stored_vocabulary,
            "levels": [layout._asdict() for layout in layouts],
        }
    )


class Packer:
    def __init__(
        self, writer: FileWriter, space: Workspace, words: int, quantize: int | None
    ) -> None:
        self._writer, self._space, self._words, self._quantize = writer, space, words, quantize
        self._order, self.has_suffixes = 0, True
        self._parent_offsets: Readable | None = None

    def pack(self, level: Scored) -> tuple[Layout, int]:
        """The level's layout, and how many of its rows are fillers."""
        self._order += 1
        self.has_suffixes &= level.has_suffixes or self._order <= 2
        layout = self._write_guide(Layout(level.size), level)
        probabilities = self._coding(level.probabilities, 0)
        layout = layout._replace(
            tags=self._write_records([(level.words, TAG_BITS)], level.size)
            if self._order > 1
            else 0,
            word_bits=((self._words - 1) >> TAG_BITS).bit_length() if self._order > 1 else 0,
            probability_bits=probabilities.bits,
            probability_table=self._write_table(probabilities),
        )
        fields: list[Field] = [
            (mapped(lambda words: words >> TAG_BITS, level.words), layout.word_bits),
            (probabilities.codes, probabilities.bits),
        ]
        if level.backoffs is not None and level.offsets is not None:
            backoffs = self._coding(level.backoffs, _FEWER_BACKOFF_BITS)
            layout = layout._replace(
                backoff_bits=backoffs.bits, backoff_table=self._write_table(backoffs)
            )
            layout, offsets = self._write_bases(layout, level.offsets)
            fields += [(backoffs.codes, backoffs.bits), (offsets, layout.offset_bits)]
        fillers = (
            sum(map(np.count_nonzero, self._space.scan(level.fillers))) if level.fillers else 0
        )
        if level.fillers and fillers:
            layout = layout._replace(filler_bits=1)
            fields.append((level.fillers, 1))
        self._parent_offsets = level.offsets
        # One record more, to hold the offset where the last row's children end.
        return layout._replace(records=self._write_records(fields, level.size + 1)), int(fillers)

    def _coding(self, values: Readable, fewer_bits: int) -> Coding:
        if self._quantize is None or self._order == 1:
            return lossless(self._space, values)
        return quantized(self._space, values, max(self._quantize - fewer_bits, 3))

    def _write_table(self, coding: Coding) -> int:
        return 0 if coding.table is None else self._writer.part(coding.table)

    def _write_records(self, fields: Sequence[Field], rows: int) -> int:
        def pack(block: tuple[int, int]) -> tuple[I64, int]:
            packed = packed_records(fields, *block)
            return packed, crc32_of(packed.data)

        position = self._writer.start_part()
        for packed, crc32 in self._space.map(pack, self._space.blocks(rows)):
            self._writer.append(packed, crc32)
        return position

    def _write_guide(self, layout: Layout, level: Scored) -> Layout:
        if self._parent_offsets is None:
            return layout
        # Low orders have the large families, and so gain most from a close guide.
        shift = min(self._order, 3) if self._quantize is None else min(self._order + 1, 6)
        scale = word_scale(self._words)

        guide = Column(self._space, np.int64)

        def enter(group: Families) -> None:
            first_row, end_row = group.offsets[[0, -1]].tolist()
            first, end = -(-first_row >> shift), -(-end_row >> shift)
            below = np.zeros(end - first + 1, np.int64)
            for start, stop, parents in group.pieces():
                words = level.words.read(start, stop)
                _tally_keys(group.offsets, parents, words, scale, shift, first, below)
            guide.put(first, np.cumsum(below[:-1]) + first_row)

        self._space.each(enter, families(self._space, self._parent_offsets))
        guide.put(guide.size, np.full(2, level.size))
        bits = level.size.bit_length()
        position = self._write_records([(guide, bits)], guide.size)
        return layout._replace(guide=position, guide_shift=shift, guide_bits=bits, word_scale=scale)

    def _write_bases(self, layout: Layout, offsets: Readable) -> tuple[Layout, Readable]:
        """Small files count each offset from a base, at the cost of one more read."""
        full_bits = int(offsets.read(layout.rows, layout.rows + 1)[0]).bit_length()
        if self._quantize is None or self._order == 1:
            return layout._replace(offset_bits=full_bits), offsets
        space, rows = self._space, 1 << _OFFSET_BLOCK_SHIFT

        def in_blocks(values: np.ndarray) -> np.ndarray:
            if short := -len(values) % rows:
                values = np.pad(values, (0, short), "edge")
            return values.reshape(-1, rows)

        def widths(span: tuple[int, int]) -> I64:
            blocks = in_blocks(offsets.read(*span))
            return np.bincount(np.frexp(blocks[:, -1] - blocks[:, 0])[1], minlength=64)

        needed = sum(space.map(widths, space.blocks(offsets.size)), np.zeros(64, np.int64))
        too_wide = needed.sum() - np.cumsum(needed)
        bits = int(np.argmin(np.arange(64) * needed.sum() + too_wide * full_bits))
        bases, wide = space.stored([], np.int64), space.stored([], np.int64)
        for blocks in map(in_blocks, space.scan(offsets)):
            is_wide = (blocks[:, -1] - blocks[:, 0]) >> bits != 0
            places = wide.size + rows * (np.cumsum(is_wide) - 1)
            bases.put(bases.size, np.where(is_wide, 2 * places + 1, 2 * blocks[:, 0]))
            wide.put(wide.size, blocks[is_wide].ravel())
        base_bits = max(full_bits, wide.size.bit_length()) + 1

        def relative(values: np.ndarray) -> np.ndarray:
            blocks = in_blocks(values)
            return (blocks - blocks[:, :1]).ravel()[: len(values)]

        layout = layout._replace(
            offset_bits=bits,
            block_shift=_OFFSET_BLOCK_SHIFT,
            base_bits=base_bits,
            bases=self._write_records([(bases, base_bits)], bases.size),
            wide_offsets=self._write_records([(wide, base_bits)], wide.size + 1),
            wide_count=wide.size,
        )
        return layout, mapped(relative, offsets)


@kernel
def _tally_keys(
    offsets: I64, parents: I32, words: I32, scale: int, shift: int, first: int, below: Out[I64]
) -> None:
    """Count each row in `below`, under the first guide entry beyond its key, less `first`."""
    for row in range(len(parents)):
        key = guide_key(offsets[parents[row]], offsets[parents[row] + 1], words[row], scale)
        below[(key >> shift) + 1 - first] += 1
