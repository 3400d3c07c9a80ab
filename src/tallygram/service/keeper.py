"""Watches the served paths from the starting process, and tells the workers of each sound model.

So a new file is checked, compiled and reported once, however many workers there are.
"""

import os
import threading
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Self

from tallygram.api.store import Store
from tallygram.errors import TallygramError, note
from tallygram.service.compiler import compiled_apart
from tallygram.service.settings import Bulletin, Served, Trouble
from tallygram.service.sources import is_arpa, stamp_of, with_latest_model

_SECONDS_BETWEEN_LOOKS = 0.15


class Keeper:
    """Each source has a thread, so that a long compilation holds up no other."""

    def __init__(self, sources: list[Served], scratch: str, tokenizer: str | None) -> None:
        self._bulletin, self._scratch = Bulletin(sources=sources), scratch
        self._tokenizer, self._lock, self._stopping = tokenizer, threading.Lock(), threading.Event()
        # A signal handler may put to these, where setting an Event could deadlock.
        self._bells = {
            place: SimpleQueue[bool]()
            for place, source in enumerate(sources)
            if source.compiled or not source.is_store  # counts follow their store by themselves
        }
        self._threads = [threading.Thread(target=self._watch, args=(p,)) for p in self._bells]

    def __enter__(self) -> Self:
        self._bulletin.post(self._scratch)
        for thread in self._threads:
            thread.daemon = True
            thread.start()
        return self

    def __exit__(self, *_error: object) -> None:
        self._stopping.set()
        self.look_now()
        for thread in self._threads:
            thread.join()

    def look_now(self) -> None:
        """Also tries again what has failed, since the cause may have been a full disk."""
        for bell in self._bells.values():
            bell.put(True)

    def _watch(self, place: int) -> None:
        source, store = self._bulletin.sources[place], None
        tried = seen = source.stamp
        while True:
            is_asked = False
            with suppress(Empty):
                is_asked = self._bells[place].get(timeout=_SECONDS_BETWEEN_LOOKS)
            if self._stopping.is_set():
                return
            try:
                store = store or (Store(source.path) if source.is_store else None)
                stamp, _ = stamp_of(store or source.watched)
            except (TallygramError, OSError):
                stamp = ""  # the attempt to compile it will say why
            # What still changes between two looks is being written.
            if is_asked or tried != stamp == seen:
                source = self._renewed(place, source, stamp)
                tried = stamp if source.trouble else source.stamp
            seen = stamp

    def _renewed(self, place: int, old: Served, stamp: str) -> Served:
        try:
            if stamp == old.stamp:  # as when a bad batch is taken out again
                return self._post(place, old.model_copy(update={"trouble": None}))
            if old.is_store or is_arpa(old.watched):
                self._post(place, old.model_copy(update={"trouble": Trouble.COMPILING}))
                new = compiled_apart(old, self._scratch, self._tokenizer, self._stopping)
            else:
                new = with_latest_model(old, self._scratch, self._tokenizer)
            self._post(place, new)
        except Exception as error:  # whatever the file holds, the watch must go on
            if not self._stopping.is_set():
                note(f"Keeping the old model of {old.name}: {error}")
            old = old.model_copy(update={"trouble": Trouble.REFUSED})
            with suppress(OSError):
                self._post(place, old)
            return old
        note(f"Serving a new model of {new.name}.")
        for message in new.warnings:
            note(f"Warning: {message}")
        if old.compiled:
            with suppress(OSError):  # Windows keeps a mapped file; it goes at shutdown
                os.remove(old.compiled)
        return new

    def _post(self, place: int, source: Served) -> Served:
        with self._lock:
            self._bulletin.sources[place] = source
            self._bulletin.post(self._scratch)
        return source
