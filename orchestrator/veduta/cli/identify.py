"""The command that says which model of a collection an object is, if any."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from veduta.cli import options as shared
from veduta.cli.batches import answer_batch
from veduta.cli.output import dimensions, note, paths_of, say, say_json, say_table
from veduta.cli.runs import note_coverage
from veduta_schemas.errors import UsageError

if TYPE_CHECKING:
    from veduta.meshes.queries import IdentifyOptions, Image
    from veduta_schemas.identify import Candidate, Identification

commands = Typer()
_SHOWN_UNLIKELY = 3
_NEXT_PHOTO = {
    "front": "from closer",
    "back": "from behind",
    "left": "from the left",
    "right": "from the right",
    "top": "from above",
    "bottom": "from below",
}


@commands.command()
def identify(
    images: Annotated[
        list[Path] | None, Argument(metavar="[IMAGE]...", help="Photos of the same things.")
    ] = None,
    crop: shared.Crop = None,
    tap: Annotated[
        str | None, Option(metavar="X,Y", help="A point on the object, in the same fractions.")
    ] = None,
    mesh: Annotated[Path | None, Option(metavar="FILE", help="A mesh file, or a scan.")] = None,
    site: Annotated[
        str | None, Option(metavar="ID", help="A site whose photos go round the object.")
    ] = None,
    photos: shared.SiteCollection = "photos",
    k: Annotated[int, Option("-k", min=1, help="How many candidates.")] = 10,
    under: shared.Under = None,
    size: shared.Size = None,
    tag: shared.Tag = None,
    batch: shared.Batch = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw each found model over the photo.")
    ] = None,
    force: shared.Force = False,
    queue: shared.Queue = False,
    no_wait: shared.NoWait = False,
    collection: shared.CollectionName = "meshes",
    store: shared.Store = None,
    broker: shared.Broker = None,
    as_json: shared.Json = False,
) -> None:
    """Say which model a photo, mesh or site shows, or that none does."""
    if sum(map(bool, (images, mesh, site is not None, batch))) != 1:
        raise UsageError("give one of IMAGE, --mesh, --site and --batch")
    if (batch and (plot or no_wait)) or (plot and no_wait):
        raise UsageError("give at most one of --batch, --plot and --no-wait")
    options: IdentifyOptions = {"mesh": mesh, "k": k, "under": under, "size": size, "tag": tag}
    options |= {"crop": shared.numbers("--crop", crop), "tap": shared.numbers("--tap", tap)}
    veduta = shared.connect(store, broker)
    meshes = veduta.meshes(collection)

    def submit(
        pictures: "Sequence[Image]", options: "IdentifyOptions"
    ) -> Callable[[], "Identification"]:
        if queue:
            return veduta.queue.identify(*pictures, collection=collection, **options).result
        return partial(meshes.identify, *pictures, **options)

    if batch:
        from veduta.meshes.batch import IdentifyLine, read_batch

        answer_batch(meshes, read_batch(batch, options, IdentifyLine), submit, queued=queue)
        return
    pictures: Sequence[Image] = images or ()
    if site is not None:
        from veduta.site_search import site_scene

        pictures, options["scene"] = site_scene(veduta.photos(photos), site)
    if no_wait:
        say(veduta.queue.identify(*pictures, collection=collection, **options).id)
        return
    if plot:
        from veduta.figures import check_plot

        check_plot(plot, force=force)
    result = submit(pictures, options)()
    if plot:
        from veduta.meshes.overlays import plot_identification

        plot_identification(meshes, result, plot, *pictures, mesh=mesh, force=force)
        note(f"Drew {plot}")
    if as_json:
        say_json(result)
    else:
        say_identification(result)


def say_identification(result: "Identification") -> None:
    note_coverage(result.coverage)
    found = [candidate for candidate in result.results if candidate.found]
    shown = found or result.results[:_SHOWN_UNLIKELY]
    if not found:
        say("Not found in this collection." + (" The nearest models are:" if shown else ""))
    if shown:
        rows = (
            (
                "found" if one.found else "no",
                percent(one.probability),
                dimensions(one),
                _evidence(one),
                paths_of(one),
            )
            for one in shown
        )
        say_table(["Verdict", "Probability", "Size", "Match", "Path"], rows)
    paths, told = {one.id: one.path for one in result.results}, set()
    for one in found:
        if one.twins and one.id not in told:
            told.update(one.twins)
            say(
                "",
                f"These look the same here: {', '.join(paths[id] for id in (one.id, *one.twins))}",
            )
            if one.next_view:
                say(f"To tell them apart, add a photo {_NEXT_PHOTO[one.next_view.side]}.")
            else:
                say(
                    "They look the same from every side. If their sizes differ, measure the object."
                )


def percent(probability: float) -> str:
    """Never round to certainty."""
    return f"{min(probability, 0.99):.0%}"


def _evidence(one: "Candidate") -> str:
    if one.match and one.match.relation == "different":
        return "different"
    if one.match:
        return f"{one.match.relation}, {one.match.deviation:.2%} off, scale {one.match.scale:.4g}"
    if one.placement and one.found:
        return f"a site unit is {one.placement.scale:.4g} {one.unit or 'model units'}"
    return "box " + ",".join(f"{side:.2f}" for side in one.box or ())
