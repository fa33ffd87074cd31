"""Running the application until it is stopped."""

import contextlib
import socket
from collections.abc import Callable

import uvicorn

from veduta.client import Veduta
from veduta.web.app import create_app
from veduta_schemas.errors import UnavailableError
from veduta_schemas.web import WebSettings

_LAST_REQUESTS_S = 10


def serve(
    veduta: Veduta, settings: WebSettings, host: str, port: int, announce: Callable[[str], None]
) -> None:
    """Call `announce` with the service's URL once it listens. Port 0 takes any that is free."""
    app = create_app(veduta, settings, host)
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
        access_log=False,
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=_LAST_REQUESTS_S,
    )
    with listener, contextlib.suppress(KeyboardInterrupt):
        announce(f"http://{name}:{listener.getsockname()[1]}/")
        uvicorn.Server(config).run([listener])
