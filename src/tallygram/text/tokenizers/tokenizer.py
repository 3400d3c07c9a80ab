"""The tokenizer: the settings that turn text into tokens. Stores and models carry theirs."""

import base64
import re
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Unpack

import numpy as np

from tallygram.arrays import offsets_of
from tallygram.errors import TallygramError, check_choice
from tallygram.files.paths import open_raw
from tallygram.options import Tokenizing, only
from tallygram.text.strings import Strings, not_text
from tallygram.text.tokenizers import subwords
from tallygram.text.tokenizers.characters import scanner_classes
from tallygram.text.tokenizers.google_spacer import google_spacer
from tallygram.text.tokenizers.languages import RULES_OF, language_code
from tallygram.text.tokenizers.normal_form import (
    clean_line,
    cleaned,
    lower_turkish,
    lower_undotted,
    lowered,
    rejoin,
    rejoined,
)
from tallygram.text.tokenizers.scanner import Scanner, Tokens, packed, scan, scan_bytes
from tallygram.text.tokenizers.sentences import Sequences, split_lines, split_sentences
from tallygram.text.tokenizers.spaces import continuation, join_words
from tallygram.text.vocabulary import BOS, EOS

NAMES = ("words", "whitespace", "chars", "google")
SPLITS = ("auto", "lines", "sentences", "documents")
LAYERS = ("lemma", "upos")
# Within a token of annotated text, as in the lemma New_York.
IN_PLACE_OF_SPACE = "_"
RULES = 2
_SAME_IN_EVERY_VERSION = ("whitespace", "chars")
_SPECIAL = re.compile(r"s>|\\[*|]").search


def unescaped(text: str) -> str:
    """Without the backslashes that make the signs of a pattern literal."""
    return re.sub(r"\\([*|])", r"\1", text) if "\\" in text else text


@dataclass(frozen=True)
class Tokenizer:
    name: str = "words"
    split: str = "lines"
    lowercase: bool = False
    # The file of an hf: or spm: tokenizer, in base64.
    definition: str = field(default="", repr=False)
    language: str = ""
    # Stored data keeps the version of the rules that its text was read by.
    rules: int = RULES
    # The column of CoNLL-U that is read in place of the words.
    layer: str = ""
    # For a model whose own text was mostly prose, "auto" need not guess that of other text.
    expects_prose: bool = field(default=False, compare=False)

    @classmethod
    def named(
        cls,
        tokenizer: str | None = None,
        split: str | None = None,
        lowercase: bool | None = False,
        language: str | None = None,
        layer: str | None = None,
    ) -> "Tokenizer":
        if layer:
            check_choice("layer", layer := layer.lower(), LAYERS)
            if tokenizer not in (None, "whitespace"):
                raise TallygramError("--layer makes each word one token; leave out --tokenizer")
            return replace(cls.named("whitespace", split, lowercase, language), layer=layer)
        name = tokenizer or "words"
        split = split or ("lines" if name == "whitespace" else "auto")
        check_choice("split", split, SPLITS)
        kind, _, path = name.partition(":")
        if kind not in subwords.KINDS or not path:
            check_choice("tokenizer", name, [*NAMES, "hf:FILE", "spm:FILE"])
            return cls(name, split, bool(lowercase), language=language_code(language))
        with open_raw(path) as file:
            definition = base64.b64encode(file.read()).decode()
        subwords.load(kind, definition, RULES, path)
        return cls(kind, split, bool(lowercase), definition, language_code(language))

    @classmethod
    def from_json(cls, settings: dict[str, Any]) -> "Tokenizer":
        tokenizer = cls(**{"rules": 1, **settings})
        check_choice("tokenizer", tokenizer.name, NAMES + subwords.KINDS)
        check_choice("split", tokenizer.split, SPLITS)
        check_choice("language", tokenizer.language, list(RULES_OF))
        check_choice("layer", tokenizer.layer, ("", *LAYERS))
        kinds = type(tokenizer.lowercase), type(tokenizer.definition), type(tokenizer.rules)
        if kinds != (bool, str, int) or not 1 <= tokenizer.rules <= RULES:
            raise TypeError("a setting of the tokenizer has the wrong type")
        return tokenizer

    def changed(self, **settings: Unpack[Tokenizing]) -> "Tokenizer":
        """With whichever of these settings are given. The same tokenizer keeps its rules."""
        own = {name: getattr(self, name) for name in ("split", "lowercase", "language", "layer")}
        given = {name: value for name, value in settings.items() if value is not None}
        if not given:
            return self
        chosen, name = Tokenizer.named(**only(Tokenizing, own | given)), settings.get("tokenizer")
        if name and (chosen.name, chosen.definition) != (self.name, self.definition):
            return chosen
        kept = "name", "definition", "rules", "expects_prose"
        return replace(chosen, **{name: getattr(self, name) for name in kept})

    def expecting(self, prose: bool) -> "Tokenizer":
        return replace(self, expects_prose=prose)

    def gives_same_tokens(self, other: "Tokenizer") -> bool:
        rules = other.rules if self.name in _SAME_IN_EVERY_VERSION else self.rules
        return replace(self, split=other.split, rules=rules) == other

    def to_json(self) -> dict[str, Any]:
        """`expects_prose` is a fact about a text, and is stored beside the others."""
        left_out = {"expects_prose", *["layer"] * (not self.layer)}
        return {name: value for name, value in asdict(self).items() if name not in left_out}

    def described(self) -> dict[str, Any]:
        return {
            "tokenizer": self.name,
            "split": self.split,
            "lowercase": self.lowercase,
            "language": self.language or None,
            "token_rules": self.rules,
            **({"layer": self.layer} if self.layer else {}),
        }

    def __str__(self) -> str:
        return (
            self.name
            + f" (by the older rules of version {self.rules})" * (self.rules != RULES)
            + f", split into {'lines or sentences' if self.split == 'auto' else self.split}"
            + ", lower case" * self.lowercase
            + f", language {self.language}" * bool(self.language)
            + f", layer {self.layer}" * bool(self.layer)
        )

    @property
    def is_literal(self) -> bool:
        """Whether this is lmplz's rule: bytes as they are, and "<s>" in text is the marker."""
        return self.name == "whitespace"

    @property
    def is_verbatim(self) -> bool:
        return self.is_literal and not self.lowercase

    @property
    def keeps_blank_lines(self) -> bool:
        return self.is_literal and self.split in ("auto", "lines")

    @property
    def non_words(self) -> tuple[str, ...]:
        """The tokens that have letters, but are no words."""
        return (BOS, EOS, self.normalise("PUNCT")) if self.layer == "upos" else (BOS, EOS)

    @property
    def is_scanned(self) -> bool:
        """Whether the scanner's table is all that there is to it."""
        return not self.definition and self.name != "google"

    @cached_property
    def scanner(self) -> Scanner:
        classes = scanner_classes(self.name, self.rules)
        return Scanner(classes, packed(RULES_OF[self.language].elisions))

    @property
    def pieces(self) -> subwords.Subwords:
        """Of a tokenizer that has a `definition`."""
        return subwords.load(self.name, self.definition, self.rules)

    @cached_property
    def respells(self) -> bool:
        """Whether soft hyphens, ligatures and the like give way to a word's plain spelling."""
        return self.rules > 1 and self.name in ("words", "google")

    @cached_property
    def lower(self) -> Callable[[str], str]:
        if self.language == "tr":
            return lower_turkish
        is_new = self.rules > 1 and self.name not in _SAME_IN_EVERY_VERSION
        return lower_undotted if is_new else str.lower

    def lines(self, documents: Strings) -> Sequences:
        return split_lines(documents, lone_cr=not self.is_literal)

    def sequences(self, documents: Strings, split: str | None = None) -> Sequences:
        """The normalised sequences of each document."""
        split = (split or self.split).replace("auto", "lines")
        is_by_line = split in ("lines", "paragraphs")
        if self.respells and not is_by_line:
            documents = rejoined(documents)
        texts, bounds = documents, np.arange(len(documents) + 1)
        if is_by_line or not self.is_literal:
            texts, bounds = self.lines(documents)
        if not self.is_literal:
            # A line that its author wrapped in markers is a sentence of its own.
            texts = cleaned(texts, self.respells, "\n\n" if split == "sentences" else "")
            if not is_by_line:
                texts, bounds = Strings(texts.data, texts.offsets[bounds]), np.arange(len(bounds))
        if split in ("sentences", "paragraphs"):
            texts, sentences = split_sentences(texts, self.language)
            bounds = sentences[bounds]
        return Sequences(lowered(texts, self.lower) if self.lowercase else texts, bounds)

    def normalise(self, text: str) -> str:
        """What `sequences` does to one text that is one sequence."""
        if not self.is_literal:
            text = clean_line(rejoin(text) if self.respells else text, self.respells)
        return self.lower(text) if self.lowercase else text

    def scan(self, sequences: Strings) -> Tokens:
        """The tokens of normalised sequences."""
        if self.definition:
            return self.pieces.encode(sequences)
        if self.name == "google":
            sequences = google_spacer(self.language, self.rules).spaced(sequences)
        return scan(sequences, self.scanner)

    def tokenize_each(self, texts: Strings) -> Tokens:
        return self.scan(self.sequences(texts, "documents").texts)

    def tokenize(self, text: str) -> list[str]:
        if not isinstance(text, str):
            raise TallygramError(f"expected text, not {type(text).__name__}")
        if not self.is_scanned:
            return self.scan(Strings.of([self.normalise(text)])).words.tolist()
        try:
            data, offsets = scan_bytes.unchecked(self.normalise(text).encode(), self.scanner)
        except UnicodeEncodeError as error:
            raise not_text(error) from None
        return Strings(data, offsets).tolist()

    def phrase(self, text: str) -> list[str]:
        """The tokens of a query or context, in which "<s>" and "</s>" are the markers."""
        if self.is_literal or not isinstance(text, str) or "s>" not in text:
            return self.tokenize(text)
        pieces = re.split(r" ?(</?s>) ?", text)
        return [
            token
            for piece in pieces
            for token in ([piece] if piece in (BOS, EOS) else self.tokenize(piece))
        ]

    def phrases(self, phrases: Sequence[str | Sequence[str]]) -> Tokens:
        """Each one is text, as for `phrase`, or a list of tokens to take as they are."""
        texts = [text for text in phrases if isinstance(text, str) and not _SPECIAL(text)]
        if len(texts) == len(phrases) > 1:
            return self.tokenize_each(Strings.of(texts))
        lists = [self.phrase(unescaped(p)) if isinstance(p, str) else p for p in phrases]
        words = Strings.of(token for tokens in lists for token in tokens)
        return Tokens(words, offsets_of([len(tokens) for tokens in lists]))

    def join(self, tokens: list[str]) -> str:
        """Tokens as text that reads naturally."""
        if self.definition:
            return self.pieces.decode(tokens)
        if self.name == "chars":
            return "".join(tokens).replace("▁", " ")
        if self.is_literal:
            return " ".join(tokens)
        text = join_words(tokens, splits_numbers=self.name == "words" and self.rules == 1)
        return re.sub(r"\b([Cc]an) not\b", r"\1not", text) if self.name == "google" else text

    def continuation(self, typed: str, token: str) -> str:
        """What to add to text as it was typed, so that `token` comes next."""
        if self.name == "chars":
            return self.join([token])
        if self.definition:
            given = self.tokenize(typed.rstrip(" "))[-8:]
            before, after = self.join(given), self.join([*given, token])
            added = after[len(before) :] if after.startswith(before) else f" {token}"
        else:
            elisions = RULES_OF[self.language].elisions or "d l" * (self.name == "google")
            added = f" {token}" if self.is_literal else continuation(typed, token, elisions)
        return added if typed[-1:].strip() else added.lstrip(" ")
