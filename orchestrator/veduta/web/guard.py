"""What every request passes before its body is read, and the headers of every reply."""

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
_OPEN = (*_PAGES, "/healthz", "/readyz", "/openapi.json", "/api/v1/session")
_OPEN_FOLDERS = ("/static/", "/swagger/")
"""These hold the program's own files, and nothing from the store."""
_MAX_OPEN_BYTES = 4096


class Guard:
    def __init__(self, app: ASGIApp, access: Access, settings: WebSettings) -> None:
        self._app = app
        self._access = access
        self._most_bytes = settings.max_upload_bytes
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
        is_open = path in _OPEN or path.startswith(_OPEN_FOLDERS)
        most, received = _MAX_OPEN_BYTES if is_open else self._most_bytes, 0
        stated = request.headers.get("content-length", "")

        async def receive_bounded() -> Message:
            nonlocal received
            _check_size(int(stated) if stated.isdecimal() else 0, most)
            message = await receive()
            received += len(message.get("body", b""))
            _check_size(received, most)
            return message

        async def send_marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in self._headers.items():
                    headers.setdefault(name, value)
            await send(message)

        answer = self._refusal(request, path, is_open) or self._app
        await answer(scope, receive_bounded, send_marked)

    def _refusal(self, request: HTTPConnection, path: str, is_open: bool) -> Response | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if not self._access.allows_host(host):
            hint = "`veduta serve --allow-host NAME` adds a name"
            return failure("forbidden", f"this service does not answer to {host}; {hint}")
        foreign = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if (foreign and path not in _PAGES) or (
            origin is not None and not self._access.allows_origin(origin, host)
        ):
            return failure("forbidden", "pages of other sites may not use this service")
        if not (is_open or self._access.is_authenticated(request)):
            return failure("unauthorized", "send the token as `Authorization: Bearer TOKEN`")
        return None


def _check_size(size: int, most: int) -> None:
    if size > most:
        raise HTTPException(
            413, f"the upload is past the limit of {most:,} bytes; see VEDUTA_MAX_UPLOAD_BYTES"
        )
