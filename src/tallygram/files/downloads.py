"""Reads a file over HTTP as a stream that picks up where it was when the connection drops."""

import io
from functools import cache
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from urllib3 import Retry
from urllib3.exceptions import HTTPError, MaxRetryError

# About a minute in all. Any progress starts it again.
RETRY = Retry(7, backoff_factor=0.5, status_forcelist=(408, 429, 500, 502, 503, 504))
_FAULTS = dict.fromkeys((401, 403), PermissionError) | dict.fromkeys((404, 410), FileNotFoundError)


@cache
def _session(retry: Retry) -> requests.Session:
    session = requests.Session()
    session.headers["Accept-Encoding"] = "identity"  # so that ranges count the file's own bytes
    for scheme in "http://", "https://":
        session.mount(scheme, HTTPAdapter(max_retries=retry))
    return session


def _request(method: str, url: str, start: int = 0) -> requests.Response:
    headers = {"Range": f"bytes={start}-"} if start else {}
    try:
        response = _session(RETRY).request(method, url, headers=headers, stream=True, timeout=60)
    except requests.RequestException as error:
        raise ConnectionError(f"could not download {url} ({error})") from None
    if response.ok or response.status_code == requests.codes.range_not_satisfiable:
        return response
    response.close()
    if method == "HEAD" and response.status_code in (405, 501):
        return _request("GET", url)
    fault = _FAULTS.get(response.status_code, ConnectionError)
    raise fault(f"could not download {url} (HTTP {response.status_code}, {response.reason})")


def size_of(url: str) -> int:
    with _request("HEAD", url) as response:
        return int(response.headers.get("Content-Length", 0))


class Download(io.RawIOBase):
    def __init__(self, url: str) -> None:
        self._url, self._position = url, 0
        self._response: Any = None
        self._received = 0  # where in the file the response has got to

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        offset += size_of(self._url) if whence == io.SEEK_END else (0, self._position)[whence]
        if offset != self._position:
            self.close()
            self._position = max(offset, 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        retry = RETRY
        while True:
            if self._response is None:
                self._response = _request("GET", self._url, self._position)
                # A server may ignore the range, and start again.
                self._received = 0 if self._response.status_code == 200 else self._position
            if not self._response.ok:  # the range starts at the file's end
                return 0
            unwanted = self._position - self._received
            try:
                size = self._response.raw.readinto(memoryview(buffer)[: unwanted or None])
            except HTTPError as error:
                self.close()
                try:
                    retry = retry.increment("GET", self._url, error=error)
                except MaxRetryError:
                    raise ConnectionError(f"could not download {self._url} ({error})") from None
                retry.sleep()
                continue
            self._received += size
            if not (unwanted and size):
                self._position += size
                return size

    def close(self) -> None:
        """A later read connects again."""
        if self._response is not None:
            self._response.close()
            self._response = None
