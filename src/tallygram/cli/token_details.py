"""Spells the `words` column of `score --words`: each line's tokens, with their scores."""

import numpy as np

from tallygram.arrays import F32, I64, U8, Out, offsets_of, ranges_of
from tallygram.cli.long_batches import json_cells
from tallygram.cli.rows import Spelled
from tallygram.kernels.intrinsics import load64, store64, unsigned
from tallygram.kernels.jit import inlined, kernel
from tallygram.libraries import pa, pc
from tallygram.model.query.predictor import TokenScores
from tallygram.text.strings import Strings, as_arrow, concatenated
from tallygram.text.tokenizers.scanner import Tokens
from tallygram.text.vocabulary import EOS

_SPACE, _OPEN, _CLOSE, _MINUS, _POINT, _ZERO = b" []-.0"
_EOS, _OOV, _INF = (int.from_bytes(text.encode(), "little") for text in (EOS, "oov", "inf"))
_LARGEST = 1e14
# For a token's brackets, its two numbers, and the overrun of writing eight bytes at a time.
_ROOM = 64


def as_text(tokens: Tokens, scores: TokenScores, has_bos: bool) -> list[str]:
    """As in `the[2]-1.2345 zebra[oov]-6.0000`."""
    words, lines = tokens.words, len(tokens.bounds) - 1
    text = np.empty(len(words.data) + _ROOM * (len(words) + lines), np.uint8)
    offsets = np.empty(lines + 1, np.int64)
    matched = np.where(scores.unknown, -1, scores.matched.astype(np.int64))
    padded = np.append(words.data, np.zeros(8, np.uint8))
    _write_lines(
        padded, words.offsets, tokens.bounds, scores.log10, matched,
        scores.bounds, int(has_bos), text, offsets,
    )  # fmt: skip
    spelled = Strings(text[: offsets[-1]], offsets).tolist()
    return spelled if _has_controls(words.data) else Spelled(spelled)


def _has_controls(data: U8) -> bool:
    """The tokens are a quarter as long as their lines, which are then spared the search."""
    after_c2 = data[np.flatnonzero(data == 0xC2) + 1]
    return bool((data < _SPACE).any() or (data == 0x7F).any() or (after_c2 < 0xA0).any())


def as_json(tokens: Tokens, scores: TokenScores, has_bos: bool) -> list[str]:
    """A list of objects, with the keys token, log10, matched and oov."""
    (words, bounds), sizes = tokens, np.diff(scores.bounds) - 1 - has_bos
    places, chosen = ranges_of(scores.bounds[:-1] + has_bos, sizes), ranges_of(bounds[:-1], sizes)
    chosen[chosen >= bounds[1:].repeat(sizes)] = len(words)
    names = Strings.joined([words, Strings.of([EOS])]).take(chosen)
    objects = concatenated(
        '{"token": ', json_cells(names.arrow()),
        ', "log10": ', json_cells(as_arrow(scores.log10[places].astype(np.float64))),
        ', "matched": ', json_cells(as_arrow(scores.matched[places])),
        ', "oov": ', Strings.of(["false}", "true}"]).take(scores.unknown[places].astype(np.int8)),
    )  # fmt: skip
    lists = pa.LargeListArray.from_arrays(as_arrow(offsets_of(sizes)), objects.arrow())
    joined = pc.binary_join(lists, Strings.of([", "]).arrow()[0])
    return Spelled(concatenated("[", Strings.of_arrow(joined), "]").tolist())


@kernel
def _write_lines(
    words: U8,
    word_offsets: I64,
    bounds: I64,
    log10: F32,
    matched: I64,
    places: I64,
    skipped: int,
    text: Out[U8],
    offsets: Out[I64],
) -> None:
    """Fill the strings (text, offsets), one for each line. `words` has eight bytes to spare.

    A line's tokens start at its `bounds`, and their scores `skipped` after its `places`. `matched`
    is -1 for an unknown word.
    """
    size = offsets[0] = 0
    for line in range(len(bounds) - 1):
        token = bounds[line]
        for place in range(places[line] + skipped, places[line + 1] - 1):
            if token < bounds[line + 1]:
                start, end = word_offsets[token], word_offsets[token + 1]
                for done in range(0, end - start, 8):
                    store64(text, size + done, load64(words, start + done))
                size, token = size + end - start, token + 1
            else:
                store64(text, size, _EOS)
                size += len(EOS)
            text[unsigned(size)] = _OPEN
            store64(text, size + 1, _OOV)
            size = size + 4 if matched[place] < 0 else _write_whole(matched[place], text, size + 1)
            text[unsigned(size)] = _CLOSE
            size = _write_fixed(np.float64(log10[place]), text, size + 1)
            text[unsigned(size)] = _SPACE
            size += 1
        size -= size > offsets[line]
        offsets[line + 1] = size


@inlined
def _write_whole(number: int, text: U8, size: int) -> int:
    end, rest = size + 1, number
    while rest >= 10:
        end, rest = end + 1, rest // 10
    _write_digits(number, text, size, end)
    return end


@inlined
def _write_digits(number: int, text: U8, start: int, end: int) -> None:
    rest = unsigned(number)
    for back in range(end - start):
        text[unsigned(end - 1 - back)] = unsigned(_ZERO) + rest % unsigned(10)
        rest //= unsigned(10)


@inlined
def _write_fixed(value: float, text: U8, size: int) -> int:
    """With four decimals."""
    text[unsigned(size)] = _MINUS
    size += np.signbit(value)
    if not abs(value) < _LARGEST:
        store64(text, size, _INF)
        return size + 3
    whole, decimals = divmod(round(abs(value) * 10_000), 10_000)
    size = _write_whole(whole, text, size)
    text[unsigned(size)] = _POINT
    _write_digits(decimals, text, size + 1, size + 5)
    return size + 5
