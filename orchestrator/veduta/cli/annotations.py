"""`tag` and `annotations`: the commands for the user's own data."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from veduta.cli import options
from veduta.cli.output import counted, note, say, say_json, say_table

commands = Typer()
annotations = Typer(
    help="Export or import your tags, names, exclusions, sources and schedules.",
    no_args_is_help=True,
)
commands.add_typer(annotations, name="annotations")


@commands.command()
def tag(
    items: Annotated[
        list[str],
        Argument(metavar="MODEL...", help="Models or photos: a path, the end of one, or an id."),
    ],
    add: Annotated[list[str] | None, Option(metavar="TAG", help="May be repeated.")] = None,
    remove: Annotated[list[str] | None, Option(metavar="TAG", help="May be repeated.")] = None,
    collection: options.AnyCollection = None,
    as_json: options.Json = False,
    store: options.Store = None,
) -> None:
    """Add tags to models or photos, remove them, or show them."""
    report = options.pick(collection, store).tag(*items, add=add or (), remove=remove or ())
    if as_json:
        say_json(report)
    else:
        say_table(["Tags", "Path"], ((", ".join(one.tags), one.path) for one in report.results))


@annotations.command("export")
def export_(
    file: Annotated[Path, Argument(metavar="FILE", help="The JSON file to write.")],
    force: options.Force = False,
    store: options.Store = None,
) -> None:
    """Write everything that cannot be computed again as one readable file."""
    say(f"Wrote {options.connect(store).export_annotations(file, force=force)}")


@annotations.command("import")
def import_(
    file: Annotated[Path, Argument(metavar="FILE", help="What `annotations export` wrote.")],
    as_json: options.Json = False,
    store: options.Store = None,
) -> None:
    """Merge such a file into a store, which may be new."""
    report = options.connect(store).import_annotations(file)
    for conflict in report.conflicts:
        note(f"kept as it was: {conflict}")
    if as_json:
        say_json(report)
        return
    say(
        f"Imported {counted(len(report.collections), 'collection')} and "
        f"{counted(report.schedules, 'schedule')}. Found {report.matched:,} of the "
        f"{report.matched + report.waiting:,} models, photos and sites that the file names."
    )
    say("Run `veduta index` or `veduta ingest` on each collection to apply the rest.")
