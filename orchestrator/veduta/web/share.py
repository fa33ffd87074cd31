"""A site as a static page, which opens from a disk or any web host and makes no other request."""

import base64
import html
import json
import posixpath
import re
from functools import partial
from importlib import resources
from pathlib import Path
from string import Template

from veduta.outputs import Content, Output, write_outputs
from veduta.photos import PhotoCollection
from veduta.photos.exports.download import Download, download_of
from veduta.photos.exports.names import plain_stem
from veduta.sources.request import PathLike
from veduta.web.plans import pack_points, plan_of
from veduta_schemas.errors import UsageError
from veduta_schemas.photos import Site
from veduta_schemas.web import Plan

_HERE = Path(__file__).parent
_STATIC = _HERE / "static"
_STYLES = ("base", "controls", "stage", "map", "explorer", "lightbox")
LEAFLET = ("xstatic.pkg.leaflet", "data")
"""The package and its folder."""
_IMPORT = re.compile(r'( from ")(\.[^"]+\.js)')
_PICTURE = re.compile(r'"(photos/[0-9a-f]+\.jpg)"')
_INDEX = "index.html"
_MAX_IN_ONE_FILE = 2000


def export_html(
    photos: PhotoCollection,
    site: str | None,
    target: PathLike,
    *,
    coordinates: bool = False,
    file_names: bool = False,
    force: bool = False,
) -> Path:
    """Write one file if `target` ends in `.html`, and otherwise a folder. Return the page's path.

    The page holds no folder names and no times. It holds positions only with `coordinates`, and
    file names, which often contain a date and time, only with `file_names`.
    """
    output = page_output(photos, site, target, coordinates=coordinates, file_names=file_names)
    write_outputs(output, force=force)
    return page_path(target)


def page_path(target: PathLike) -> Path:
    """Return the HTML file that an export to `target` writes."""
    path = Path(target)
    return path if path.suffix.lower() in (".html", ".htm") else path / _INDEX


def page_output(
    photos: PhotoCollection,
    site: str | None,
    target: PathLike,
    *,
    coordinates: bool,
    file_names: bool,
) -> Output:
    """Return what `export_html` would write, so that several outputs can be written together."""
    found, page = photos.site(site), page_path(target)
    plan = _public_plan(found, coordinates, file_names)
    ids = dict.fromkeys(photo.id for photo in found.photos)
    if page == Path(target):
        if len(ids) > _MAX_IN_ONE_FILE:
            raise UsageError(
                f"one file holds up to {_MAX_IN_ONE_FILE:,} photos, and the site has "
                f"{len(ids):,}; name a folder instead"
            )
        pictures = {id: _data_url("image/jpeg", photos.thumbnail(id)) for id in ids}
        return Output.file(page, _render(photos, found, plan, pictures).encode())
    pictures = {id: f"photos/{id}.jpg" for id in ids}
    files: dict[str, Content] = {pictures[id]: partial(photos.thumbnail, id) for id in ids}
    files[_INDEX] = _render(photos, found, plan, pictures).encode()
    return Output.folder(target, files, obsolete=_pictures_of(page), kind="html")


def page_download(
    photos: PhotoCollection, site: str, *, coordinates: bool, file_names: bool
) -> Download:
    """Return the page as one file, or as a zip file if it has too many photos for that."""
    found = photos.site(site)
    fits = len(found.photos) <= _MAX_IN_ONE_FILE
    name = plain_stem(found.name or found.id) + (".html" if fits else "-page.zip")
    output = page_output(photos, found.id, name, coordinates=coordinates, file_names=file_names)
    return download_of(output, "application/octet-stream")


def _public_plan(site: Site, coordinates: bool, file_names: bool) -> Plan:
    plan = plan_of(site, coordinates=coordinates, times=False)
    renamed = [
        photo.model_copy(
            update={"name": posixpath.basename(photo.name) if file_names else f"Photo {number}"}
        )
        for number, photo in enumerate(plan.photos, 1)
    ]
    title = site.name or f"Site {site.id}"  # A default title holds a folder's name and a date.
    return plan.model_copy(update={"title": title, "folder": "", "photos": renamed})


def _render(photos: PhotoCollection, site: Site, plan: Plan, pictures: dict[str, str]) -> str:
    data = {
        "plan": plan.model_dump(mode="json", exclude_defaults=True),
        "points": base64.b64encode(pack_points(site, photos.points(site.id))).decode(),
        "pictures": pictures,
    }
    return Template((_HERE / "shared.html").read_text("utf-8")).substitute(
        title=html.escape(plan.title),
        leaflet=_leaflet_tags() if plan.origin else "",
        logo=_data_url("image/svg+xml", (_STATIC / "logo.svg").read_bytes()),
        styles="".join((_STATIC / "css" / f"{name}.css").read_text("utf-8") for name in _STYLES),
        modules=json.dumps({"imports": _modules("js/shared.js", {})}),
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _leaflet_tags() -> str:
    folder = resources.files(LEAFLET[0]) / LEAFLET[1]
    script = _data_url("text/javascript;charset=utf-8", (folder / "leaflet.js").read_bytes())
    style = (folder / "leaflet.css").read_text("utf-8")
    return f'<style>{style}</style><script src="{script}"></script>'


def _modules(name: str, found: dict[str, str]) -> dict[str, str]:
    """Inline a module and its imports as data URLs, since `file:` pages cannot load modules."""

    def relink(match: re.Match[str]) -> str:
        other = posixpath.normpath(posixpath.join(posixpath.dirname(name), match[2]))
        _modules(other, found)
        return match[1] + other

    if name not in found:
        source = _IMPORT.sub(relink, (_STATIC / name).read_text("utf-8"))
        found[name] = _data_url("text/javascript;charset=utf-8", source.encode())
    return found


def _pictures_of(page: Path) -> list[str]:
    """Return the pictures of an earlier page, since one that has left the site must not stay."""
    text = page.read_text("utf-8", "replace") if page.is_file() else ""
    return _PICTURE.findall(text) if 'import "js/shared.js"' in text else []


def _data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
