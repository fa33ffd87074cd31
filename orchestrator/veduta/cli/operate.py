"""`status`, `init`, `download` and `worker`."""

import contextlib
import json
from pathlib import Path
from typing import Annotated, cast, get_args

from typer import Argument, Option, Typer

from veduta.cli import options
from veduta.cli.output import say, say_json
from veduta.cli.status import say_status
from veduta_schemas.errors import UsageError

commands = Typer()


@commands.command()
def status(
    collection: options.AnyCollection = None,
    as_json: options.Json = False,
    store: options.Store = None,
    broker: options.Broker = None,
) -> None:
    """Show collections, failures, runs, schedules, queues and workers."""
    found = options.connect(store, broker).status(collection)
    say_json(found) if as_json else say_status(found)


@commands.command()
def init(store: options.Store = None) -> None:
    """Make an empty store, with its bucket on S3, and check that the service will do."""
    veduta = options.connect(store)
    veduta.init()
    say(f"The store {veduta.store.location} is ready.")


@commands.command()
def download(
    folder: Annotated[
        Path | None, Argument(help="Also copy them here, for VEDUTA_MODEL_DIR on another machine.")
    ] = None,
    encoder: Annotated[
        list[str] | None, Option(metavar="NAME", help="Fetch this encoder too, such as siglip2.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Fetch the models for indexing, searching and identifying, for use without a network."""
    paths = options.connect(None).download_models(folder, encoder or ())
    if as_json:
        say(json.dumps({"files": [str(path) for path in paths]}))
        return
    for path in paths:
        say(str(path))
    if folder:
        say(f"Copy {folder} to the other machine, and set VEDUTA_MODEL_DIR to its place there.")


@commands.command()
def worker(
    queues: Annotated[
        str, Option("-Q", "--queues", metavar="NAMES", help="The queues to serve.")
    ] = "bulk,mapping,query",
    jobs: options.Jobs = None,
    store: options.Store = None,
    broker: options.Broker = None,
) -> None:
    """Take work from the broker's queues until stopped."""
    from veduta_schemas.work import Queue
    from veduta_workers.execution.logs import log_as_json
    from veduta_workers.execution.supervisor import run_workers

    served = [name.strip() for name in queues.split(",")]
    if not set(served) <= set(get_args(Queue)):
        raise UsageError(f"--queues takes any of {', '.join(get_args(Queue))}")
    log_as_json()
    with contextlib.suppress(KeyboardInterrupt):
        run_workers(options.connect(store, broker).settings, cast(list[Queue], served), jobs)
