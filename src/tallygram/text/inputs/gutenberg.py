"""Leaves out the header and the licence that Project Gutenberg puts around a book."""

import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO

from tallygram.files.streams import blocks_of, stream_of
from tallygram.text.tokenizers.tokenizer import Tokenizer

_START = rb"\*\*\* ?START OF (?:THE|THIS) (?:COPYRIGHTED )?PROJECT GUTENBERG"
_END = rb"\*\*\* ?END OF (?:THE|THIS) (?:COPYRIGHTED )?PROJECT GUTENBERG"
# The paragraph that thanks the volunteers stands after the marker.
_CREDIT = (
    rb"(?:\s*(?:Produced|E-?text prepared) by .{1,200}(?:\n[ \t]*\S.{0,200}){0,5}(?=\n\s*\n))?"
)
_HEADER_END = re.compile(
    rb"(?i)(?:" + _START + rb"[^*]{0,400}\*\*\*|\*END\*.{0,80}SMALL PRINT.*)" + _CREDIT
)
_HEADER = re.compile(
    rb"(?im)^\W{0,9}(?:(?:The )?Project Gutenberg|This e-?book is for the use of|" + _START + b")"
)
_LICENCE = re.compile(rb"(?im)^\W{0,9}(?:End of (?:the |this )?Project Gutenberg|" + _END + b")")
_LICENCE_END = re.compile(rb"(?i)hear\s+about\s+new\s+ebooks\.")
HEAD_BYTES = _LONGEST = 1 << 16


def is_book(head: bytes, tokenizer: Tokenizer) -> bool:
    """Under `whitespace` none is, since lmplz counts every line."""
    is_named = b"GUTENBERG" in head or b"SMALL PRINT" in head
    return is_named and not tokenizer.is_literal and _HEADER_END.search(head) is not None


def without_boilerplate(stream: IO[bytes], tokenizer: Tokenizer) -> IO[bytes]:
    head = stream.read(HEAD_BYTES)
    blocks = chain([head], blocks_of(stream))
    if is_book(head, tokenizer):
        return stream_of(_book_text(blocks))
    return io.BytesIO(head) if len(head) < HEAD_BYTES else stream_of(blocks)


def _book_text(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Books may follow each other, and other text may follow them, as when `cat` joins files."""
    text, rest, is_whole = b"", map(_with_line_feeds, blocks), False
    while text or not is_whole:
        while len(text) < 4 * _LONGEST and not is_whole:
            block = next(rest, None)
            text, is_whole = text + (block or b""), block is None
        # What starts before this line break also ends within `text`.
        settled = len(text) if is_whole else text.rfind(b"\n", 0, -_LONGEST) + 1 or _LONGEST
        start, end = _boilerplate(text, settled, is_whole)
        yield text[:start] + b"\n" * text.count(b"\n", start, end)  # lines keep their numbers
        text = text[end:]


def _with_line_feeds(block: bytes) -> bytes:
    """Old Macs ended a line with CR alone."""
    return block if b"\n" in block else block.replace(b"\r", b"\n")


def _boilerplate(text: bytes, limit: int, is_whole: bool) -> tuple[int, int]:
    """The first header or licence that starts before `limit`, or else nothing at `limit`."""
    if b"project gutenberg" not in text.lower():
        return limit, limit
    licence = _LICENCE.search(text, 0, limit)
    before = licence.start() if licence else limit
    for header in _HEADER.finditer(text, 0, before):
        reach = min(header.start() + _LONGEST, before if licence else len(text))
        if ending := _HEADER_END.search(text, header.start(), reach):
            return header.start(), ending.end()
    if licence is None:
        return limit, limit
    start, reach = licence.start(), licence.start() + _LONGEST
    endings = [
        *(match.end() for match in _LICENCE_END.finditer(text, start, reach)),
        *(match.end() for match in _HEADER_END.finditer(text, start, reach)),
    ]
    # Some books now end at the marker, and only the licence itself may be dropped after it.
    is_licensed = re.compile(rb"(?i)gutenberg[^\n]{0,9} licen[cs]e").search(text, start, reach)
    marker_end = re.compile(rb".*(?:[^*]{0,400}\*\*\*)?").match(text, licence.end())
    assert marker_end is not None
    to_the_end = is_licensed and is_whole and reach >= len(text)
    return start, min(endings, default=len(text) if to_the_end else marker_end.end())
