"""Writes a model as ARPA. Each number has the digits needed to read back as the same float."""

from functools import partial
from typing import IO, Any

import numpy as np

from tallygram.arrays import I64, U8, Matrix, Out, spans
from tallygram.execution.progress import progress_bar
from tallygram.execution.tasks import parallel_map
from tallygram.files.outputs import compressor
from tallygram.kernels.intrinsics import load64, on_stack, store64
from tallygram.kernels.jit import inlined, kernel
from tallygram.model.file.container import ModelFile
from tallygram.model.trie.layout import (
    backoff_at,
    is_filler,
    layout_of,
    offset_at,
    probability_at,
    word_at,
)
from tallygram.store.rows import MAX_ORDER

_BLOCK_ROWS = 1 << 15
_DEPTHS = MAX_ORDER + 1
_TAB, _SPACE, _LF, _MINUS, _POINT, _ZERO = b"\t \n-.0"
_POWERS = 10.0 ** np.arange(56)
# Room for two numbers, separators, and the overrun of copying eight bytes at a time.
_ROW_SLACK = 160
_MINUS_INFINITY = int.from_bytes(b"-inf", "little")


def write_arpa(model: ModelFile, file: IO[bytes], name: str, workers: int, progress: bool) -> None:
    """Compressed as the `name` asks."""
    with_fillers, compress = model.description["exports_fillers"], compressor(name)
    rows = model.layouts[1:-1, 0] if with_fillers else model.description["ngrams"]
    sizes = "".join(f"ngram {order}={size}\n" for order, size in enumerate(rows, 1))
    file.write(compress(f"\\data\\\n{sizes}".encode()))

    def format_block(order: int, block: tuple[int, int]) -> list[Any]:
        return list(map(compress, _formatted(model, order, *block)))

    with progress_bar("Exporting", int(sum(rows)), " n-grams", progress) as advance:
        for order in range(1, model.order + 1):
            file.write(compress(f"\n\\{order}-grams:\n".encode()))
            blocks = spans(model.layout(order).rows, _BLOCK_ROWS)
            formatted = parallel_map(partial(format_block, order), blocks, workers)
            for (start, end), pieces in zip(blocks, formatted, strict=True):
                model.mapped.check_unchanged()
                file.writelines(pieces)
                advance(end - start)
    file.write(compress(b"\n\\end\\\n"))


def _formatted(model: ModelFile, order: int, start: int, end: int) -> list[memoryview]:
    words, pieces, size = model.vocabulary.words, [], (end - start) * (8 * order + 32) + _ROW_SLACK
    with_fillers, data, layouts = model.description["exports_fillers"], model.data, model.layouts
    while start < end:
        text = np.empty(size, np.uint8)
        reached, written = _format_rows(
            data, layouts, words.data, words.offsets, order, start, end, with_fillers, text
        )
        pieces.append(text[:written].data)
        start, size = reached, size if reached > start else 2 * size
    return pieces


@kernel
def _format_rows(
    data: U8,
    layouts: Matrix,
    word_data: U8,
    word_offsets: I64,
    order: int,
    start: int,
    end: int,
    with_fillers: bool,
    text: Out[U8],
) -> tuple[int, int]:
    """Write one order's rows until `text` is full. Returns the next row and the bytes written.

    `word_data` and `word_offsets` are the vocabulary's strings.
    """
    # For each order: the row's ancestor, and where its word's bytes lie.
    path, spelling = on_stack(1, _DEPTHS, np.int64)[0], on_stack(_DEPTHS, 2, np.int64)
    level, written = layout_of(layouts, order), 0
    for row in range(start, end):
        child = row
        for depth in range(order, 0, -1):
            above = layout_of(layouts, depth)
            if depth == order:
                ancestor = row
            elif row == start:
                ancestor, size = 0, above.rows
                while size > 1:
                    half = size >> 1
                    ancestor += half * (offset_at(data, above, ancestor + half) <= child)
                    size -= half
            else:
                ancestor = path[depth]
                while ancestor + 1 < above.rows and offset_at(data, above, ancestor + 1) <= child:
                    ancestor += 1
                if ancestor == path[depth]:
                    break
            path[depth] = child = ancestor
            word = min(word_at(data, above, child), len(word_offsets) - 2) if depth > 1 else child
            last = min(max(word_offsets[word + 1], 0), len(word_data))
            spelling[depth, 0], spelling[depth, 1] = min(max(word_offsets[word], 0), last), last
        needed = _ROW_SLACK
        for depth in range(1, order + 1):
            needed += spelling[depth, 1] - spelling[depth, 0]
        if written + needed > len(text):
            return row, written
        if not with_fillers and is_filler(data, level, row):
            continue
        written = _write_float(probability_at(data, level, row), text, written)
        for depth in range(1, order + 1):
            text[written] = _SPACE if depth > 1 else _TAB
            written = _copy(word_data, spelling[depth, 0], spelling[depth, 1], text, written + 1)
        if order < len(layouts) - 2:
            text[written] = _TAB
            written = _write_float(backoff_at(data, level, row), text, written + 1)
        text[written] = _LF
        written += 1
    return end, written


@inlined
def _copy(source: U8, start: int, end: int, text: U8, written: int) -> int:
    if end + 8 <= len(source):
        for done in range(0, end - start, 8):
            store64(text, written + done, load64(source, start + done))
    else:
        for done in range(end - start):
            text[written + done] = source[start + done]
    return written + end - start


@inlined
def _write_float(value: float, text: U8, written: int) -> int:
    size = abs(np.float64(value))
    if not size < 1e15:
        store64(text, written, _MINUS_INFINITY)
        return written + 4
    text[written] = _MINUS
    written += value < 0
    # Begin with seven significant digits. Nine always read back the same.
    decimals = 6 + (size < 1) + (size < 0.1)
    while size * _POWERS[decimals] >= 1e7 and decimals > 0:
        decimals -= 1
    while 0 < size * _POWERS[decimals] < 1e6:
        decimals += 1
    digits = np.rint(size * _POWERS[decimals])
    while np.float32(digits / _POWERS[decimals]) != size and digits < 1e9:
        decimals += 1
        digits = np.rint(size * _POWERS[decimals])
    number = np.uint64(digits)
    whole = 1
    while digits >= _POWERS[whole + decimals]:
        whole += 1
    end = written + whole + 1 + decimals
    for place in range(end - 1, written - 1, -1):
        if place == written + whole:
            text[place] = _POINT
        else:
            text[place] = _ZERO + np.int64(number % np.uint64(10))
            number //= np.uint64(10)
    while text[end - 1] == _ZERO:
        end -= 1
    return end - (text[end - 1] == _POINT)
