"""Checks who is asking before any route runs, and tells browsers what the page may do."""

import hmac
import re
import socket
from functools import lru_cache

from fastapi import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tallygram.errors import collecting_warnings
from tallygram.service.reference import SCRIPT_HASH
from tallygram.service.replies import refusal
from tallygram.service.settings import Settings, address_of, is_loopback

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([^:\[\]]+))(?::\d*)?")
# All else is the page's own files, which must load before it can ask for a token.
_DATA_PATHS = ("/api/", "/ngrams/", "/metrics")
_POLICY = (
    b"default-src 'self'; script-src 'self' '%s'; img-src 'self' data:; "
    b"base-uri 'none'; frame-ancestors 'none'" % SCRIPT_HASH
)
_BROWSER_RULES = [
    (b"content-security-policy", _POLICY),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-cache"),
]


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._token = settings.token.encode() if settings.token else None
        self._is_public = not is_loopback(settings.host)
        own_names = [settings.host, socket.gethostname()] if self._is_public else []
        self._names = {name.lower() for name in [*settings.allowed_hosts, *own_names]}
        self._is_our_host = lru_cache(64)(self._names_us)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_rules(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_BROWSER_RULES]
            await send(message)

        refused = self._refusal(scope) if scope["type"] == "http" else None
        with collecting_warnings():  # for this request's reply
            await (refused or self._app)(scope, receive, send_with_rules)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = dict(scope["headers"])
        if not self._is_our_host(headers.get(b"host", b"")):
            reason = "the Host header does not name this service; its owner can use --allow-host"
            return refusal(400, reason)
        if not scope["path"].startswith(_DATA_PATHS):
            return None
        is_link = scope["method"] == "GET" and headers.get(b"sec-fetch-dest") == b"document"
        if headers.get(b"sec-fetch-site") == b"cross-site" and not is_link:
            return refusal(403, "pages of other sites may not call this service")
        if self._token is not None:
            scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer" or not hmac.compare_digest(given, self._token):
                reason = "send the service's token, as the header Authorization: Bearer TOKEN"
                return refusal(401, reason, {"WWW-Authenticate": "Bearer"})
        return None

    def _names_us(self, header: bytes) -> bool:
        """Another site can point its own name at this address, and so read replies as its own."""
        if not (match := _HOST.fullmatch(header.decode("latin-1").lower())):
            return False
        host = match[1] or match[2]
        is_plain_address = self._is_public and address_of(host) is not None
        return is_loopback(host) or is_plain_address or host in self._names
