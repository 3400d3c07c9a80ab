"""Gives documents' perplexities by CCNet's recipe (Wenzek et al. 2020), as datatrove does.

A document is put in lower case. Each number becomes 0, accents go, and then the white space at its
ends. Some punctuation becomes ASCII, and control characters go, line breaks among them. What is
left is cut up by SentencePiece and scored as one sentence.
"""

import unicodedata
from functools import cache
from itertools import chain
from typing import Any

import numpy as np

from tallygram.arrays import F32, F64, I32, I64, U8, Out, offsets_of
from tallygram.kernels.intrinsics import unsigned
from tallygram.kernels.jit import kernel
from tallygram.model.query.evaluation import leads, totals
from tallygram.model.query.predictor import Predictor
from tallygram.text.inputs.passages import null_flags
from tallygram.text.strings import Strings
from tallygram.text.tokenizers.scanner import Tokens
from tallygram.text.tokenizers.tokenizer import Tokenizer

# In escapes, since most of them look like what they become.
_FOLDED_TO = {
    '"': "\xab\xbb\u201c\u201d\u201e\u300a\u300b\u300c\u300d",
    "'": "\xb4\u2019",
    "-": "\u2013\u2501\u25ba",
    " - ": "\u2014",
    ",": "\u3001\uff0c",
    ".": "\u3002",
    ". ": "\uff0e",
    "...": "\u2026",
    ":": "\u2236\uff1a",
    "": [*map(chr, range(0x20)), *map(chr, range(0x7F, 0xA0))],
}
_FOLDED = str.maketrans(
    "\uff01\uff05\uff08\uff09\uff1b\uff1f\uff5e\u3008\u3009\u3010\u3011", "!%();?~<>[]"
) | {ord(each): plain for plain, characters in _FOLDED_TO.items() for each in characters}
_DECIMAL_POINTS = ".,\u060c\u066b\u2396\u2397\u2398"
_OTHER, _DIGIT, _POINT, _BLANK = range(4)


def scores(model: Predictor, against: Predictor | None, texts: Any) -> list[F64]:
    """Of each text of an Arrow column: its perplexity, and any difference of cross-entropies."""
    plain = normalised(Strings.of_arrow(texts).tolist()).tolist()
    tokens, nulls = _pieces(model.tokenizer, plain), null_flags(texts)
    scored, sums = model.score(tokens, True, True), np.zeros(len(plain), np.float32)
    _add_in_turn(scored.log10, scored.bounds, sums)
    with np.errstate(all="ignore"):
        found = [np.round(10 ** (-sums.astype(np.float64) / (np.diff(tokens.bounds) + 1)), 1)]
        if against is not None:
            compared = leads(model, against, tokens, scored)
            lead, shared = (totals(values, scored.bounds, np.float64) for values in compared)
            found.append(-lead / shared / np.log10(2))
    return found if nulls is None else [np.where(nulls, np.nan, values) for values in found]


def normalised(texts: list[str]) -> Strings:
    lowered = [text.lower() for text in texts]  # whole, since a sigma depends on its neighbours
    codes = np.frombuffer("".join(lowered).encode("utf-32-le"), "<i4")
    uses = np.bincount(codes)
    present = np.flatnonzero(uses)
    described = [_described(chr(code)) for code in present.tolist()]
    spellings = Strings.of(spelling for spelling, _ in described)
    classes, rows = np.array([kind for _, kind in described], np.uint8), np.empty(len(uses), "i4")
    rows[present] = np.arange(len(present))
    data = np.empty(uses[present] @ np.diff(spellings.offsets), np.uint8)
    offsets = offsets_of([len(text) for text in lowered])
    _respell(codes, rows, classes, spellings.data, spellings.offsets, offsets, data)
    return Strings(data[: offsets[-1]], offsets)


@cache
def _described(character: str) -> tuple[str, int]:
    """What a character becomes, and its class."""
    if character.isdecimal():
        return "0", _DIGIT
    parts = unicodedata.normalize("NFD", character)
    bare = "".join(part for part in parts if unicodedata.category(part) != "Mn")
    kind = _POINT if character in _DECIMAL_POINTS else _OTHER if bare.strip() else _BLANK
    return bare.translate(_FOLDED), kind


@kernel
def _respell(
    codes: I32,
    rows: I32,
    classes: U8,
    spellings: U8,
    spelling_offsets: I64,
    offsets: Out[I64],
    data: Out[U8],
) -> None:
    """Write the code points `codes` into `data`, each as its spelling, and each number as one 0.

    `rows[code]` is a character's place among the `classes` and the spellings. `offsets` comes in
    as the texts' bounds in `codes`, and goes out as their bounds in `data`.
    """
    size = following = 0
    for text in range(1, len(offsets)):
        place, end, following = following, offsets[text], offsets[text]
        while place < end and classes[rows[codes[place]]] == _BLANK:
            place += 1
        while place < end and classes[rows[codes[end - 1]]] == _BLANK:
            end -= 1
        while place < end:
            row = unsigned(rows[unsigned(codes[unsigned(place)])])
            for byte in range(spelling_offsets[row], spelling_offsets[row + unsigned(1)]):
                data[unsigned(size)] = spellings[unsigned(byte)]
                size += 1
            place += 1
            takes_point = True
            while classes[row] == _DIGIT and place < end:
                kind = classes[rows[codes[place]]]
                if kind == _POINT and takes_point and place + 1 < end:
                    kind, takes_point = classes[rows[codes[place + 1]]], False
                if kind != _DIGIT:
                    break
                place += 1
        offsets[text] = size


def _pieces(tokenizer: Tokenizer, texts: list[str]) -> Tokens:
    """Unlike our `spm` tokenizer, CCNet keeps an unknown piece's text, which a model may know."""
    processor, known = tokenizer.pieces.library, tokenizer.pieces.as_given
    ids, unknown = processor.encode(texts, num_threads=1), processor.unk_id()
    bounds = offsets_of([len(each) for each in ids])
    flat = np.fromiter(chain.from_iterable(ids), np.int64, bounds[-1])
    places = np.flatnonzero(flat == unknown)
    owners = bounds.searchsorted(places, "right") - 1
    # Ids come much faster than strings, so only the texts that need it are spelled out.
    needed = np.unique(owners).tolist()
    again = processor.encode([texts[n] for n in needed], out_type=str, num_threads=1)
    spelled = dict(zip(needed, again, strict=True))
    pairs = zip(owners.tolist(), (places - bounds[owners]).tolist(), strict=True)
    others = Strings.of(spelled[owner][place] for owner, place in pairs)
    flat[places] = len(known) + np.arange(len(places))
    return Tokens(Strings.joined([known, others]).take(flat), bounds)


@kernel
def _add_in_turn(log10: F32, bounds: I64, sums: Out[F32]) -> None:
    """Add up each stretch of `log10` in 32 bits, as KenLM does, so that the last digit agrees."""
    for text in range(len(sums)):
        total = np.float32(0)
        for place in range(bounds[text], bounds[text + 1]):
            total += log10[unsigned(place)]
        sums[text] = total
