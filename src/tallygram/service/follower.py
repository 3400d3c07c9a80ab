"""Keeps a worker's catalog up with what the starting process posts."""

import logging
import signal
import sys
import threading
import time
from contextlib import suppress

from tallygram.errors import TallygramError, collecting_warnings
from tallygram.service.catalog import Catalog
from tallygram.service.settings import Bulletin

_SECONDS_BETWEEN_LOOKS, _SECONDS_BETWEEN_STARTS = 0.1, 1
_log = logging.getLogger("tallygram")


def following_catalog(scratch: str) -> Catalog:
    catalog = _first_catalog(scratch)
    threading.Thread(target=_follow, args=(catalog, scratch), daemon=True).start()
    return catalog


def _first_catalog(scratch: str) -> Catalog:
    """A worker that restarts beside a damaged file waits, and leaves the requests to the others."""
    # uvicorn's own handlers only set a flag, which nothing reads until this returns.
    endings = signal.SIGINT, signal.SIGTERM
    handlers = {number: signal.signal(number, lambda *_: sys.exit(0)) for number in endings}
    said = ""
    try:
        while True:
            try:
                return Catalog(Bulletin.read(scratch).sources)
            except (TallygramError, OSError) as error:
                if said != (said := str(error)):
                    _log.warning("A worker is waiting to start: %s", error)
                time.sleep(_SECONDS_BETWEEN_STARTS)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _follow(catalog: Catalog, scratch: str) -> None:
    number = None
    while True:
        time.sleep(_SECONDS_BETWEEN_LOOKS)
        # The folder goes at shutdown. The starting process has shown the warnings that matter.
        with suppress(OSError), collecting_warnings():
            if (bulletin := Bulletin.read(scratch)).number != number:
                number = bulletin.number
                for source in bulletin.sources:
                    try:
                        catalog.renew(source)
                    except Exception as error:  # it has changed again since it was checked
                        _log.warning("A worker keeps the old model of %s: %s", source.name, error)
