"""Commands that put a photo collection's sites right, and that list and undo what they did."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from veduta.cli import options as shared
from veduta.cli.output import counted, note, say, say_json, say_table
from veduta_schemas.errors import UsageError

if TYPE_CHECKING:
    from veduta.photos import PhotoCollection
    from veduta_schemas.photos import CorrectionReport, ListedCorrection

commands = Typer()

Photos = Annotated[
    list[str],
    Argument(metavar="PHOTO...", help="Paths, their ends, ids, folders, videos or patterns."),
]
OnePhoto = Annotated[str, Argument(metavar="PHOTO", help="Its path, the end of it, or its id.")]
OneSite = Annotated[str, Argument(metavar="SITE", help="A site's id or name.")]


@commands.command()
def split(
    photos: Photos,
    collection: shared.CollectionName = "photos",
    store: shared.Store = None,
    broker: shared.Broker = None,
    as_json: shared.Json = False,
) -> None:
    """Take photos out of their site for good, to form a site of their own."""
    found = shared.connect(store, broker).photos(collection)
    _finish(found, found.split_site(*photos), as_json)


@commands.command()
def merge(
    site: OneSite,
    other: OneSite,
    collection: shared.CollectionName = "photos",
    store: shared.Store = None,
    broker: shared.Broker = None,
    as_json: shared.Json = False,
) -> None:
    """Make two sites one. If they cannot be posed together, the smaller loses its poses."""
    found = shared.connect(store, broker).photos(collection)
    _finish(found, found.merge_sites(site, other), as_json)


@commands.command()
def attach(
    photos: Photos,
    site: Annotated[
        str | None, Option("--to", metavar="SITE", help="Not needed if there is one site.")
    ] = None,
    collection: shared.CollectionName = "photos",
    store: shared.Store = None,
    broker: shared.Broker = None,
    as_json: shared.Json = False,
) -> None:
    """Put photos in a site, with a pose if one can be found."""
    found = shared.connect(store, broker).photos(collection)
    _finish(found, found.attach(*photos, site=site), as_json)


@commands.command()
def pin(
    at: Annotated[str, Option(metavar="LAT,LON[,ALT]", help="In degrees, and metres.")],
    site: Annotated[
        str | None, Argument(metavar="[SITE]", help="Its id or name. Not needed if there is one.")
    ] = None,
    photo: Annotated[
        str | None, Option("--photo", metavar="PHOTO", help="Pin the spot this was taken from.")
    ] = None,
    heading: Annotated[
        float | None, Option(metavar="DEGREES", help="Where it looks, clockwise from north.")
    ] = None,
    collection: shared.CollectionName = "photos",
    store: shared.Store = None,
    broker: shared.Broker = None,
    as_json: shared.Json = False,
) -> None:
    """Say where on Earth a site is, or one of its photos was taken."""
    try:
        latitude, longitude, *altitude = map(float, at.split(",", 2))
    except ValueError:
        raise UsageError(f"--at takes degrees north and east, as in 47.37,8.54, not {at}") from None
    found = shared.connect(store, broker).photos(collection)
    report = found.pin(site, latitude, longitude, *altitude, photo=photo, heading_deg=heading)
    _finish(found, report, as_json)
    if not as_json and report.correction.site and not found.site(report.correction.site).zooms:
        say(
            "To put each of its photos on the map, pin two photos with --photo, or pin one with "
            "--heading and give a distance with `veduta scale`."
        )


@commands.command()
def scale(
    photo: OnePhoto,
    other: OnePhoto,
    metres: Annotated[float, Argument(metavar="METRES")],
    collection: shared.CollectionName = "photos",
    store: shared.Store = None,
    broker: shared.Broker = None,
    as_json: shared.Json = False,
) -> None:
    """Give a site its scale, from the distance between the spots of two photos."""
    found = shared.connect(store, broker).photos(collection)
    _finish(found, found.set_distance(photo, other, metres), as_json)


@commands.command()
def corrections(
    undo: Annotated[str | None, Option(metavar="ID", help="Take this one back.")] = None,
    collection: shared.CollectionName = "photos",
    store: shared.Store = None,
    broker: shared.Broker = None,
    as_json: shared.Json = False,
) -> None:
    """List the splits, merges, attachments, pins and distances, or undo one."""
    found = shared.connect(store, broker).photos(collection)
    if undo is not None:
        _finish(found, found.undo_correction(undo), as_json, "Undid")
    elif as_json:
        say_json(found.corrections())
    elif listed := found.corrections().results:
        rows = (
            (one.id, one.site or "", "yes" if one.applied else "no", _text(one)) for one in listed
        )
        say_table(["Id", "Site", "Applied", "Correction"], rows)
    else:
        say("There are no corrections.")


def _finish(
    photos: "PhotoCollection", report: "CorrectionReport", as_json: bool, verb: str = "Recorded"
) -> None:
    for warning in report.warnings:
        note(f"warning: {warning}")
    if as_json:
        say_json(report)
    else:
        say(f"{verb} {report.correction.id}: {_text(report.correction)}.")
        if report.correction.applied and report.correction.site:
            site = photos.site(report.correction.site)
            unposed = f", and {len(site.unposed):,} without a pose" if site.unposed else ""
            say(f"Site {site.name or site.id} has {counted(len(site.photos), 'photo')}{unposed}.")
    if report.incomplete:
        note("Mapping failed; `veduta retry` applies the change.")
        raise Exit(3)


def _text(one: "ListedCorrection") -> str:
    names = sorted(path or f"{id} (gone)" for id, path in zip(one.photos, one.paths, strict=True))
    subject = names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1:,} more"
    if at := one.position:
        facing = "" if one.heading_deg is None else f", facing {one.heading_deg:g}°"
        subject = names[0] if len(names) == 1 else "the site"
        return f"pin {subject} at {at.latitude:.6f}, {at.longitude:.6f}{facing}"
    return {
        "split": f"split off {subject}",
        "attach": f"attach {subject}",
        "merge": f"merge sites of {len(one.photos):,} and {len(one.others):,} photos",
        "distance": f"{one.metres or 0:g} m between {' and '.join(names)}",
    }[one.kind]
