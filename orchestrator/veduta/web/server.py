"""Running the application until it is stopped."""

import contextlib
import html
import socket
import tempfile
import threading
import webbrowser
from collections.abc import Callable
from pathlib import Path

import uvicorn

from veduta.client import Veduta
from veduta.web.access import Access
from veduta.web.app import build_app
from veduta.web.service import Service
from veduta_schemas.errors import UnavailableError
from veduta_schemas.web import WebSettings

_GRACEFUL_SHUTDOWN_S = 10


def serve(
    veduta: Veduta,
    settings: WebSettings,
    host: str,
    port: int,
    announce: Callable[[str, str | None], None],
    open_browser: bool = False,
) -> None:
    """Call `announce` with the service's address once it listens. Port 0 takes any free port.

    If no token is configured, that address may edit, and a second one may only look. An address
    never holds a configured token, since it may end up in a log.
    """
    access = Access(settings, host, veduta.settings)
    has_editors = open_browser or bool(settings.edit_token) or not settings.token
    app = build_app(Service(veduta, settings, access, has_editors))
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=512)
    except OSError as error:
        cause = error.strerror.split(" (")[0] if error.strerror else error
        raise UnavailableError(f"cannot listen on {host}:{port}: {cause}; see --port") from None
    # asyncio sets this only on sockets that it made; without it each reply waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    name = "localhost" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    config = uvicorn.Config(
        app,
        log_config=None,
        log_level="warning",
        access_log=False,
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=_GRACEFUL_SHUTDOWN_S,
    )
    url = f"http://{name}:{listener.getsockname()[1]}/"
    with listener, contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as cleanup:
        viewing = url if settings.token else f"{url}?token={access.token}"
        if settings.token or settings.edit_token:
            announce(viewing, None)
        else:
            announce(f"{url}?token={access.edit_token}", viewing)
        if open_browser:
            folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="veduta-"))
            _open_privately(f"{url}?token={access.single_use_token()}", Path(folder))
        uvicorn.Server(config).run([listener])


def _open_privately(url: str, private_folder: Path) -> None:
    """Open a file that redirects to `url`, since every account can read a command line."""
    page = private_folder / "open.html"
    page.write_text(
        f'<!doctype html><meta http-equiv="refresh" content="0;url={html.escape(url)}">'
    )
    threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()
