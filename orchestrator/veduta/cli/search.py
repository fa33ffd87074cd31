"""The command that searches a mesh collection."""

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
    from veduta.meshes import MeshCollection
    from veduta.meshes.queries import Image, SearchOptions
    from veduta.queued import QueryQueue
    from veduta_schemas.meshes import SearchResult

commands = Typer()


@commands.command()
def search(
    images: Annotated[
        list[Path] | None, Argument(metavar="[IMAGE]...", help="Photos or sketches of one object.")
    ] = None,
    text: Annotated[
        str | None, Option(metavar="WORDS", help="What it is, or its name, folder, tags or note.")
    ] = None,
    mesh: Annotated[
        Path | None, Option(metavar="FILE", help="Find models similar to this mesh.")
    ] = None,
    like: Annotated[
        str | None, Option(metavar="MODEL", help="An indexed model, left out of the hits.")
    ] = None,
    site: Annotated[
        str | None, Option(metavar="ID", help="A site, whose representative photos are used.")
    ] = None,
    cluster: Annotated[
        str | None, Option(metavar="LAYER.N", help="Only this cluster of it, counting from 0.")
    ] = None,
    photos: shared.SiteCollection = "photos",
    crop: shared.Crop = None,
    k: Annotated[int, Option("-k", min=1, help="How many hits.")] = 10,
    method: shared.SearchMethod = None,
    under: shared.Under = None,
    size: shared.Size = None,
    tag: shared.Tag = None,
    by_kit: Annotated[
        bool, Option("--by-kit", help="Only the best hit of each archive or design folder.")
    ] = False,
    batch: shared.Batch = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the query beside the hits.")
    ] = None,
    force: shared.Force = False,
    queue: shared.Queue = False,
    no_wait: shared.NoWait = False,
    collection: shared.CollectionName = "meshes",
    store: shared.Store = None,
    broker: shared.Broker = None,
    as_json: shared.Json = False,
) -> None:
    """Find models from photos, sketches, words or a mesh."""
    options: SearchOptions = {"text": text, "mesh": mesh, "like": like, "k": k, "method": method}
    options |= {"under": under, "size": size, "tag": tag, "by_kit": by_kit}
    options["crop"] = shared.numbers("--crop", crop)
    if words := next((one for one in images or () if not (one.suffix or one.exists())), None):
        raise UsageError(f'there is no file {words}; to search by words, use --text "{words}"')
    veduta = shared.connect(store, broker)
    meshes = veduta.meshes(collection)
    queued = veduta.queue if queue or no_wait else None
    if batch:
        if images or site or plot or no_wait:
            raise UsageError("--batch cannot be combined with IMAGE, --site, --plot or --no-wait")
        from veduta.meshes.batch import read_batch

        submit = partial(_submit, meshes, queue=queued)
        answer_batch(meshes, read_batch(batch, options), submit, queued=bool(queued))
        return
    pictures: Sequence[Image] = images or ()
    if site is not None:
        from veduta.site_search import site_pictures

        if crop:
            raise UsageError("--crop cannot be combined with --site, whose photos all differ")
        found = site_pictures(veduta.photos(photos), site, _cluster(cluster or "0.0"))
        pictures = [*pictures, *found]
    elif cluster:
        raise UsageError("--cluster needs --site")
    if no_wait:
        if plot:
            raise UsageError("--plot needs the answer, so it cannot be used with --no-wait")
        say(veduta.queue.search(*pictures, collection=collection, **options).id)
        return
    result = _submit(meshes, pictures, options, queued)()
    if plot:
        from veduta.meshes.plots import plot_search

        plot_search(meshes, result, plot, *pictures, force=force, **options)
        note(f"Drew {plot}")
    if as_json:
        say_json(result)
    else:
        say_hits(result)
        if result.results and (pictures or mesh):
            note("These are only similar. `veduta identify` says if one is the exact model.")
        elif result.results and text and not queued and not meshes.models(limit=1, text=text).total:
            note("No name, tag or note has all those words; these models are only the nearest.")


def say_hits(result: "SearchResult") -> None:
    note_coverage(result.coverage)
    if not result.results:
        note("No model matches.")
        return
    rows = (
        (
            rank,
            dimensions(hit),
            " ".join(f"{value:+.2f}" for value in hit.viewpoint.direction),
            paths_of(hit)
            + (f" (and {len(hit.others_in_kit)} in its kit)" if hit.others_in_kit else ""),
        )
        for rank, hit in enumerate(result.results, 1)
    )
    say_table(["", "Size", "Seen from x y z", "Path"], rows)


def _cluster(text: str) -> tuple[int, int]:
    layer, _, index = text.partition(".")
    if not (layer.isdecimal() and index.isdecimal()):
        raise UsageError(f"--cluster {text}: give a layer and an index in it, such as 1.0")
    return int(layer), int(index)


def _submit(
    meshes: "MeshCollection",
    images: Sequence["Image"],
    options: "SearchOptions",
    queue: "QueryQueue | None",
) -> Callable[[], "SearchResult"]:
    if queue:
        return queue.search(*images, collection=meshes.name, **options).result
    return partial(meshes.search, *images, **options)
