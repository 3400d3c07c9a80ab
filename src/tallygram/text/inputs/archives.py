"""Streams the members of a zip or tar archive. Nothing is unpacked to disk."""

import io
import os
import tarfile
import zipfile
from collections import deque
from collections.abc import Iterator
from typing import Any

from tallygram.files.compression import DAMAGE
from tallygram.files.paths import as_damage, unpacked
from tallygram.files.streams import blocks_of
from tallygram.text.inputs.sources import is_hidden

_ERRORS = (*DAMAGE, tarfile.TarError, zipfile.BadZipFile, RuntimeError, UnicodeError)


def archive_members(stream: Any, name: str, kind: str) -> Iterator[tuple[io.BufferedReader, str]]:
    """The visible files, each with its name after the archive's."""
    with as_damage(name, _ERRORS):
        for member, inner in _zipped(stream) if kind == "zip" else _taped(stream):
            if not is_hidden(inner):
                path = os.path.join(name, inner.lstrip("/"))
                yield unpacked(blocks_of(member), name, _ERRORS), path


def _zipped(stream: Any) -> Iterator[tuple[Any, str]]:
    with zipfile.ZipFile(stream) as archive:
        for entry in archive.infolist():
            if not entry.is_dir():
                yield archive.open(entry), entry.filename


def _taped(stream: Any) -> Iterator[tuple[Any, str]]:
    with tarfile.open(fileobj=stream, mode="r|") as tape:
        while item := tape.next():
            tape.members.clear()  # type: ignore[attr-defined]  # it would keep every entry
            if item.isfile():
                yield tape.extractfile(item), item.name
        # tarfile takes a cut between entries for the end, which is really blocks of zeros.
        if tape.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError("the archive has no end marker")
        deque(blocks_of(stream), maxlen=0)  # reaches the compressed stream's checksum
