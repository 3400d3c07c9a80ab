"""Routes that take a JSON body of limited size."""

from collections.abc import Callable, Coroutine
from typing import Any, get_type_hints

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import ValidationError

from tallygram.service.limits import LIMITS
from tallygram.service.visits import from_one_version


class BodyRoute(APIRoute):
    """For an endpoint whose one parameter is `body`.

    It is validated straight from the bytes. FastAPI's general way costs more than scoring does.
    """

    @classmethod
    def add(cls, router: APIRouter, path: str, endpoint: Callable[..., Any], result: type) -> None:
        router.add_api_route(
            path, endpoint, methods=["POST"], response_model=result, route_class_override=cls
        )

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        endpoint, schema = self.endpoint, get_type_hints(self.endpoint)["body"]

        async def handle(request: Request) -> Response:
            try:
                body = schema.model_validate_json(await _read(request))
            except ValidationError as error:
                raise RequestValidationError(error.errors(include_input=False)) from None
            return await from_one_version(endpoint, body)

        return handle


async def _read(request: Request) -> bytearray:
    _check_size(int(request.headers.get("content-length", 0)))
    body, has_more = bytearray(), True
    while has_more:
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise HTTPException(400, "the body was cut short")
        body += message.get("body", b"")
        _check_size(len(body))  # a chunked body states no length
        has_more = message.get("more_body", False)
    return body


def _check_size(size: int) -> None:
    if size > LIMITS.body_bytes:
        raise HTTPException(413, f"a body may have {LIMITS.body_bytes:,} bytes; send it in parts")
