"""Tells from an output's name in which format a model is to be written."""

import os

from tallygram.errors import TallygramError, check_range
from tallygram.files.outputs import check_new_file
from tallygram.files.paths import COMPRESSED_SUFFIXES, STDIN, absolute, suffix
from tallygram.formats.kenlm.layout import BinaryKind
from tallygram.kinds import Kind, kind_of
from tallygram.model.smoothing.registry import DEFAULT

OURS, ARPA, KENLM = "tallygram's own format", "ARPA", "a KenLM binary"
_FORMATS = {
    ".tgm": OURS,
    ".arpa": ARPA,
    ".lm": ARPA,
    ".binary": KENLM,
    ".bin": KENLM,
    ".klm": KENLM,
}
_HELD = {OURS: Kind.MODEL, ARPA: Kind.ARPA, KENLM: Kind.KENLM}
_NO_MODELS = (".csv", ".tsv", ".json", ".jsonl", ".parquet", ".xlsx", ".zip")


def named_format(name: str) -> str | None:
    """None if the ending names no format of models."""
    return _FORMATS.get(suffix(name))


def names_model(path: str, force: bool) -> bool:
    """Whether the name asks for ARPA or a KenLM binary. Refuses one that asks for our format."""
    if named_format(path) == OURS:
        raise TallygramError(
            f"export writes other programs' formats; use: tallygram build SOURCE -o {path}"
        )
    return bool(named_format(path) and checked_format(path, force))


def checked_format(name: str, force: bool, chosen: str | None = None) -> str:
    """The format to write. Refuses a name that cannot be written, so call it before the work."""
    if name == STDIN and chosen in (None, ARPA):
        return ARPA
    kind, ending = chosen or named_format(name) or OURS, suffix(name)
    if kind != ARPA and name.lower().endswith(COMPRESSED_SUFFIXES):
        raise TallygramError(
            f"{kind} is read in place, so it cannot be compressed; name the output "
            f"{'.tgm' if kind == OURS else '.binary'}, or .arpa{os.path.splitext(name)[1]}"
        )
    held = _HELD[kind]
    check_new_file(absolute(name), force, held.value, lambda path: kind_of(path) is held)
    if ending in _NO_MODELS or (kind, ending) == (OURS, ".txt"):
        raise TallygramError(f"a model cannot be written as {ending}; name it .tgm or .arpa")
    return kind


def kenlm_packing(kind: str | None, quantize: int | None, trie: bool) -> BinaryKind | None:
    """The kind of KenLM binary that these options ask for; None for an output of another format."""
    if kind != KENLM:
        if trie:
            raise TallygramError("--trie is for a KenLM binary; name the output .binary")
        return None
    if quantize is None:
        return BinaryKind(is_trie=trie)
    bits = check_range("quantize", quantize, 4, 16)
    return BinaryKind(True, bits, bits, chopped_bits=64)


def no_arpa_form(smoothing: str) -> TallygramError:
    return TallygramError(
        f"{smoothing} has no ARPA form, and so no KenLM one; write a .tgm file, or build with "
        f"--smoothing {DEFAULT.name}"
    )
