"""Reads each order of an ARPA file as columns of word ids, in the file's own order."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import IO, Any

import numpy as np

from tallygram.columns.blocks import Column, Readable, Workspace, joined, of_array, selected
from tallygram.columns.windows import constant
from tallygram.errors import TallygramError, warn
from tallygram.files.paths import display_name
from tallygram.formats.arpa.rows import ArpaRows, next_backslash_line, parse_rows, row_origin
from tallygram.model.trie.assembly import Listed
from tallygram.model.trie.count_tables import stored_vocabulary
from tallygram.store.rows import MAX_ORDER
from tallygram.text.inputs.utf8 import Encoding, Origin, line_blocks
from tallygram.text.strings import Strings
from tallygram.text.vocabulary import BOS, EOS, MISSING, UNK, Vocabulary

# What KenLM charges for an unknown word when the file has no <unk>.
_UNLISTED_UNKNOWN = -100.0
_BLOCK_BYTES = 1 << 20
_LONGEST_PREAMBLE = 10_000
_HEADING = re.compile(rb"[ \t]*\\(?:(\d+)-grams:|end\\)[ \t\r]*(?:\n|\Z)")
_BINARIES = {
    b"mmap lm http://kheafield.com": "a KenLM binary, which is read in place; decompress it, or "
    "save it to a local file",
    b"Trie Language Model": "a Sphinx binary; convert it to ARPA with sphinx_lm_convert",
    b"\x11\0\0\0Darpa Trigram LM": "a Sphinx binary; convert it to ARPA with sphinx_lm_convert",
    b"SRILM_BINARY": "an SRILM binary; convert it to ARPA with ngram -write-lm",
    b"blmt": "an IRSTLM binary; convert it to ARPA with compile-lm --text=yes",
    b"iARPA": "IRSTLM's intermediate format; convert it to ARPA with compile-lm --text=yes",
    b"qARPA": "IRSTLM's quantised format; use the ARPA file that it was made from",
}
_END = MAX_ORDER + 1


class ArpaReader:
    def __init__(self, stream: Any, name: str, encoding: Encoding, space: Workspace) -> None:
        self._name, self._space, self._encoding = display_name(name), space, encoding
        for start, what in _BINARIES.items():
            if stream.peek(64).lstrip().startswith(start):
                raise TallygramError(f"{self._name} is {what}")
        text = encoding.open(stream, name)
        self.sizes, origin = self._read_header(text, Origin(name))
        self._sections = groupby(self._blocks(text, origin), key=lambda block: block[0])
        self._next = next(self._sections)
        self.vocabulary, self.unigrams = self._read_unigrams()

    def higher_orders(self, order: int) -> Iterator[Listed]:
        """Orders 2 to `order`. The file's end is checked if it is reached."""
        for length in range(2, order + 1):
            yield self._read_ngrams(length)
        if order == len(self.sizes) and self._next[0] != _END:
            raise TallygramError(f"{self._name} has {self._next[0]}-grams that its header lacks")
        for _, block, origin in self._next[1] if order == len(self.sizes) else ():
            if block.strip(b"\0\t\r\n "):
                raise TallygramError(f"{row_origin(block, origin, 0)}: there is text after \\end\\")

    def _read_header(self, text: IO[bytes], origin: Origin) -> tuple[list[int], Origin]:
        lines = enumerate(iter(lambda: text.readline(1 << 16), b""))
        for number, line in lines:
            if line.strip() == b"\\data\\" or number > _LONGEST_PREAMBLE:
                break
        else:
            line = b""
        if line.strip() != b"\\data\\":
            raise TallygramError(
                f"{self._name} is not a model: neither a .tgm file nor ARPA, which has a \\data\\ "
                "line. `tallygram train` makes one from text"
            )
        sizes: list[int] = []
        for number, line in lines:
            declared = re.fullmatch(rb"ngram\s+(\d{1,3})\s*=\s*(\d{1,18})", line.strip())
            if declared and int(declared[1]) == len(sizes) + 1 <= MAX_ORDER:
                sizes.append(int(declared[2]))
            elif sizes and line.strip() == b"\\1-grams:":
                return sizes, origin.after(number + 1)
            elif line.strip():
                raise TallygramError(
                    f"{origin.after(number)}: expected \\1-grams: or "
                    f"'ngram {len(sizes) + 1}=COUNT', up to order {MAX_ORDER}, "
                    f"not {line.strip()[:60].decode(errors='replace')!r}"
                )
        raise self._cut_off()

    def _blocks(self, text: IO[bytes], origin: Origin) -> Iterator[tuple[int, bytes, Origin]]:
        """Each block with the order of its section. Every section yields at least one."""
        order = 1
        for block, start in line_blocks(text, origin, None, _BLOCK_BYTES):
            done = position = 0
            while (line_start := next_backslash_line(block, position)) >= 0:
                if heading := _HEADING.match(block, line_start):
                    yield order, block[done:line_start], start
                    start = start.after(block.count(b"\n", done, heading.end()))
                    following = min(int(heading[1][:3] or 0), _END - 1) if heading[1] else _END
                    if following <= order:
                        raise TallygramError(f"{start.after(-1)}: this section is out of order")
                    order, done = following, heading.end()
                position = block.find(b"\n", line_start) % (len(block) + 1)
            yield order, block[done:], start
        if order != _END:
            raise self._cut_off()

    def _cut_off(self) -> TallygramError:
        return TallygramError(f"{self._name} is cut off: it has no \\end\\ line; copy it again")

    def _section(self, order: int) -> Iterator[tuple[bytes, Origin]]:
        if self._next[0] == order:
            yield from ((block, origin) for _, block, origin in self._next[1])
            self._next = next(self._sections)

    def _check_size(self, order: int, found: int) -> None:
        if found != self.sizes[order - 1]:
            raise TallygramError(
                f"{self._name} declares {self.sizes[order - 1]} {order}-grams but has {found}; "
                f"if rows were added or removed on purpose, "
                f"write 'ngram {order}={found}' in its header"
            )

    def _read_ngrams(self, order: int) -> Listed:
        space, is_top = self._space, order == len(self.sizes)
        unk = self.vocabulary.find(Strings.of([UNK]))[0]

        def parse(piece: tuple[bytes, Origin]) -> tuple[np.ndarray, ArpaRows]:
            rows = parse_rows(*piece, order, is_top)
            ids = self.vocabulary.find(rows.words)
            for place in np.flatnonzero(ids == MISSING).tolist():
                if rows.words[place] != "<UNK>":
                    row = int((rows.places == place).any(axis=0).argmax())
                    raise TallygramError(
                        f"{row_origin(*piece, row)}: {rows.words[place][:60]!r} is not "
                        "among the 1-grams; add it there, or remove this row"
                    )
                ids[place] = unk
            return ids.take(rows.places), rows

        words = [Column(space, np.int32) for _ in range(order)]
        values = [Column(space, np.float32) for _ in range(1 if is_top else 2)]
        for ids, rows in space.map(parse, self._section(order)):
            for column, block in zip(words + values, [*ids, *rows[2:]], strict=False):
                column.put(column.size, block)
        self._check_size(order, words[0].size)
        return Listed(words, values)

    def _read_unigrams(self) -> tuple[Vocabulary, list[Readable]]:
        """The words, and their probabilities, back-offs and filler flags."""
        space = self._space
        probabilities, backoffs = Column(space, np.float32), Column(space, np.float32)

        def listed() -> Iterator[Strings]:
            # Only these need be checked, as the words of longer rows must be among them.
            for block, origin in self._section(1):
                rows = parse_rows(self._encoding.checked(block, origin), origin, 1, is_top=False)
                probabilities.put(probabilities.size, rows.probabilities)
                backoffs.put(backoffs.size, rows.backoffs)
                yield rows.words.take(rows.places[0])
            self._check_size(1, probabilities.size)

        vocabulary = stored_vocabulary(space, listed())
        bos, eos, unk, capital = vocabulary.find(Strings.of([BOS, EOS, UNK, "<UNK>"])).tolist()
        if MISSING in (bos, eos):
            raise TallygramError(
                f"{self._name} has no 1-gram for {BOS if bos == MISSING else EOS}, so it cannot "
                "score sentences; add a row for it"
            )
        words, blocks = vocabulary.words, space.blocks(probabilities.size)
        is_first = space.zeros(len(words), bool)
        for start, end in blocks:
            is_first[start:end] = vocabulary.find(words.slice(start, end)) == np.arange(start, end)
        if not is_first.all():
            warn(f"{self._name} has {words[int(is_first.argmin())]} twice; the first row is used")
        lacks_unknown = unk == capital == MISSING
        if lacks_unknown:
            warn(f"{self._name} has no <unk>, so an unknown word costs {_UNLISTED_UNKNOWN:g}")
        if MISSING not in (unk, capital):
            warn(f"{self._name} has both <unk> and <UNK>; the second is taken as an ordinary word")

        def kept_words() -> Iterator[Strings]:
            for start, end in blocks:
                part = words.slice(start, end)
                if unk == MISSING and start <= capital < end:  # Sphinx's spelling
                    part = part.rewritten(np.array([capital - start]), lambda _: UNK)
                yield part.take(np.flatnonzero(is_first[start:end]))
            yield Strings.of([UNK] * lacks_unknown)

        def kept(column: Readable, added: float) -> Readable:
            listed = selected(space, column, of_array(is_first))
            return joined(listed, constant(int(lacks_unknown), added, column.read(0, 0).dtype))

        if unk == MISSING or not is_first.all():
            vocabulary = stored_vocabulary(space, kept_words())
        fillers = kept(constant(len(words), False, bool), True)
        return vocabulary, [kept(probabilities, _UNLISTED_UNKNOWN), kept(backoffs, 0), fillers]
