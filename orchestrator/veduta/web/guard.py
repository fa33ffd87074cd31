"""Middleware: host, origin, token and size checks on requests, and security headers on replies."""

from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.routing import get_route_path
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from veduta.web.access import Access
from veduta.web.errors import failure
from veduta_schemas.web import WebSettings

_PAGES = ("/", "/docs")
_PUBLIC_PATHS = (*_PAGES, "/healthz", "/readyz", "/openapi.json", "/api/v1/session")
_PUBLIC_FOLDERS = ("/static/", "/swagger/", "/leaflet/")
"""These hold the program's own files, and nothing from the store."""
_MAX_PUBLIC_BYTES = 4096


class Guard:
    def __init__(self, app: ASGIApp, access: Access, settings: WebSettings) -> None:
        self._app = app
        self._access = access
        self._max_bytes = settings.max_upload_bytes
        tiles = urlsplit(settings.tiles or "")
        images = f"'self' blob: data: {f'{tiles.scheme}://{tiles.netloc}' if tiles.netloc else ''}"
        self._headers = {
            "Content-Security-Policy": f"default-src 'self'; img-src {images.strip()}; "
            "base-uri 'none'; form-action 'self'; frame-ancestors 'none'; object-src 'none'",
            "Cross-Origin-Resource-Policy": "same-origin",
            "Referrer-Policy": "strict-origin",
            "X-Content-Type-Options": "nosniff",
            "Cache-Control": "no-cache",
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request, path = HTTPConnection(scope), get_route_path(scope)
        is_public = path in _PUBLIC_PATHS or path.startswith(_PUBLIC_FOLDERS)
        limit = _MAX_PUBLIC_BYTES if is_public else self._max_bytes
        allow_body(request, limit, "VEDUTA_MAX_UPLOAD_BYTES")
        received = 0

        async def receive_bounded() -> Message:
            nonlocal received
            _check_size(declared_size(request), *request.state.body_limit)
            message = await receive()
            received += len(message.get("body", b""))
            _check_size(received, *request.state.body_limit)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in self._headers.items():
                    headers.setdefault(name, value)
            await send(message)

        answer = self._refusal(request, path, is_public) or self._app
        await answer(scope, receive_bounded, send_with_headers)

    def _refusal(self, request: HTTPConnection, path: str, is_public: bool) -> Response | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if not self._access.allows_host(host):
            hint = "`veduta serve --allow-host NAME` adds a name"
            return failure("forbidden", f"this service does not answer to {host}; {hint}")
        cross_site = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if (cross_site and path not in _PAGES) or (
            origin is not None and not self._access.allows_origin(origin, host)
        ):
            return failure("forbidden", "pages of other sites may not use this service")
        if not (is_public or self._access.session(request).signed_in):
            is_browser = "sec-fetch-site" in request.headers or request.cookies
            hint = "sign in" if is_browser else "send it as `Authorization: Bearer TOKEN`"
            return failure("unauthorized", f"this needs a valid token; {hint}")
        return None


def allow_body(request: HTTPConnection, limit: int, setting: str) -> None:
    """Set how many bytes a request may send. A route that streams its body may allow more."""
    request.state.body_limit = limit, setting


def declared_size(request: HTTPConnection) -> int:
    """Return the size of a request's body, or 0 if it comes in chunks."""
    declared = request.headers.get("content-length", "")
    return int(declared) if declared.isdecimal() else 0


def _check_size(size: int, limit: int, setting: str) -> None:
    if size > limit:
        raise HTTPException(413, f"the upload is past the limit of {limit:,} bytes; see {setting}")
