"""Collects the paragraphs that a reader would see, from the events of lxml's parsers.

It keeps no tree, so a file may be of any size.
"""

import re
from collections.abc import Mapping
from itertools import groupby
from typing import Any

from tallygram.text.inputs.alternatives import OFFERING, Alternatives
from tallygram.text.inputs.dialects import HTML, TEI, Dialect, dialect_of

_ASIDES = "note", "figure"
_HIDING_STYLE = re.compile(r"(?i)(?<![\w-])display\s*:\s*none").search
_BREAKING_HYPHENS = "-¬\u00ad"
_LINE_BREAK = "\0"  # which no markup can hold
# As in 12, [a], [note 3], * and "4, 5".
_MARK = re.compile(
    r"(?i)(?:[\W\d]|\[[\w ]{1,9}]|(?<![a-z])(?:[a-z]|[ivx]{2,4})(?![a-z]))+"
).fullmatch
_NUMBERS = re.compile(r"[\[(]?\d{1,3}(?:[,–-] ?\d{1,3})*[])]?").fullmatch
_BACK_LINK = re.compile(r"\s*[↑↩]\ufe0e?\s*").fullmatch
# Shorter words take powers, as in km².
_ENDS_IN_WORD = re.compile(r"""(?:[^\W\d]{3}|[.,;:!?"”’])\Z""").search
_LONGEST_MARK = 24


class _Element:
    has_text = ends_in_element = is_raised = is_linked = False
    # For a link or a superscript: the paragraph and the piece at which it began.
    start = (-1, 0)

    def __init__(self, name: str, is_unseen: bool, is_block: bool, is_preformatted: bool) -> None:
        self.name, self.is_unseen, self.is_block = name, is_unseen, is_block
        self.is_preformatted = is_preformatted


class Paragraphs:
    """A parser's target. Within a paragraph, a line break is one that the markup asks for."""

    def __init__(self, dialect: Dialect | None, skipped: frozenset[str]) -> None:
        self._dialect, self._skipped, self.root = dialect, skipped, ""
        self._open = [_Element("", False, True, False)]
        # The paragraph under way, and then one for each note that has interrupted it.
        self._pieces: list[list[str]] = [[]]
        self._notes: list[str] = []
        self._finished: list[str] = []
        self._is_within_word, self._follows_mark, self._number = False, False, 0
        self._offered: Alternatives | None = None

    def take(self) -> list[str]:
        finished, self._finished = self._finished, []
        return finished

    def deeper_than(self, depth: int) -> list[str]:
        """The open elements past this depth that neither hide nor lay out text, innermost first."""
        names = []
        for place in range(len(self._open) - 1, depth, -1):
            outer, inner = self._open[place - 1 : place + 1]
            if (outer.is_unseen, outer.is_preformatted) != (inner.is_unseen, inner.is_preformatted):
                break
            names.append(inner.name)
        return names

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        name, parent = tag.rpartition("}")[2].lower(), self._open[-1]
        self.root = self.root or name
        dialect = self._dialect = self._dialect or dialect_of(name)
        if (
            self._offered is None
            and dialect is TEI
            and name in OFFERING
            and name not in self._skipped
        ):
            self._offered = Alternatives(self._skipped)
        if self._offered is not None:
            self._offered.start(name, attributes)
            return
        is_unseen = parent.is_unseen or name in dialect.unseen or name in self._skipped
        if dialect is HTML and attributes:
            is_unseen |= "hidden" in attributes or bool(_HIDING_STYLE(attributes.get("style", "")))
        is_unknown = dialect.inline is not None and name not in dialect.inline
        is_field = parent.is_block and not parent.has_text and parent.name not in dialect.blocks
        is_block = name in dialect.blocks or (is_unknown and is_field)
        element = _Element(name, is_unseen, is_block, parent.is_preformatted or name == "pre")
        self._open.append(element)
        if is_unseen:
            is_spaced = name in dialect.spaced or (name in self._skipped and is_block)
            self._pieces[-1] += " " * (is_spaced and not parent.is_unseen)
        elif name in _ASIDES and dialect is TEI:
            self._pieces.append([])
        elif is_block:
            self._end_paragraph()
        elif name in dialect.lines:
            self._pieces[-1].append(_LINE_BREAK)
        elif name in ("lb", "pb", "cb") and "break" in attributes:
            self._break(parts_words=attributes["break"] != "no")
        elif name in dialect.spaced or (
            parent.ends_in_element and (is_unknown or parent.name == "bibl")
        ):
            self._pieces[-1].append(" ")
        elif name in ("a", "sup", "ref"):
            self._start_mark(element, parent, attributes)

    def end(self, _tag: str) -> None:
        if (offered := self._offered) is not None:
            if offered.end():
                self._offered = None
                offered.replay(self)
            return
        element, parent = self._open.pop(), self._open[-1]
        if element.is_unseen or self._dialect is None:
            return
        parent.ends_in_element = True
        if element.name in _ASIDES and self._dialect is TEI:
            self._end_paragraph()
            self._pieces.pop()
        elif element.name in self._dialect.blocks:
            self._end_paragraph()
        elif not element.is_block:
            parent.has_text |= element.has_text
            if element.name in self._dialect.closed:
                self._pieces[-1].append(" ")
            elif element.start[0] == self._number:
                self._end_mark(element, parent)

    def data(self, text: str) -> None:
        if self._offered is not None:
            self._offered.data(text)
            return
        element = self._open[-1]
        if self._is_within_word:
            text = text.lstrip()
        if text and not element.is_unseen:
            if self._follows_mark:
                text, self._follows_mark = " " * text[0].isalpha() + text, False
            element.has_text |= not text.isspace()
            element.ends_in_element = self._is_within_word = False
            is_plain = not element.is_preformatted
            self._pieces[-1].append(text if is_plain else text.replace("\n", _LINE_BREAK))

    def close(self) -> None:
        self._end_paragraph()

    def _break(self, parts_words: bool) -> None:
        pieces, self._is_within_word = self._pieces[-1], not parts_words
        while pieces and not pieces[-1].strip():
            pieces.pop()
        if parts_words:
            pieces.append(" ")
        elif pieces:
            pieces[-1] = pieces[-1].rstrip().rstrip(_BREAKING_HYPHENS)

    def _start_mark(self, element: _Element, parent: _Element, attributes: Any) -> None:
        is_note = "noteref" in attributes.get("role", "") + attributes.get("epub:type", "")
        element.is_raised = parent.is_raised or element.name == "sup" or is_note
        element.is_linked = parent.is_linked or "href" in attributes or element.name == "ref"
        element.start = self._number, len(self._pieces[-1])

    def _end_mark(self, element: _Element, parent: _Element) -> None:
        """Drops the element's text if it is the mark of a footnote."""
        pieces, first = self._pieces[-1], element.start[1]
        if not (element.is_raised or element.is_linked) or len(pieces) - first > _LONGEST_MARK:
            return
        if not element.is_raised and first < len(pieces) and pieces[first][:1].isalpha():
            return  # as most links are
        text, before = "".join(pieces[first:]), "".join(pieces[max(first - 3, 0) : first])[-3:]
        parent.is_linked |= parent.is_raised and element.is_linked
        if element.is_raised and element.is_linked:
            is_mark = len(text) <= _LONGEST_MARK and _MARK(text)
        else:
            is_attached = _ENDS_IN_WORD(before) or (element.is_linked and before[-1:].isalpha())
            is_mark = is_attached and _NUMBERS(text.strip())
        if is_mark or _BACK_LINK(text):
            pieces[first:] = " " * (text != text.strip())
            self._follows_mark = True
        elif element.is_raised and before[-1:].isalnum() and text[:1].isdigit():
            pieces.insert(first, " ")  # 10³ is not 103

    def _end_paragraph(self) -> None:
        """Notes follow the paragraph that they interrupt. A blank line parts it in two."""
        self._number += 1
        if not self._pieces[-1] and not self._notes:
            return
        lines = (" ".join(line.split()) for line in "".join(self._pieces[-1]).split(_LINE_BREAK))
        self._pieces[-1].clear()
        text = ["\n".join(group) for has_text, group in groupby(lines, bool) if has_text]
        if len(self._pieces) > 1:
            self._notes += text
        else:
            self._finished += text + self._notes
            self._notes = []
