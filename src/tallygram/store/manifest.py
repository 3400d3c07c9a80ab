"""`manifest.json`: what a store holds. Written last, it is the store's commit."""

import json
import os
import re
import zlib
from dataclasses import asdict, dataclass, field
from typing import Any

from tallygram.errors import TallygramError
from tallygram.runtime.files import display_name, is_remote, open_raw
from tallygram.runtime.outputs import write_whole
from tallygram.text.sources import MANIFEST, STORE_FORMAT
from tallygram.text.tokenizer import Tokenizer

VERSION = 1
_FILE_PATH = re.compile(r"(?:[a-z_]+\d*/)?[\w-]+\.parquet")


@dataclass(frozen=True)
class TableFile:
    path: str  # within the store
    rows: int
    bytes: int
    crc32: int
    first: list[str]
    last: list[str]

    @property
    def table(self) -> str:
        return re.split(r"[/-]", self.path)[0]


@dataclass(frozen=True)
class Totals:
    """Taken before any cut."""

    words: int = 0
    tokens: int = 0
    sentences: int = 0
    documents: int = 0


@dataclass(frozen=True)
class Manifest:
    orders: list[int]
    tokenizer: Tokenizer
    totals: Totals
    # Every history's count is the sum of its continuations', and no row was left out.
    whole: bool
    # Every row's prefix and suffix have rows too, with counts at least as large.
    closed: bool
    markers: bool
    min_count: int
    # The sum of each count table, for `verify`.
    sums: dict[str, int]
    sources: dict[str, Any]
    # Names this writing of the store, and is part of each file's name.
    generation: str
    # A digest of the input and settings, by which a job knows its own finished work.
    job: str
    files: list[TableFile] = field(repr=False)
    # Lines of order, year, count and volumes, taken before any cut.
    year_totals: list[list[int]] = field(default_factory=list, repr=False)
    # The first and last year of a dated store.
    years: list[int] | None = None
    # For Google Books: the release, the shards and the options that chose the rows.
    google: dict[str, Any] | None = field(default=None, repr=False)

    @property
    def order(self) -> int:
        return max(self.orders)

    def table(self, name: str) -> list[TableFile]:
        return [file for file in self.files if file.table == name]

    def rows(self, name: str) -> int:
        return sum(file.rows for file in self.table(name))

    def write(self, folder: str) -> None:
        content = {"format": STORE_FORMAT, "version": VERSION, "order": self.order, **asdict(self)}
        content["checksum"] = _checksum(content)
        files = ",\n  ".join(map(_json, content.pop("files")))
        lines = [f" {_json(key)}: {_json(value)}" for key, value in content.items()]
        text = "{\n" + ",\n".join([*lines, f' "files": [\n  {files}\n ]']) + "\n}\n"
        write_whole(f"{folder}/{MANIFEST}", text.encode())

    @classmethod
    def read(cls, folder: str) -> "Manifest":
        name, path = display_name(folder), f"{folder}/{MANIFEST}"
        if not is_remote(folder) and not os.path.isfile(path):
            why = f"it has no {MANIFEST}" if os.path.exists(folder) else "no such folder"
            raise TallygramError(f"{name} is not a store ({why}); `tallygram count` makes one")
        try:
            with open_raw(path) as file:
                content = json.load(file)
            if content["format"] != STORE_FORMAT:
                raise ValueError("it belongs to another program")
            version = content["version"]
            if version <= VERSION:
                return cls._from_json(content)
        except FileNotFoundError:
            raise TallygramError(f"{name} is not a store: it has no {MANIFEST}") from None
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise TallygramError(
                f"{display_name(path)} is damaged ({type(error).__name__}: {error}); "
                "restore it, or count again"
            ) from None
        raise TallygramError(
            f"{name} was written by a newer tallygram (store version {version}); upgrade to open it"
        )

    @classmethod
    def _from_json(cls, content: dict[str, Any]) -> "Manifest":
        if content.pop("checksum") != _checksum(content):
            raise ValueError("it fails its checksum")
        del content["format"], content["version"], content["order"]
        content["tokenizer"] = Tokenizer.from_json(content["tokenizer"])
        content["totals"] = Totals(**content["totals"])
        content["files"] = [TableFile(**file) for file in content["files"]]
        for file in content["files"]:
            if not _FILE_PATH.fullmatch(file.path):
                raise ValueError(f"{file.path!r} is not a file of the store")
        return cls(**content)


def _checksum(content: dict[str, Any]) -> int:
    """Of the values, so that spacing and line endings do not matter."""
    return zlib.crc32(json.dumps(content, sort_keys=True).encode())


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
