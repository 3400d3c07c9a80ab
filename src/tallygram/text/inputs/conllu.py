"""Reads CoNLL-U's sentences: as they were written, as their words were divided, or in a layer."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import IO, NamedTuple

from tallygram.errors import TallygramError
from tallygram.text.inputs.passages import Passage
from tallygram.text.inputs.utf8 import Encoding, Origin, line_blocks
from tallygram.text.tokenizers.tokenizer import Tokenizer
from tallygram.text.vocabulary import BOS, EOS

_FIELDS = 10
_COLUMNS = {"": 1, "lemma": 2, "upos": 3}
_SEPARATORS = re.compile(r"[\s\0]+")


class _Written(NamedTuple):
    """One token of the text, such as "don't", and the fields of each word that it stands for."""

    form: str
    space: str  # after it
    words: list[list[str]]


class Sentences:
    """With a layer each word becomes one token, whose form waits here for `with_forms`."""

    def __init__(self, stream: IO[bytes], name: str, encoding: Encoding, tokenizer: Tokenizer):
        self._sentences, self._tokenizer = _sentences(stream, name, encoding), tokenizer
        self._forms = deque[str]()

    def __iter__(self) -> Iterator[str]:
        layer = self._tokenizer.layer
        for sentence in self._sentences:
            values = [word[_COLUMNS[layer]] for written in sentence for word in written.words]
            if layer:
                self._forms += _forms(sentence)
                yield " ".join(map(_as_token, values))
            elif self._tokenizer.is_literal:
                yield " ".join(values)
            else:
                yield "".join(written.form + written.space for written in sentence).rstrip()

    def with_forms(self, passages: Iterable[Passage]) -> Iterator[Passage]:
        for passage in passages:
            count = len(passage.documents.data.tobytes().split())
            yield replace(passage, forms=[self._forms.popleft() for _ in range(count)])


def _as_token(value: str) -> str:
    return "\\" * (value.lower() in (BOS, EOS)) + (_SEPARATORS.sub("_", value) or "_")


def _forms(sentence: list[_Written]) -> Iterator[str]:
    """For each word, with the space before it. Of words written as one, the first may take all."""
    space = " "
    for written in sentence:
        parts = [word[1] for word in written.words]
        if "".join(parts) != written.form:
            parts = [written.form, *[""] * len(parts)][: len(parts)]
        yield from (space * (not number) + part for number, part in enumerate(parts))
        space = written.space


def _sentences(stream: IO[bytes], name: str, encoding: Encoding) -> Iterator[list[_Written]]:
    sentence, covered = list[_Written](), 0
    for block, origin in line_blocks(encoding.open(stream, name), Origin(name), encoding):
        for number, line in enumerate(map(bytes.decode, block.splitlines())):
            if not line.strip():
                yield from filter(None, [sentence])
                sentence, covered = [], 0
            elif not line.startswith("#"):
                fields = line.split("\t")
                first, _, last = fields[0].partition("-")
                digits = first.replace(".", "") + last
                if len(fields) < _FIELDS or not first or not digits.isdecimal():
                    raise TallygramError(
                        f"{origin.after(number)}: not CoNLL-U, whose lines have a number and nine "
                        "more fields with tabs between; mend it, or use --input-format text"
                    )
                if "." in first:
                    continue
                if int(first) == 1 and sentence and sentence[-1].words:  # no blank line came
                    yield sentence
                    sentence = []
                if int(first) > covered or not sentence:
                    space = "" if "SpaceAfter=No" in fields[9] else " "
                    sentence.append(_Written(fields[1], space, []))
                    covered = int(last or 0)
                if not last:
                    sentence[-1].words.append(fields)
    yield from filter(None, [sentence])
