"""Reads a file over HTTP as a stream that picks up where it was when the connection drops."""

import http.client
import io
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from typing import Any, TypeVar

_Result = TypeVar("_Result")
# Seconds before each new try. Any progress starts the list again.
PAUSES = (0, 0.1, 0.5, 2, 5, 15, 30)
_TIMEOUT = 60
_ABSENT = (403, 404, 410)  # a bucket that cannot be listed answers 403 for a missing key


def _retried(url: str, attempt: Callable[[], _Result]) -> _Result:
    for pause in PAUSES:
        time.sleep(pause)
        try:
            return attempt()
        except urllib.error.HTTPError as error:
            error.close()
            if error.code in _ABSENT:
                raise FileNotFoundError(f"{url}: {error}") from None
            fault: Exception = error
        except (OSError, http.client.HTTPException) as error:
            fault = error
    raise ConnectionError(
        f"could not download {url} ({fault}); run the same command again to carry on"
    )


def size_of(url: str) -> int | None:
    """None if the server has no such file."""

    def ask() -> int:
        try:
            response = urllib.request.urlopen(
                urllib.request.Request(url, method="HEAD"), None, _TIMEOUT
            )
        except urllib.error.HTTPError as error:
            if error.code not in (405, 501):
                raise
            response = urllib.request.urlopen(url, None, _TIMEOUT)
        with response:
            return int(response.headers.get("Content-Length", 0))

    try:
        return _retried(url, ask)
    except FileNotFoundError:
        return None


class Download(io.RawIOBase):
    def __init__(self, url: str) -> None:
        self._url, self._position = url, 0
        self._size: int | None = None
        self._response: Any = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_END and self._size is None:
            self._size = size_of(self._url)
        position = offset + (0, self._position, self._size or 0)[whence]
        if position != self._position:
            self._disconnect()
            self._position = max(position, 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._size is not None and self._position >= self._size:
            return 0
        size = _retried(self._url, lambda: self._read_once(buffer))
        self._position += size
        return size

    def _read_once(self, buffer: Any) -> int:
        try:
            self._response = self._response or self._connect()
            size = self._response.readinto(buffer)
            if size == 0 and self._position < (self._size or 0):
                raise ConnectionError("the connection closed early")
        except BaseException:
            self._disconnect()
            raise
        return size

    def _connect(self) -> Any:
        headers = {"Range": f"bytes={self._position}-"} if self._position else {}
        request = urllib.request.Request(self._url, headers=headers)
        self._response = response = urllib.request.urlopen(request, None, _TIMEOUT)
        start = self._position if response.status == http.client.PARTIAL_CONTENT else 0
        if response.length is not None:
            self._size = start + response.length
        while start < self._position:  # the server ignored the range
            skipped = len(response.read(min(self._position - start, 1 << 20)))
            if skipped == 0:
                raise ConnectionError("the connection closed early")
            start += skipped
        return response

    def _disconnect(self) -> None:
        if self._response is not None:
            self._response.close()
            self._response = None

    def close(self) -> None:
        self._disconnect()
        super().close()
