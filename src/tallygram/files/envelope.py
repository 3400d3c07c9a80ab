"""A manifest's envelope: a JSON file that names its format and version, and has a checksum."""

import json
import os
import zlib
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from tallygram.errors import TallygramError
from tallygram.files.outputs import write_whole
from tallygram.files.paths import display_name, is_remote, open_raw

_Content = TypeVar("_Content")


@dataclass(frozen=True)
class Envelope:
    file_name: str
    format: str
    version: int
    checksum_key: str
    # For messages: what the folder is, as in "a store", and the command that makes one.
    kind: str
    command: str

    def write(self, folder: str, content: dict[str, Any], spell: Callable[[Any], str]) -> None:
        content = {"format": self.format, "version": self.version, **content}
        text = spell({**content, self.checksum_key: _checksum(content)})
        write_whole(f"{folder}/{self.file_name}", f"{text}\n".encode())

    def read(self, folder: str, parse: Callable[[dict[str, Any]], _Content]) -> _Content:
        """`parse` gets the other keys. Its errors are reported as damage."""
        name, path = display_name(folder), f"{folder}/{self.file_name}"
        try:
            if not is_remote(folder) and not os.path.isfile(path):
                raise FileNotFoundError
            with open_raw(path) as file:
                text = file.read()
        except FileNotFoundError:
            is_there = is_remote(folder) or os.path.exists(folder)
            why = f"it has no {self.file_name}" if is_there else "no such folder"
            raise TallygramError(
                f"{name} is not {self.kind} ({why}); `tallygram {self.command}` makes one"
            ) from None
        try:
            content = json.loads(text)
            if content["format"] != self.format:
                raise ValueError("it belongs to another program")
            if (version := content["version"]) <= self.version:
                if content.pop(self.checksum_key) != _checksum(content):
                    raise ValueError("it fails its checksum")
                del content["format"], content["version"]
                return parse(content)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise TallygramError(
                f"{display_name(path)} is damaged ({type(error).__name__}: {error}); "
                f"restore it, or {self.command} the text again"
            ) from None
        raise TallygramError(
            f"{name} was written by a newer tallygram ({self.kind.split()[-1]} version {version}); "
            "upgrade to open it"
        )


def typed(kind: Any, value: Any) -> Any:
    """A JSON value as the annotation `kind`, or a TypeError. Numbers are counts, of 63 bits."""
    if type(value) is kind or kind is Any:
        if kind is int and not 0 <= value < 1 << 63:
            raise TypeError(f"{value} is out of range")
        return value
    origin, parts = _parts(kind)
    if origin is UnionType and parts[1] is NoneType:
        return None if value is None else typed(parts[0], value)
    if origin is type(value) is list:
        return [typed(parts[0], item) for item in value]
    if origin is type(value) is dict:
        return {key: typed(parts[1], item) for key, item in value.items()}
    if origin is dataclass and type(value) is dict:
        return kind(**{key: typed(parts[key], item) for key, item in value.items()})
    raise TypeError(f"{value!r:.40} is of the wrong type")


@cache
def _parts(kind: Any) -> tuple[Any, Any]:
    if is_dataclass(kind):
        return dataclass, get_type_hints(kind)
    return get_origin(kind), get_args(kind)


def _checksum(content: dict[str, Any]) -> int:
    """Of the values, so that spacing and line endings do not matter."""
    return zlib.crc32(json.dumps(content, sort_keys=True).encode())
