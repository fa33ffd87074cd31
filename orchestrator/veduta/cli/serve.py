"""The command that serves the web app and the HTTP API."""

import contextlib
import logging
from typing import Annotated

from typer import Option, Typer

from veduta.cli import options
from veduta.cli.output import note
from veduta_schemas.errors import UnavailableError

commands = Typer()


@commands.command()
def serve(
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but loopback needs VEDUTA_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any that is free.")] = 8000,
    allow_host: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A further name to answer to. [env: VEDUTA_ALLOWED_HOSTS]"),
    ] = None,
    tiles: Annotated[
        str | None,
        Option(metavar="URL", help="Map tiles, with {z}, {x} and {y}. [env: VEDUTA_TILES]"),
    ] = None,
    tiles_credit: Annotated[
        str | None, Option(metavar="TEXT", help="Whose they are. [env: VEDUTA_TILES_CREDIT]")
    ] = None,
    open_browser: Annotated[bool, Option("--open", help="Open the app in a browser.")] = False,
    store: options.Store = None,
    broker: options.Broker = None,
) -> None:
    """Serve the web app and the HTTP API until stopped."""
    from veduta.web import server
    from veduta_schemas.record import checked
    from veduta_schemas.web import WebSettings

    def announce(url: str, viewing_url: str | None) -> None:
        viewing = f"\nTo look without making changes: {viewing_url}" if viewing_url else ""
        note(f"Serving {url} (the API's reference is at /docs). Ctrl-C stops it.{viewing}")

    given = {"allowed_hosts": ",".join(allow_host or ()), "tiles": tiles}
    given |= {"tiles_credit": tiles_credit}
    settings = checked(WebSettings, {name: value for name, value in given.items() if value})
    logging.basicConfig(format="%(asctime)s %(message)s", force=True)  # With tracebacks.
    veduta = options.connect(store, broker)
    with contextlib.suppress(UnavailableError):  # `/readyz` reports a store that is down.
        veduta.require_store()
    server.serve(veduta, settings, host, port, announce, open_browser)
