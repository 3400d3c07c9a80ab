"""Decodes bytes to valid UTF-8, and says where a fault is in words that a user can act on."""

import codecs
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import IO, Any

import numpy as np

from tallygram.errors import TallygramError, check_choice
from tallygram.files.paths import display_name, open_input, open_raw, suffix
from tallygram.files.streams import blocks_of, stream_of

BLOCK_BYTES = 1 << 19
LONGEST_RECORD = 32 << 20
CARRY = "tallygram-carry"  # see raw_bytes.py
_JSON_RECORD = re.compile(rb'\{(?: ?"[^\n]*, ?)? ?"text" ?: ?"')
_CONTROLS = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")


@dataclass(frozen=True)
class Origin:
    """Where a piece of text starts."""

    name: str
    number: int = 1
    unit: str = "line"
    # A task that starts within a file counts the lines before it only if it has a fault to report.
    uncounted_bytes: int = 0

    def after(self, count: int) -> "Origin":
        return replace(self, number=self.number + count)

    def __str__(self) -> str:
        number = self.number
        if self.uncounted_bytes:
            with open_raw(self.name) as file:
                number += sum(block.count(b"\n") for block in blocks_of(file, self.uncounted_bytes))
        return f"{display_name(self.name)}, {self.unit} {number}"


@dataclass(frozen=True)
class Encoding:
    name: str = "utf-8"
    errors: str = "strict"
    # Whether the user named it, and so overrules what a file's markup declares.
    is_chosen: bool = False

    def __post_init__(self) -> None:
        if self.errors != CARRY:
            check_choice("encoding-errors value", self.errors, ("strict", "replace"))
        try:
            "a".encode(self.name)
        except LookupError:
            raise TallygramError(
                f"unknown encoding {self.name!r}; try utf-8, utf-16, cp1252 or latin-1"
            ) from None

    @property
    def is_utf8(self) -> bool:
        return codecs.lookup(self.name).name in ("utf-8", "utf-8-sig")

    def open(self, stream: IO[bytes], name: str) -> io.BufferedReader:
        """The stream as UTF-8 with no byte-order mark. Its pieces still need `checked`."""
        if not self.is_utf8:
            stream = stream_of(self._transcoded(stream, Origin(name)))
        reader: Any = stream if hasattr(stream, "peek") else io.BufferedReader(stream)
        head = reader.peek(4096)[:4096]
        if len(_CONTROLS.findall(head)) > max(len(head) // 20, 3):
            raise TallygramError(
                f"{display_name(name)} looks like a binary file, not {self.name.upper()} text; "
                "leave it out, save it as text or CSV, or if it is UTF-16 use --encoding utf-16"
            )
        if head.startswith(codecs.BOM_UTF8):
            reader.read(len(codecs.BOM_UTF8))
        return reader

    def _transcoded(self, stream: IO[bytes], origin: Origin) -> Iterator[bytes]:
        decoder = codecs.getincrementaldecoder(self.name)(self.errors)
        for block in chain(blocks_of(stream), [b""]):
            try:
                data = decoder.decode(block, final=not block).encode()
            except UnicodeError as error:
                lines = block.count(b"\n", 0, getattr(error, "start", 0))
                raise self.fault(error, origin.after(lines)) from None
            yield data
            origin = origin.after(line_breaks_in(data))

    def checked(self, data: bytes, origin: Origin) -> bytes:
        if data.isascii():
            return data
        try:
            text = data.decode("utf-8", self.errors)
        except UnicodeDecodeError as error:
            raise self.fault(error, origin.after(data.count(b"\n", 0, error.start))) from None
        return data if self.errors == "strict" else text.encode()

    def fault(self, error: UnicodeError, origin: Origin) -> TallygramError:
        return TallygramError(
            f"{origin}: not valid {self.name.upper()} ({getattr(error, 'reason', error)}); name "
            "the encoding, as in --encoding cp1252 or utf-16-le, or use --encoding-errors replace"
        )


UTF8 = Encoding()


def refuse_json_lines(stream: Any, name: str, way_out: str) -> None:
    """Where the name does not say that it is plain text, keys and braces must not pass as words."""
    if suffix(name) != ".txt" and _JSON_RECORD.match(stream.peek(4096)[:4096]):
        raise TallygramError(
            f"{display_name(name)} looks like JSON Lines, not plain text; {way_out}"
        )


def line_blocks(
    stream: Any, origin: Origin, encoding: Encoding | None, size: int = 0, promptly: bool = False
) -> Iterator[tuple[bytes, Origin]]:
    """Blocks of whole lines, checked if an encoding is given, for formats with a record to a line.

    `promptly` yields what has arrived without waiting for more, as a pipe's other end may need.
    """
    while block := (stream.read1 if promptly else stream.read)(size or BLOCK_BYTES):
        if not block.endswith(b"\n"):
            rest = stream.readline(LONGEST_RECORD)
            if len(rest) == LONGEST_RECORD:
                place, limit = origin.after(block.count(b"\n")), LONGEST_RECORD >> 20
                raise TallygramError(f"{place}: longer than the limit of {limit} MB; split it")
            block += rest
        yield encoding.checked(block, origin) if encoding else block, origin
        origin = origin.after(line_breaks_in(block))


def line_breaks_in(block: bytes) -> int:
    """Several times quicker than `bytes.count`, and without the GIL."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))


def read_text(path: str) -> str:
    """A whole UTF-8 file that is known to be small."""
    with open_input(path) as file:
        return UTF8.checked(UTF8.open(file, path).read(), Origin(path)).decode()
