"""Reads a vertical corpus: a token and its annotations to a line, between lines of structure."""

import html
import re
from collections.abc import Iterator
from itertools import groupby

from tallygram.text.inputs.conllu import as_token
from tallygram.text.inputs.documents import Document, MarkedUp

_TAG = re.compile(r"\s*<(?:[!?].*|(/?)([^\W\d][\w.:-]*)((?:\s[^\t]*)?)/?)>\s*").fullmatch
_ATTRIBUTE = re.compile(r"""([\w.:-]+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s"']+))""")
_BETWEEN_TAGS = re.compile(rb"> *<(?=/?[a-zA-Z])")
_ESCAPE = re.compile(r"&#?\w+;")
_DOCUMENTS, _SENTENCES = ("text", "doc"), ("s", "sentence")
_BLOCKS = *_DOCUMENTS, *_SENTENCES, "p", "paragraph", "head", "u", "div"
_STOPS = ".", "!", "?", "。"
# The number of a document with its attributes, and a sentence of it.
_Placed = tuple[tuple[int, dict[str, str] | None], str]


def documents(file: MarkedUp) -> Iterator[Document]:
    for (_, columns), sentences in groupby(_sentences(file), lambda placed: placed[0]):
        yield Document((sentence for _, sentence in sentences), "lines", columns)


def _sentences(file: MarkedUp) -> Iterator[_Placed]:
    """Outside an <s>, a blank line or a full stop ends one."""
    document: tuple[int, dict[str, str] | None] = (0, None)
    pieces, space, is_in_sentence, is_literal = list[str](), "", False, file.tokenizer.is_literal
    enclosing: dict[str, dict[str, str]] = {}  # a <doc> may hold several of <text>
    for line in _lines(file):
        tag = _TAG(line) if "<" in line else None
        name, token = (tag[2] or "").lower() if tag else "", line.partition("\t")[0].strip()
        if token and not tag:
            token = _unescaped(token) if "&" in token else token
            pieces += space, as_token(token) if is_literal else token
            space = " "
        elif name == "g" and not is_literal:  # glue
            space = ""
        is_over = name in _BLOCKS if tag else not is_in_sentence and (not token or token in _STOPS)
        if is_over and pieces:
            yield document, "".join(pieces[1:])
            pieces = []
        if tag and name in _SENTENCES:
            is_in_sentence = not tag[1]
        elif tag and name in _DOCUMENTS and not tag[1]:
            found = {key: _unescaped("".join(value)) for key, *value in _ATTRIBUTE.findall(tag[3])}
            enclosing[name] = found
            columns = {key: value for each in enclosing.values() for key, value in each.items()}
            document = document[0] + 1, columns
        elif tag:
            enclosing.pop(name, None)
    if pieces:
        yield document, "".join(pieces[1:])


def _lines(file: MarkedUp) -> Iterator[str]:
    for block, _ in file.blocks():
        yield from map(bytes.decode, _BETWEEN_TAGS.sub(rb">\n<", block).splitlines())


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda escape: html.unescape(escape[0]), text)
