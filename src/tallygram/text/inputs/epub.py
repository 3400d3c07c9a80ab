"""Reads an EPUB book's chapters in their reading order, without its table of contents."""

import io
import posixpath
import zipfile
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from lxml import etree

from tallygram.errors import TallygramError
from tallygram.files.compression import DAMAGE
from tallygram.files.paths import as_damage, display_name
from tallygram.text.inputs.documents import Document, MarkedUp, package
from tallygram.text.inputs.markup import html_paragraphs
from tallygram.text.inputs.utf8 import Encoding

_ERRORS = (*DAMAGE, zipfile.BadZipFile, etree.XMLSyntaxError, LookupError, RuntimeError)
_LOCKS = "META-INF/encryption.xml"


def documents(file: MarkedUp) -> Iterator[Document]:
    yield Document(_paragraphs(file))


def _paragraphs(file: MarkedUp) -> Iterator[str]:
    book = zipfile.ZipFile(package(file.stream, file.name))
    declared = Encoding(errors=file.encoding.errors)
    with as_damage(file.name, _ERRORS, "is not an EPUB book, or is damaged"):
        locks = _elements(book, _LOCKS, "CipherReference") if _LOCKS in book.namelist() else []
        locked = {unquote(lock.get("URI", "")) for lock in locks}
        for path in _chapters(book):
            if path in locked:
                raise TallygramError(f"{display_name(file.name)} is encrypted; leave it out")
            stream, name = io.BytesIO(book.read(path)), f"{file.name}/{path}"
            yield from html_paragraphs(file._replace(stream=stream, name=name, encoding=declared))


def _chapters(book: zipfile.ZipFile) -> Iterator[str]:
    listing = _elements(book, "META-INF/container.xml", "rootfile")[0].attrib["full-path"]
    items = {item.get("id"): item.attrib for item in _elements(book, listing, "item")}
    for reference in _elements(book, listing, "itemref"):
        item = items[reference.get("idref")]
        if "html" in item["media-type"] and "nav" not in item.get("properties", "").split():
            path = posixpath.join(posixpath.dirname(listing), unquote(item["href"]))
            yield posixpath.normpath(path)


def _elements(book: zipfile.ZipFile, path: str, name: str) -> list[Any]:
    root = etree.fromstring(book.read(path), etree.XMLParser(resolve_entities=False))
    return list(root.iter("{*}" + name))
