"""`tag` and `annotations`: the commands for the user's own data."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from veduta.cli import options
from veduta.cli.output import counted, note, say, say_json, say_table
from veduta_schemas.errors import UsageError
from veduta_workers.io.suffixes import IMAGE_SUFFIXES

_NOTE_WIDTH = 40
commands = Typer()
annotations = Typer(
    help="Export or import your tags, names, exclusions, sources and schedules.",
    no_args_is_help=True,
)
commands.add_typer(annotations, name="annotations")


@commands.command()
def tag(
    items: Annotated[
        list[str] | None,
        Argument(metavar="MODEL...", help="Paths, their ends, ids, folders, archives or patterns."),
    ] = None,
    add: Annotated[list[str] | None, Option(metavar="TAG", help="May be repeated.")] = None,
    remove: Annotated[list[str] | None, Option(metavar="TAG", help="May be repeated.")] = None,
    text: Annotated[
        str | None, Option("--note", metavar="TEXT", help="Replace the note; '' removes it.")
    ] = None,
    add_id: Annotated[
        list[str] | None, Option(metavar="ID", help="An id of your own, such as a stock number.")
    ] = None,
    remove_id: Annotated[list[str] | None, Option(metavar="ID", help="May be repeated.")] = None,
    table: Annotated[
        Path | None,
        Option("--from", metavar="FILE", help="Take them from a CSV file or a datapackage.json."),
    ] = None,
    collection: options.AnyCollection = None,
    as_json: options.Json = False,
    store: options.Store = None,
) -> None:
    """Edit or show the tags, notes and external ids of models or photos."""
    if table and (items or add or remove or add_id or remove_id or text is not None):
        raise UsageError("--from takes everything from its file, so give no models or edits")
    if not (table or items):
        raise UsageError("name a model or photo, or give a file with --from")
    is_photo = items and Path(items[0]).suffix.lower() in IMAGE_SUFFIXES
    chosen = options.pick(collection, store, default="photos" if is_photo else "meshes")
    if table:
        report = chosen.tag_from(table)
    else:
        report = chosen.tag(
            *items or (),
            add=add or (),
            remove=remove or (),
            note=text,
            add_ids=add_id or (),
            remove_ids=remove_id or (),
        )
    for cause in report.skipped:
        note(f"skipped: {cause}")
    if as_json:
        say_json(report)
    else:
        rows = (
            (", ".join(one.tags), ", ".join(one.external_ids), _brief(one.note), one.path)
            for one in report.results
        )
        say_table(["Tags", "Ids", "Note", "Path"], rows)
    if report.skipped:
        raise Exit(3)


def _brief(text: str | None) -> str:
    line = " ".join((text or "").split())
    return line if len(line) <= _NOTE_WIDTH else line[: _NOTE_WIDTH - 3] + "..."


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
    for addition in report.added:
        say(f"Added {addition}.")
    say(
        f"Imported {counted(len(report.collections), 'collection')} and "
        f"{counted(report.schedules, 'schedule')}. Found {report.matched:,} of the "
        f"{report.matched + report.waiting:,} models, photos and sites that the file names."
    )
    say("Run `veduta index` or `veduta ingest` on each collection to apply the rest.")
