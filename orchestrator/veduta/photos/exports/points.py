"""A site's points: as PLY in its own frame, or as LAZ on the map."""

import io
from pathlib import Path

import numpy as np

from veduta.outputs import Output
from veduta.photos.exports.site import ExportedSite
from veduta.sources.request import PathLike
from veduta_schemas.photos import Position
from veduta_workers.photos.georeference.geotags import to_metres
from veduta_workers.photos.sfm.reconstruction import Reconstruction

_RESOLUTION_M = 0.001
_WITH_COLOUR = 7
"""The point format of LAS 1.4 that has colours."""


def export_ply(export: ExportedSite, target: PathLike) -> Output:
    return Output.file(target, ply_bytes(export.catalogue.model(export.site.id)))


def ply_bytes(model: Reconstruction) -> bytes:
    import trimesh

    return trimesh.PointCloud(model.points, model.colours).export(file_type="ply")


def export_laz(export: ExportedSite, target: PathLike) -> Output:
    """Heights are the geotags', whose datum is unknown, so the coordinate system is 2D."""
    import laspy
    import pyproj

    fit, model = export.georeference(), export.catalogue.model(export.site.id)
    origin, grid = fit.origin, pyproj.CRS.from_epsg(_grid_code(fit.origin))
    local = pyproj.CRS(proj="aeqd", datum="WGS84", lat_0=origin.latitude, lon_0=origin.longitude)
    to_grid = pyproj.Transformer.from_crs(local, grid, always_xy=True).transform
    east, north, up = to_metres(fit)(model.points).T
    header = laspy.LasHeader(version="1.4", point_format=_WITH_COLOUR)
    header.generating_software = "Veduta"
    header.offsets, header.scales = np.round([*to_grid(0, 0), 0]), np.full(3, _RESOLUTION_M)
    # LAS 1.4 asks for the first version of WKT, and laspy's `add_crs` writes the second.
    header.vlrs.append(laspy.vlrs.known.WktCoordinateSystemVlr(grid.to_wkt("WKT1_GDAL")))
    header.global_encoding.wkt = True
    cloud = laspy.LasData(header)
    cloud.x, cloud.y = to_grid(east, north)
    cloud.z = up + (origin.altitude_m or 0)
    cloud.red, cloud.green, cloud.blue = model.colours.T.astype(np.uint16) * 257
    cloud.return_number = cloud.number_of_returns = np.ones(len(up), np.uint8)
    file = io.BytesIO()
    cloud.write(file, do_compress=Path(target).suffix.lower() != ".las")
    return Output.file(target, file.getvalue())


def _grid_code(at: Position) -> int:
    """Return the EPSG code of the UTM zone, or near a pole that of UPS, on WGS 84."""
    zone = int((at.longitude + 180) // 6) % 60 + 1 if -80 <= at.latitude <= 84 else 61
    return (32600 if at.latitude >= 0 else 32700) + zone
