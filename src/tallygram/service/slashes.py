"""Redirects a route's path with a trailing slash to the path without it."""

from urllib.parse import quote

from fastapi import APIRouter
from fastapi.responses import RedirectResponse
from starlette.routing import Match
from starlette.types import Receive, Scope, Send


def redirect_slashes(router: APIRouter) -> None:
    """Starlette's own redirect is absolute, and so loses a proxy's prefix and scheme."""

    async def unmatched(scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"].removesuffix("/")
        bare = {**scope, "path": path}
        if path == scope["path"] or all(
            route.matches(bare)[0] is Match.NONE for route in router.routes
        ):
            return await router.not_found(scope, receive, send)
        target = "../" + quote(path.rpartition("/")[2])
        query = scope["query_string"].decode("latin-1")
        await RedirectResponse(f"{target}?{query}" if query else target)(scope, receive, send)

    router.redirect_slashes, router.default = False, unmatched
