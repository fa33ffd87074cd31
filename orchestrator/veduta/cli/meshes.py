"""Commands that build and show a mesh collection."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from veduta.cli import options as shared
from veduta.cli.output import counted, dimensions, note, say, say_json, say_table
from veduta.cli.runs import finish, progress_display

if TYPE_CHECKING:
    from veduta.sources.request import RunOptions

commands = Typer()


@commands.command()
@shared.with_run_options
def index(
    run: "RunOptions",
    sources: shared.Sources = None,
    method: shared.Method = None,
    materials: shared.Materials = None,
    encoder: Annotated[
        str | None, Option(metavar="NAME", help="The image encoder, such as siglip. Remembered.")
    ] = None,
    alpha: Annotated[
        float | None, Option(min=0, help="Favour models with few views (equation 7). Remembered.")
    ] = None,
    beta: Annotated[
        float | None,
        Option(min=0, max=1, help="Favour views that stand for many (equation 8). Remembered."),
    ] = None,
    collection: shared.CollectionName = "meshes",
    store: shared.Store = None,
    broker: shared.Broker = None,
    as_json: shared.Json = False,
) -> None:
    """Add meshes to a collection, or bring it up to date."""
    from veduta_schemas.meshes import Prior
    from veduta_schemas.record import checked

    given = {name: value for name, value in (("alpha", alpha), ("beta", beta)) if value is not None}
    meshes = shared.connect(store, broker).meshes(collection)
    with progress_display() as progress:
        run["progress"] = progress
        report = meshes.index(
            *sources or (),
            method=method,
            materials=materials,
            encoder=encoder,
            prior=checked(Prior, given),
            **run,
        )
    finish(report, as_json)


@commands.command()
def models(
    words: Annotated[
        list[str] | None, Argument(metavar="[WORDS]", help="Of a name, folder, tag or note.")
    ] = None,
    tag: shared.Tag = None,
    under: shared.Under = None,
    size: shared.Size = None,
    k: Annotated[int | None, Option("-k", min=0, help="How many. [default: all]")] = None,
    collection: shared.CollectionName = "meshes",
    store: shared.Store = None,
    as_json: shared.Json = False,
) -> None:
    """List models in order of path, or those that match every word, the best first."""
    from veduta_schemas.meshes import ModelList

    meshes, limit = shared.connect(store).meshes(collection), sys.maxsize if k is None else k
    page = meshes.models(
        0, limit, text=" ".join(words or ()), tag=tag or (), under=under, size=size
    )
    if as_json:
        say_json(ModelList(snapshot=page.snapshot, total=page.total, results=page.models))
        return
    if page.models:
        rows = ((m.id, dimensions(m), ", ".join(m.tags), m.path) for m in page.models)
        say_table(["Id", "Size", "Tags", "Path"], rows)
    note(counted(page.total, "model") if page.total else "No model matches.")


@commands.command()
def show(
    model: Annotated[str, Argument(metavar="MODEL", help="Its path, the end of it, or its id.")],
    plot: Annotated[
        Path | None,
        Option("--plot", "-o", metavar="FILE", help="The picture. [default: NAME-views.png]"),
    ] = None,
    force: shared.Force = False,
    collection: shared.CollectionName = "meshes",
    store: shared.Store = None,
    as_json: shared.Json = False,
) -> None:
    """Describe a model, and draw its characteristic views."""
    from veduta.meshes.plots import plot_views
    from veduta_schemas.meshes import ShownModel

    meshes = shared.connect(store).meshes(collection)
    found = ShownModel(
        **dict(meshes.model(model)), **dict(meshes.containment(model)), views=meshes.views(model)
    )
    if plot or not as_json:
        name = found.path.rpartition("#")[2] if found.part_of else found.path
        plot = plot or Path(f"{Path(name).stem}-views.png")
        plot_views(meshes, found.id, plot, force=force)
    if as_json:
        say_json(found)
        return
    for path in found.paths:
        say(path)
    say(f"Id {found.id}, {dimensions(found)}, {counted(found.faces, 'face')}")
    lists = {
        "Tags": found.tags,
        "Your ids": found.external_ids,
        "Left out": [*map(str, found.left_out)],
    }
    for label, values in lists.items():
        if values:
            say(f"{label}: {', '.join(values)}")
    if found.note:
        say(*found.note.splitlines())
    for one in found.contains:
        say(f"Contains {one.copies} x {one.path.rpartition('#')[2]}, {dimensions(one)}")
    for one in found.used_in:
        say(f"Is used in {one.path}")
    say(f"Drew {counted(len(found.views), 'characteristic view')} in {plot}")
