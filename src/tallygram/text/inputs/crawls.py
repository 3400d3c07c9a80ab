"""Reads the pages of a web crawl, in WARC or WET, each with its address and date."""

from collections.abc import Iterator
from typing import Any

from w3lib.encoding import html_to_unicode
from warcio.archiveiterator import WARCIterator
from warcio.bufferedreaders import BufferedReader
from warcio.exceptions import ArchiveLoadFailed
from warcio.statusandheaders import StatusAndHeadersParser, StatusAndHeadersParserException

from tallygram.errors import warn
from tallygram.files.paths import as_damage, display_name
from tallygram.text.inputs.documents import Document, MarkedUp
from tallygram.text.inputs.markup import shown
from tallygram.text.inputs.utf8 import LONGEST_RECORD

_HEADERS = {"url": "WARC-Target-URI", "date": "WARC-Date"}
_ERRORS = (ArchiveLoadFailed, StatusAndHeadersParserException, EOFError)
_HTTP = StatusAndHeadersParser([], verify=False)


def documents(file: MarkedUp) -> Iterator[Document]:
    """One bad page must not stop a crawl, so bytes that do not fit its encoding are replaced."""
    unread = 0
    with as_damage(file.name, _ERRORS, "is not WARC, or is cut off or damaged"):
        for record in WARCIterator(file.stream, no_record_parse=True):
            if record.length is None:
                raise EOFError("a record's header has no length")
            if content_type := _type_of_text(record):
                body = _body(record)
                unread += body is None
                if body is not None:
                    yield _page(record, content_type, body, file)
            while record.raw_stream.read(1 << 20):
                pass
            if record.raw_stream.limit:
                raise EOFError("it ends within a record")
    if unread:
        warn(
            f"{display_name(file.name)}: left out {unread:,} pages that are over "
            f"{LONGEST_RECORD >> 20} MB, or need another decompressor (pip install brotli)"
        )


def _type_of_text(record: Any) -> str:
    """Empty for what is no page: a request, a picture, a redirection or an error."""
    content_type = record.content_type or ""
    if record.rec_type not in ("response", "resource", "conversion") or not record.length:
        return ""
    if content_type.startswith("application/http"):
        headers = record.http_headers = _HTTP.parse(record.raw_stream)
        content_type = headers.get_header("Content-Type", "") * (headers.get_statuscode() == "200")
    kind = content_type.partition(";")[0].strip().lower()
    return content_type * (kind in ("text/html", "application/xhtml+xml", "text/plain"))


def _body(record: Any) -> bytes | None:
    packing = record.http_headers and record.http_headers.get_header("Content-Encoding", "")
    known = "", "identity", "none", "x-gzip", *BufferedReader.get_supported_decompressors()
    if (packing or "").lower() not in known:
        return None
    body = record.content_stream().read(LONGEST_RECORD + 1)
    return body if len(body) <= LONGEST_RECORD else None


def _page(record: Any, content_type: str, body: bytes, file: MarkedUp) -> Document:
    columns = {name: record.rec_headers.get_header(key, "") for name, key in _HEADERS.items()}
    if file.encoding.is_chosen or record.rec_type == "conversion":
        text = body.decode(file.encoding.name, "replace")
    else:
        text = html_to_unicode(content_type, body)[1]
    if "html" in content_type.lower():
        return Document(shown(text, file), columns=columns)
    return Document(
        [text.rstrip()], "paragraphs" if record.rec_type == "conversion" else "auto", columns
    )
