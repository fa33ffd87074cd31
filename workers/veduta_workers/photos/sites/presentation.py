"""From solved cameras to the published records, with coordinates and layers."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from veduta_schemas.mapping import PhotoFacts, SolvedCamera, SolvedSite
from veduta_schemas.photos import (
    DOUBTFUL_DEG,
    Camera,
    Cluster,
    Constraints,
    Georeference,
    Photo,
    Site,
)
from veduta_workers.photos import geodesy
from veduta_workers.photos.arrays import Floats
from veduta_workers.photos.clustering.hierarchy import Hierarchy, build_hierarchy, view_space
from veduta_workers.photos.georeference import geotags
from veduta_workers.photos.georeference.ground_control import GroundControl, fit_control

_MIN_ZOOM_STEP = 0.5
_MAX_TILT_DEG = 20.0
_MIN_AGREEING = 0.6


def full_size_camera(solved: SolvedCamera, facts: PhotoFacts) -> Camera:
    focal, x, y, distortion = solved.intrinsics
    return Camera(
        rotation=solved.rotation,
        center=solved.center,
        camera_model=solved.camera_model,
        focal_px=focal / facts.scale,
        principal_point_px=(x / facts.scale, y / facts.scale),
        distortion=distortion,
        width=facts.size[0],
        height=facts.size[1],
        points=solved.points,
        uncertainty_deg=solved.uncertainty_deg,
        doubtful=(solved.uncertainty_deg or 0) > DOUBTFUL_DEG,
    )


def points_of(cameras: Sequence[Camera], viewing_distance: float) -> Floats:
    """Return the cameras as points of `view_space`."""
    rotations = np.array([camera.rotation for camera in cameras])
    return view_space(rotations, np.array([camera.center for camera in cameras]), viewing_distance)


def merit_of(photo: Photo) -> float:
    """Return a photo's quality, marked down for a copy and for a doubtful pose."""
    quality = 1 if photo.quality is None else photo.quality
    return quality * (0.8 if photo.copy_of else 1) * (0.8 if photo.doubtful else 1)


def present_site(
    solved: SolvedSite,
    photos: Sequence[Photo],
    wanted: Constraints,
    unposed: Sequence[str] = (),
    control: GroundControl | None = None,
) -> Site:
    """Give a site's photos their coordinates and layers. Originals must come before copies."""
    centers = np.array([photo.center for photo in photos])
    tags = [None if photo.copy_of else photo.geotag for photo in photos]
    control = control or GroundControl()
    fit = fit_control(control, geotags.fit_geotags(centers, tags), centers, tags)
    merits = np.array(list(map(merit_of, photos)))
    hierarchy = build_hierarchy(points_of(photos, solved.viewing_distance), wanted, merits)
    spacings = _spacings(centers, hierarchy, solved.viewing_distance)
    known = [pin.position for pin in control.points] or [p.geotag for p in photos if p.geotag]
    rough = geodesy.middle_of(known) if known else None
    if fit:
        # If the site may be at fault, or it contradicts many tags, it cannot call a tag wrong.
        level = (solved.up_uncertainty_deg or 0) < _MAX_TILT_DEG
        trusted = level and not solved.doubtful and fit.tags > _MIN_AGREEING * sum(map(bool, tags))
        photos = [_with_position(photo, fit, trusted) for photo in photos]
    return Site(
        id=solved.id,
        former_ids=solved.former_ids,
        photos=sorted(photos, key=lambda p: p.path),
        layers=_layers([photo.path for photo in photos], hierarchy),
        spacings=spacings,
        zooms=[round(geotags.zoom_for(fit, gap), 2) for gap in spacings] if fit else None,
        constraints=hierarchy.constraints,
        viewing_distance=solved.viewing_distance,
        points=solved.points,
        position=geotags.position_of(fit, centers.mean(axis=0)) if fit else rough,
        georeference=fit,
        pinned=bool(control.points),
        metres_per_unit=fit.metres_per_unit if fit else control.metres_per_unit,
        uncertainty_deg=solved.uncertainty_deg,
        doubtful=solved.doubtful,
        up_uncertainty_deg=solved.up_uncertainty_deg,
        unposed=sorted(unposed),
    )


def _with_position(photo: Photo, fit: Georeference, trusted: bool) -> Photo:
    position = geotags.position_of(fit, np.array(photo.center))
    update: dict[str, object] = {"position": position}
    if photo.geotag:
        error_m = geodesy.distance_m(position, photo.geotag)
        wrong = trusted and not photo.doubtful and geotags.is_wrong(fit, error_m)
        update |= {"geotag_error_m": error_m, "wrong_geotag": wrong}
    return photo.model_copy(update=update)


def _layers(paths: Sequence[str], hierarchy: Hierarchy) -> list[list[Cluster]]:
    """List each layer's clusters by parent, then by their first path."""
    by_path = sorted(range(len(paths)), key=paths.__getitem__)
    layers: list[list[Cluster]] = []
    parent = [0] * len(paths)
    for labels, chosen in zip(hierarchy.labels, hierarchy.representatives, strict=True):
        members: dict[int, list[int]] = {}
        for row in sorted(by_path, key=parent.__getitem__):
            members.setdefault(labels[row], []).append(row)
        layer: list[Cluster] = []
        for label, rows in members.items():
            above = parent[rows[0]] if layers else None
            for row in rows:
                parent[row] = len(layer)
            photos = [paths[row] for row in rows]
            layer.append(Cluster(representative=paths[chosen[label]], photos=photos, parent=above))
        layers.append(layer)
    return layers


def _spacings(centers: Floats, hierarchy: Hierarchy, viewing_distance: float) -> list[float]:
    """Return a distance on the ground for each layer, falling so that each has its own zoom."""
    ground = centers[:, :2]
    spacings = [max(2 * float(np.linalg.norm(np.ptp(ground, axis=0))), 0.01 * viewing_distance)]
    for chosen in hierarchy.representatives[1:]:
        usual = np.median(KDTree(ground[chosen]).query(ground[chosen], [2])[0])
        spacings.append(float(np.clip(usual, spacings[-1] / 8, spacings[-1] / 2**_MIN_ZOOM_STEP)))
    return spacings
