"""Tells whether a file met while walking a folder is one of tallygram's outputs.

Most outputs show it in their first bytes. Filtered text looks like any other, so `filter` leaves
a receipt beside each file.
"""

import json
import os
from contextlib import suppress
from typing import NamedTuple

from tallygram.errors import warn
from tallygram.files.outputs import hidden
from tallygram.files.paths import (
    COMPRESSED_SUFFIXES,
    content,
    display_name,
    is_remote,
    printable,
    status,
    suffix,
)
from tallygram.kinds import SHARDS_MARK, Kind, kind_of

# A corpus of many small archives should not be decompressed twice.
_CORPUS_ENDINGS = (".txt", ".json", ".jsonl", ".ndjson", ".csv", ".xml", ".html", ".tar")


class Receipt(NamedTuple):
    """What `filter` notes of one output."""

    settings: str  # a digest of the model and the options
    source_bytes: int | None
    output_bytes: int
    # A walk leaves the file out if it starts this many folders above the file's own, or more.
    height: int
    # Its input's path and time. Older receipts have neither.
    source_path: str | None = None
    source_modified: int | None = None

    def is_of(self, path: str, size: int | None, modified: int) -> bool:
        """Whether this is its input, which may since have been changed, or else moved."""
        if self.source_path is None or self.source_path == path:
            return True
        is_alike = (size, modified) == (self.source_bytes, self.source_modified)
        return is_alike and not os.path.exists(self.source_path)

    @classmethod
    def of(cls, path: str) -> "Receipt | None":
        """None if `filter` did not write the file that is there now."""
        noted = content(hidden(path, "filtered"))
        with suppress(ValueError, TypeError):
            receipt = cls(*json.loads(noted))
            if (found := status(path)) and found[0] == receipt.output_bytes:
                return receipt
        return None


def is_filtered(path: str, walked: str) -> bool:
    """As `is_own_output`, for a file that has a receipt beside it, on disk or in a bucket."""
    parts, start = (name.replace(os.sep, "/").rstrip("/").split("/") for name in (path, walked))
    if (receipt := Receipt.of(path)) and len(parts) - len(start) > receipt.height:
        whole = "/".join(parts[: len(parts) - receipt.height])
        return _left_out(f"the filtered text in {display_name(whole)}", "a copy")
    return False


def is_own_output(path: str, walked: str) -> bool:
    """Whether to leave out a regular file that was found under the folder `walked`. Says so."""
    if is_remote(path):
        return False
    folder = os.path.dirname(path)
    if folder != walked and os.path.exists(f"{folder}/{SHARDS_MARK}"):
        return _left_out(folder, "a folder of exported counts")
    if os.path.exists(hidden(path, "filtered")) and is_filtered(path, walked):
        return True
    if path.lower().endswith(COMPRESSED_SUFFIXES) and suffix(path) in _CORPUS_ENDINGS:
        return False
    return (kind := kind_of(path)) is not Kind.OTHER and _left_out(path, kind.value)


def _left_out(name: str, kind: str) -> bool:
    warn(f"left out {printable(display_name(name))}, which is {kind}; name it to have it read")
    return True
