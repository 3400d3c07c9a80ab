"""An index's three files. `index.json` is written last, and vouches for the other two.

`shards.bin` is described in `layout.py`. `names.npz` holds the arrays of `Names`.
"""

import io
import json
import mmap
import os
import zlib
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from tallygram.errors import TallygramError
from tallygram.index.layout import Shard, table_of
from tallygram.runtime.arrays import I64, U8
from tallygram.runtime.files import checksum, display_name
from tallygram.runtime.outputs import write_whole
from tallygram.store.manifest import Totals
from tallygram.text.strings import Strings
from tallygram.text.tokenizer import Tokenizer

FORMAT, VERSION = "tallygram-index", 1
MANIFEST, SHARDS, NAMES = "index.json", "shards.bin", "names.npz"


class Names(NamedTuple):
    """The words by id; and each source's name, first token and first sequence."""

    words: Strings
    sources: Strings
    first_tokens: I64
    first_sequences: I64

    def write(self, path: str) -> None:
        strings = [array for names in self[:2] for array in (names.data, names.offsets)]
        np.savez(path, *strings, self.first_tokens, self.first_sequences)

    @classmethod
    def of(cls, content: U8) -> "Names":
        arrays = list(np.load(io.BytesIO(content.data), allow_pickle=False).values())
        return cls(Strings(*arrays[:2]), Strings(*arrays[2:4]), *arrays[4:])


@dataclass(frozen=True)
class File:
    path: str  # within the index
    bytes: int
    crc32: int

    @classmethod
    def of(cls, folder: str, path: str) -> "File":
        return cls(path, os.path.getsize(f"{folder}/{path}"), checksum(f"{folder}/{path}"))

    def mapped(self, folder: str) -> U8:
        try:
            with open(f"{folder}/{self.path}", "rb") as file:
                if (size := os.fstat(file.fileno()).st_size) != self.bytes:
                    raise _damaged(folder, self.path, f"has {size} bytes, not {self.bytes}")
                return np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
        except FileNotFoundError:
            raise _damaged(folder, self.path, "is missing") from None

    def checked(self, folder: str, content: U8) -> U8:
        if zlib.crc32(content.data) != self.crc32:
            raise _damaged(folder, self.path, "is damaged (its checksum is wrong)")
        return content


@dataclass(frozen=True)
class Manifest:
    tokenizer: Tokenizer
    totals: Totals
    # The most tokens in one sequence, with its markers.
    longest: int
    shards: list[Shard]
    # SHARDS, then NAMES.
    files: list[File]

    def write(self, folder: str) -> None:
        content = {"format": FORMAT, "version": VERSION, **asdict(self)}
        text = json.dumps({**content, "crc32": _checksum(content)}, indent=1)
        write_whole(f"{folder}/{MANIFEST}", f"{text}\n".encode())

    @classmethod
    def read(cls, folder: str) -> "Manifest":
        name = display_name(folder)
        if not os.path.isfile(f"{folder}/{MANIFEST}"):
            why = f"it has no {MANIFEST}" if os.path.exists(folder) else "no such folder"
            raise TallygramError(f"{name} is not an index ({why}); `tallygram index` makes one")
        try:
            with open(f"{folder}/{MANIFEST}", "rb") as file:
                content = json.load(file)
            if content["format"] != FORMAT:
                raise ValueError("it belongs to another program")
            if content["version"] <= VERSION:
                return cls._from_json(content)
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            fault = f"is damaged ({type(error).__name__}: {error})"
            raise _damaged(folder, MANIFEST, fault) from None
        raise TallygramError(
            f"{name} was written by a newer tallygram (index version {content['version']}); "
            "upgrade to open it"
        )

    @classmethod
    def _from_json(cls, content: dict[str, Any]) -> "Manifest":
        if content.pop("crc32") != _checksum(content):
            raise ValueError("its checksum is wrong")
        manifest = cls(
            Tokenizer.from_json(content["tokenizer"]),
            Totals(**content["totals"]),
            content["longest"],
            [Shard(*shard) for shard in content["shards"]],
            [File(**file) for file in content["files"]],
        )
        if [file.path for file in manifest.files] != [SHARDS, NAMES]:
            raise ValueError("it lists the wrong files")
        if table_of(manifest.shards)[1] != manifest.files[0].bytes:
            raise ValueError("its shards and its files disagree")
        return manifest


def is_ours(folder: str) -> bool:
    """Whether the folder is an index with nothing else in it."""
    if not os.path.isfile(f"{folder}/{MANIFEST}"):
        return False
    with open(f"{folder}/{MANIFEST}", "rb") as file:
        foreign = set(os.listdir(folder)) - {MANIFEST, SHARDS, NAMES, ".DS_Store", "Thumbs.db"}
        return FORMAT.encode() in file.read(100) and not foreign


def _checksum(content: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(content, sort_keys=True).encode())


def _damaged(folder: str, path: str, fault: str) -> TallygramError:
    return TallygramError(
        f"{display_name(f'{folder}/{path}')} {fault}; restore it, or index the text again"
    )
