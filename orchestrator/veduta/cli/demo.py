"""`veduta demo`: both jobs, on generated files."""

import shlex
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Typer

from veduta.cli import options as shared
from veduta.cli.output import counted, duration, note, say
from veduta.cli.runs import progress_display
from veduta.cli.search import say_hits
from veduta_schemas.errors import UnavailableError, UsageError

if TYPE_CHECKING:
    from veduta.client import Veduta
    from veduta_schemas.meshes import Method

commands = Typer()
_MARK = ".veduta-demo"


@commands.command()
def demo(
    folder: Annotated[
        Path, Argument(metavar="[FOLDER]", help="For the files, the store and the pictures.")
    ] = Path("demo-output"),
    method: shared.Method = None,
    force: shared.Force = False,
) -> None:
    """Generate meshes and photos; index, search and ingest them; and draw the results."""
    from veduta.figures import check_plot
    from veduta.outputs import Output, write_outputs

    if not (force or (folder / _MARK).exists()) and any(folder.glob("*")):
        raise UsageError(f"{folder} holds other files; name a new or empty folder, or pass --force")
    for name in ("search.png", "sites.png"):
        check_plot(folder / name, force=force)
    note("Generating meshes and photos.")
    write_outputs(Output.folder(folder, _generated_files()), force=force)
    veduta = shared.connect(str(folder / "store"), "")
    _search_meshes(veduta, folder, method or _best_method(), force)
    _ingest_photos(veduta, folder, force)
    command = "veduta" if shutil.which("veduta") else shlex.quote(_own_command())
    say(
        "",
        f"Look at {' and '.join(map(str, sorted(folder.glob('*.png'))))}, or browse it all:",
        f"  {command} serve --store {shlex.quote((folder / 'store').as_posix())}",
        "",
        "With your own files:",
        f"  {command} index ~/models",
        f"  {command} search photo.jpg --plot hits.png",
        f"  {command} ingest ~/photos",
        f"  {command} serve",
    )


def _best_method() -> "Method":
    from veduta_workers.encoders.registry import DEFAULT_ENCODER, find_encoder

    note("Preparing the image encoder. The first time, this downloads 815 MB.")
    try:
        find_encoder(DEFAULT_ENCODER).fetch()
    except UnavailableError as error:
        note(f"warning: {error}", "Continuing with --method silhouette.")
        return "silhouette"
    return "appearance"


def _generated_files() -> dict[str, bytes]:
    from veduta.demo.files import demo_files
    from veduta.demo.model_photo import photo_of
    from veduta.demo.models import model

    files = {f"models/{name}": data for name, data in demo_files("meshes").items()}
    files |= {f"photos/{name}": data for name, data in demo_files("photos").items()}
    return {_MARK: b"", "query.jpg": photo_of(model("teapot"))} | files


def _search_meshes(veduta: "Veduta", folder: Path, method: "Method", force: bool) -> None:
    from veduta.meshes.plots import plot_search

    meshes, query = veduta.meshes(), folder / "query.jpg"
    with progress_display() as progress:
        report = meshes.index(folder / "models", method=method, reindex=True, progress=progress)
    say(f"Indexed {counted(report.items, 'mesh', 'meshes')} in {duration(report.wall_s)}.")
    say(f"Searching for {query}, a picture of a teapot:", "")
    result = meshes.search(query, k=5)
    say_hits(result)
    plot_search(meshes, result, folder / "search.png", query, force=force)


def _ingest_photos(veduta: "Veduta", folder: Path, force: bool) -> None:
    from veduta.photos.plots import plot_sites

    photos = veduta.photos()
    with progress_display() as progress:
        report = photos.ingest(folder / "photos", progress=progress)
    sites = photos.sites().sites
    say("", f"Ingested {counted(report.items, 'photo')} of a square in {duration(report.wall_s)}.")
    for site in sites:
        sizes = ", ".join(str(len(layer)) for layer in site.layers)
        say(f"Placed {len(site.photos)} in one site, whose layers have {sizes} clusters.")
    for warning in report.warnings:
        note(f"warning: {warning}")
    if sites:
        plot_sites(photos, sites, folder / "sites.png", force=force)


def _own_command() -> str:
    beside = Path(sys.executable).with_name("veduta")
    return (
        beside.relative_to(Path.cwd()) if beside.is_relative_to(Path.cwd()) else beside
    ).as_posix()
