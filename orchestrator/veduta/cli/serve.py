"""The command that serves the web app and the HTTP API."""

import contextlib
import logging
import os
import sys
from typing import Annotated

from typer import Option, Typer

from veduta.cli import options
from veduta.cli.output import note
from veduta_schemas.errors import NotFoundError, UnavailableError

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
    root: Annotated[
        list[str] | None,
        Option(
            metavar="FOLDER",
            help="Folders can be added under this one. [env: VEDUTA_ROOTS; on loopback: home]",
        ),
    ] = None,
    tiles: Annotated[
        str | None,
        Option(metavar="URL", help="Map tiles, with {z}, {x} and {y}. [env: VEDUTA_TILES]"),
    ] = None,
    tiles_credit: Annotated[
        str | None, Option(metavar="TEXT", help="Whose they are. [env: VEDUTA_TILES_CREDIT]")
    ] = None,
    open_browser: Annotated[
        bool, Option("--open", help="Open the app in a browser, and make the store if it is new.")
    ] = False,
    store: options.Store = None,
    broker: options.Broker = None,
) -> None:
    """Serve the web app and the HTTP API, and run the schedules, until stopped."""
    from veduta.web import server
    from veduta_schemas.record import checked, shown
    from veduta_schemas.web import WebSettings
    from veduta_workers.execution.logs import log_as_json

    def announce(url: str, viewing_url: str | None) -> None:
        viewing = [f"To look without making changes: {viewing_url}"] if viewing_url else []
        note(f"Serving {url} (the API's reference is at /docs). Ctrl-C stops it.", *viewing)

    given = {"allowed_hosts": ",".join(allow_host or ()), "tiles": tiles}
    given |= {"tiles_credit": tiles_credit, "roots": os.pathsep.join(root or ())}
    settings = checked(WebSettings, {name: value for name, value in given.items() if value})
    log_as_json()
    if sys.stderr.isatty():  # The app's polling would scroll the address out of sight.
        logging.getLogger("veduta.requests").addFilter(_is_notable)
    veduta = options.connect(store, broker)
    with contextlib.suppress(UnavailableError):  # `/readyz` reports a store that is down.
        try:
            veduta.require_store()
        except NotFoundError:
            if not open_browser:  # A service's store is more likely mistyped than new.
                raise
            veduta.create_store()
            note(f"Made a new store at {shown(veduta.store.location)}.")
    server.serve(veduta, settings, host, port, announce, open_browser)


def _is_notable(record: logging.LogRecord) -> bool:
    return vars(record)["method"] != "GET" or vars(record)["status"] >= 400
