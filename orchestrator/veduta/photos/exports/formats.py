"""The formats that a site can be exported in."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Literal, NamedTuple

from veduta.outputs import Output
from veduta.sources.request import PathLike

if TYPE_CHECKING:
    from veduta.photos.exports.site import ExportedSite

ExportFormat = Literal["dataset", "colmap", "ply", "laz", "geojson", "csv", "xmp"]


class Format(NamedTuple):
    module: str
    """It has the function `export_<format>`. Its libraries are slow to load, so it is named."""
    suffix: str
    """Ends the name of a download. A folder is downloaded as a zip file."""
    media_type: str


FORMATS: dict[ExportFormat, Format] = {
    "dataset": Format("dataset", "-dataset.zip", "application/zip"),
    "colmap": Format("colmap", "-colmap.zip", "application/zip"),
    "ply": Format("points", ".ply", "application/octet-stream"),
    "laz": Format("points", ".laz", "application/vnd.laszip"),
    "geojson": Format("listings", ".geojson", "application/geo+json"),
    "csv": Format("listings", ".csv", "text/csv; charset=utf-8"),
    "xmp": Format("xmp", "-xmp.zip", "application/zip"),
}


def exporter(format: ExportFormat) -> Callable[["ExportedSite", PathLike], Output]:
    return getattr(import_module(f"{__package__}.{FORMATS[format].module}"), f"export_{format}")
