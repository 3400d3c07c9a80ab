"""Decodes a row group's dictionaries, and any stretch of its rows as places in them.

pyarrow decodes only whole row groups, and groups small enough for a look-up would slow counting
and building by half. So this reads single pages, of the one kind that `writer.py` writes:
zstd, dictionary-encoded and without nulls. Anything else is a `PageError`.
"""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from isal.isal_zlib import crc32 as crc32_of

from tallygram.arrays import I32, I64, U8, Matrix, Out, offsets_of
from tallygram.kernels.intrinsics import store64, unsigned
from tallygram.kernels.jit import inlined, kernel
from tallygram.libraries import pa
from tallygram.text.strings import Strings
from tallygram.text.vocabulary import eight_bytes

# Gives so many bytes from a position in the file.
ReadAt = Callable[[int, int], Any]
# The fields of Parquet's PageHeader, seven of the header inside it, and the body's place.
_KIND, _PLAIN_SIZE, _SIZE, _CRC32, _VALUES, _ENCODING = range(6)
_V2_ENCODING, _V2_IS_COMPRESSED, _POSITION = 7, 10, 11
# Which version of data page is written depends on the version of pyarrow.
_DATA_PAGE, _DICTIONARY_PAGE, _V2_DATA_PAGE, _RLE_DICTIONARY = 0, 2, 3, 8
# The types of Thrift's compact protocol.
_TRUE, _FALSE, _I32, _I64, _BINARY, _STRUCT = 1, 2, 5, 6, 8, 12
_LEAST_HEADER_BYTES = 12


class PageError(ValueError):
    pass


class PagedColumn(NamedTuple):
    pages: Matrix  # a line for each data page
    first_rows: list[int]  # of each page, and the number of rows
    # Its part of the dictionary.
    first_entry: int
    entries: int


class PagedGroup(NamedTuple):
    """The dictionaries of the word columns, end to end, and that of the counts."""

    words: Strings
    counts: I64
    columns: list[PagedColumn]

    @classmethod
    def read(cls, read_at: ReadAt, chunks: Sequence[tuple[int, int]], rows: int) -> "PagedGroup":
        """`chunks` has each column's position and size. The counts come last."""
        dictionaries, columns, entries = [], [], 0
        for number, (position, size) in enumerate(chunks, 1):
            chunk = np.frombuffer(read_at(position, size), np.uint8)
            head, pages = _pages_of(chunk)
            dictionaries.append(_body(chunk[head[_POSITION] :][: head[_SIZE]].data, head))
            pages[:, _POSITION] += position
            first_rows = offsets_of(pages[:, _VALUES]).tolist()
            if first_rows[-1] != rows or 4 * head[_VALUES] > head[_PLAIN_SIZE]:
                raise PageError("a page has the wrong number of values")
            first_entry = entries * (number < len(chunks))
            columns.append(PagedColumn(pages, first_rows, first_entry, head[_VALUES]))
            entries += head[_VALUES]
        counts = dictionaries.pop()
        if len(counts) != 8 * columns[-1].entries:
            raise PageError("its counts are not of 64 bits")
        data = np.empty(sum(map(len, dictionaries)) + 16, np.uint8)
        offsets = np.zeros(entries - columns[-1].entries + 1, np.int64)
        for page, column in zip(dictionaries, columns, strict=False):
            if not _join_words(page, data, offsets[column.first_entry :][: column.entries + 1]):
                raise PageError("a dictionary is cut off")
        words = Strings(data[: offsets[-1]].copy(), offsets)
        return cls(words, counts.view(np.int64), columns)

    @property
    def nbytes(self) -> int:
        arrays = self.words.data, self.words.offsets, self.counts
        return sum(a.nbytes for a in arrays) + sum(2 * c.pages.nbytes for c in self.columns)

    def rows(self, read_at: ReadAt, start: int, end: int) -> I32:
        """Row by row, each word's place in `words` and then the count's in `counts`."""
        width = len(self.columns)
        places = np.empty((end - start) * width, np.int32)
        for number, (pages, first_rows, first_entry, entries) in enumerate(self.columns):
            page = bisect_right(first_rows, start) - 1
            while (first := first_rows[page]) < end:
                head, page = pages[page].tolist(), page + 1
                body = _body(read_at(head[_POSITION], head[_SIZE]), head)
                low, high = max(first, start), min(first_rows[page], end)
                target = places[(low - start) * width + number : (high - start) * width]
                if not _unpack(body, low - first, first_entry, entries, width, target):
                    raise PageError("a page is cut off, or points outside its dictionary")
        return places


def _pages_of(chunk: U8) -> tuple[list[int], Matrix]:
    """The dictionary page's header, and those of the data pages."""
    pages = np.empty((len(chunk) // _LEAST_HEADER_BYTES + 1, _POSITION + 1), np.int64)
    pages = pages[: _read_headers(chunk, pages)].copy()
    is_v1 = (pages[:, _KIND] == _DATA_PAGE) & (pages[:, _ENCODING] == _RLE_DICTIONARY)
    is_v2 = (pages[:, _KIND] == _V2_DATA_PAGE) & (pages[:, _V2_ENCODING] == _RLE_DICTIONARY)
    if (
        len(pages) < 2
        or pages[0, _KIND] != _DICTIONARY_PAGE
        or pages[:, [_PLAIN_SIZE, _VALUES]].min() < 1
        or not (is_v1 | is_v2)[1:].all()
    ):
        raise PageError("a page's header is wrong")
    return pages[0].tolist(), pages[1:]


def _body(packed: Any, head: list[int]) -> U8:
    if crc32_of(packed) != head[_CRC32] & 0xFFFFFFFF:
        raise PageError("a page fails its checksum")
    if head[_V2_IS_COMPRESSED] != 0:
        packed = pa.decompress(packed, head[_PLAIN_SIZE], "zstd")
    elif len(packed) != head[_PLAIN_SIZE]:
        raise PageError("a page has the wrong size")
    return np.frombuffer(packed, np.uint8)


@inlined
def _varint(data: U8, position: int) -> tuple[int, int]:
    """The value, and the position after it: beyond the end if it is cut off or too long."""
    value = 0
    for length in range(min(len(data) - position, 5)):
        value |= (data[position + length] & 0x7F) << (7 * length)
        if data[position + length] < 0x80:
            return value, position + length + 1
    return 0, len(data) + 1


@inlined
def _bytes_at(data: U8, position: int) -> int:
    """Eight bytes, with zeros for any beyond the end."""
    return eight_bytes(data, position, len(data))


@kernel
def _read_headers(chunk: U8, pages: Out[Matrix]) -> int:
    """Fill a line of `pages` for each page of a column. Returns how many, or 0 if it cannot."""
    position = 0
    for page in range(len(pages)):
        for field in range(_POSITION):
            pages[page, field] = -1
        depth = field = outer_field = 0
        while depth >= 0:
            if position >= len(chunk):
                return 0
            kind, field = chunk[position] & 15, field + (chunk[position] >> 4)
            position += 1
            if kind == 0:  # the end of a struct
                depth, field = depth - 1, outer_field
            elif kind == _STRUCT:
                depth, outer_field, field = depth + 1, outer_field if depth else field, 0
            elif kind in (_I32, _I64, _BINARY):
                value, position = _varint(chunk, position)
                if kind == _BINARY:
                    position += value
                elif (depth == 0 and 0 < field <= 4) or (depth == 1 and 0 < field <= 6):
                    pages[page, 4 * depth + field - 1] = (value >> 1) ^ -(value & 1)
            elif kind > _FALSE:
                return 0
            elif depth == 1 and field == 7:
                pages[page, _V2_IS_COMPRESSED] = kind == _TRUE
        if not 0 <= pages[page, _SIZE] <= len(chunk) - position:
            return 0
        pages[page, _POSITION] = position
        position += pages[page, _SIZE]
        if position == len(chunk):
            return page + 1
    return 0


@kernel
def _join_words(page: U8, data: Out[U8], offsets: Out[I64]) -> bool:
    """Add a dictionary's words, each after a length of 32 bits, to `data` from `offsets[0]` on."""
    position, written = 0, offsets[0]
    for word in range(1, len(offsets)):
        size = _bytes_at(page, position) & 0xFFFFFFFF
        position += 4
        if position + size > len(page):
            return False
        store64(data, written, _bytes_at(page, position))
        store64(data, written + min(size, 8), _bytes_at(page, position + 8))
        for done in range(16, size, 8):
            store64(data, written + done, _bytes_at(page, position + done))
        position, written = position + size, written + size
        offsets[unsigned(word)] = written
    return True


@kernel
def _unpack(page: U8, skip: int, first: int, entries: int, step: int, places: Out[I32]) -> bool:
    """After `skip` of a page's values, put each plus `first` in every `step`-th of `places`.

    The page is a width in bits, and then runs: of one value, or of packed groups of eight.
    """
    width, position, row, largest = page[0] + 0, 1, -skip, 0
    rows, mask = (len(places) + step - 1) // step, (1 << min(width, 31)) - 1
    while row < rows:
        header, position = _varint(page, position)
        is_packed, length = header & 1, header >> 1
        size = length * width if is_packed else (width + 7) >> 3
        if length == 0 or position + size > len(page):
            return False
        length, stride = (8 * length, width) if is_packed else (length, 0)
        bit = 8 * position + max(-row, 0) * stride
        for target in range(max(row, 0), min(row + length, rows)):
            value = (_bytes_at(page, bit >> 3) >> (bit & 7)) & mask
            places[unsigned(target * step)], largest = first + value, max(largest, value)
            bit += stride
        row, position = row + length, position + size
    return largest < entries
