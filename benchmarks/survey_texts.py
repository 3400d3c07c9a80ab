"""Writes the same documents in each format that can be read, for the survey."""

import bz2
import csv
import gzip
import io
import json
import lzma
import tarfile
import zipfile
from collections.abc import Callable
from html import escape
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import xlsxwriter

# A document is a list of sentences, with spaces between their tokens.
Documents = list[list[str]]
_WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"


def _texts(documents: Documents) -> list[str]:
    return ["\n".join(sentences) for sentences in documents]


def _sentences(documents: Documents) -> list[str]:
    return [sentence for sentences in documents for sentence in sentences]


def _plain(documents: Documents) -> bytes:
    return "\n".join([*_texts(documents), ""]).encode()


def _paragraphs(sentences: list[str], around: str = "<p>{}</p>\n") -> str:
    return "".join(around.format(escape(" ".join(part))) for part in _in_groups(sentences, 4))


def _in_groups(items: list, size: int) -> list[list]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _page(sentences: list[str]) -> str:
    return f"<html><head><title>A</title></head><body>{_paragraphs(sentences)}</body></html>"


def _zipped(members: dict[str, str]) -> bytes:
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


def _tarred(documents: Documents) -> bytes:
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w") as archive:
        for number, text in enumerate(map(str.encode, _texts(documents))):
            member = tarfile.TarInfo(f"{number}.txt")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text))
    return content.getvalue()


def _delimited(documents: Documents, delimiter: str) -> str:
    rows = [("id", "text"), *enumerate(_texts(documents))]
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(rows)
    return text.getvalue()


def _parquet(documents: Documents) -> bytes:
    pq.write_table(pa.table({"text": _texts(documents)}), content := io.BytesIO(), 2048)
    return content.getvalue()


def _workbook(documents: Documents) -> bytes:
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for number, text in enumerate(["text", *_sentences(documents)]):
            sheet.write_string(number, 0, text)
    return content.getvalue()


def _docx(documents: Documents) -> bytes:
    body = _paragraphs(_sentences(documents), "<w:p><w:r><w:t>{}</w:t></w:r></w:p>")
    text = f'<w:document xmlns:w="{_WORD}"><w:body>{body}</w:body></w:document>'
    return _zipped({"word/document.xml": text})


def _epub(documents: Documents) -> bytes:
    chapters = list(map(_page, _in_groups(_sentences(documents), 300)))
    numbers = range(len(chapters))
    items = "".join(
        f'<item id="c{n}" href="{n}.xhtml" media-type="application/xhtml+xml"/>' for n in numbers
    )
    spine = "".join(f'<itemref idref="c{n}"/>' for n in numbers)
    root = '<container><rootfiles><rootfile full-path="a.opf"/></rootfiles></container>'
    package = f"<package><manifest>{items}</manifest><spine>{spine}</spine></package>"
    members = {f"{number}.xhtml": chapter for number, chapter in enumerate(chapters)}
    return _zipped({"META-INF/container.xml": root, "a.opf": package, **members})


def _crawl(documents: Documents) -> bytes:
    records = []
    for number, sentences in enumerate(documents):
        reply = f"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n{_page(sentences)}".encode()
        head = (
            f"WARC/1.0\r\nWARC-Type: response\r\nWARC-Target-URI: http://example.com/{number}\r\n"
            "Content-Type: application/http; msgtype=response\r\n"
            f"WARC-Date: 2020-01-01T00:00:00Z\r\nContent-Length: {len(reply)}\r\n\r\n"
        )
        records += [head.encode(), reply, b"\r\n\r\n"]
    return b"".join(records)


def _subtitles(documents: Documents) -> str:
    def time(ticks: int) -> str:
        return f"{ticks // 36000:02}:{ticks // 600 % 60:02}:{ticks // 10 % 60:02},{ticks % 10}00"

    cues = enumerate(_sentences(documents))
    return "".join(f"{n + 1}\n{time(n)} --> {time(n + 1)}\n{text}\n\n" for n, text in cues)


def _treebank(documents: Documents) -> str:
    def rows(sentence: str) -> str:
        words = enumerate(sentence.split(), 1)
        return "".join(f"{n}\t{w}\t{w.lower()}\tX\t_\t_\t0\tdep\t_\t_\n" for n, w in words)

    return "".join(f"# text = {text}\n{rows(text)}\n" for text in _sentences(documents))


def _vertical(documents: Documents) -> str:
    def rows(sentence: str) -> str:
        return "".join(f"{w}\tX\t{w.lower()}\n" for w in escape(sentence, False).split())

    return "".join(
        "<text>\n" + "".join(f"<s>\n{rows(text)}</s>\n" for text in sentences) + "</text>\n"
        for sentences in documents
    )


WRITERS: dict[str, Callable[[Documents], str | bytes]] = {
    "txt": _plain,
    "txt.gz": lambda documents: gzip.compress(_plain(documents), 4),
    "txt.bz2": lambda documents: bz2.compress(_plain(documents)),
    "txt.xz": lambda documents: lzma.compress(_plain(documents), preset=1),
    "txt.zst": lambda documents: pa.compress(_plain(documents), "zstd", asbytes=True),
    "jsonl": lambda documents: "".join(json.dumps({"text": t}) + "\n" for t in _texts(documents)),
    "json": lambda documents: json.dumps([{"text": text} for text in _texts(documents)]),
    "parquet": _parquet,
    "csv": lambda documents: _delimited(documents, ","),
    "tsv": lambda documents: _delimited(documents, "\t"),
    "xlsx": _workbook,
    "html": lambda documents: _page(_sentences(documents)),
    "xml": lambda documents: f"<text>{_paragraphs(_sentences(documents))}</text>",
    "md": lambda documents: _paragraphs(_sentences(documents), "{}\n\n"),
    "docx": _docx,
    "epub": _epub,
    "srt": _subtitles,
    "warc": _crawl,
    "conllu": _treebank,
    "vrt": _vertical,
    "zip": lambda documents: _zipped({f"{n}.txt": t for n, t in enumerate(_texts(documents))}),
    "tar": _tarred,
}


def write_all(lines: list[str]) -> None:
    """As text.ENDING, and as a file for each year in the folder years."""
    documents = _in_groups(lines, 30)
    for ending, write in WRITERS.items():
        content = write(documents)
        Path(f"text.{ending}").write_bytes(
            content.encode() if isinstance(content, str) else content
        )
    Path("years").mkdir()
    for year in range(50):
        Path(f"years/{1900 + year}.txt").write_bytes(_plain(documents[year::50]))
