"""The one error and the one warning that tallygram raises on purpose."""

import importlib
import logging
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from types import ModuleType
from typing import Any

# Python's own warning filters are shared by all threads, and so cannot tell requests apart.
_collected: ContextVar[list[str] | None] = ContextVar("warnings", default=None)


class TallygramError(ValueError):
    """Bad input or a bad option. The message says where, what, and the way out."""


class TallygramWarning(UserWarning):
    """The result is sound, but may not be what was meant."""


def warn(message: str) -> None:
    if (messages := _collected.get()) is None:
        warnings.warn(message, TallygramWarning, stacklevel=3)
    elif message not in messages:
        messages.append(message)


@contextmanager
def collecting_warnings() -> Iterator[list[str]]:
    """Within this, the warnings of this thread or task go into a list and are not shown."""
    messages: list[str] = []
    earlier = _collected.set(messages)
    try:
        yield messages
    finally:
        _collected.reset(earlier)


def collected_warnings() -> list[str]:
    return _collected.get() or []


def warnings_heir() -> Callable[[], object]:
    """Called on a new thread, this sends its warnings where this thread's go."""
    return partial(_collected.set, _collected.get())


def note(message: str) -> None:
    """Something worth knowing, which the command line shows and a program may log."""
    logging.getLogger("tallygram").info(message)


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise TallygramError(f"unknown {name} {value!r}; choose from {', '.join(choices)}")


def check_range(name: str, value: Any, least: int, most: int | None = None) -> int:
    """Gives a plain int, for one of numpy's too."""
    if not hasattr(value, "__index__") or value < least or (most is not None and value > most):
        wanted = f"{least} or more" if most is None else f"from {least} to {most}"
        raise TallygramError(f"{name} must be a whole number, {wanted}, not {value!r}")
    return int(value)


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise TallygramError(
            f"this needs the {package} package: pip install {package}, "
            f"or install tallygram with its [{extra}] extra"
        ) from error
