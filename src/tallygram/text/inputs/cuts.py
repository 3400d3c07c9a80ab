"""Finds places where text can be cut without changing its tokens.

A hard cut falls between two sequences. A soft cut falls between two tokens of one sequence,
where no sentence can end; the n-grams that cross it are put together later.
"""

import re
from functools import cache
from typing import NamedTuple

from tallygram.errors import TallygramError
from tallygram.text.inputs.utf8 import Origin
from tallygram.text.tokenizers.characters import CLOSERS, OPENERS, STOPS, WIDE_STOPS
from tallygram.text.tokenizers.normal_form import WRAPPED_LINE
from tallygram.text.tokenizers.tokenizer import Tokenizer

# A line this long is never a wrapped one, so a soft cut may fall inside it.
WINDOW = 1 << 16
LONGEST_UNCUT = 16 << 20
_WRAPPED_LINE = re.compile(WRAPPED_LINE.encode() + rb"\r?\n")
_BLANK_LINE = re.compile(rb"\n[ \t\r]*\n")


class Cut(NamedTuple):
    offset: int
    soft: bool


def find_cut(window: bytes, tokenizer: Tokenizer) -> Cut | None:
    """An early cut in `window`, which may start anywhere.

    Under "auto" it suits whichever way the text on either side is then split.
    """
    split, line_start = tokenizer.split, window.find(b"\n", 0, WINDOW) + 1
    is_by_line = split in ("lines", "paragraphs")
    if is_by_line and line_start:
        return Cut(line_start, soft=False)
    if split == "auto" and (blank := _BLANK_LINE.search(window)):
        return Cut(blank.end(), soft=False)
    if line_start and not tokenizer.is_literal and b"<s>" in window:
        wrapped = _WRAPPED_LINE.search(window, line_start)
        if wrapped and (split != "documents" or tokenizer.name in ("words", "google")):
            return Cut(wrapped.end(), soft=split == "documents")
    if pattern := _soft_cuts(tokenizer.name, split):
        for size in 256, len(window):
            text = window[line_start : line_start + size].decode(errors="surrogateescape")
            match = pattern.search(text)
            if match and not (is_by_line and "\n" in text[: match.start()]):
                before = text[: match.start()].encode(errors="surrogateescape")
                return Cut(line_start + len(before), soft=True)
    if (is_by_line or split == "auto") and b"\n" in window:
        return Cut(window.index(b"\n") + 1, soft=False)
    if split == "sentences" and (blank := _BLANK_LINE.search(window)):
        return Cut(blank.end(), soft=False)
    return None


def uncuttable(origin: Origin, tokenizer: Tokenizer) -> TallygramError:
    unit = tokenizer.split.replace("auto", "lines")[:-1] if tokenizer.definition else "word"
    return TallygramError(
        f"{origin}: a {unit} is longer than the limit of {LONGEST_UNCUT >> 20} MB; "
        "split or remove it"
    )


@cache
def _soft_cuts(name: str, split: str) -> re.Pattern[str] | None:
    # Hangul jamo compose with their neighbours, and sigma's lower case depends on them.
    letter = r"[^\W_\u1100-\u11ffΣ]"
    if name == "chars":
        # Not within a word before a full stop, which might be an abbreviation.
        return re.compile(rf"(?<={letter})(?={letter}{{12}}|{letter}++[ ,\r\n])")
    if name not in ("words", "whitespace", "google"):
        return None
    visible = rf"(?:{letter}|[!-;=?-^`-~])"  # not "_", which may be dropped
    # Under `google`, what follows "No." decides whether it is one token.
    barred = STOPS + WIDE_STOPS + CLOSERS + OPENERS if split not in ("lines", "documents") else "\0"
    barred = re.escape(barred + "." * (name == "google"))
    gap = r"[ \t]*+(?:\r?\n)?[ \t]*+(?<=\s)" if split in ("sentences", "documents") else r"[ \t]+"
    between_words = rf"(?<={visible})(?<![{barred}])(?={gap}{visible})"
    if name != "words":
        return re.compile(between_words)
    unspaced = rf"(?<={letter})(?:(?=[=/\u4e00-\u9fff])|(?<![\d\uff9e\uff9f])(?=[,;]))"
    return re.compile(f"{between_words}|{unspaced}")
