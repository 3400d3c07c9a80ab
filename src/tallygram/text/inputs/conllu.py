"""Reads CoNLL-U's sentences: as they were written, as their words were divided, or in a layer."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from tallygram.arrays import ranges_of
from tallygram.libraries import pc
from tallygram.text.inputs.conllu_rows import Annotated, annotated_blocks
from tallygram.text.inputs.documents import Document, MarkedUp
from tallygram.text.strings import Strings, as_numpy, concatenated
from tallygram.text.tokenizers.tokenizer import IN_PLACE_OF_SPACE, Tokenizer
from tallygram.text.vocabulary import BOS, EOS

_SEPARATORS = re.compile(r"[\s\0]+")
# In RE2: every word that `as_token` would change.
_MAY_BE_NO_TOKEN = r"[\pZ\x00-\x1f\x85]|^<|^$"


class _Stretch(NamedTuple):
    """Some whole sentences of one document."""

    # The number and the columns of the last "# newdoc".
    document: tuple[int, dict[str, str] | None]
    text: str
    forms: list[str]


def documents(file: MarkedUp) -> Iterator[Document]:
    for (_, columns), stretches in groupby(_stretches(file), lambda stretch: stretch.document):
        forms = deque[str]() if file.tokenizer.layer else None
        yield Document(_texts(stretches, forms), "lines", columns, forms)


def as_token(value: str) -> str:
    """A word that stays one token between spaces, and is no marker."""
    return "\\" * (value.lower() in (BOS, EOS)) + (_SEPARATORS.sub(IN_PLACE_OF_SPACE, value) or "_")


def _texts(stretches: Iterable[_Stretch], forms: deque[str] | None) -> Iterator[str]:
    for stretch in stretches:
        if forms is not None:
            forms += stretch.forms
        yield stretch.text


def _stretches(file: MarkedUp) -> Iterator[_Stretch]:
    document: tuple[int, dict[str, str] | None] = (0, None)
    for rows in annotated_blocks(file):
        shown, pieces = _pieces(rows, file.tokenizer)
        forms = _forms(rows).tolist() if file.tokenizer.layer else []
        edges = shown.searchsorted([0, *(row for row, _ in rows.documents), len(rows.forms)])
        for number, (start, end) in enumerate(pairwise(edges.tolist())):
            if number:
                document = document[0] + 1, {"id": rows.documents[number - 1][1]}
            if start < end:
                text = pieces.data[pieces.offsets[start] + 1 : pieces.offsets[end]]
                yield _Stretch(document, text.tobytes().decode(), forms[start:end])


def _pieces(rows: Annotated, tokenizer: Tokenizer) -> tuple[np.ndarray, Strings]:
    """The rows that make the text; and each one's part of it, after any space or line break."""
    if tokenizer.is_literal:
        shown = np.flatnonzero(rows.is_word)
        words, is_spaced = rows.values.take(shown), np.ones(len(shown), bool)
        words = words.rewritten(np.flatnonzero(words.matching(_MAY_BE_NO_TOKEN)), as_token)
    else:
        shown = np.flatnonzero(rows.is_written)
        words, is_spaced = rows.forms.take(shown), rows.follows_space[shown]
    opens = np.diff(rows.sentences[shown], prepend=-1) != 0
    before = Strings.of(["", " ", "\n"]).take(np.where(opens, 2, is_spaced))
    return shown, concatenated(before, words)


def _forms(rows: Annotated) -> Strings:
    """For each word, with the space before it. Of words written as one, the first may take all."""
    forms, written = rows.forms, np.flatnonzero(rows.is_written)
    chosen, is_spaced = np.arange(len(forms)), rows.follows_space & rows.is_written
    ends = np.append(written[1:], len(forms))
    if len(several := np.flatnonzero(ends[: len(written)] > written + 1)):
        wholes, ends = written[several], ends[several]
        edges = np.append(0, np.stack([wholes + 1, ends], axis=1))
        joined = Strings(forms.data, forms.offsets[edges]).take(2 * np.arange(len(wholes)) + 1)
        differ = (
            as_numpy(pc.not_equal(joined.arrow(), forms.take(wholes).arrow()).cast("int8")) != 0
        )
        chosen[ranges_of(wholes[differ] + 1, (ends - wholes - 1)[differ])] = len(forms)
        chosen[wholes[differ] + 1], is_spaced[wholes + 1] = wholes[differ], is_spaced[wholes]
    words = Strings.joined([forms, Strings.of([""])]).take(chosen[rows.is_word])
    return concatenated(Strings.of(["", " "]).take(is_spaced[rows.is_word].view(np.int8)), words)
