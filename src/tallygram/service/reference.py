"""The page at /docs: Swagger UI on the OpenAPI document, with its files served from here."""

import base64
import hashlib
import re
from functools import cache
from typing import Any

from fastapi import FastAPI, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse

FILES = "swagger"
# The addresses are relative, so that the page also works under a proxy's prefix.
_HTML = bytes(
    get_swagger_ui_html(
        openapi_url="openapi.json",
        title="API · tallygram",
        swagger_js_url=f"{FILES}/swagger-ui-bundle.js",
        swagger_css_url=f"{FILES}/swagger-ui.css",
        swagger_favicon_url="page/icon.svg",
        swagger_ui_parameters={"tryItOutEnabled": True},
    ).body
)
(_SCRIPT,) = re.findall(rb"(?s)<script>(.*?)</script>", _HTML)
# By this, the content security policy allows the page's one inline script and no other.
SCRIPT_HASH = b"sha256-" + base64.b64encode(hashlib.sha256(_SCRIPT).digest())


def add_reference(app: FastAPI, has_token: bool) -> None:
    """Comes after all other routes."""

    @app.get("/docs", include_in_schema=False)
    async def reference() -> Response:
        return HTMLResponse(_HTML)

    describe = app.openapi
    app.openapi = cache(lambda: _completed(describe(), has_token))  # type: ignore[method-assign]


def _completed(document: dict[str, Any], has_token: bool) -> dict[str, Any]:
    for route in (route for methods in document["paths"].values() for route in methods.values()):
        for parameter in route.get("parameters", ()):
            if examples := parameter["schema"].get("examples"):
                parameter["example"] = examples[0]  # the only one that Swagger UI fills in
    if has_token:  # the guard checks it, so no route declares it
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}]
    return document
