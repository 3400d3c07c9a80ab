"""Reads and writes word2vec's files.

The first line holds the numbers of words and of dimensions. Each word follows, then a space, then
its vector: as decimals up to the end of the line, or as little-endian 32-bit floats.
GloVe's text files are the same without the first line.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import IO, NamedTuple

import numpy as np

from tallygram.arrays import spans
from tallygram.errors import TallygramError, warn
from tallygram.files.outputs import check_new_file, compressor, new_file
from tallygram.files.paths import absolute, as_damage, display_name, open_input, suffix
from tallygram.libraries import pa, pc
from tallygram.options import PathLike
from tallygram.text.strings import Strings, as_arrow

_UNWRITABLE = r"^$|[ \n]"
_HEADER = re.compile(rb"(\d{1,10}) +(\d{1,6})[ \r]*\n")
_DECIMALS = re.compile(rb"[^ ]* +((?:[-+.\deE]+[ \t]*)++)\s*")
_BLOCK_BYTES = 1 << 20


class _Entries(NamedTuple):
    words: list[bytes]
    rows: np.ndarray
    is_unfinished: bool = False


def check_output(path: str, force: bool) -> None:
    """The format has no room for a mark of ours, so any word2vec file may be replaced."""
    check_new_file(path, force, "a file of vectors", has_header)


def write(path: PathLike, words: Sequence[str], matrix: np.ndarray, force: bool = False) -> None:
    """Binary if the name ends in .bin, else text; compressed if .gz, .bz2, .xz or .zst follows."""
    full, matrix = absolute(path), np.ascontiguousarray(matrix, "<f4")
    if matrix.ndim != 2 or len(matrix) != len(words) or matrix.size == 0:
        raise TallygramError(f"expected a row for each of {len(words)} words, not {matrix.shape}")
    if not np.isfinite([matrix.min(), matrix.max()]).all():
        raise TallygramError("the vectors hold a value that is not a finite number")
    for word in filter(re.compile(_UNWRITABLE).search, words):
        raise TallygramError(f"word2vec's format cannot hold the word {word!r}; leave it out")
    check_output(full, force)
    compress, encode = compressor(full), _as_binary if suffix(full) == ".bin" else _as_text
    with new_file(full) as file:
        file.write(compress(b"%d %d\n" % matrix.shape))
        for start, end in spans(len(words), _BLOCK_BYTES // matrix[0].nbytes + 1):
            rows = zip(words[start:end], encode(matrix[start:end]), strict=True)
            file.write(compress(b"".join(b"%b %b\n" % (word.encode(), row) for word, row in rows)))


def read(path: str) -> tuple[list[str], np.ndarray]:
    """Text or binary, whatever the name."""
    name = display_name(path)
    with open_input(path) as file, as_damage(path, (ValueError,)):
        size, dimensions, first = _opening(file, name)
        read_blocks = _text_blocks if _count_decimals(first) == dimensions else _binary_blocks
        blocks = list(read_blocks(first, file, dimensions))
        try:
            words = [word.decode() for block in blocks for word in block.words]
        except UnicodeDecodeError as error:
            raise TallygramError(
                f"{name} is damaged or is not UTF-8 (the word {error.object[:40]!r}); "
                "save it again as UTF-8"
            ) from None
        if size not in (None, len(words)):
            raise ValueError(f"it has {len(words):,} words, not {size:,}")
        if not all(np.isfinite(block.rows).all() for block in blocks):
            raise ValueError("a value is not a finite number")
    if blocks[-1].is_unfinished:
        warn(f"{name} does not end with a line break, so its last number may be cut short")
    return words, np.concatenate([block.rows for block in blocks])


def _opening(file: IO[bytes], name: str) -> tuple[int | None, int, bytes]:
    """The number of words if it is stated, the dimensions, and the first line of vectors."""
    line = file.readline(_BLOCK_BYTES).removeprefix(BOM_UTF8)
    if header := _HEADER.fullmatch(line):
        size, dimensions = map(int, header.groups())
        if size and dimensions:
            return size, dimensions, file.readline(_BLOCK_BYTES + 32 * dimensions)
    # Words with whole numbers, or with one number each, are counts or scores.
    elif (dimensions := _count_decimals(line)) > 1 and b"." in line.partition(b" ")[2]:
        return None, dimensions, line
    raise TallygramError(
        f"{name} is not a word2vec file, whose first line gives the numbers of words and "
        "dimensions; `tallygram embed` makes one"
    )


def _count_decimals(line: bytes) -> int:
    decimals = _DECIMALS.fullmatch(line)
    return len(decimals[1].split()) if decimals else 0


def has_header(path: str) -> bool:
    with open_input(path) as file:
        header = _HEADER.fullmatch(file.readline(32))
        return header is not None and len(file.readline(_BLOCK_BYTES)) > 1


def _as_binary(rows: np.ndarray) -> list[bytes]:
    return [row.tobytes() for row in rows]


def _as_text(rows: np.ndarray) -> list[bytes]:
    """Arrow prints the shortest decimal that reads back as the same float."""
    decimals = as_arrow(rows.ravel()).cast("large_string")
    lists = pa.LargeListArray.from_arrays(
        as_arrow(np.arange(len(rows) + 1) * rows.shape[1]), decimals
    )
    return pc.binary_join(lists, Strings.of([" "]).arrow()[0]).cast("large_binary").to_pylist()


def _text_blocks(first: bytes, file: IO[bytes], dimensions: int) -> Iterator[_Entries]:
    for lines in chain([[first]], iter(lambda: file.readlines(_BLOCK_BYTES), [])):
        fields = [line.partition(b" ") for line in lines if line.strip()]
        if not all(values.strip() for _, _, values in fields):
            raise ValueError("a word has no vector")
        if fields:
            try:
                rows = np.loadtxt([row for _, _, row in fields], np.float32, None, ndmin=2)
                rows = rows.reshape(len(fields), dimensions)
            except ValueError:
                raise ValueError(f"a word is not followed by {dimensions} numbers") from None
            yield _Entries([word for word, _, _ in fields], rows, not lines[-1][-1:].isspace())


def _binary_blocks(data: bytes, file: IO[bytes], dimensions: int) -> Iterator[_Entries]:
    # Some programs end each vector with a line break, and some do not.
    record = re.compile(rb"\n?([^ \n]+) (.{%d})" % (4 * dimensions), re.DOTALL)
    while True:
        more = file.read(_BLOCK_BYTES + 4 * dimensions)
        data, words, rows, end = data + more, [], [], 0
        while match := record.match(data, end):
            words.append(match[1])
            rows.append(match[2])
            end = match.end()
        yield _Entries(words, np.frombuffer(b"".join(rows), "<f4").reshape(-1, dimensions))
        data = data[end:]
        if not (more and words):
            if data.strip(b"\n"):
                raise ValueError("a vector is incomplete")
            return
