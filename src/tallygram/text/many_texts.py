"""Refuses what is often given by mistake where many texts are wanted."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from tallygram.errors import TallygramError

FOR_FILES = "`count` and `evaluate_files` read files"


def check_many(texts: Any) -> None:
    kind = type(texts).__name__
    # Iterating over a table gives the names of its columns.
    if isinstance(texts, Mapping) or hasattr(texts, "columns"):
        raise TallygramError(
            f'expected texts, not a whole {kind}; give one column, as table["text"]'
        )
    if isinstance(texts, os.PathLike):
        raise TallygramError(f"expected texts, not a path; {FOR_FILES}")
    if isinstance(texts, str | bytes) or not isinstance(texts, Iterable):
        raise TallygramError(f"expected many texts, such as a list, not one {kind}")
