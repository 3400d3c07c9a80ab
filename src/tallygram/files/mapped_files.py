"""A memory map that refuses a damaged file, and outlives its being overwritten.

`cp` over a mapped file first cuts it to nothing, and reading a page that has gone is a bus error.
A handler then lays zeros over the map, which kernels read as safely as any other damage. So that
nothing made of zeros or of another file's bytes is given out, whoever reads a map calls
`check_unchanged` afterwards.
"""

import ctypes
import mmap
import os
import signal
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from time import perf_counter
from typing import IO, Any, Self, TypeVar, cast

import numpy as np

from tallygram.arrays import U8
from tallygram.errors import TallygramError
from tallygram.execution.budget import default_memory
from tallygram.files.known_files import check_once

_Method = TypeVar("_Method", bound=Callable[..., Any])
# A look at the file costs as much as scoring a few words. No copy is made in less time than this.
_SECONDS_BETWEEN_LOOKS = 50e-6
_BYTES_A_SECOND, _MOST_PATIENCE = 1e10, 1e-3
# So small a share of the memory may as well be read ahead from the start.
_SMALL_SHARE = 1 / 16
_LOOKS_UNTIL_BUSY = 12
_MAP_FIXED = 0x10
_maps: "weakref.WeakValueDictionary[int, MappedFile]" = weakref.WeakValueDictionary()


class MappedFile(mmap.mmap):
    """`check` is given the content, and raises if that is not what `checksum` stands for."""

    def __new__(cls, file: IO[bytes], *_others: Any) -> Self:
        return super().__new__(cls, file.fileno(), 0, access=mmap.ACCESS_READ)

    def __init__(
        self, file: IO[bytes], name: str, checksum: int, check: Callable[[U8], object]
    ) -> None:
        self._name, self.checksum, self._check = name, checksum, check
        self._descriptor = os.dup(file.fileno())
        weakref.finalize(self, os.close, self._descriptor).atexit = False
        self._status = os.fstat(self._descriptor)
        # Until this `perf_counter`, a caller in a hurry may skip `check_unchanged`.
        self.next_look = 0.0
        # A caller that notices by itself when the header changes, as it does first under a copy,
        # may put the look off for as long as the quickest copy would take.
        self.patience = min(len(self) / _BYTES_A_SECOND, _MOST_PATIENCE)
        self._is_lost = self._is_blank = self._is_paged = self._awaits_use = False
        self._looks = 0
        _maps[id(self)] = self
        if os.name == "posix":  # Windows lets no one overwrite a mapped file
            _handle_bus_errors()

    @property
    def data(self) -> U8:
        """The map lasts as long as anything refers to this array."""
        return np.frombuffer(self, np.uint8)

    def expect_searches(self) -> None:
        """Huge pages spare page-table misses, but then each cold place costs 4 MB of reading.

        So a large file is read a page at a time until it proves busy, and always if it cannot fit.
        """
        memory = default_memory()
        self._awaits_use = len(self) <= memory
        if len(self) <= memory * _SMALL_SHARE:
            self.expect_heavy_use()
        else:
            self._read_by_page(True)

    def expect_heavy_use(self) -> None:
        if self._awaits_use:
            self._awaits_use = False
            self._read_by_page(False)
            self._advise("MADV_HUGEPAGE")

    def expect_scan(self) -> None:
        self.expect_heavy_use()
        self._read_by_page(False)

    def _read_by_page(self, is_paged: bool) -> None:
        self._is_paged = is_paged
        self._advise("MADV_RANDOM" if is_paged else "MADV_NORMAL")

    def _advise(self, advice: str) -> None:
        with suppress(AttributeError, OSError):  # not every system takes advice
            self.madvise(getattr(mmap, advice))

    def check_content(self, afresh: bool = False) -> None:
        def read_through() -> None:
            self.expect_heavy_use()
            was_paged = self._is_paged
            self._read_by_page(False)
            self._check(self.data)
            self._read_by_page(was_paged)

        check_once(self._descriptor, self.checksum, read_through, afresh)

    def check_unchanged(self, at_once: bool = False) -> None:
        now = perf_counter()  # before the look, after which this thread may wait any time to run
        if now < self.next_look and not at_once:
            return
        self._looks += 1
        if self._looks == _LOOKS_UNTIL_BUSY:
            self.expect_heavy_use()
        if not self._is_lost and (status := self._new_status()):
            try:
                self.check_content()  # it may only have been touched
                self._status = status
            except TallygramError:
                self._is_lost, self.next_look = True, 0.0
        # Nothing between the test and the store lets another thread run, or a loss be undone.
        self.next_look = 0.0 if self._is_lost else now + _SECONDS_BETWEEN_LOOKS
        if self._is_lost:
            raise TallygramError(
                f"{self._name} was overwritten or damaged while it was open; open it again. "
                "To replace a file that is in use, copy to another name and then rename"
            )

    def _new_status(self) -> os.stat_result | None:
        old, new = self._status, os.fstat(self._descriptor)
        is_same = (new.st_size, new.st_mtime_ns) == (old.st_size, old.st_mtime_ns)
        # Losing its name to a newer file changes this time, but not what we have mapped.
        return None if is_same and (new.st_ctime_ns == old.st_ctime_ns or not new.st_nlink) else new

    def _blank_if_changed(self, libc: ctypes.CDLL) -> bool:
        if self._is_blank or not self._new_status():
            return False
        self._is_lost, self.next_look = True, 0.0
        start, size = ctypes.c_void_p(self.data.ctypes.data), ctypes.c_size_t(len(self))
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_FIXED
        libc.mmap(start, size, mmap.PROT_READ, flags, -1, ctypes.c_int64(0))
        return True


def reads_map(method: _Method) -> _Method:
    """For a method of something with a `mapped` file. An overwritten file explains any error."""

    @wraps(method)
    def checked(owner: Any, *args: Any, **kwargs: Any) -> Any:
        owner.mapped.check_unchanged()
        try:
            return method(owner, *args, **kwargs)
        finally:
            owner.mapped.check_unchanged()

    return cast(_Method, checked)


@cache
def _handle_bus_errors() -> object:
    """Python's own handlers run between bytecodes, too late. Ours runs at the failed read, which
    is then tried again. Returns the handler, for the cache to keep alive.
    """
    libc, former = ctypes.CDLL(None), ctypes.create_string_buffer(512)
    blankings, retried = list[int](), dict[int, int]()

    @ctypes.CFUNCTYPE(None, ctypes.c_int)
    def handle(number: int) -> None:
        for mapped in filter(None, (reference() for reference in _maps.valuerefs())):
            if mapped._blank_if_changed(libc):
                blankings.append(id(mapped))
                mapped._is_blank = True
        # Another thread may have done the blanking. A second fault without one is not ours.
        if retried.get(threading.get_ident(), 0) == len(blankings):
            libc.sigaction(number, former, None)
            with suppress(OSError):
                os.kill(os.getpid(), number)
        retried[threading.get_ident()] = len(blankings)

    libc.sigaction(signal.SIGBUS, None, former)
    libc.signal(signal.SIGBUS, handle)
    return handle
