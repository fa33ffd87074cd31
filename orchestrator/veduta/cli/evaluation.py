"""The command that scores a mesh collection on labelled queries."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from veduta.cli import options as shared
from veduta.cli.output import counted, note, say_json, say_table
from veduta.cli.runs import progress_display
from veduta_schemas.errors import UsageError

commands = Typer()
_SEARCH_COLUMNS = ("P@1 (NN)", "In five", "mAP", "FT", "DCG")
_IDENTIFY_COLUMNS = ("First", "In five", "Found", "Wrongly", "When absent", "0.9 or more", "Right")


@commands.command("eval")
def evaluate(
    labels: Annotated[
        Path,
        Argument(
            metavar="LABELS",
            help="A CSV of queries; or classes, whose models each search for the others.",
        ),
    ],
    classes: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="The models' classes, as CSV or .cla. May be repeated."),
    ] = None,
    identify: Annotated[
        bool, Option("--identify", help="Score `identify`, with and without the right models.")
    ] = False,
    method: shared.SearchMethod = None,
    plot: Annotated[
        Path | None,
        Option(metavar="FILE", help="Draw recall against precision, for one to five pictures."),
    ] = None,
    force: shared.Force = False,
    collection: shared.CollectionName = "meshes",
    store: shared.Store = None,
    as_json: shared.Json = False,
) -> None:
    """Score a mesh collection on labelled queries."""
    if identify and (classes or method or plot):
        raise UsageError("--identify cannot be combined with --classes, --method or --plot")
    meshes = shared.connect(store).meshes(collection)
    with progress_display() as show:
        result = (
            meshes.evaluate_identify(labels, progress=show)
            if identify
            else meshes.evaluate(
                labels, *classes or (), method=method, plot=plot, force=force, progress=show
            )
        )
    if as_json:
        say_json(result)
    else:
        rows = ([*row.model_dump().values()] for row in result.groups)
        say_table(
            ["Queries", *(_IDENTIFY_COLUMNS if identify else _SEARCH_COLUMNS), "Group"],
            (
                [*(f"{n:.3f}" if isinstance(n, float) else n for n in numbers), group]
                for group, *numbers in rows
            ),
        )
    if result.skipped:
        number = counted(len(result.skipped), "query", "queries")
        note(f"Left out {number} with no relevant model here, such as {result.skipped[0]}")
    for failure in result.failed:
        note(f"failed: {failure}")
    if plot:
        note(f"Drew {plot}")
    if result.failed:
        raise Exit(3)
