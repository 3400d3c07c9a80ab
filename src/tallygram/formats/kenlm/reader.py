"""Maps a KenLM binary. Opening reads only the header and the list of words."""

import struct
import zlib
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from tallygram.arrays import I32, U8, Matrix, offsets_of, spans
from tallygram.errors import TallygramError
from tallygram.files.mapped_files import MappedFile, reads_map
from tallygram.files.paths import display_name
from tallygram.formats.kenlm.hashes import word_hashes
from tallygram.formats.kenlm.layout import (
    MAGIC,
    QUANTIZER_VERSION,
    SETTINGS,
    SIGNATURE,
    UNK_ID,
    BinaryKind,
    Section,
    sections_of,
)
from tallygram.formats.kenlm.scorer import find_words
from tallygram.formats.kenlm.steps import WORD_BITS
from tallygram.model.file.container import damaged
from tallygram.store.rows import MAX_ORDER
from tallygram.text.strings import Strings
from tallygram.text.vocabulary import UNK

_FIRST_WORD = UNK.encode() + b"\0"
_BLOCK_BYTES = 1 << 20
_SAMPLES, _SAMPLE_BYTES = 8, 4096
_MOST_CODE_BITS = 25


@dataclass(frozen=True)
class BinaryFile:
    name: str
    mapped: MappedFile
    data: U8
    packing: BinaryKind
    ngrams: list[int]
    sections: Matrix
    word_count: int

    @classmethod
    def open(cls, path: str) -> "BinaryFile":
        name = display_name(path)
        with open(path, "rb") as file:
            packing, ngrams = _read_header(file.read(1024), name)
            sample = _sample(np.memmap(file, mode="r"))
            mapped = MappedFile(file, name, sample, partial(_check_sample, name, sample))
        data = mapped.data
        if packing.is_trie:
            packing = _with_trie_settings(packing, ngrams, data, name)
        sections = sections_of(packing, ngrams)
        end = sections[-1].end + len(_FIRST_WORD) * packing.has_words
        if len(data) < end:
            raise damaged(name, f"it has {len(data):,} bytes, and its header needs {end:,}")
        if packing.has_words and data[sections[-1].end : end].tobytes() != _FIRST_WORD:
            raise damaged(name, "its words are not where its header says")
        first, second = struct.unpack_from("<II", data.data, sections[0].start)
        words, version = (first + 1, second) if packing.is_trie else (second, first)
        # Without a row for <unk>, a probing file has one more id than its header counts.
        if version or words not in (ngrams[0], ngrams[0] + (not packing.is_trie)):
            raise damaged(name, "its vocabulary does not fit its header")
        sections[1] = sections[1]._replace(rows=words)
        if packing.has_words and (lacking := _lacking_words(data[sections[-1].end :], words)):
            raise damaged(name, f"the last {lacking:,} of its words are missing")
        mapped.expect_searches()
        return cls(name, mapped, data, packing, ngrams, np.array(sections, np.int64), words)

    def section(self, order: int) -> Section:
        return Section(*self.sections[order].tolist())

    def find(self, words: Strings) -> I32:
        ids = np.empty(len(words), np.int32)
        find_words(self.data, self.sections, words.data, words.offsets, ids)
        return ids

    @cached_property
    @reads_map
    def words(self) -> Strings:
        """A copy of the spellings, by id. They are checked against the hashes."""
        if not self.packing.has_words:
            raise TallygramError(
                f"{self.name} was built without its words (build_binary -v), so it can score "
                "text but cannot list, predict or convert them; use the ARPA file it was built from"
            )
        text, ends, wanted = self.data[self.section(-1).end :], [], self.word_count
        for start, end in spans(len(text), _BLOCK_BYTES):
            ends.append(start + np.flatnonzero(text[start:end] == 0)[:wanted])
            if not (wanted := wanted - len(ends[-1])):
                break
        if wanted:
            raise damaged(self.name, f"the last {wanted:,} of its words are missing")
        lengths = np.diff(np.concatenate(ends), prepend=-1) - 1
        text = text[: ends[-1][-1]]
        words = Strings(text[text != 0], offsets_of(lengths))
        if not self._are_hashed(words):
            raise damaged(self.name, "its words do not fit their hashes")
        return words

    def _are_hashed(self, words: Strings) -> bool:
        """A word that the ARPA file listed twice has two ids, of which only one is ever found."""
        ids, hashes = self.find(words), word_hashes(words)
        return bool(ids[0] == UNK_ID and ids[1:].all() and (hashes[ids] == hashes).all())


def _lacking_words(text: U8, wanted: int) -> int:
    """Each word ends in a zero byte."""
    blocks = (text[start:end] for start, end in spans(len(text), _BLOCK_BYTES))
    return max(wanted - sum(len(block) - int(np.count_nonzero(block)) for block in blocks), 0)


def _read_header(head: bytes, name: str) -> tuple[BinaryKind, list[int]]:
    if head.startswith(MAGIC + b"incomplete"):
        raise TallygramError(f"{name} is a KenLM binary whose build did not finish; build it again")
    start = len(SIGNATURE) + SETTINGS.size
    if len(head) < start or len(head) < start + 8 * min(head[len(SIGNATURE)], MAX_ORDER):
        raise damaged(name, "it ends within its header")
    order, multiplier, kind, has_words, version = SETTINGS.unpack_from(head, len(SIGNATURE))
    if not head.startswith(SIGNATURE) or kind > 5 or version != (kind > 1):
        raise TallygramError(
            f"{name} is damaged, or is a KenLM binary of another version than 5, or from a "
            "big-endian or an old 32-bit machine; use the ARPA file that it was built from"
        )
    if not 2 <= order <= MAX_ORDER:
        raise TallygramError(f"{name} has order {order}; orders 2 to {MAX_ORDER} can be read")
    ngrams = list(struct.unpack_from(f"<{order}Q", head, start))
    if not (
        0 < ngrams[0] < (1 << WORD_BITS) - 1 and max(ngrams) < 1 << 48 and 1 <= multiplier < 1e9
    ):
        raise damaged(name, "its header's numbers are out of range")
    if kind < 2:
        return BinaryKind(
            multiplier=multiplier, has_rest_costs=kind == 1, has_words=has_words
        ), ngrams
    # The true numbers of bits come later in the file.
    bits, chopped = int(kind in (3, 5)), 0 if kind > 3 else None
    return BinaryKind(True, bits, bits, chopped, has_words=has_words), ngrams


def _with_trie_settings(packing: BinaryKind, ngrams: list[int], data: U8, name: str) -> BinaryKind:
    def settings(order: int) -> list[int]:
        start = sections_of(packing, ngrams)[order].start
        if start + 3 > len(data):
            raise damaged(name, f"it has {len(data):,} bytes, and its header needs more")
        return data[start : start + 3].tolist()

    if packing.probability_bits:
        version, *bits = settings(1)
        if version != QUANTIZER_VERSION or not 0 < min(bits) <= max(bits) <= _MOST_CODE_BITS:
            raise damaged(name, "its quantiser's settings are out of range")
        packing = replace(packing, probability_bits=bits[0], backoff_bits=bits[1])
    if packing.chopped_bits is not None and len(ngrams) > 2:
        version, chopped, _ = settings(2)
        if version:
            raise damaged(name, "its pointers' settings are out of range")
        packing = replace(packing, chopped_bits=chopped)
    return packing


def _sample(data: U8) -> int:
    """Enough to tell a file that was touched from one that was overwritten."""
    starts = np.linspace(0, max(len(data) - _SAMPLE_BYTES, 0), _SAMPLES, dtype=np.int64)
    return zlib.crc32(b"".join(data[start:][:_SAMPLE_BYTES].tobytes() for start in starts))


def _check_sample(name: str, sample: int, data: U8) -> None:
    if _sample(data) != sample:
        raise damaged(name, "it has changed")
