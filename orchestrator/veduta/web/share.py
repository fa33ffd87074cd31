"""A site as a static page, which opens from a disk or any web host and asks for nothing else."""

import base64
import html
import json
import posixpath
import re
from pathlib import Path
from string import Template

from veduta.photos import PhotoCollection
from veduta.pipeline.request import PathLike
from veduta.web.plans import pack_points, plan_of
from veduta_schemas.errors import UsageError
from veduta_schemas.photos import Site

_HERE = Path(__file__).parent
_STATIC = _HERE / "static"
_STYLES = ("base", "controls", "stage", "explorer")
_IMPORT = re.compile(r'( from ")(\.[^"]+\.js)')
_MAX_IN_ONE_FILE = 2000


def export_html(
    photos: PhotoCollection, site: str | None, target: PathLike, *, coordinates: bool = False
) -> Path:
    """Write one file if `target` ends in `.html`, and else a folder. Return the page's path.

    The page names no folder and no time, and says where on Earth it is only with `coordinates`.
    """
    found, page = photos.site(site), Path(target)
    ids = dict.fromkeys(photo.id for photo in found.photos)
    if page.suffix.lower() in (".html", ".htm"):
        if len(ids) > _MAX_IN_ONE_FILE:
            raise UsageError(
                f"one file holds up to {_MAX_IN_ONE_FILE:,} photos, and the site has "
                f"{len(ids):,}; name a folder instead"
            )
        pictures = {id: _data_url("image/jpeg", photos.thumbnail(id)) for id in ids}
        page.parent.mkdir(parents=True, exist_ok=True)
    else:
        _require_own(page)
        pictures, page = {id: f"photos/{id}.jpg" for id in ids}, page / "index.html"
        (page.parent / "photos").mkdir(parents=True, exist_ok=True)
        for id, name in pictures.items():
            (page.parent / name).write_bytes(photos.thumbnail(id))
        _remove_others(page.parent / "photos", set(ids))
    page.write_text(_page(photos, found, pictures, coordinates), "utf-8")
    return page


def _page(photos: PhotoCollection, site: Site, pictures: dict[str, str], coordinates: bool) -> str:
    plan = plan_of(site, coordinates=coordinates, times=False)
    unfiled = [p.model_copy(update={"name": posixpath.basename(p.name)}) for p in plan.photos]
    plan = plan.model_copy(update={"folder": "", "photos": unfiled})
    data = {
        "plan": plan.model_dump(mode="json", exclude_defaults=True),
        "points": base64.b64encode(pack_points(site, photos.points(site.id))).decode(),
        "pictures": pictures,
    }
    return Template((_HERE / "shared.html").read_text("utf-8")).substitute(
        title=html.escape(site.name or f"Site {site.id}"),
        logo=_data_url("image/svg+xml", (_STATIC / "logo.svg").read_bytes()),
        styles="".join((_STATIC / "css" / f"{name}.css").read_text("utf-8") for name in _STYLES),
        modules=json.dumps({"imports": _modules("js/shared.js", {})}),
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _modules(name: str, found: dict[str, str]) -> dict[str, str]:
    """Add a module and all that it imports: a page on disk may not load modules from files."""

    def relink(match: re.Match[str]) -> str:
        other = posixpath.normpath(posixpath.join(posixpath.dirname(name), match[2]))
        _modules(other, found)
        return match[1] + other

    if name not in found:
        source = _IMPORT.sub(relink, (_STATIC / name).read_text("utf-8"))
        found[name] = _data_url("text/javascript;charset=utf-8", source.encode())
    return found


def _require_own(folder: Path) -> None:
    """Someone's own `index.html` or `photos` must not be written over."""
    page = folder / "index.html"
    if page.exists():
        is_own = b'import "js/shared.js"' in page.read_bytes()
    else:
        is_own = not any(folder.glob("photos/*"))
    if not is_own:
        raise UsageError(f"{folder} holds another page or other photos; name a new folder")


def _remove_others(folder: Path, ids: set[str]) -> None:
    """A photo that has left the site since an earlier export must not stay published."""
    for path in folder.glob(f"{'[0-9a-f]' * 16}.jpg"):
        if path.stem not in ids:
            path.unlink()


def _data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
