"""`schedule` and `scheduler`."""

import contextlib
import json
import re
from datetime import timedelta
from typing import Annotated

from typer import Argument, Option, Typer

from veduta.cli import options
from veduta.cli.output import note, say
from veduta.cli.status import say_schedules
from veduta_schemas.errors import UsageError

commands = Typer()
schedule = Typer(help="Keep collections up to date on a timetable.", no_args_is_help=True)
commands.add_typer(schedule, name="schedule")

Name = Annotated[str, Argument(help="The schedule's name.")]
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


@schedule.command()
def add(
    name: Name,
    sources: options.Sources = None,
    cron: Annotated[str | None, Option(metavar="EXPRESSION", help='Such as "0 2 * * *".')] = None,
    every: Annotated[str | None, Option(metavar="TIME", help="Such as 30s, 15m, 6h or 1d.")] = None,
    timezone: Annotated[
        str | None, Option(metavar="ZONE", help="For --cron. [default: this machine's]")
    ] = None,
    photos: Annotated[bool, Option("--photos", help="Ingest photos, not index meshes.")] = False,
    collection: options.AnyCollection = None,
    method: options.Method = None,
    materials: options.Materials = None,
    shared: options.Shared = None,
    keep_missing: options.KeepMissing = None,
    store: options.Store = None,
) -> None:
    """Add a schedule. `veduta serve` or `veduta scheduler` runs it."""
    added = options.connect(store).schedules.add(
        name,
        *(sources or ()),
        collection=collection,
        kind="photos" if photos else None,
        cron=cron,
        every=None if every is None else _interval(every),
        timezone=timezone,
        shared=shared,
        keep_missing=keep_missing,
        method=method,
        materials=materials,
    )
    say_schedules([added])


@schedule.command("list")
def list_(as_json: options.Json = False, store: options.Store = None) -> None:
    """List the schedules."""
    schedules = options.connect(store).schedules.list()
    if as_json:
        say(json.dumps({"schedules": [one.model_dump(mode="json") for one in schedules]}))
    elif schedules:
        say_schedules(schedules)
    else:
        note("There is no schedule: `veduta schedule add` makes one.")


@schedule.command()
def remove(name: Name, store: options.Store = None) -> None:
    """Remove a schedule. Its collection stays."""
    options.connect(store).schedules.remove(name)
    say(f"Removed the schedule {name}.")


@commands.command()
def scheduler(
    jobs: options.Jobs = None,
    metrics_port: Annotated[
        int | None, Option(metavar="PORT", help="Serve Prometheus metrics on this port.")
    ] = None,
    metrics_host: Annotated[str, Option(metavar="ADDRESS", help="For the metrics.")] = "127.0.0.1",
    store: options.Store = None,
    broker: options.Broker = None,
) -> None:
    """Run the schedules as they fall due, until stopped."""
    from veduta.scheduler import run_scheduler
    from veduta_workers.execution.logs import log_as_json

    log_as_json()
    veduta = options.connect(store, broker)
    if metrics_port:
        from prometheus_client import start_http_server

        from veduta.monitoring.metrics import metrics_registry

        start_http_server(metrics_port, metrics_host, metrics_registry(veduta))
    with contextlib.suppress(KeyboardInterrupt):
        run_scheduler(veduta, jobs)


def _interval(text: str) -> timedelta:
    if not (found := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([smhd])", text)):
        raise UsageError(f"--every takes a number and s, m, h or d, such as 15m, not {text!r}")
    return timedelta(**{_UNITS[found[2]]: float(found[1])})
