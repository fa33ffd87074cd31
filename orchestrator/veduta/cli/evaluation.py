"""The command that scores a mesh collection on labelled queries."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from veduta.cli import options as shared
from veduta.cli.output import counted, note, say_json, say_table
from veduta.cli.runs import progress_display

commands = Typer()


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
    meshes = shared.connect(store).meshes(collection)
    with progress_display() as show:
        result = meshes.evaluate(
            labels, *classes or (), method=method, plot=plot, force=force, progress=show
        )
    if as_json:
        say_json(result)
    else:
        say_table(
            ["Queries", "P@1 (NN)", "In five", "mAP", "FT", "DCG", "Group"],
            (
                [row.queries, *(f"{value:.3f}" for value in figures), row.group]
                for row in result.groups
                for figures in [row.model_dump(exclude={"group", "queries"}).values()]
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
