"""A site's photos as GeoJSON, and as CSV."""

import json
from typing import Any

from veduta.outputs import Output
from veduta.photos.exports.site import ExportedSite
from veduta.sources.request import PathLike
from veduta.tables import csv_bytes

_PROPERTIES = {
    "id",
    "credit",
    "taken",
    "caption",
    "keywords",
    "time_s",
    "geotag_error_m",
    "wrong_geotag",
    "uncertainty_deg",
    "doubtful",
}
_COLUMNS = (
    *("id", "path", "site", "site_name", "taken", "caption", "credit", "keywords", "tags"),
    *("posed", "doubtful", "uncertainty_deg", "latitude", "longitude", "altitude_m"),
    *("heading_deg", "pitch_deg", "x", "y", "z", "focal_px", "width", "height", "layer"),
    *("geotag_error_m", "wrong_geotag", "copy_of", "raw_path", "time_s"),
)


def export_geojson(export: ExportedSite, target: PathLike) -> Output:
    export.georeference()
    site, layers, features = export.site, export.first_layers(), []
    for photo in site.photos:
        assert photo.position and site.zooms
        at = photo.position
        properties = photo.model_dump(mode="json", include=_PROPERTIES) | {
            "name": export.names[photo.path],
            **export.direction(photo),
            "altitude_m": at.altitude_m,
            "layer": layers[photo.path],
            "min_zoom": site.zooms[layers[photo.path]],
        }
        # RFC 7946 measures a third coordinate from the ellipsoid, and geotags from sea level.
        geometry = {"type": "Point", "coordinates": [at.longitude, at.latitude]}
        features.append({"type": "Feature", "geometry": geometry, "properties": properties})
    collection = {"type": "FeatureCollection", "name": export.name, "features": features}
    return Output.file(target, json.dumps(collection).encode() + b"\n")


def export_csv(export: ExportedSite, target: PathLike) -> Output:
    """One row for each path, with the photos that show the site but have no pose."""
    site, layers = export.site, export.first_layers()
    rows: list[dict[str, Any]] = [
        dict(photo)
        | dict(photo.position or {})
        | dict(zip("xyz", photo.center, strict=True))
        | export.direction(photo)
        | {"posed": True, "layer": layers[photo.path]}
        for photo in site.photos
    ]
    rows += [dict(photo) | {"posed": False} for photo in export.unposed()]
    for row in rows:
        row |= {"site": site.id, "site_name": site.name}
        # A keyword may hold a comma, as a person's name often does.
        row |= {column: "; ".join(row[column]) for column in ("keywords", "tags")}
    return Output.file(target, csv_bytes([_COLUMNS, *(map(row.get, _COLUMNS) for row in rows)]))
