"""Sends one request to the service, and turns whatever goes wrong into an error that says why."""

import json
import os
import re
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import requests
from requests.adapters import HTTPAdapter
from urllib3 import Retry

from tallygram.errors import TallygramError
from tallygram.text.strings import not_text

_UNAVAILABLE = (429, 502, 503, 504)
# No route changes anything, so a POST may be sent again too.
_RETRY = Retry(
    2,
    backoff_factor=0.5,
    allowed_methods=None,
    status_forcelist=_UNAVAILABLE,
    raise_on_status=False,
    respect_retry_after_header=False,  # a proxy may ask for hours
)
_SECONDS_TO_CONNECT = 5
# Servers and proxies refuse longer ones, each at its own length and in its own words.
_SAFE_URL_CHARACTERS = 8_000
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))


class Answer(NamedTuple):
    content: dict[str, Any]
    version: str | None  # of the data, if the service says


def as_json(value: Any) -> bytes:
    try:
        return _ENCODER.encode(value).encode()
    except UnicodeEncodeError as error:
        raise not_text(error) from None


class Connection:
    def __init__(self, url: str, token: str | None, timeout: float) -> None:
        if not isinstance(url, str) or not re.match(r"(?i)https?://[^/?#]", url):
            raise TallygramError(f"expected an address such as http://127.0.0.1:8000, not {url!r}")
        if token is not None and not (isinstance(token, str) and re.fullmatch(r"[!-~]+", token)):
            raise TallygramError("a token has only ASCII letters, digits and punctuation")
        if not timeout > 0:
            raise TallygramError(f"timeout must be a number of seconds above 0, not {timeout}")
        # An address that is copied from the page ends with its view.
        self._base = re.split("[?#]", url)[0].rstrip("/")
        self.url = re.sub(r"//[^/]*@", "//", self._base, count=1)  # without a proxy's password
        self._token, self._timeout = token, timeout
        self._sessions: dict[int, requests.Session] | None = {}

    def get(self, route: str, query: Mapping[str, Any]) -> Answer:
        as_json(query)  # refuses what is not Unicode
        return self._send("GET", route, params=query)

    def post(self, route: str, body: Mapping[str, Any]) -> Answer:
        return self._send("POST", route, data=as_json(body))

    def close(self) -> None:
        sessions, self._sessions = self._sessions or {}, None
        for session in sessions.values():
            session.close()

    def _session(self) -> requests.Session:
        """One for each process: after a fork, two would read each other's replies."""
        if (sessions := self._sessions) is None:
            raise TallygramError("the client is closed")
        if os.getpid() not in sessions:
            session = requests.Session()
            session.headers["Content-Type"] = "application/json"
            if self._token:  # as a plain header, it would give way to ~/.netrc
                session.auth = partial(_with_token, self._token)
            for scheme in "http://", "https://":
                session.mount(scheme, HTTPAdapter(max_retries=_RETRY))
            sessions.setdefault(os.getpid(), session)
        return sessions[os.getpid()]

    def _send(self, method: str, route: str, **content: Any) -> Answer:
        send, waits = (
            self._session().request,
            (min(_SECONDS_TO_CONNECT, self._timeout), self._timeout),
        )
        try:
            # A redirect would turn a POST into a GET, and may lead to another host.
            reply = send(
                method, f"{self._base}/api/{route}", timeout=waits, allow_redirects=False, **content
            )
        except requests.exceptions.InvalidURL:
            raise TallygramError(f"{self.url} is not a valid address") from None
        except requests.RequestException as error:
            raise ConnectionError(f"no answer from {self.url} ({_first_cause(error)})") from None
        try:
            parsed = json.loads(reply.content)
        except ValueError:
            parsed = None
        parsed = parsed if isinstance(parsed, dict) else {}
        if reply.status_code != 200 or ("limits" if route == "info" else "results") not in parsed:
            raise self._failure(reply, parsed.get("detail"), route)
        return Answer(parsed, reply.headers.get("X-Data-Version"))

    def _failure(self, reply: requests.Response, detail: object, route: str) -> Exception:
        status, said = reply.status_code, detail or f"HTTP {reply.status_code}, {reply.reason}"
        if status in _UNAVAILABLE or status >= 500:
            return ConnectionError(f"{self.url} cannot answer now: {said}")
        if status == 401:
            problem = "refused the token" if self._token else "needs a token"
            return TallygramError(f"{self.url} {problem}; give its own, as connect(url, token=...)")
        if reply.is_redirect:
            target = reply.headers["Location"].partition("/api/")[0]
            return TallygramError(f"{self.url} redirects to {target}; connect to that instead")
        if route == "info" and status in (200, 404):
            return TallygramError(
                f"there is no tallygram service at {self.url}; give the address of its page"
            )
        if not detail and len(reply.url) > _SAFE_URL_CHARACTERS:
            return TallygramError(f"the request is too long for the service ({said}); ask for less")
        return TallygramError(str(detail or f"{self.url} gave no results ({said})"))


def _with_token(token: str, request: Any) -> Any:
    request.headers["Authorization"] = f"Bearer {token}"
    return request


def _first_cause(error: BaseException) -> object:
    """Such as "Connection refused", without the layers that `requests` wraps it in."""
    while cause := error.__cause__ or error.__context__:
        if not isinstance(cause, OSError) and not type(cause).__module__.startswith("urllib3"):
            break
        error = cause
    return getattr(error, "strerror", None) or error
