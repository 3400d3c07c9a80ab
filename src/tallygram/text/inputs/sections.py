"""Parts a long document into sections, each of which is judged and mended by itself.

A section ends at the first cut after a multiple of SECTION_BYTES. That depends on the text alone,
so a file gives the same sections whether it is read whole, in extents or from a pipe.
"""

from collections.abc import Iterator
from typing import IO

from tallygram.text.inputs import cuts
from tallygram.text.inputs.utf8 import Origin
from tallygram.text.tokenizers.tokenizer import Tokenizer

SECTION_BYTES = 1 << 20
# The splits that look beyond a line to decide what to do at its end.
SECTIONED = "auto", "sentences"


def seams_near(positions: list[int], size: int) -> list[int]:
    """The places after which sections end, in a text of this size."""
    nearest = {round(position / SECTION_BYTES) * SECTION_BYTES for position in positions}
    return sorted(seam for seam in nearest if 0 < seam <= size - SECTION_BYTES // 2)


def sections(
    stream: IO[bytes], position: int, tokenizer: Tokenizer, origin: Origin
) -> Iterator[tuple[bytes, cuts.Cut | None]]:
    """From one that starts at `position`. Each has the cut that ends it, but for the last."""
    buffer, seam = b"", SECTION_BYTES - position % SECTION_BYTES
    while True:
        # A short end is too little to judge, and stays with the section before it.
        wanted = seam + SECTION_BYTES // 2
        buffer += stream.read(wanted - len(buffer))
        if len(buffer) < wanted:
            yield buffer, None
            return
        if cut := cuts.find_cut(buffer[seam : seam + 2 * cuts.WINDOW], tokenizer):
            yield buffer[: seam + cut.offset], cut
            buffer, seam = buffer[seam + cut.offset :], -cut.offset
        elif seam > cuts.LONGEST_UNCUT:
            raise cuts.uncuttable(origin, tokenizer)
        seam += SECTION_BYTES
