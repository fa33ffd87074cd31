"""The application: the API, its reference page and the web app's files."""

import contextlib
import functools
import logging
import mimetypes
import warnings
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.responses import FileResponse, RedirectResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from pydantic.warnings import UnsupportedFieldAttributeWarning

from veduta import __version__
from veduta.client import Veduta
from veduta.web import errors
from veduta.web.access import Access
from veduta.web.guard import Guard
from veduta.web.reference import describe_forms
from veduta.web.request_log import RequestLog
from veduta.web.routes import (
    annotations,
    corrections,
    duplicates,
    library,
    meshes,
    model_files,
    model_lists,
    photos,
    queued,
    runs,
    sites,
)
from veduta.web.routes import service as own
from veduta.web.service import Service
from veduta.web.share import LEAFLET
from veduta_schemas.web import WebSettings

log = logging.getLogger(__name__)
STATIC = Path(__file__).parent / "static"
_API = "/api/v1"
_MAX_FILES = 100


def create_app(
    veduta: Veduta, settings: WebSettings | None = None, host: str = "127.0.0.1"
) -> FastAPI:
    """Return the ASGI application, for a server that listens on `host`.

    Any address but loopback needs a token in `settings` or in `VEDUTA_TOKEN`. On loopback, a
    missing token is generated and logged. `app.state.token` holds the one in use.
    """
    settings = settings or WebSettings()
    access = Access(settings, host, veduta.settings)
    if not settings.token:
        log.warning("VEDUTA_TOKEN is not set, so this process's token is %s", access.token)
    return build_app(Service(veduta, settings, access, has_editors=bool(settings.edit_token)))


def build_app(service: Service) -> FastAPI:
    @contextlib.asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        service.start()
        yield
        service.close()

    app = FastAPI(
        title="Veduta",
        summary="Find 3D models from pictures, and where photos were taken from.",
        version=__version__,
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
        responses=errors.DOCUMENTED,
        form_limits={"max_files": _MAX_FILES, "max_fields": _MAX_FILES},
        generate_unique_id_function=lambda route: route.name,
    )
    # FastAPI silences this while it reads a route, but records build their validators later.
    warnings.filterwarnings("ignore", "The 'alias' attribute", UnsupportedFieldAttributeWarning)
    app.state.service = service
    app.state.token = service.access.token
    app.add_middleware(Guard, access=service.access, settings=service.settings)
    app.add_middleware(RequestLog, metrics=service.metrics)
    errors.handle_errors(app)
    documented_token = [Depends(HTTPBearer(auto_error=False))]  # The guard is what checks it.
    for module in (
        *(meshes, model_lists, model_files, duplicates, annotations),
        *(photos, sites, corrections),
        *(queued, library, runs, own),
    ):
        app.include_router(module.router, prefix=_API, dependencies=documented_token)
    app.include_router(own.sessions, prefix=_API)
    app.include_router(own.probes)

    def page(request: Request, file: str, address: str) -> Response:
        """Exchange `?token=` for a cookie. The redirect takes it out of the address bar."""
        if (token := request.query_params.get("token")) is None:
            return FileResponse(STATIC / file)
        reply = RedirectResponse(address, 303, {"Cache-Control": "no-store"})
        service.access.sign_in(request, reply, token)
        return reply

    @app.get("/", include_in_schema=False)
    async def home(request: Request) -> Response:
        return page(request, "index.html", "./")

    @app.get("/docs", include_in_schema=False)
    async def reference(request: Request) -> Response:
        return page(request, "docs.html", "docs")

    generate = app.openapi

    @functools.cache
    def openapi() -> dict[str, Any]:
        describe_forms(document := generate())
        return document

    app.openapi = openapi  # type: ignore[method-assign]
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may call it plain text.
    app.mount("/static", StaticFiles(directory=STATIC))
    app.mount("/leaflet", StaticFiles(packages=[LEAFLET]))
    app.mount("/swagger", StaticFiles(packages=[("fastapi_offline", "static")]))
    return app
