"""Reads a KenLM trie's vocabulary and levels, and turns them to run from the first word."""

import numpy as np

from tallygram.arrays import I64, U8, Matrix, Out
from tallygram.columns.blocks import Column, Lazy, Readable, Workspace, row_numbers
from tallygram.errors import TallygramError
from tallygram.formats.kenlm.layout import UNK_ID
from tallygram.formats.kenlm.reader import BinaryFile
from tallygram.formats.kenlm.records import first_word, pointer_at, record_values, section_of
from tallygram.kernels.jit import kernel
from tallygram.model.file.container import damaged
from tallygram.model.trie.assembly import Assembly, Listed
from tallygram.model.trie.count_tables import stored_vocabulary
from tallygram.model.trie.families import inherited
from tallygram.model.trie.scored_levels import Scored
from tallygram.text.strings import Strings
from tallygram.text.vocabulary import BOS, EOS, Vocabulary

_WORD, _PROBABILITY, _BACKOFF, _POINTER = range(4)


def converted(
    space: Workspace, file: BinaryFile, order: int, encoding: str = "utf-8"
) -> tuple[Vocabulary, list[Scored]]:
    """Up to `order`. A suffix that KenLM added stays a row, since KenLM counts it as a match."""
    if not file.packing.is_trie:
        raise TallygramError(
            f"{file.name} is a probing KenLM binary, which holds only hashes of its n-grams. It "
            "can score and predict, but cannot be converted, pruned or mixed; use the ARPA file "
            "that it was built from, or a trie"
        )
    file.mapped.expect_scan()
    return _vocabulary(space, file, encoding), _levels(space, file, order)


def _vocabulary(space: Workspace, file: BinaryFile, encoding: str) -> Vocabulary:
    words = file.words
    if UNK_ID in file.find(Strings.of([BOS, EOS])):
        raise TallygramError(f"{file.name} lacks {BOS} or {EOS}, so it cannot be converted")
    if (file.find(words) != np.arange(len(words))).any():
        raise TallygramError(f"{file.name} lists a word twice, so it cannot be converted")

    def decoded(block: tuple[int, int]) -> Strings:
        try:
            return Strings.of(words.raw(word).decode(encoding) for word in range(*block))
        except UnicodeDecodeError as error:
            raise TallygramError(
                f"{file.name} has the word {error.object[:60]!r}, which is not {encoding}; "
                "name its encoding to `tallygram build`, as in --encoding latin-1"
            ) from None

    return stored_vocabulary(space, map(decoded, space.blocks(len(words))))


def _levels(space: Workspace, file: BinaryFile, order: int) -> list[Scored]:
    assembly = Assembly(space, file.word_count, _values(space, file, 1), None)
    words: list[Readable] = [row_numbers(file.word_count, np.int32)]
    for length in range(2, order + 1):
        pointers = _pointers(space, file, length - 1)
        firsts = _column(space, file, length, _WORD)
        words = [firsts, *(inherited(space, pointers, column) for column in words)]
        assembly.add(Listed(words, _values(space, file, length)))
    if assembly.repeats or any(node.fillers for node in assembly.levels):
        raise damaged(file.name, "it has an n-gram twice, or without its history")
    return [node.scored() for node in assembly.levels]


def check_trie(space: Workspace, file: BinaryFile) -> None:
    for order in range(1, len(file.ngrams) + 1):
        _values(space, file, order)
        if order > 1:
            _column(space, file, order, _WORD)
            _pointers(space, file, order - 1)


def _values(space: Workspace, file: BinaryFile, order: int) -> list[Readable]:
    fields = [_PROBABILITY, _BACKOFF] if order < len(file.ngrams) else [_PROBABILITY]
    return [_column(space, file, order, field) for field in fields]


def _pointers(space: Workspace, file: BinaryFile, order: int) -> Column:
    pointers, last = _column(space, file, order, _POINTER), 0
    is_sound = pointers.at(0) == 0
    for block in space.scan(pointers):
        is_sound, last = is_sound and (np.diff(block, prepend=last) >= 0).all(), block[-1]
    if not is_sound or last != file.ngrams[order]:
        raise damaged(file.name, f"the pointers of its {order}-grams are out of order")
    return pointers


def _column(space: Workspace, file: BinaryFile, order: int, field: int) -> Column:
    def read(start: int, end: int) -> np.ndarray:
        values = np.empty(end - start, np.int64)
        _read_field(file.data, file.sections, order, field, start, values)
        file.mapped.check_unchanged()
        if field == _WORD and values.max() >= file.word_count:
            raise damaged(file.name, f"one of its {order}-grams has a word that it lacks")
        if field in (_WORD, _POINTER):
            return values
        floats = values.astype(np.uint32).view(np.float32)
        if not (floats < np.inf).all():
            raise damaged(file.name, f"one of its {order}-grams has a score that is no number")
        return floats + np.float32(0)  # -0.0 is a flag of KenLM's

    dtype = {_WORD: np.int32, _POINTER: np.int64}.get(field, np.float32)
    return space.computed(Lazy(file.ngrams[order - 1] + (field == _POINTER), read), dtype)


@kernel
def _read_field(
    data: U8, sections: Matrix, order: int, field: int, start: int, out: Out[I64]
) -> None:
    """Fill `out` with one field of the rows from `start`. A float is given as its bits."""
    level = section_of(sections, order)
    for index in range(len(out)):
        if field == _WORD:
            out[index] = first_word(data, level, start + index)
        elif field == _POINTER:
            out[index] = pointer_at(data, level, start + index)
        else:
            out[index] = record_values(data, level, start + index)[field - _PROBABILITY]
