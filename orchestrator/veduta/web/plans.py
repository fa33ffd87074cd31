"""A site in the compact form that the browser draws, for the app and for a shared page."""

import posixpath
from functools import lru_cache
from typing import Any

import numpy as np

from veduta.photos import Points
from veduta.photos.exports import relative_names
from veduta.site_search import representative_photos
from veduta_schemas.photos import Camera, Photo, Site
from veduta_schemas.web import Plan, PlanLayer, PlanPhoto, SiteSummary, UnposedPhoto, WrongGeotag
from veduta_workers.photos import geodesy
from veduta_workers.photos.georeference import geotags
from veduta_workers.photos.sites.catalogue import Catalogue
from veduta_workers.photos.sites.titles import main_folder
from veduta_workers.storage.snapshots import Snapshot

MAX_POINTS = 60_000
_Labels = tuple[str | None, str, str, bool]


class Plans:
    """Open it with `snapshot.opened(Plans)`. It follows the annotations."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._catalogue = catalogue = snapshot.opened(Catalogue)
        self.wrong_geotags = [
            WrongGeotag(id=photo.id, path=photo.path, site=site.id, reason=reason)
            for site in catalogue.sites.sites
            for photo in site.photos
            if (reason := geotag_fault(photo))
        ]
        # Within a snapshot only a site's labels can change, so they are part of each cache's key.
        self._summaries: dict[str, tuple[_Labels, SiteSummary]] = {}
        self._json = lru_cache(8)(
            lambda site, labels: _with_unposed(catalogue, catalogue.site(site)).model_dump_json(
                exclude_defaults=True
            )
        )

    def summary(self, site: str | Site) -> SiteSummary:
        found = self._catalogue.site(site) if isinstance(site, str) else site
        held = self._summaries.get(found.id)
        if held is None or held[0] != _labels(found):
            self._summaries[found.id] = held = _labels(found), _summary(found)
        return held[1]

    def json(self, site: str) -> str:
        found = self._catalogue.site(site)
        return self._json(found.id, _labels(found))


def _labels(site: Site) -> _Labels:
    return site.name, site.title, site.cover, site.cover_chosen


def plan_of(site: Site, *, coordinates: bool = True, times: bool = True) -> Plan:
    """Without `coordinates`, nothing in the plan says where on Earth it is."""
    names, place = relative_names(site), {photo.path: i for i, photo in enumerate(site.photos)}
    scale, fit = _frame(site)[0], site.georeference
    photos = []
    for photo, pose in zip(site.photos, _poses(site, site.photos), strict=True):
        if coordinates and fit:
            pose |= {"position": photo.position, "geotag_fault": geotag_fault(photo)}
            if photo.geotag:
                pose["geotag_at"] = np.round(geodesy.metres_between(fit.origin, photo.geotag), 2)
        taken = photo.taken.isoformat() if times and photo.taken else None
        photos.append(
            PlanPhoto(id=photo.id, name=names[photo.path], credit=photo.credit, taken=taken, **pose)
        )
    return Plan(
        id=site.id,
        name=site.name,
        title=site.title,
        folder=main_folder(site),
        cover=site.cover,
        cover_chosen=site.cover_chosen,
        position=site.position if coordinates else None,
        pinned=site.pinned and coordinates,
        in_metres=fit is not None,
        metres_per_unit=1.0 if fit else site.metres_per_unit,
        origin=fit.origin if fit and coordinates else None,
        viewing_distance=scale * site.viewing_distance,
        points=site.points,
        photos=photos,
        layers=[
            PlanLayer(
                spacing=scale * spacing,
                representatives=[place[cluster.representative] for cluster in layer],
                parents=[cluster.parent for cluster in layer if cluster.parent is not None],
            )
            for layer, spacing in zip(site.layers, site.spacings, strict=True)
        ],
    )


def _with_unposed(catalogue: Catalogue, site: Site) -> Plan:
    index = {photo.path: i for i, photo in enumerate(site.photos)}
    unposed = [
        UnposedPhoto(
            id=p.id, name=posixpath.basename(p.path), credit=p.credit, nearest=index[p.nearest]
        )
        for p in catalogue.sites.unplaced
        if p.site == site.id and p.nearest
    ]
    return plan_of(site).model_copy(update={"unposed": unposed})


def on_plan(site: Site, camera: Camera, name: str) -> PlanPhoto:
    return PlanPhoto(id="", name=name, position=camera.position, **_poses(site, [camera])[0])


def pack_points(site: Site, points: Points) -> bytes:
    """Pack the points with the longest tracks, sorted by height: float32 xyz, then uint8 RGB."""
    scale, rotation = _frame(site)
    order = np.random.default_rng(0).permutation(len(points.xyz))
    kept = order[np.argsort(-points.cameras[order], kind="stable")[:MAX_POINTS]]
    kept = kept[np.argsort(points.xyz[kept, 2])]
    xyz = scale * points.xyz[kept] @ rotation.T
    return xyz.astype("<f4").tobytes() + points.rgb[kept].tobytes()


def geotag_fault(photo: Photo) -> str | None:
    if not photo.wrong_geotag:
        return None
    metres = photo.geotag_error_m or 0
    distance = f"{metres:,.0f} m" if metres < 2000 else f"{metres / 1000:,.0f} km"
    return f"its geotag is {distance} from where the other photos place it"


def _frame(site: Site) -> tuple[float, np.ndarray]:
    if not site.georeference:
        return 1.0, np.eye(3)
    to_metres = geotags.to_metres(site.georeference)
    return to_metres.scale, to_metres.rotation


def _poses(site: Site, cameras: list[Photo] | list[Camera]) -> list[dict[str, Any]]:
    scale, rotation = _frame(site)
    digits = 4 - int(np.log10(scale * site.viewing_distance))
    centers = (scale * np.array([camera.center for camera in cameras]) @ rotation.T).round(digits)
    axes = (np.array([camera.rotation for camera in cameras]) @ rotation.T).round(3).tolist()
    return [
        {
            "center": center,
            "right": right,
            "forward": forward,
            "half_view": [_half_view(c, side) for side in (c.width, c.height)],
            "doubt": f"its pose may be {c.uncertainty_deg:.0f}° off" if c.doubtful else None,
        }
        for c, center, (right, _, forward) in zip(cameras, centers.tolist(), axes, strict=True)
    ]


def _half_view(camera: Camera, side_px: int) -> float:
    """Return the tangent of half the field of view. A wider view than 150° is drawn as that."""
    half = side_px / 2 / camera.focal_px
    return round(half if camera.camera_model == "SIMPLE_RADIAL" else np.tan(min(half, 1.3)), 3)


def _summary(site: Site) -> SiteSummary:
    return SiteSummary(
        id=site.id,
        name=site.name,
        title=site.title,
        cover=site.cover,
        cover_chosen=site.cover_chosen,
        folder=main_folder(site),
        photos=len(site.photos),
        points=site.points,
        layers=list(map(len, site.layers)),
        covers=[photo.id for photo in representative_photos(site, limit=3)],
        position=site.position,
        wrong_geotags=sum(photo.wrong_geotag for photo in site.photos),
        doubtful=site.doubtful,
    )
