"""A site in other programs' formats."""

import json
import posixpath
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from veduta.outputs import Content, Output
from veduta.sources.request import PathLike
from veduta_schemas.errors import UsageError
from veduta_schemas.photos import Photo, Site
from veduta_workers.photos.sfm.reconstruction import Reconstruction
from veduta_workers.photos.sites.catalogue import Catalogue


def site_output(catalogue: Catalogue, site: Site, format: str, target: PathLike) -> Output:
    """Return a site in one format, for `write_outputs`."""
    if format not in _EXPORTERS:
        raise UsageError(f"there is no format {format}; choose from {', '.join(_EXPORTERS)}")
    return _EXPORTERS[format](catalogue, site, target)


def relative_names(site: Site) -> dict[str, str]:
    """Return each photo's path below the folder that they all share."""
    paths = [photo.path for photo in site.photos]
    shared = posixpath.commonprefix(paths).rfind("/") + 1
    return {path: path[shared:] for path in paths}


def _export_colmap(catalogue: Catalogue, site: Site, target: PathLike) -> Output:
    """Use the binary format, which allows any character in a name. Copies are left out.

    Frames of videos have no files of their own, so they are written too.
    """
    from veduta_workers.photos.sfm.colmap import to_pycolmap

    originals = {photo.id: photo for photo in site.photos if not photo.copy_of}
    ids = np.array(list(map(catalogue.state.id_of, catalogue.solved[site.id].cameras)))
    present = np.isin(ids, list(originals))
    photos, names = [originals[i] for i in ids[present]], relative_names(site)
    frames = sorted((p for p in photos if p.time_s is not None), key=_video_and_time)
    names |= {frame.path: f"{names[frame.path]}.jpg" for frame in frames}
    model = _at_full_size(catalogue.model(site.id).with_cameras(present), photos)
    reconstruction = to_pycolmap(model, np.array([(p.width, p.height) for p in photos]))
    for row, photo in enumerate(photos):
        reconstruction.image(row + 1).name = names[photo.path]
    for row, colour in enumerate(model.colours):
        reconstruction.point3D(row + 1).color = colour
    reconstruction.update_point_3d_errors()
    with tempfile.TemporaryDirectory() as folder:
        reconstruction.write_binary(folder)
        files: dict[str, Content] = {at.name: at.read_bytes() for at in Path(folder).iterdir()}
    for frame in frames:
        files[f"frames/{names[frame.path].lstrip('/')}"] = partial(_frame_jpeg, catalogue, frame)
    if doubtful := [names[photo.path] for photo in photos if photo.doubtful]:
        files["doubtful.json"] = json.dumps(doubtful, indent=1).encode() + b"\n"
    return Output.folder(target, files, kind="colmap")


def _video_and_time(frame: Photo) -> tuple[str, float | None]:
    """In this order, each stored clip is read once."""
    return frame.path.rpartition("#")[0], frame.time_s


def _frame_jpeg(catalogue: Catalogue, frame: Photo) -> bytes:
    return catalogue.keyframe_jpeg(frame.id) or b""


def _at_full_size(model: Reconstruction, photos: list[Photo]) -> Reconstruction:
    """Rescale to the files' own pixels. Shared intrinsics split into one camera for each size."""
    intrinsics = np.array([(p.focal_px, *p.principal_point_px, p.distortion) for p in photos])
    scales = intrinsics[:, :1] / model.intrinsics[:, :1]
    ids = np.unique(intrinsics, axis=0, return_inverse=True)[1]
    xy = model.xy * scales[model.observations[:, 0]]
    return replace(model, intrinsics=intrinsics, intrinsics_ids=ids, xy=xy)


def _export_ply(catalogue: Catalogue, site: Site, target: PathLike) -> Output:
    import trimesh

    model = catalogue.model(site.id)
    cloud = trimesh.PointCloud(model.points, model.colours)
    return Output.file(target, cloud.export(file_type="ply"))


def _export_geojson(catalogue: Catalogue, site: Site, target: PathLike) -> Output:
    if not site.georeference or not site.zooms:
        raise UsageError(
            f"site {site.name or site.id} has no place on the map: that takes three or more "
            "geotagged photos, taken some metres apart, or two pinned ones (`veduta pin --photo`)"
        )
    first_layer: dict[str, int] = {}
    for depth, layer in enumerate(site.layers):
        for cluster in layer:
            first_layer.setdefault(cluster.representative, depth)
    names, features = relative_names(site), []
    for photo in site.photos:
        assert photo.position
        at, (east, north, up) = photo.position, photo.rotation[2]
        heading = np.degrees(np.arctan2(east, north)) - site.georeference.turn_deg
        properties = photo.model_dump(mode="json", include=_PROPERTIES) | {
            "name": names[photo.path],
            "heading_deg": round(heading % 360, 1) if abs(up) < _MAX_HEADING_SINE else None,
            "pitch_deg": round(float(np.degrees(np.arctan2(up, np.hypot(east, north)))), 1),
            "altitude_m": at.altitude_m,
            "layer": first_layer[photo.path],
            "min_zoom": site.zooms[first_layer[photo.path]],
        }
        # RFC 7946 measures a third coordinate from the ellipsoid, and geotags from sea level.
        geometry = {"type": "Point", "coordinates": [at.longitude, at.latitude]}
        features.append({"type": "Feature", "geometry": geometry, "properties": properties})
    collection = {"type": "FeatureCollection", "name": site.name or site.id, "features": features}
    return Output.file(target, json.dumps(collection).encode() + b"\n")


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
_MAX_HEADING_SINE = np.sin(np.radians(80))
"""A camera that looks more steeply up or down has no meaningful heading."""
_EXPORTERS: dict[str, Callable[[Catalogue, Site, PathLike], Output]] = {
    "colmap": _export_colmap,
    "ply": _export_ply,
    "geojson": _export_geojson,
}
