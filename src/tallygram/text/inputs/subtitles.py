"""Reads what is said in SubRip and WebVTT subtitles. A sentence may run on over several cues."""

import html
import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

import pysubs2

from tallygram.errors import TallygramError
from tallygram.files.paths import display_name
from tallygram.text.inputs.documents import Document, MarkedUp

# pysubs2 takes these parts of WebVTT for speech: comments, cues' names, words' times and ruby.
_UNSPOKEN = re.compile(
    r"(?m)(?<=\n\n)(?:NOTE\b.*(?:\n.+)*|(?!.*-->).+(?=\n.*-->))|<[\d:.]+>|<rt>[^<]*"
)
# And it takes these parts of speech for times, tags, styles or a cue's number, unless escaped.
_MISTAKEN = re.compile(
    r"(?m)^(.*-->.*)|:(?=\d)|<(?!/?[a-zA-Z][^<>\n]*>)|\{(?!\\)|^\d(?=\d* *$)(?!.*\n+.*-->)"
)
_ENDS_SENTENCE = re.compile(r"[.!?…。！？؟।][\"'”’»]*\Z").search
_BREAKS_OFF = re.compile(r"[\w,;:'’.…]\Z").search
_NEW_TURN = re.compile(r"(?:[-–—]|>>)(?!\d)\s*")
# In milliseconds.
_GLIMPSE, _LONGEST_PAUSE = 50, 3000
_MOST_LINES_PER_SENTENCE = 10


class _Line(NamedTuple):
    text: str
    follows_pause: bool


def documents(file: MarkedUp) -> Iterator[Document]:
    yield Document(_paragraphs(list(_lines(file))))


def _lines(file: MarkedUp) -> Iterator[_Line]:
    text = unicodedata.normalize("NFC", file.text())
    kind = "vtt" if text.lstrip().startswith("WEBVTT") else "srt"
    text = _UNSPOKEN.sub("", text).replace("</v>", "\n") if kind == "vtt" else text
    escaped = _MISTAKEN.sub(lambda match: match[1] or f"&#{ord(match[0])};", text)
    cues = pysubs2.SSAFile.from_string(escaped, kind)
    if not cues and kind == "srt" and text.strip():
        raise TallygramError(
            f"{display_name(file.name)} has no cues with times; if it is plain text, "
            "use --input-format text"
        )
    shown, end = list[str](), 0
    for cue in cues:
        lines = [
            line
            for each in cue.plaintext.split("\n")
            if (line := " ".join(html.unescape(each).split()))
        ]
        pause, repeated = cue.start - end, 0
        if pause <= _GLIMPSE:
            # Rolling captions show a line again above the next, and for a moment by itself.
            most = min(len(shown), len(lines) - (cue.duration > _GLIMPSE))
            repeated = max((n for n in range(1, most + 1) if lines[:n] == shown[-n:]), default=0)
        for number, line in enumerate(lines[repeated:]):
            yield _Line(line, not number and pause > _LONGEST_PAUSE)
        shown, end = lines, cue.end


def _paragraphs(lines: list[_Line]) -> Iterator[str]:
    """Where nothing is punctuated, as in automatic captions, each line stands alone."""
    stops = sum(bool(_ENDS_SENTENCE(line.text)) for line in lines)
    is_punctuated = stops * _MOST_LINES_PER_SENTENCE >= len(lines)
    held: list[str] = []
    for text, follows_pause in lines:
        turn = _NEW_TURN.match(text)
        goes_on = held and text[0] not in "[(♪" and _BREAKS_OFF(held[-1])
        if held and (turn or follows_pause or not is_punctuated or not goes_on):
            yield "\n".join(held)
            held = []
        held.append(text[turn.end() :] if turn else text)
    yield from filter(None, ["\n".join(held)])
