"""Reads the text that a reader of HTML, XML or TEI would see, a paragraph at a time."""

import codecs
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from html.entities import html5
from itertools import groupby
from typing import IO, Any, NamedTuple

from lxml import etree

from tallygram.errors import TallygramError
from tallygram.files.paths import display_name
from tallygram.text.inputs import utf8
from tallygram.text.inputs.utf8 import Encoding, Origin, line_blocks


def _names(names: str) -> frozenset[str]:
    return frozenset(names.split())


class _Dialect(NamedTuple):
    blocks: frozenset[str]  # each is a paragraph of its own
    unseen: frozenset[str]
    spaced: frozenset[str]  # each parts the words on either side of it
    # If given, any other element is a block, unless it stands in a paragraph or amid text.
    inline: frozenset[str] | None = None


_HTML = _Dialect(
    _names(
        "address article aside blockquote body button caption center dd details dialog div dl dt "
        "fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 header hr legend li main menu "
        "nav ol option p pre section summary table td textarea th tr ul"
    ),
    # Not "head": where <body> is left out, libxml2 takes <main> and its kin for part of the head.
    _names(
        "annotation audio canvas datalist iframe noembed noframes noscript rp rt script style svg "
        "template title video"
    ),
    _names("img input select"),
)
_TEI = _Dialect(
    _names(
        "ab argument back body byline castitem cell closer dateline div div1 div2 div3 div4 "
        "docauthor docimprint epigraph front head item lg list opener p row s salute signed sp "
        "speaker stage text titlepart trailer u"
    ),
    _names("del facsimile figdesc fw incident kinesic rdg standoff teiheader vocal"),
    _names("forename gap incident kinesic lb pause space surname vocal w"),
)
_XML = _Dialect(
    _names("item li listitem p para s seg sentence td"),
    frozenset(),
    _names("gap img lb w"),
    _names("a b bold c em emph emphasis hi i italic pc span strong sub sup w"),
)
_FEED_ROOTS = "rss", "feed"
_ASIDES = "note", "figure"
_TEI_ROOTS = "tei", "tei.2", "teicorpus", "bncdoc"
# Of two spellings in a <choice>, a reader takes the editor's.
_UNCHOSEN = "sic", "orig", "abbr"
_CHARSET = re.compile(rb"""(?i)<(?:meta[^>]+charset|\?xml[^>]+encoding)=["']?(?!utf)([\w-]+)""")
_ENTITY = re.compile(rb"(?s)<!\[CDATA\[.*?(?:]]>|\Z)|&(?!amp;|[lg]t;)(\w{2,32};)")
_HIDING_STYLE = re.compile(r"(?i)(?<![\w-])display\s*:\s*none").search
_BREAKING_HYPHENS = "-¬\u00ad"
_LINE_BREAK = "\0"  # which no markup can hold


def paragraphs(stream: Any, name: str, kind: str, encoding: Encoding) -> Iterator[str]:
    """Within one, a line break is one that the markup asks for."""
    collector = _Paragraphs(_HTML if kind == "html" else None)
    if kind == "html":
        encoding = _declared(stream.peek(2048)[:2048], encoding)
        parser = etree.HTMLParser(target=collector, encoding="utf-8", huge_tree=True)
    else:  # XML declares its own encoding, and may not reach for other files
        chosen = None if encoding == utf8.UTF8 else "utf-8"
        parser = etree.XMLParser(target=collector, encoding=chosen, resolve_entities="internal")
    try:
        for block in _blocks(stream, name, kind, encoding):
            parser.feed(block)
            yield from collector.take()
        if collector.has_begun or kind == "html":
            parser.close()
    except etree.XMLSyntaxError as error:
        if kind != "html":  # which fails only by being empty
            raise _malformed(name, error.msg) from None
    for entry in parser.feed_error_log.filter_types(etree.ErrorTypes.WAR_UNDECLARED_ENTITY):
        raise _malformed(name, f"{entry.message}, line {entry.line}")
    yield from collector.take()


def _declared(head: bytes, given: Encoding) -> Encoding:
    """As browsers do, pass over an unknown name, and take Latin-1 and ASCII for cp1252."""
    if (
        given.is_utf8
        and not head.startswith(codecs.BOM_UTF8)
        and (declared := _CHARSET.search(head))
    ):
        with suppress(LookupError, TallygramError):
            name = codecs.lookup(declared[1].decode()).name
            return Encoding("cp1252" if name in ("iso8859-1", "ascii") else name, given.errors)
    return given


def _blocks(stream: IO[bytes], name: str, kind: str, encoding: Encoding) -> Iterator[bytes]:
    texts: Iterator[bytes]
    if kind == "html" or encoding != utf8.UTF8:
        blocks = line_blocks(encoding.open(stream, name), Origin(name), encoding)
        texts = (block for block, _ in blocks)
    else:
        texts = iter(lambda: stream.read(utf8.BLOCK_BYTES) + stream.readline(1 << 20), b"")
    return texts if kind == "html" else (_ENTITY.sub(_numbered, text) for text in texts)


def _numbered(entity: re.Match[bytes]) -> bytes:
    """Names such as &mdash; are declared in a DTD, which is never fetched. CDATA stays as is."""
    characters = html5.get((entity[1] or b"").decode(), "")
    return b"".join(b"&#%d;" % ord(c) for c in characters) or entity[0]


def _malformed(name: str, fault: str) -> TallygramError:
    return TallygramError(
        f"{display_name(name)} is not well-formed XML ({fault}); mend it, or read it loosely "
        "with --input-format html"
    )


def _shown(html: str) -> list[str]:
    collector = _Paragraphs(_HTML)
    etree.fromstring(f"<body>{html}", etree.HTMLParser(target=collector, huge_tree=True))
    return collector.take()


class _Element:
    def __init__(self, name: str, is_unseen: bool, is_block: bool, is_preformatted: bool) -> None:
        self.name, self.is_unseen, self.is_block = name, is_unseen, is_block
        self.is_preformatted, self.has_text = is_preformatted, False
        self.ends_in_element = False


class _Paragraphs:
    """lxml's parser target. It keeps no tree, so a file may be of any size."""

    def __init__(self, dialect: _Dialect | None) -> None:
        self._dialect = dialect
        self._open = [_Element("", False, True, False)]
        # The paragraph under way, and then one for each note that has interrupted it.
        self._pieces: list[list[str]] = [[]]
        self._notes: list[str] = []
        self._finished: list[str] = []
        self._is_feed = self._is_within_word = False

    @property
    def has_begun(self) -> bool:
        return self._dialect is not None

    def take(self) -> list[str]:
        finished, self._finished = self._finished, []
        if self._is_feed:  # whose fields hold HTML as text
            return [paragraph for field in finished for paragraph in _shown(field)]
        return finished

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        name, parent = tag.rpartition("}")[2].lower(), self._open[-1]
        dialect = self._dialect or (
            _TEI if name in _TEI_ROOTS else _HTML if name == "html" else _XML
        )
        self._is_feed |= self._dialect is None and name in _FEED_ROOTS
        self._dialect = dialect
        is_unseen = parent.is_unseen or name in dialect.unseen
        if dialect is _HTML and attributes:
            is_unseen |= "hidden" in attributes or bool(_HIDING_STYLE(attributes.get("style", "")))
        is_unseen |= parent.name == "choice" and name in _UNCHOSEN
        is_unknown = dialect.inline is not None and name not in dialect.inline
        is_field = parent.is_block and not parent.has_text and parent.name not in dialect.blocks
        is_block = name in dialect.blocks or (is_unknown and is_field)
        self._open.append(
            _Element(name, is_unseen, is_block, parent.is_preformatted or name == "pre")
        )
        if is_unseen:
            self._pieces[-1] += " " * (name in dialect.spaced and not parent.is_unseen)
        elif name in _ASIDES and dialect is _TEI:
            self._pieces.append([])
        elif is_block:
            self._end_paragraph()
        elif name in ("br", "l"):
            self._pieces[-1].append(_LINE_BREAK)
        elif name in ("lb", "pb", "cb") and attributes.get("break") == "no":
            self._pieces[-1][:] = ["".join(self._pieces[-1]).rstrip().rstrip(_BREAKING_HYPHENS)]
            self._is_within_word = True
        elif name in dialect.spaced or (is_unknown and parent.ends_in_element):
            self._pieces[-1].append(" ")

    def end(self, _tag: str) -> None:
        element = self._open.pop()
        if element.is_unseen:
            return
        self._open[-1].ends_in_element = True
        if element.name in _ASIDES and self._dialect is _TEI:
            self._end_paragraph()
            self._pieces.pop()
        elif self._dialect and element.name in self._dialect.blocks:
            self._end_paragraph()
        elif not element.is_block:
            self._open[-1].has_text |= element.has_text

    def data(self, text: str) -> None:
        element = self._open[-1]
        if self._is_within_word or (element.name == "choice" and self._dialect is _TEI):
            text = text.lstrip()
        if text and not element.is_unseen:
            element.has_text |= not text.isspace()
            element.ends_in_element = self._is_within_word = False
            is_plain = not element.is_preformatted
            self._pieces[-1].append(text if is_plain else text.replace("\n", _LINE_BREAK))

    def close(self) -> None:
        self._end_paragraph()

    def _end_paragraph(self) -> None:
        """Notes follow the paragraph that they interrupt. A blank line parts it in two."""
        lines = (" ".join(line.split()) for line in "".join(self._pieces[-1]).split(_LINE_BREAK))
        self._pieces[-1].clear()
        text = ["\n".join(group) for has_text, group in groupby(lines, bool) if has_text]
        if len(self._pieces) > 1:
            self._notes += text
        else:
            self._finished += text + self._notes
            self._notes = []
