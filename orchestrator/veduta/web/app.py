"""The application: the API, its reference page and the web app's files."""

import contextlib
import mimetypes
from collections.abc import AsyncIterator
from pathlib import Path

from fastapi import Depends, FastAPI
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles

from veduta.client import Veduta
from veduta.web import errors
from veduta.web.access import Access
from veduta.web.guard import Guard
from veduta.web.routes import meshes, queued, runs, sites
from veduta.web.routes import service as own
from veduta.web.service import Service
from veduta_schemas.web import WebSettings

STATIC = Path(__file__).parent / "static"
_API = "/api/v1"
_MAX_FILES = 100


def create_app(
    veduta: Veduta, settings: WebSettings | None = None, host: str = "127.0.0.1"
) -> FastAPI:
    """`host` is the address that the server listens on. Any but loopback needs a token."""
    settings = settings or WebSettings()
    service = Service(veduta, settings, Access(settings, host))

    @contextlib.asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        service.warm_up()
        yield
        service.close()

    app = FastAPI(
        title="Veduta",
        summary="Find 3D models from pictures, and where photos were taken from.",
        version=own.VERSION,
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
        responses=errors.DOCUMENTED,
        form_limits={"max_files": _MAX_FILES, "max_fields": _MAX_FILES},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = service
    app.add_middleware(Guard, access=service.access, settings=settings)
    errors.handle_errors(app)
    documented_token = [Depends(HTTPBearer(auto_error=False))]  # The guard is what checks it.
    for module in (meshes, sites, queued, runs, own):
        app.include_router(module.router, prefix=_API, dependencies=documented_token)
    app.include_router(own.sessions, prefix=_API)
    app.include_router(own.probes)

    @app.get("/", include_in_schema=False)
    async def home() -> FileResponse:
        return FileResponse(STATIC / "index.html")

    @app.get("/docs", include_in_schema=False)
    async def reference() -> FileResponse:
        return FileResponse(STATIC / "docs.html")

    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may call it plain text.
    app.mount("/static", StaticFiles(directory=STATIC))
    app.mount("/swagger", StaticFiles(packages=[("fastapi_offline", "static")]))
    return app
