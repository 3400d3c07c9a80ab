"""Hugging Face and SentencePiece tokenizers, behind the scanner's interface."""

import base64
import re
from functools import lru_cache

import numpy as np

from tallygram.errors import TallygramError, import_extra
from tallygram.runtime.arrays import offsets_of
from tallygram.text.scanner import Tokens
from tallygram.text.strings import Strings
from tallygram.text.vocabulary import BOS, EOS

KINDS = ("hf", "spm")
# ARPA and count files separate tokens with white space, so a piece spells its own as <0x20>.
_SEPARATOR = re.compile(r"[\0\t\n\r ]")


class Subwords:
    def __init__(self, kind: str, definition: bytes) -> None:
        self._kind = kind
        if kind == "hf":
            tokenizers = import_extra("tokenizers", "hf")
            if not tokenizers.__version__.startswith("0."):
                raise TallygramError('hf: needs an earlier library: pip install "tokenizers<1"')
            self._library = tokenizers.Tokenizer.from_buffer(definition)
            self._library.no_padding()
            self._library.no_truncation()
            by_id = {number: piece for piece, number in self._library.get_vocab().items()}
        else:
            sentencepiece = import_extra("sentencepiece", "spm")
            self._library = sentencepiece.SentencePieceProcessor(model_proto=definition)
            by_id = dict(enumerate(map(self._library.id_to_piece, range(len(self._library)))))
        names = [_token_name(by_id.get(number, "")) for number in range(max(by_id) + 1)]
        self._pieces = Strings.of(names)
        self._ids = {name: number for number, name in enumerate(names)}

    def encode(self, sequences: Strings) -> Tokens:
        texts = [text.rstrip("\r\n") if text.strip() else "" for text in sequences.tolist()]
        if self._kind == "hf":
            encodings = self._library.encode_batch_fast(texts, add_special_tokens=False)
            ids = [encoding.ids for encoding in encodings]
        else:
            ids = self._library.encode(texts, num_threads=1)
        flat = np.array([number for sequence in ids for number in sequence], np.int64)
        return Tokens(self._pieces.take(flat), offsets_of([len(sequence) for sequence in ids]))

    def decode(self, tokens: list[str]) -> str:
        return self._library.decode([self._ids[token] for token in tokens if token in self._ids])


def _token_name(piece: str) -> str:
    if piece in (BOS, EOS):
        return "\\" + piece  # in text it is an ordinary token, not our marker
    return _SEPARATOR.sub(lambda match: f"<0x{ord(match[0]):02X}>", piece)


@lru_cache(maxsize=8)
def load(kind: str, definition: str, path: str = "the stored tokenizer") -> Subwords:
    try:
        return Subwords(kind, base64.b64decode(definition))
    except TallygramError:
        raise
    except Exception as error:  # both libraries raise bare Exception or RuntimeError
        wanted = "a tokenizer.json" if kind == "hf" else "a SentencePiece .model file"
        raise TallygramError(f"{path} is not {wanted} ({error})") from None
