"""Writes a model as a KenLM binary, within the workspace's memory."""

from typing import IO

import numpy as np

from tallygram.columns.blocks import Readable, Workspace
from tallygram.errors import TallygramError
from tallygram.formats.kenlm.hashes import word_hashes
from tallygram.formats.kenlm.layout import BinaryKind, file_size, header
from tallygram.formats.kenlm.links import BinaryParts, linked
from tallygram.formats.kenlm.probing_writer import write_probing
from tallygram.formats.kenlm.trie_writer import write_trie
from tallygram.model.file.writer import Draft
from tallygram.model.query.suffixes import with_suffixes
from tallygram.model.trie.scored_levels import Scored
from tallygram.text.strings import Strings
from tallygram.text.vocabulary import UNK, Vocabulary


def write_binary(file: IO[bytes], space: Workspace, draft: Draft, packing: BinaryKind) -> None:
    """`file` is empty, and open for reading too."""
    words, (levels, suffixes) = draft.vocabulary.words, _closed(space, draft)
    by_id = _kenlm_order(space, draft.vocabulary, levels[0], packing)
    ids, hashes = space.zeros(len(words), np.int32), space.zeros(len(words), np.uint64)
    for start, end in space.blocks(len(words)):
        ids[by_id[start:end]] = np.arange(start, end)
        hashes[start:end] = word_hashes(words.take(by_id[start:end]))
    ngrams, links = [level.size for level in levels], linked(space, levels, suffixes, ids)
    file.write(header(packing, ngrams))
    write_tables = write_trie if packing.is_trie else write_probing
    write_tables(file, space, BinaryParts(packing, ngrams, hashes, by_id, links))
    for start, end in space.blocks(len(words)) if packing.has_words else ():
        spelled = words.take(by_id[start:end])
        file.write(np.insert(spelled.data, spelled.offsets[1:], 0).data)
    file.flush()


def binary_size(space: Workspace, draft: Draft, packing: BinaryKind) -> int:
    """The bytes that `write_binary` would write."""
    levels, _ = _closed(space, draft)
    return file_size(packing, [level.size for level in levels], len(draft.vocabulary.words.data))


def _closed(space: Workspace, draft: Draft) -> tuple[list[Scored], list[Readable]]:
    """All the levels at once, since the header's length depends on the order."""
    if len(levels := list(draft.levels)) < 2:
        raise TallygramError("a KenLM binary needs order 2 or more; name the output .tgm or .arpa")
    if not draft.vocabulary.words.data.all():
        raise TallygramError("a KenLM binary cannot hold a word with a zero byte in it")
    return with_suffixes(space, draft.vocabulary, levels)


def _kenlm_order(
    space: Workspace, vocabulary: Vocabulary, unigrams: Scored, packing: BinaryKind
) -> np.ndarray:
    """Our ids, in the order of KenLM's. Probing has a free hand, and puts common words together."""
    keys = space.zeros(unigrams.size, np.uint64)
    for start, end in space.blocks(unigrams.size):
        if packing.is_trie:
            keys[start:end] = word_hashes(vocabulary.words.slice(start, end))
        else:
            keys[start:end] = np.abs(unigrams.probabilities.read(start, end)).view(np.uint32) + 1
    keys[vocabulary.find(Strings.of([UNK]))] = 0
    by_id = space.zeros(unigrams.size, np.int32)
    by_id[:] = keys.argsort(kind="stable")
    return by_id
