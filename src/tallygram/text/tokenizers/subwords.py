"""Hugging Face and SentencePiece tokenizers, behind the scanner's interface."""

import base64
import json
import re
from functools import cached_property, lru_cache, partial
from itertools import islice
from typing import Any

import numpy as np

from tallygram.arrays import offsets_of
from tallygram.errors import TallygramError, import_extra
from tallygram.text.strings import Strings
from tallygram.text.tokenizers.scanner import Tokens
from tallygram.text.vocabulary import BOS, EOS, UNK

KINDS = ("hf", "spm")
# ARPA and count files separate tokens with white space, so a piece spells its own as <0x20>.
_SEPARATOR = re.compile(r"[\0\t\n\r ]")


class Subwords:
    def __init__(self, kind: str, definition: bytes, rules: int) -> None:
        self._kind = kind
        if kind == "hf":
            settings = json.loads(definition)
            if rules > 1:
                _give_unknown_token(settings)
            by_id, unknown = self._open_hugging_face(settings)
        else:
            sentencepiece = import_extra("sentencepiece", "spm")
            self.library = sentencepiece.SentencePieceProcessor(model_proto=definition)
            by_id = dict(enumerate(map(self.library.id_to_piece, range(len(self.library)))))
            unknown = self.library.unk_id()
        given = [by_id.get(number, "") for number in range(max(by_id) + 1)]
        self.as_given, names = Strings.of(given), list(map(_token_name, given))
        if unknown in by_id and rules > 1:
            names[unknown] = UNK
        self._pieces = Strings.of(names)
        self._ids = {name: number for number, name in enumerate(names)}

    def _open_hugging_face(self, settings: dict[str, Any]) -> tuple[dict[int, str], int | None]:
        """Gives each id's piece, and the id of the unknown one."""
        tokenizers, model = import_extra("tokenizers", "hf"), settings["model"]
        settings.update(padding=None, truncation=None)
        if "dropout" in model:
            model["dropout"] = None  # it is for training, and makes the pieces random
        library = tokenizers.Tokenizer.from_str(json.dumps(settings))
        if tokenizers.__version__.startswith("0."):
            self.library, encode = library, library.encode_batch_fast
        else:
            self.library = library.compile()
            encode = self.library.encode_batch
        self._encode = partial(encode, add_special_tokens=False)
        ids = self.library.get_vocab()
        unknown = model.get("unk_id", ids.get(model.get("unk_token")))
        return {number: piece for piece, number in ids.items()}, unknown

    def encode(self, sequences: Strings) -> Tokens:
        texts = [text.rstrip("\r\n") if text.strip() else "" for text in sequences.tolist()]
        if self._kind == "hf":
            try:
                ids = [encoding.ids for encoding in self._encode(texts)]
            except Exception as error:  # the library raises bare Exception
                raise TallygramError(
                    f"the hf: tokenizer cannot spell some of this text ({error}); "
                    "use one that has an unknown token, or that works on bytes"
                ) from None
        else:
            ids = self.library.encode(texts, num_threads=1)
        flat = np.array([number for sequence in ids for number in sequence], np.int64)
        return Tokens(self._pieces.take(flat), offsets_of([len(sequence) for sequence in ids]))

    def decode(self, tokens: list[str]) -> str:
        return self.library.decode([self._ids[token] for token in tokens if token in self._ids])

    @property
    def listed(self) -> Strings:
        """Every piece, each once."""
        return Strings.of(filter(None, self._ids))

    def named(self, ids: np.ndarray) -> Strings:
        """The pieces with these ids."""
        lengths = np.diff(self._pieces.offsets)
        if (
            wrong := (ids < 0) | (ids >= len(lengths)) | (lengths.take(ids, mode="clip") == 0)
        ).any():
            raise TallygramError(
                f"the tokenizer has no piece with id {ids[wrong][0]}; its ids are 0 to "
                f"{len(lengths) - 1}. Leave padding out"
            )
        return self._pieces.take(ids)

    def text(self, piece: str) -> str:
        """What the piece adds to text, with the space that it brings. A marker adds nothing."""
        if piece == UNK:
            return ""
        opening, length = self._opening
        return self.decode([*opening, piece])[length:]

    def starting_with(self, start: str) -> Strings:
        """The pieces whose text begins so, whether or not after a space."""
        starts = start, " " + start
        return Strings.of(piece for piece, text in self.texts.items() if text.startswith(starts))

    @cached_property
    def texts(self) -> dict[str, str]:
        return {piece: self.text(piece) for piece in filter(None, self._ids)}

    @cached_property
    def _opening(self) -> tuple[list[str], int]:
        """A plain piece, and its text's length. Decoders drop the space before the first piece."""
        plain = (p for p in self._ids if p[-1:].isalnum() and self.decode([p]).strip().isalnum())
        opening = list(islice(plain, 1))
        return opening, len(self.decode(opening))


def _give_unknown_token(settings: dict[str, Any]) -> None:
    """With none, a Hugging Face tokenizer stops at what it cannot spell, or silently drops it."""
    model = settings["model"]
    pieces = model["vocab"]
    if isinstance(pieces, list):
        if model.get("unk_id") is not None:
            return
        model["unk_id"] = new_id = len(pieces)
        pieces.append([UNK, min(score for _, score in pieces)])
    else:
        if model.get("unk_token") in pieces:
            return
        model["unk_token"] = model.get("unk_token") or UNK
        if model["unk_token"] in pieces:
            return
        pieces[model["unk_token"]] = new_id = max(pieces.values()) + 1
    for added in settings.get("added_tokens", []):
        is_same = added["content"] == model.get("unk_token", UNK)
        added["id"] = new_id if is_same else added["id"] + (added["id"] >= new_id)


def _token_name(piece: str) -> str:
    if piece in (BOS, EOS):
        return "\\" + piece  # in text it is an ordinary token, not our marker
    return _SEPARATOR.sub(lambda match: f"<0x{ord(match[0]):02X}>", piece)


@lru_cache(maxsize=8)
def load(kind: str, definition: str, rules: int, path: str = "the stored tokenizer") -> Subwords:
    try:
        return Subwords(kind, base64.b64decode(definition), rules)
    except TallygramError:
        raise
    except Exception as error:  # both libraries raise bare Exception or RuntimeError
        wanted = "a tokenizer.json" if kind == "hf" else "a SentencePiece .model file"
        raise TallygramError(f"{path} is not {wanted} ({error})") from None
