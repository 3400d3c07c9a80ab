"""Parses the Ngram Viewer's queries: phrases, joined by commas and by + - * /."""

import re
from typing import NamedTuple

from tallygram.errors import TallygramError

MOST_DEPTH = 20
MOST_PHRASES = 100
# An operator has spaces around it, or it is part of a phrase, as in "well-known".
_PIECE = re.compile(r"\[[^\]]+\]|\\.|(?<![^\s()])[-+*/](?![^\s()])|[(),]|\s+|[^\s(),\\[]+|.", re.S)
_NUMBER = re.compile(r"\d{1,18}(?:\.\d{1,18})?")
_BREAKS = {"+", "-", "/", ",", "(", ")"}


class Operation(NamedTuple):
    symbol: str
    left: "Node"
    right: "Node"


Node = str | float | Operation


class _Token(NamedTuple):
    text: str
    is_symbol: bool


def parse(query: str) -> list[Node]:
    """One tree for each query between commas. A leaf is a phrase or a number."""
    if not isinstance(query, str):
        raise TallygramError('expected a trend query as text, such as "coffee, tea"')
    tokens = _tokens(query)
    if sum(not token.is_symbol for token in tokens) > MOST_PHRASES:
        raise TallygramError(f"a trend query may have up to {MOST_PHRASES} phrases")
    parser, nodes = _Parser(tokens, query), []
    while parser.tokens:
        if not parser.take(","):
            nodes.append(parser.sum(0))
            if parser.tokens and not parser.take(","):
                raise parser.fault("an operator or a comma")
    if not nodes:
        raise TallygramError('the trend query is empty; try "coffee, tea"')
    return nodes


def spelled(node: Node) -> str:
    if isinstance(node, Operation):
        return f"({spelled(node.left)} {node.symbol} {spelled(node.right)})"
    return node if isinstance(node, str) else f"{node:.15g}"


def _tokens(query: str) -> list[_Token]:
    pieces = [
        (match[0], match.start()) for match in _PIECE.finditer(query) if not match[0].isspace()
    ]
    texts = ["(", *(text for text, _ in pieces), ")", ")"]
    tokens: list[_Token] = []
    for index, (text, start) in enumerate(pieces, 1):
        stands_alone = not query[start - 1 : start].strip("() \t") and len(text) == 1
        is_times = text == "*" and stands_alone and _multiplies(texts, index)
        if text in "()," or is_times or (text in _BREAKS and stands_alone):
            tokens.append(_Token(text, True))
            continue
        if len(text) > 2 and text[0] == "[":  # square brackets make their inside literal
            text = text[1:-1].replace("*", r"\*")
        elif text[0] == "\\" and text != r"\*":
            text = text[1:].strip() or text
        if tokens and not tokens[-1].is_symbol:
            text = tokens.pop().text + " " * query[start - 1].isspace() + text
        tokens.append(_Token(text, False))
    return tokens


def _multiplies(texts: list[str], index: int) -> bool:
    """A star is a wildcard, unless a bracket or a lone number stands beside it."""
    before, after = texts[index - 1], texts[index + 1]
    if before in _BREAKS - {")"} or after in _BREAKS - {"("}:
        return False
    return (
        before == ")"
        or after == "("
        or (bool(_NUMBER.fullmatch(after)) and texts[index + 2] in _BREAKS | {"*"})
        or (bool(_NUMBER.fullmatch(before)) and texts[index - 2] in _BREAKS)
    )


class _Parser:
    def __init__(self, tokens: list[_Token], query: str) -> None:
        self.tokens, self._query = tokens[::-1], query

    def take(self, *symbols: str) -> str | None:
        is_next = self.tokens and self.tokens[-1].is_symbol and self.tokens[-1].text in symbols
        return self.tokens.pop().text if is_next else None

    def sum(self, depth: int) -> Node:
        node = self._product(depth)
        while symbol := self.take("+", "-"):
            node = Operation(symbol, node, self._product(depth))
        return node

    def _product(self, depth: int) -> Node:
        node = self._operand(depth)
        while symbol := self.take("*", "/"):
            # Elsewhere a number is a phrase, as the year 1880 is.
            right = _as_number(self._operand(depth))
            left = node if isinstance(right, float) or symbol == "/" else _as_number(node)
            node = Operation(symbol, left, right)
        return node

    def _operand(self, depth: int) -> Node:
        if not self.take("("):
            if not self.tokens or self.tokens[-1].is_symbol:
                raise self.fault("a phrase")
            return self.tokens.pop().text
        if depth == MOST_DEPTH:
            raise TallygramError(f"a trend query may nest brackets {MOST_DEPTH} deep, and no more")
        node = self.sum(depth + 1)
        if not self.take(")"):
            raise self.fault("a closing bracket")
        return node

    def fault(self, wanted: str) -> TallygramError:
        found = repr(self.tokens[-1].text) if self.tokens else "the end"
        return TallygramError(
            f"expected {wanted} but found {found} in {self._query[:200]!r}; "
            "put a phrase in [square brackets] to take its commas, brackets and signs as text"
        )


def _as_number(node: Node) -> Node:
    return float(node) if isinstance(node, str) and _NUMBER.fullmatch(node) else node
