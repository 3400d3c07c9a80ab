"""Puts the routes, the page and the guard together into the application that a worker runs."""

import gc
import mimetypes
import os
from contextlib import suppress
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from starlette.types import ASGIApp

from tallygram import __version__
from tallygram.errors import TallygramError, collecting_warnings
from tallygram.service import messages, reference
from tallygram.service.about_routes import add_about_routes
from tallygram.service.catalog import Catalog
from tallygram.service.concordance_routes import add_concordance_routes
from tallygram.service.follower import following_catalog
from tallygram.service.guard import Guard
from tallygram.service.hangups import ignore_hangups
from tallygram.service.lanes import Errand
from tallygram.service.meter import Meter
from tallygram.service.model_routes import add_model_routes
from tallygram.service.replies import refusal
from tallygram.service.results import Refusal
from tallygram.service.settings import ENVIRONMENT_VARIABLE, Settings
from tallygram.service.slashes import redirect_slashes
from tallygram.service.store_routes import add_store_routes
from tallygram.service.trend_routes import add_trend_routes
from tallygram.service.visits import OneVersionRoute, UnreadableError
from tallygram.text.patterns import escaped

_PAGE = Path(__file__).with_name("page")
_MOST_REASONS = 3
_OVERWRITTEN = " was overwritten or damaged while it was open; "


def worker_app() -> ASGIApp:
    ignore_hangups()
    settings = Settings.model_validate_json(os.environ[ENVIRONMENT_VARIABLE])
    with collecting_warnings():  # the starting process has shown those that matter
        catalog = following_catalog(settings.scratch)
        _load_concordance_kernels(catalog)
        catalog.described(Errand())  # the groups of a large store may outlast the time limit
    app = Meter(Guard(_application(catalog, settings), settings))
    gc.freeze()  # else each full collection stalls requests to walk the libraries' objects
    return app


def _load_concordance_kernels(catalog: Catalog) -> None:
    """So that no request spends its time limit on compiling."""
    for store in catalog.stores.values():
        with suppress(TallygramError):  # it has no index, or a damaged one, which requests report
            for line in store.concordance("*", 1):
                store.concordance(f"{escaped(' '.join(line[-2:]))} *", 1, sort="R1")


def _application(catalog: Catalog, settings: Settings) -> FastAPI:
    app = FastAPIOffline(
        title="tallygram",
        version=__version__,
        description="Look up n-gram counts, and score, predict and generate text.",
        servers=[{"url": "."}],
        static_url=f"/{reference.FILES}",
        docs_url=None,
        redoc_url=None,
        responses={"4XX": {"model": Refusal, "description": "Refused"}},
    )
    app.router.route_class = OneVersionRoute
    redirect_slashes(app.router)
    for add_routes in (
        add_model_routes,
        add_store_routes,
        add_concordance_routes,
        add_trend_routes,
        add_about_routes,
    ):
        add_routes(app.router, catalog, settings.timeout)

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(_PAGE / "index.html")

    @app.exception_handler(TallygramError)
    async def bad_input(_request: Request, error: TallygramError) -> Response:
        if _OVERWRITTEN in str(error):  # no fault of the request's
            reason = "a served file was overwritten in place; try again once it is whole"
            return refusal(503, reason)
        status = 503 if isinstance(error, UnreadableError) else 400
        return refusal(status, messages.for_caller(catalog.without_paths(str(error))))

    @app.exception_handler(RequestValidationError)
    async def bad_form(_request: Request, error: RequestValidationError) -> Response:
        return refusal(422, "; ".join(map(messages.of_problem, error.errors()[:_MOST_REASONS])))

    # Windows' registry may call scripts plain text, which browsers refuse to run as modules.
    mimetypes.add_type("text/javascript", ".js")
    app.mount("/page", StaticFiles(directory=_PAGE))
    reference.add_reference(app, has_token=settings.token is not None)
    return app
