"""`retry`, `snapshots`, `move`, `remove` and `gc`."""

import json
from typing import Annotated

from typer import Argument, Option, Typer

from veduta.cli import options
from veduta.cli.output import counted, local_time, note, say, say_json, say_table, size_in_bytes
from veduta.cli.runs import finish, progress_display
from veduta_schemas.errors import UsageError

commands = Typer()


@commands.command()
def retry(
    collection: options.AnyCollection = None,
    jobs: options.Jobs = None,
    as_json: options.Json = False,
    store: options.Store = None,
    broker: options.Broker = None,
) -> None:
    """Try a collection's failed and quarantined files again."""
    with progress_display() as progress:
        report = options.pick(collection, store, broker).retry_failed(jobs=jobs, progress=progress)
    finish(report, as_json)


@commands.command()
def snapshots(
    collection: options.AnyCollection = None,
    restore: Annotated[
        int | None, Option(metavar="NUMBER", help="Publish this snapshot again, as the newest.")
    ] = None,
    as_json: options.Json = False,
    store: options.Store = None,
) -> None:
    """List a collection's snapshots, or restore one."""
    chosen = options.pick(collection, store)
    if restore is not None:
        chosen.restore(restore)
    listed = chosen.snapshots()
    if as_json:
        say(json.dumps({"snapshots": [one.model_dump(mode="json") for one in listed]}))
    else:
        rows = [(s.number, local_time(s.created), s.items, s.failed, s.note) for s in listed]
        say_table(["SNAPSHOT", "PUBLISHED", "FILES", "FAILED", ""], rows)


@commands.command()
def move(
    old: Annotated[str, Argument(metavar="OLD", help="A source, or a folder that held sources.")],
    new: Annotated[str, Argument(metavar="NEW", help="Where that is now.")],
    jobs: options.Jobs = None,
    as_json: options.Json = False,
    store: options.Store = None,
    broker: options.Broker = None,
) -> None:
    """Tell Veduta that a source has a new place. Ids, names and tags stay, and no file is moved."""
    with progress_display() as progress:
        reports = options.connect(store, broker).move(old, new, jobs=jobs, progress=progress)
    if as_json:
        say(json.dumps({"results": [report.model_dump(mode="json") for report in reports]}))
        return
    say(f"Moved {old} to {new}.")
    for report in reports:
        finish(report.model_copy(update={"failed": []}), as_json=False)


@commands.command()
def remove(
    sources: Annotated[
        list[str] | None, Argument(metavar="[SOURCE]...", help="Sources, as `status` names them.")
    ] = None,
    collection: options.AnyCollection = None,
    everything: Annotated[bool, Option("--all", help="Remove the whole collection.")] = False,
    as_json: options.Json = False,
    store: options.Store = None,
    broker: options.Broker = None,
) -> None:
    """Take sources out of a collection, or remove it whole. No source file is touched."""
    if everything == bool(sources) or (everything and not collection):
        raise UsageError("name the sources to remove, or pass -c NAME --all")
    chosen = options.pick(collection, store, broker)
    if sources:
        with progress_display() as progress:
            report = chosen.remove_sources(*sources, progress=progress)
        finish(report.model_copy(update={"failed": []}), as_json)
        if report.snapshot and report.published:
            note(f"To undo: veduta snapshots -c {chosen.name} --restore {report.snapshot - 1}")
    else:
        last = chosen.remove().number - 1
        say(f"Removed {chosen.name}. To undo: veduta snapshots -c {chosen.name} --restore {last}")


@commands.command()
def gc(
    keep_days: Annotated[
        float | None,
        Option(
            min=0,
            metavar="DAYS",
            help="Keep a replaced snapshot this long.",
            show_default="VEDUTA_KEEP_DAYS, or 30",
        ),
    ] = None,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
    store: options.Store = None,
) -> None:
    """Free what no kept snapshot uses. It is safe beside running jobs."""
    report = options.connect(store).gc(keep_days, dry_run)
    for skipped in report.skipped:
        note(f"left alone: {skipped}")
    if as_json:
        say_json(report)
        return
    for key in report.keys if dry_run else ():
        say(key)
    kinds = ", ".join(f"{what}: {count:,}" for what, count in report.objects.items())
    total = counted(sum(report.objects.values()), "object")
    verb = "Would free" if dry_run else "Freed"
    say(f"{verb} {size_in_bytes(report.bytes)} in {total}" + (f" ({kinds})." if kinds else "."))
