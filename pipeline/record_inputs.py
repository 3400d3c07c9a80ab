"""Usage: record_inputs.py RECORD INPUT... -- OPTION...

Writes a digest of the inputs' names, sizes and dates and of the options, unless RECORD has it.
A metadata sheet among the options counts as an input.
"""

import hashlib
import sys
from itertools import pairwise
from pathlib import Path

from tallygram import TallygramError
from tallygram.text.inputs.sources import walk


def digest_of(inputs: list[str], options: list[str]) -> bytes:
    digest = hashlib.sha256(ascii(["--", *options]).encode())
    words = [word for option in options for word in option.split("=", 1)]
    sheets = [value for name, value in pairwise(words) if name == "--metadata"]
    for source in walk(inputs + sheets):
        digest.update(ascii(source).encode())
    return digest.digest()


def holds(record: Path, digest: bytes) -> bool:
    return record.exists() and record.read_bytes() == digest


def update(record: Path, digest: bytes) -> None:
    if not holds(record, digest):
        record.parent.mkdir(parents=True, exist_ok=True)
        record.write_bytes(digest)


if __name__ == "__main__":
    divider = sys.argv.index("--")
    try:
        update(Path(sys.argv[1]), digest_of(sys.argv[2:divider], sys.argv[divider + 1 :]))
    except TallygramError as error:
        sys.exit(f"Error: {error}")
