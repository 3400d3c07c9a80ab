"""Pickles what lives in a file by the way to open it again."""

from collections.abc import Callable
from typing import Any


def pickled(reopen: Callable[[], Any], checksum: object) -> tuple[Any, ...]:
    """Caches such as that of `datasets` go by the pickle, so it must change with the content."""
    return _reopened, (reopen, checksum)


def _reopened(reopen: Callable[[], Any], _checksum: object) -> Any:
    return reopen()
