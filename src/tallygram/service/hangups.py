"""SIGHUP asks the service to look at its data, and ends none of its processes. Windows has none."""

import multiprocessing
import signal
from collections.abc import Callable


def on_hangup(call: Callable[[], None]) -> None:
    from uvicorn.supervisors.multiprocess import SIGNALS

    if hasattr(signal, "SIGHUP"):
        SIGNALS.pop(signal.SIGHUP, None)  # else uvicorn takes it over, to restart the workers
        signal.signal(signal.SIGHUP, lambda *_: call())


def ignore_hangups() -> None:
    """In a child, which gets the signal too when it is sent to the whole group."""
    if hasattr(signal, "SIGHUP") and multiprocessing.parent_process():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
