"""The container of a `.tgm` file: a fixed header, checksummed blocks, and a JSON description."""

import json
import os
import struct
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import IO, Any

import numpy as np
from isal.isal_zlib import crc32 as crc32_of

from tallygram.arrays import U8, Matrix
from tallygram.errors import TallygramError
from tallygram.execution.budget import worker_count
from tallygram.execution.tasks import parallel_each
from tallygram.files.mapped_files import MappedFile
from tallygram.files.paths import display_name
from tallygram.model.smoothing.registry import IN_FILES, Method
from tallygram.model.trie.layout import Layout, Trie
from tallygram.store.rows import MAX_ORDER
from tallygram.text.strings import Strings
from tallygram.text.tokenizers.tokenizer import Tokenizer
from tallygram.text.vocabulary import BOS, EOS, MISSING, UNK, Vocabulary

MAGIC = b"\x89TGM\r\n\x1a\n"
VERSION = 2
# Magic, version, the description's CRC-32, its position and its length.
_HEADER = struct.Struct("<8sIIQQ")
# Where the eight bytes that hold that CRC-32 begin. They tell one model from another.
MARK_POSITION = 12
_ALIGNMENT = 64
# Kernels read up to 32 bytes at a time, so every part has at least this much file after it.
_SLACK = 48
_BLOCKS_A_TASK = 64


class FileWriter:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._position = file.write(bytes(_HEADER.size))
        self._checksums: list[tuple[int, int]] = []

    def start_part(self) -> int:
        self.append(np.zeros(_SLACK + -(self._position + _SLACK) % _ALIGNMENT, np.uint8))
        return self._position

    def append(self, block: np.ndarray, crc32: int | None = None) -> None:
        self._position += self._file.write(block.data)
        self._checksums.append((self._position, crc32_of(block.data) if crc32 is None else crc32))

    def part(self, array: np.ndarray) -> int:
        position = self.start_part()
        for start in range(0, len(array), 1 << 22):
            self.append(array[start : start + (1 << 22)])
        return position

    def finish(self, description: dict[str, Any]) -> int:
        position = self.start_part()
        table = np.array(self._checksums, np.int64)
        checksums = {
            "position": position,
            "count": len(table),
            "crc32": crc32_of(table.data),
        }
        text = json.dumps({**description, "checksums": checksums}).encode()
        self._file.write(table.tobytes() + text)
        self._file.seek(0)
        self._file.write(
            _HEADER.pack(MAGIC, VERSION, crc32_of(text), position + table.nbytes, len(text))
        )
        self._file.flush()
        return checksums["crc32"]


@dataclass(frozen=True)
class ModelFile:
    """A mapped model. The mapping lasts as long as anything refers to these arrays."""

    name: str
    mapped: MappedFile
    data: U8
    description: dict[str, Any]
    layouts: Matrix
    vocabulary: Vocabulary
    tokenizer: Tokenizer
    bos: int
    eos: int
    unk: int
    method: Method
    step_charge: float

    @property
    def order(self) -> int:
        return len(self.layouts) - 2

    @cached_property
    def trie(self) -> Trie:
        has_suffixes = self.description.get("has_suffixes") is True
        return Trie(self.data, self.layouts, self.step_charge, has_suffixes)

    def layout(self, order: int) -> Layout:
        return Layout(*self.layouts[order].tolist())

    @classmethod
    def open(cls, path: str, methods: Mapping[str, Method] = IN_FILES) -> "ModelFile":
        """Refuses a damaged file. One that is new to us is read through to tell."""
        with open(path, "rb") as file:
            model = cls.map(file, display_name(path), methods)
        model.mapped.check_content()
        return model

    @classmethod
    def map(
        cls, file: IO[bytes], name: str, methods: Mapping[str, Method] = IN_FILES
    ) -> "ModelFile":
        """Trusts the blocks, as of a file that has just been written."""
        description = _read_description(file, name)
        try:
            _check_types(description)
            listed = description["checksums"]
            mapped = MappedFile(file, name, listed["crc32"], partial(_check_blocks, name, listed))
            mapped.expect_searches()
            if description["smoothing"] in methods:
                return cls._checked(name, mapped, description, methods)
        except (KeyError, AttributeError, TypeError, ValueError, OverflowError) as error:
            raise damaged(name, f"its description does not fit it: {error}") from None
        raise TallygramError(
            f"{name} is smoothed with {description['smoothing'][:60]!r}, which this tallygram "
            "does not know; upgrade to open it"
        )

    @classmethod
    def _checked(
        cls,
        name: str,
        mapped: MappedFile,
        description: dict[str, Any],
        methods: Mapping[str, Method],
    ) -> "ModelFile":
        data = mapped.data

        def part(position: int, count: int, dtype: type) -> np.ndarray:
            if position % 8 or count < 0:
                raise ValueError("a part is misplaced")
            return np.frombuffer(data, dtype, count, position)

        stored = description["vocabulary"]
        words = Strings(
            part(stored["data"], stored["bytes"], np.uint8),
            part(stored["offsets"], stored["words"] + 1, np.int64),
        )
        vocabulary = Vocabulary(words, part(stored["slots"], stored["slot_count"], np.int32))
        levels = [Layout(**level) for level in description["levels"]]
        if len(levels) > MAX_ORDER:
            raise ValueError("it has too many orders")
        if not levels or levels[0].rows != len(words) or stored["slot_count"].bit_count() != 1:
            raise ValueError("the vocabulary does not fit the unigrams")
        for level in levels:
            _check_extents(level, len(data))
        markers = vocabulary.find(Strings.of([BOS, EOS, UNK])).tolist()
        if MISSING in markers:
            raise ValueError("the vocabulary lacks its markers")
        method = methods[description["smoothing"]]
        return cls(
            name,
            mapped,
            data,
            description,
            np.array([Layout(), *levels, Layout()], np.int64),
            vocabulary,
            Tokenizer.from_json(description["tokenizer"]).expecting(
                description.get("is_prose") is True
            ),
            bos=markers[0],
            eos=markers[1],
            unk=markers[2],
            method=method,
            step_charge=method.step_charge(description["details"]) if method.step_charge else 0.0,
        )


def _check_blocks(name: str, listed: dict[str, int], data: U8) -> None:
    table = data[listed["position"] :][: 16 * listed["count"]].tobytes()
    if crc32_of(table) != listed["crc32"] or len(table) % 16:
        raise damaged(name, "its table of checksums is wrong")
    blocks = np.frombuffer(table, np.int64).reshape(-1, 2).tolist()

    def check(first: int) -> None:
        start = blocks[first - 1][0] if first else _HEADER.size
        for end, crc32 in blocks[first : first + _BLOCKS_A_TASK]:
            if crc32_of(data[start:end].data) != crc32:
                raise damaged(name, f"bytes {start:,} to {end:,} fail their checksum")
            start = end

    parallel_each(check, range(0, len(blocks), _BLOCKS_A_TASK), worker_count(None))


def damaged(name: str, fault: str) -> TallygramError:
    return TallygramError(f"{name} is cut off or damaged ({fault}); copy or build it again")


def _read_description(file: IO[bytes], name: str) -> dict[str, Any]:
    size = os.fstat(file.fileno()).st_size
    file.seek(0)
    header = file.read(_HEADER.size)
    if len(header) < _HEADER.size or not header.startswith(MAGIC):
        raise damaged(name, "it has no header")
    _, version, crc32, position, length = _HEADER.unpack(header)
    if version > VERSION:
        raise TallygramError(
            f"{name} was written by a newer tallygram (model version {version}); upgrade to open it"
        )
    if position + length != size:
        raise damaged(name, f"it has {size:,} bytes, not {position + length:,}")
    file.seek(position)
    text = file.read(length)
    if version < 1 or crc32_of(text) != crc32:
        raise damaged(name, "its description fails its checksum")
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    raise damaged(name, "its description is not JSON")


def _check_types(description: dict[str, Any]) -> None:
    checksums = [description["checksums"][name] for name in ("position", "count", "crc32")]
    values = {
        bool: [description[name] for name in ("uses_bos", "uses_eos", "exports_fillers")],
        int: [*description["ngrams"], *checksums, *description["vocabulary"].values()],
        dict: [description["details"], description["vocabulary"]],
        str: [description["smoothing"]],
    }
    if any(type(value) is not kind for kind in values for value in values[kind]):
        raise TypeError("a value has the wrong type")


def _check_extents(level: Layout, size: int) -> None:
    widths = [value for name, value in level._asdict().items() if name.endswith(("bits", "shift"))]
    if not all(type(value) is int and 0 <= value < 1 << 56 for value in level) or max(widths) > 56:
        raise ValueError("a level's field is out of range")
    record_bits = sum(level[Layout._fields.index("word_bits") :][:5])
    extents = [
        (level.tags, 8 * level.rows + 8 * 32),
        (level.records, (level.rows + 1) * record_bits),
        (level.probability_table, (32 << level.probability_bits) * bool(level.probability_table)),
        (level.backoff_table, (32 << level.backoff_bits) * bool(level.backoff_table)),
        (level.bases, ((level.rows >> level.block_shift) + 1) * level.base_bits),
        (level.wide_offsets, (level.wide_count + 1) * level.base_bits),
        (level.guide, ((level.rows >> level.guide_shift) + 2) * level.guide_bits),
    ]
    if level.rows > 8 * size or any(position + bits // 8 + 9 > size for position, bits in extents):
        raise ValueError("a level lies outside the file")
