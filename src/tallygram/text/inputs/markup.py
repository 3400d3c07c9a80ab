"""Parses HTML, XML and TEI into paragraphs."""

import re
from collections.abc import Iterator
from dataclasses import replace
from html.entities import html5
from itertools import chain

from lxml import etree

from tallygram.errors import TallygramError
from tallygram.files.paths import display_name
from tallygram.files.streams import blocks_of, stream_of
from tallygram.text.inputs import utf8
from tallygram.text.inputs.dialects import HTML
from tallygram.text.inputs.documents import MarkedUp, whole
from tallygram.text.inputs.paragraphs import Paragraphs
from tallygram.text.inputs.utf8 import UTF8, Origin

_FEED_ROOTS = "rss", "feed"
_ENTITY = re.compile(rb"(?s)<!\[CDATA\[.*?(?:]]>|\Z)|&(?!amp;|[lg]t;)(\w{2,32});")
_DECLARED_ENTITY = re.compile(rb"<!ENTITY\s+(\w+)")
_HEAD_BYTES = 1 << 20
# A stray end tag makes the parser search all the open elements, so they are kept few.
_DEEPEST, _FED_BYTES = 128, 1 << 12


def html_paragraphs(file: MarkedUp) -> Iterator[str]:
    return _parsed_html(_html_blocks(file), file.skipped_elements)


def shown(html: str, file: MarkedUp) -> Iterator[str]:
    """The paragraphs of HTML that was made from the file."""
    return _parsed_html(iter([b"<body>", html.encode(errors="replace")]), file.skipped_elements)


def _parsed_html(blocks: Iterator[bytes], skipped: frozenset[str]) -> Iterator[str]:
    collector = Paragraphs(HTML, skipped)
    parser = etree.HTMLParser(target=collector, encoding="utf-8", huge_tree=True)
    parser.feed(b" ")  # it would refuse an empty file
    for block in blocks:
        start = 0
        while (end := block.find(b"<", start + _FED_BYTES)) > 0:
            parser.feed(block[start:end])
            if len(names := collector.deeper_than(_DEEPEST)) > _DEEPEST:
                parser.feed("".join(f"</{name}>" for name in names).encode())
            start = end
        parser.feed(block[start:])
        yield from collector.take()
    parser.close()
    yield from collector.take()


def _html_blocks(file: MarkedUp) -> Iterator[bytes]:
    """In UTF-8. Unless the user names the encoding, it is the one that a browser would take."""
    from w3lib.encoding import html_encoding, html_to_unicode

    stream, name, encoding, *_ = file
    if not encoding.is_chosen:
        head = stream.read(_HEAD_BYTES)
        stream = stream_of(chain([head], blocks_of(stream)))
        if html_encoding(None, head) != "utf-8":
            found, text = html_to_unicode(None, whole(stream, name))
            if encoding.errors == "strict" and (bad := text.find("\ufffd")) >= 0:
                origin = Origin(name).after(text.count("\n", 0, bad))
                raise replace(encoding, name=found).fault(UnicodeError("an unknown byte"), origin)
            stream = stream_of([text.encode()])
    return (block for block, _ in file._replace(stream=stream).blocks())


def xml_paragraphs(file: MarkedUp) -> Iterator[str]:
    """XML declares its own encoding, and may not reach for other files."""
    collector = Paragraphs(None, file.skipped_elements)
    is_decoded = file.encoding != UTF8
    parser = etree.XMLParser(
        target=collector, encoding="utf-8" if is_decoded else None, resolve_entities="internal"
    )

    def taken() -> Iterator[str]:
        for text in collector.take():  # a feed's fields hold HTML as text
            yield from shown(text, file) if collector.root in _FEED_ROOTS else [text]

    try:
        for block in _with_numbered_entities(_xml_blocks(file, is_decoded)):
            parser.feed(block)
            yield from taken()
        if collector.root:
            parser.close()
    except etree.XMLSyntaxError as error:
        raise _malformed(file.name, error.msg) from None
    except RecursionError:
        raise _malformed(file.name, "its readings are nested too deeply") from None
    for entry in parser.feed_error_log.filter_types(etree.ErrorTypes.WAR_UNDECLARED_ENTITY):
        raise _malformed(file.name, f"{entry.message}, line {entry.line}")
    yield from taken()


def _xml_blocks(file: MarkedUp, is_decoded: bool) -> Iterator[bytes]:
    if not is_decoded:
        stream = file.stream
        return iter(lambda: stream.read(utf8.BLOCK_BYTES) + stream.readline(1 << 20), b"")
    return (block for block, _ in file.blocks())


def _with_numbered_entities(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Names such as &mdash; are declared in a DTD, which is never fetched. CDATA stays as is."""
    own = set[bytes | None]([None])

    def numbered(entity: re.Match[bytes]) -> bytes:
        characters = "" if entity[1] in own else html5.get(entity[1].decode() + ";", "")
        return b"".join(b"&#%d;" % ord(c) for c in characters) or entity[0]

    for block in blocks:
        own.update(_DECLARED_ENTITY.findall(block))
        yield _ENTITY.sub(numbered, block)


def _malformed(name: str, fault: str) -> TallygramError:
    return TallygramError(
        f"{display_name(name)} is not well-formed XML ({fault}); mend it, or read it loosely "
        "with --input-format html"
    )
