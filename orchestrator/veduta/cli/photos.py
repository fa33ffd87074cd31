"""Commands for photo collections."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from veduta.cli import options as shared
from veduta.cli.output import counted, note, say, say_json
from veduta.cli.runs import finish, progress_display
from veduta_schemas.errors import UsageError

if TYPE_CHECKING:
    from veduta.photos import PhotoCollection
    from veduta.photos.exports import ExportFormat
    from veduta.sources.request import RunOptions

commands = Typer()

SiteName = Annotated[
    str | None,
    Argument(
        metavar="[SITE]", help="A site's id, or part of its name. Not needed if there is one."
    ),
]


@commands.command()
@shared.with_run_options
def ingest(
    run: "RunOptions",
    sources: shared.Sources = None,
    rebuild: Annotated[bool, Option("--rebuild", help="Solve every site again.")] = False,
    b_min: Annotated[
        float | None, Option(help="Photos nearer than this share a cluster, in viewing distances.")
    ] = None,
    w_max: Annotated[
        float | None, Option(help="No cluster spans a wider gap, in viewing distances.")
    ] = None,
    k_max: Annotated[int | None, Option(help="The most clusters in a layer.")] = None,
    k_min: Annotated[int | None, Option(help="The fewest clusters in a layer.")] = None,
    auto_layers: Annotated[
        bool, Option("--auto-layers", help="Forget those four, and take them from the data.")
    ] = False,
    embed: Annotated[
        bool | None,
        Option(
            "--embed/--no-embed",
            help="Make photos searchable by what they show, which downloads an encoder once. "
            "On by default, and remembered.",
        ),
    ] = None,
    encoder: Annotated[
        str | None, Option(metavar="NAME", help="siglip, or siglip2 for words in other languages.")
    ] = None,
    collection: shared.CollectionName = "photos",
    store: shared.Store = None,
    broker: shared.Broker = None,
    as_json: shared.Json = False,
) -> None:
    """Sort photos into sites, and find where each was taken from."""
    from veduta_schemas.photos import Constraints
    from veduta_schemas.record import checked

    given = {"b_min": b_min, "w_max": w_max, "k_max": k_max, "k_min": k_min}
    given = {name: value for name, value in given.items() if auto_layers or value is not None}
    photos = shared.connect(store, broker).photos(collection)
    with progress_display() as progress:
        run["progress"] = progress
        report = photos.ingest(
            *sources or (),
            rebuild=rebuild,
            constraints=checked(Constraints, given) if given else None,
            embed=embed,
            encoder=encoder,
            **run,
        )
    try:
        finish(report, as_json)
    finally:
        if not (as_json or report.dry_run):
            _say_outcome(photos)


@commands.command()
def sites(
    site: Annotated[
        str | None, Argument(metavar="[SITE]", help="Show only this site, down to its photos.")
    ] = None,
    name: Annotated[str | None, Option("--name", help="Give the site this name.")] = None,
    cover: Annotated[
        str | None,
        Option(
            "--cover", metavar="PHOTO", help="Have this photo represent the site; '' undoes it."
        ),
    ] = None,
    plot: Annotated[
        Path | None, Option("--plot", metavar="FILE", help="Draw plans and layers as a picture.")
    ] = None,
    compare: Annotated[
        bool, Option("--compare", help="Plot unconstrained, k-means and mean-shift clusters too.")
    ] = False,
    force: shared.Force = False,
    collection: shared.CollectionName = "photos",
    store: shared.Store = None,
    as_json: shared.Json = False,
) -> None:
    """List the sites, their layers and the photos that are in none."""
    from veduta.cli.site_trees import say_sites

    if compare and not plot:
        raise UsageError("--compare draws a picture; say where with --plot FILE")
    if plot:
        from veduta.figures import check_plot

        check_plot(plot, force=force)
    photos = shared.connect(store, "").photos(collection)
    if cover is not None:
        photos.set_cover(site, cover or None)
        site = photos.photo(cover).site if cover else photos.site(site).id
    if name is not None:
        site = photos.site(site).id
        photos.name_site(site, name)
    found = photos.sites()
    if site is not None:
        found = found.model_copy(
            update={
                "sites": [photos.site(site)],
                "unplaced": [],
                "exclusions": [],
                "corrections": [],
            }
        )
    if plot:
        from veduta.photos.plots import plot_comparison, plot_sites

        if compare:
            plot_comparison(photos, photos.site(site), plot, force=force)
        else:
            plot_sites(photos, found.sites, plot, force=force)
        note(f"Drew {plot}")
    if as_json:
        say_json(found)
    else:
        say_sites(found, whole=site is not None)


@commands.command()
def locate(
    image: Annotated[Path, Argument(metavar="IMAGE", exists=True, dir_okay=False)],
    queue: shared.Queue = False,
    no_wait: shared.NoWait = False,
    collection: shared.CollectionName = "photos",
    store: shared.Store = None,
    broker: shared.Broker = None,
    as_json: shared.Json = False,
) -> None:
    """Find the site, pose and cluster of a new photo."""
    from veduta.cli.site_trees import say_located

    veduta = shared.connect(store, broker)
    if no_wait:
        say(veduta.queue.locate(image, collection=collection).id)
        return
    if queue:
        located = veduta.queue.locate(image, collection=collection).result()
    else:
        located = veduta.photos(collection).locate(image)
    if as_json:
        say_json(located)
    else:
        say_located(located)


@commands.command()
def exclude(
    photo: Annotated[str, Argument(metavar="PHOTO", help="Its path, the end of it, or its id.")],
    other: Annotated[
        str | None, Argument(metavar="[OTHER]", help="Drop only the match with this photo.")
    ] = None,
    undo: Annotated[bool, Option("--undo", help="Let the photo or the pair back in.")] = False,
    collection: shared.CollectionName = "photos",
    store: shared.Store = None,
    broker: shared.Broker = None,
    as_json: shared.Json = False,
) -> None:
    """Exclude a photo with its copies, or the match between two that only look alike."""
    photos = shared.connect(store, broker).photos(collection)
    report = photos.exclude(photo, other, undo=undo)
    if as_json:
        say_json(report)
        raise Exit(3 * report.incomplete)
    for warning in report.warnings:
        note(f"warning: {warning}")
    subject = f"the pair {photo} and {other}" if other else photo
    if report.incomplete:
        say(f"Recorded the change for {subject}, but mapping failed; `veduta retry` applies it.")
        raise Exit(3)
    say(f"{'Let in' if undo else 'Excluded'} {subject}.")
    _say_outcome(photos)


@commands.command()
def export(
    site: SiteName = None,
    dataset: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Undistorted photos, for Gaussian splatting and nerfstudio."),
    ] = None,
    colmap: Annotated[
        Path | None, Option(metavar="FOLDER", help="A COLMAP model of the photos' own files.")
    ] = None,
    ply: Annotated[Path | None, Option(metavar="FILE", help="The coloured points.")] = None,
    laz: Annotated[
        Path | None, Option(metavar="FILE", help="The points in UTM, for GIS programs.")
    ] = None,
    csv: Annotated[Path | None, Option(metavar="FILE", help="A table of the photos.")] = None,
    xmp: Annotated[
        Path | None, Option(metavar="FOLDER", help="Sidecars with position, heading and site.")
    ] = None,
    geojson: Annotated[
        Path | None, Option(metavar="FILE", help="The photos' coordinates, headings and zooms.")
    ] = None,
    html: Annotated[
        Path | None, Option(metavar="PATH", help="A page to share: a folder, or one .html file.")
    ] = None,
    coordinates: Annotated[
        bool, Option("--coordinates", help="Let that page say where on Earth the site is.")
    ] = False,
    file_names: Annotated[
        bool, Option("--file-names", help="Let that page show the photos' file names.")
    ] = False,
    force: shared.Force = False,
    collection: shared.CollectionName = "photos",
    store: shared.Store = None,
    as_json: shared.Json = False,
) -> None:
    """Write a site in other programs' formats, or as a page to share."""
    from veduta.outputs import write_outputs
    from veduta.photos.exports.names import shared_folder
    from veduta.web.share import page_output, page_path
    from veduta_schemas.photos import Exported
    from veduta_schemas.record import shown

    targets: dict[ExportFormat, Path | None] = {
        "geojson": geojson,
        "laz": laz,
        "csv": csv,
        "xmp": xmp,
        "ply": ply,
        "colmap": colmap,
        "dataset": dataset,
    }
    if not (html or any(targets.values())):
        raise UsageError(f"say what to write: --{', --'.join(targets)} or --html")
    photos = shared.connect(store).photos(collection)
    outputs = [photos.output(site, format, path) for format, path in targets.items() if path]
    written = [output.target for output in outputs]
    if html:
        outputs.append(
            page_output(photos, site, html, coordinates=coordinates, file_names=file_names)
        )
        written.append(page_path(html))
    write_outputs(*outputs, force=force)
    if as_json:
        say_json(Exported(written=[shown(str(path)) for path in written]))
        return
    for path in written:
        say(f"Wrote {path}")
    for model in (output for output in outputs if output.kind == "colmap"):
        own = any(name.startswith("images/") for name in model.files)
        paths = [photo.path for photo in photos.site(site).photos]
        note(f"COLMAP's --image_path is {model.target / 'images' if own else shared_folder(paths)}")


def _say_outcome(photos: "PhotoCollection") -> None:
    from veduta_schemas.mapping import PhotoSummary

    summary = PhotoSummary.model_validate(photos.snapshot().manifest.summary)
    say(
        f"{counted(summary.placed, 'photo')} placed in {counted(summary.sites, 'site')}, "
        f"{summary.unplaced:,} unplaced. `veduta sites` and `veduta photos` show them."
    )
