"""Sends a list of tokens to a service that takes only text, and cuts that text itself.

The count is that of the list only if the text is cut into the same tokens. For most that is
certain; the rest go as look-ups, whose results show how they were cut.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from tallygram.errors import TallygramError

# By tokenizer, the tokens that it leaves as they are between spaces.
_LEFT_ALONE = {"words": r"[A-Za-z]+|</?s>", "whitespace": r"[^\s\0\\]+"}


def is_read_back(tokens: Sequence[str], store: Mapping[str, Any]) -> bool:
    """`store` is as /api/info describes it."""
    pattern = None if store.get("layer") else _LEFT_ALONE.get(store.get("tokenizer", ""))
    return all(
        pattern
        and re.fullmatch(pattern, token)
        and not (store["lowercase"] and token != token.lower())
        for token in tokens
    )


def pattern_for(tokens: Sequence[str]) -> str:
    if re.search(r"[*|]", text := " ".join(tokens)):
        raise _unsendable(tokens, "may read its signs otherwise")
    return text


def check_read_back(tokens: Sequence[str], ngram: str) -> None:
    if (read := ngram.split(" ")) != list(tokens):
        raise _unsendable(tokens, f"reads it as {read}")


def _unsendable(tokens: Sequence[str], why: str) -> TallygramError:
    return TallygramError(
        f"the service takes {list(tokens)} only as text, and {why}; give the n-gram as text"
    )
