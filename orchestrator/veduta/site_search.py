"""Searching a mesh collection for the object that a site's photos show."""

from collections.abc import Callable
from typing import Unpack

from veduta.meshes import MeshCollection
from veduta.meshes.queries import IdentifyOptions, SearchOptions
from veduta.photos import PhotoCollection
from veduta_schemas.errors import NotFoundError, UsageError
from veduta_schemas.identify import MAX_SCENE_POINTS, Identification, Scene
from veduta_schemas.meshes import SearchResult
from veduta_schemas.photos import Camera, Cluster, Photo, Site
from veduta_workers.meshes.search.query import QueryImage

MAX_PHOTOS = 6


def search_site(
    meshes: MeshCollection,
    photos: PhotoCollection,
    site: str | None = None,
    cluster: tuple[int, int] = (0, 0),
    **options: Unpack[SearchOptions],
) -> SearchResult:
    """Search with the representative photos of a site, or of `site.layers[i][j]` given (i, j)."""
    return meshes.search(*site_pictures(photos, site, cluster), **options)


def identify_site(
    meshes: MeshCollection,
    photos: PhotoCollection,
    site: str | None = None,
    **options: Unpack[IdentifyOptions],
) -> Identification:
    """Identify the object that a site's photos go round, and place its model in the site."""
    pictures, options["scene"] = site_scene(photos, site)
    return meshes.identify(*pictures, **options)


def site_scene(photos: PhotoCollection, site: str | None) -> tuple[list[QueryImage], Scene]:
    """Return a site's representative photos, with their cameras and a sample of its points."""
    chosen = representative_photos(photos.site(site), usable=_can_place_a_model)
    if len(chosen) < 2:
        raise UsageError(
            "placing a model takes two distinct photos that are neither doubtful nor 360°, "
            "and this site has fewer; identify its photos without the site"
        )
    points = photos.points(site).xyz
    cameras = [Camera(**photo.model_dump(include=set(Camera.model_fields))) for photo in chosen]
    scene = Scene(cameras=cameras, points=points[:: 1 + len(points) // MAX_SCENE_POINTS].tolist())
    return _stored_pictures(photos, chosen), scene


def _can_place_a_model(photo: Photo) -> bool:
    return not photo.doubtful and photo.camera_model != "EQUIRECTANGULAR"


def site_pictures(
    photos: PhotoCollection, site: str | None, cluster: tuple[int, int] = (0, 0)
) -> list[QueryImage]:
    return _stored_pictures(photos, representative_photos(photos.site(site), cluster))


def _stored_pictures(photos: PhotoCollection, chosen: list[Photo]) -> list[QueryImage]:
    """Return the stored copies of these photos, so their sources need not be reachable."""
    return [QueryImage(photos.thumbnail(photo.id), photo.path) for photo in chosen]


def representative_photos(
    site: Site,
    cluster: tuple[int, int] = (0, 0),
    limit: int = MAX_PHOTOS,
    usable: Callable[[Photo], bool] = lambda _: True,
) -> list[Photo]:
    """Return a cluster's own representative, then those of its largest parts, coarsest first."""
    depth, index = cluster
    if not (0 <= depth < len(site.layers) and 0 <= index < len(site.layers[depth])):
        raise NotFoundError(f"site {site.name or site.id} has no cluster {index} in layer {depth}")
    inside = set(site.layers[depth][index].photos)
    by_path = {photo.path: photo for photo in site.photos if photo.path in inside}
    chosen: dict[str, Photo] = {}
    for layer in site.layers[depth:]:
        parts: list[Cluster] = [part for part in layer if part.representative in inside]
        for part in sorted(parts, key=lambda part: -len(part.photos)):
            photo = by_path[part.representative]
            if usable(photo):
                chosen.setdefault(photo.copy_of or photo.path, photo)
            if len(chosen) == limit:
                return list(chosen.values())
    return list(chosen.values())
