"""Reads CoNLL-U's sentences: as they were written, as their words were divided, or in a layer."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from tallygram.errors import TallygramError
from tallygram.text.inputs.documents import Document, MarkedUp
from tallygram.text.inputs.utf8 import Origin
from tallygram.text.tokenizers.tokenizer import IN_PLACE_OF_SPACE
from tallygram.text.vocabulary import BOS, EOS

_COLUMNS = ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"]
_SEPARATORS = re.compile(r"[\s\0]+")
_NEW_DOCUMENT = re.compile(r"#\s*newdoc(?:[ _]id\s*=(.*)|\s*)").fullmatch
_OWN_COLUMNS = re.compile(r"#\s*global\.columns\s*=(.*)").fullmatch


class _Written(NamedTuple):
    """One token of the text, such as "don't", with the words that it stands for."""

    form: str
    space: str  # after it
    words: list[str]
    values: list[str]  # in the column that is read


class _Sentence(NamedTuple):
    # The number and the columns of the last "# newdoc".
    document: tuple[int, dict[str, str] | None]
    tokens: list[_Written]


def documents(file: MarkedUp) -> Iterator[Document]:
    for (_, columns), sentences in groupby(_sentences(file), lambda sentence: sentence.document):
        forms = deque[str]() if file.tokenizer.layer else None
        yield Document(_texts(sentences, file.tokenizer.is_literal, forms), "lines", columns, forms)


def _texts(
    sentences: Iterable[_Sentence], is_literal: bool, forms: deque[str] | None
) -> Iterator[str]:
    for _, tokens in sentences:
        if forms is not None:
            forms += _forms(tokens)
        if is_literal:
            yield " ".join(as_token(value) for written in tokens for value in written.values)
        else:
            yield "".join(written.form + written.space for written in tokens).rstrip()


def as_token(value: str) -> str:
    """A word that stays one token between spaces, and is no marker."""
    return "\\" * (value.lower() in (BOS, EOS)) + (_SEPARATORS.sub(IN_PLACE_OF_SPACE, value) or "_")


def _forms(sentence: list[_Written]) -> Iterator[str]:
    """For each word, with the space before it. Of words written as one, the first may take all."""
    space = " "
    for written in sentence:
        parts = written.words
        if "".join(parts) != written.form:
            parts = [written.form, *[""] * len(parts)][: len(parts)]
        yield from (space * (not number) + part for number, part in enumerate(parts))
        space = written.space


class _Places(NamedTuple):
    """Where the columns stand. CoNLL-U Plus may lack any but the form."""

    size: int
    id: int | None
    misc: int | None
    form: int
    value: int

    @classmethod
    def of(cls, names: list[str], layer: str, origin: Origin) -> "_Places":
        for name in {"form", layer or "form"} - {*names}:
            raise TallygramError(f"{origin}: global.columns has no {name.upper()}")
        number, misc = (names.index(name) if name in names else None for name in ("id", "misc"))
        return cls(len(names), number, misc, names.index("form"), names.index(layer or "form"))


def _sentences(file: MarkedUp) -> Iterator[_Sentence]:
    layer = file.tokenizer.layer
    layout = _Places.of(_COLUMNS, layer, Origin(file.name))
    document: tuple[int, dict[str, str] | None] = (0, None)
    tokens, covered = list[_Written](), 0
    for block, origin in file.blocks():
        for number, line in enumerate(map(bytes.decode, block.splitlines())):
            fields = line.split("\t")
            is_word = line.strip() and (line[0] != "#" or (layout.id != 0 and len(fields) > 1))
            first, last = _numbers(fields, layout, origin, number) if is_word else (0, 0)
            begins = None if is_word else _NEW_DOCUMENT(line)
            if tokens and (not line.strip() or begins or (first == 1 and tokens[-1].words)):
                yield _Sentence(document, tokens)
                tokens, covered = [], 0
            if begins:
                document = document[0] + 1, {"id": (begins[1] or "").strip()}
            elif not is_word and (own := _OWN_COLUMNS(line)):
                layout = _Places.of(own[1].lower().split(), layer, origin.after(number))
            elif first:
                if first > covered or layout.id is None or not tokens:
                    notes = () if layout.misc is None else fields[layout.misc].strip().split("|")
                    space = "" if "SpaceAfter=No" in notes else " "
                    tokens.append(_Written(fields[layout.form], space, [], []))
                    covered = last
                if not last:
                    tokens[-1].words.append(fields[layout.form])
                    tokens[-1].values.append(fields[layout.value])
    if tokens:
        yield _Sentence(document, tokens)


def _numbers(fields: list[str], layout: _Places, origin: Origin, line: int) -> tuple[int, int]:
    """The word's number, or 0 if it is not written; and any number that ends a range."""
    if len(fields) >= layout.size:
        if layout.id is None:
            return -1, 0
        first, _, last = fields[layout.id].partition("-")
        if first and (first.replace(".", "") + last).isdecimal():
            return (0, 0) if "." in first else (int(first), int(last or 0))
    raise TallygramError(
        f"{origin.after(line)}: not CoNLL-U, whose lines have {layout.size} fields with tabs "
        "between, a number among them; mend it, or use --input-format text"
    )
