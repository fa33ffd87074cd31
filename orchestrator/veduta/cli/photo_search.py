"""`veduta photos`: listing and searching a photo collection."""

from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from veduta.cli import options as shared
from veduta.cli.output import counted, note, say, say_json, say_table
from veduta_schemas.errors import UsageError

if TYPE_CHECKING:
    from veduta.photos.queries import PhotoSearchOptions
    from veduta_schemas.photo_search import ListedPhoto, PhotoList

commands = Typer()
_MAX_CAPTION = 60


@commands.command()
def photos(
    text: Annotated[
        str | None,
        Option(metavar="WORDS", help="What they show, or words of a name, caption or tag."),
    ] = None,
    like: Annotated[
        str | None, Option(metavar="IMAGE", help="Photos that look like this one.")
    ] = None,
    showing: Annotated[
        str | None,
        Option(metavar="IMAGE", help="Photos that see what this one shows, or its --crop."),
    ] = None,
    crop: shared.Crop = None,
    best: Annotated[
        int | None,
        Option(metavar="N", help="This many good photos that cover a site between them."),
    ] = None,
    site: Annotated[str | None, Option("--site", metavar="SITE", help="Only this site's.")] = None,
    placed: Annotated[
        bool | None, Option("--placed/--unplaced", help="Only photos with, or without, a pose.")
    ] = None,
    since: Annotated[
        str | None, Option(metavar="DAY", help="From 2019-05-04, 2019-05 or 2019 on.")
    ] = None,
    until: Annotated[
        str | None, Option(metavar="DAY", help="Up to and including this day.")
    ] = None,
    near: Annotated[
        str | None, Option(metavar="LAT,LON", help="Only photos taken near here.")
    ] = None,
    radius_m: Annotated[
        float | None,
        Option("--radius", metavar="METRES", help="How far from --near. [default: 1000]"),
    ] = None,
    camera: Annotated[
        str | None, Option(metavar="NAME", help="Part of a camera's make and model.")
    ] = None,
    tag: Annotated[
        list[str] | None,
        Option("--tag", metavar="TAG", help="Only with this tag or keyword. May be repeated."),
    ] = None,
    limit: Annotated[
        int | None, Option("-k", min=0, help="How many. [default: all; 20 with --text or --like]")
    ] = None,
    offset: Annotated[int, Option(min=0, help="Skip this many.")] = 0,
    queue: shared.Queue = False,
    no_wait: shared.NoWait = False,
    collection: shared.CollectionName = "photos",
    store: shared.Store = None,
    broker: shared.Broker = None,
    as_json: shared.Json = False,
) -> None:
    """List photos, or find them by words, a picture, a spot, a day, a place or a site.

    An IMAGE is a file, or a photo of the collection by its id or the end of its path.
    """
    options: PhotoSearchOptions = {
        "text": text,
        "like": like,
        "showing": showing,
        "crop": shared.numbers("--crop", crop),
        "best": best,
        "site": site,
        "placed": placed,
        "since": since,
        "until": until,
        "near": _place(near),
        "radius_m": radius_m,
        "camera": camera,
        "tag": tag,
        "limit": limit,
        "offset": offset,
    }
    veduta = shared.connect(store, broker)
    if no_wait:
        say(veduta.queue.photos(collection=collection, **options).id)
        return
    if queue:
        found = veduta.queue.photos(collection=collection, **options).result()
    else:
        found = veduta.photos(collection).photos(**options)
    if as_json:
        say_json(found)
    else:
        say_photos(found)


def say_photos(found: "PhotoList") -> None:
    """Print a table, without the columns that are empty throughout."""
    rows = list(map(_cells, found.results))
    if rows:
        header = [name for name in rows[0] if any(row[name] for row in rows)]
        say_table(header, ([row[name] for name in header] for row in rows))
    for warning in found.warnings:
        note(f"warning: {warning}")
    part = f"{len(rows):,} of " if len(rows) < found.total else ""
    note(part + counted(found.total, "photo") if found.total else "No photo matches.")


def _cells(photo: "ListedPhoto") -> dict[str, str]:
    caption = " ".join((photo.caption or "").split())
    taken = photo.taken.isoformat(" ") if photo.taken else ""
    return {
        "Id": photo.id,
        "Taken": taken.removesuffix(" 00:00:00")[:16],
        "Site": photo.site or "",
        "Pose": "doubtful" if photo.doubtful else "",
        "Distance": "" if photo.distance_m is None else f"{photo.distance_m:,.0f} m",
        "Box": ",".join(f"{edge:.2f}" for edge in photo.box or ()),
        "Path": photo.path,
        "Caption": caption if len(caption) <= _MAX_CAPTION else f"{caption[: _MAX_CAPTION - 3]}...",
    }


def _place(text: str | None) -> list[float] | None:
    if text is None:
        return None
    try:
        latitude, longitude = map(float, text.split(","))
    except ValueError:
        raise UsageError(f"--near {text}: give degrees north and east: 41.15,-8.61") from None
    return [latitude, longitude]
