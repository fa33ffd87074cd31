"""The Python API of a photo collection."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Unpack

import numpy as np
from numpy.typing import NDArray

from veduta.collection import Collection
from veduta.inputs import read_file
from veduta.outputs import Output, write_outputs
from veduta.pipeline.request import PathLike, Request, RunOptions
from veduta_schemas.errors import NotFoundError, UsageError
from veduta_schemas.mapping import PhotoOptions
from veduta_schemas.photos import Constraints, Located, Site, Sites
from veduta_schemas.record import shown
from veduta_schemas.runs import RunReport
from veduta_workers.photos.sites.catalogue import Catalogue

if TYPE_CHECKING:
    from veduta.photos.job import Edit, PhotoJob

ExportFormat = Literal["colmap", "ply", "geojson"]


@dataclass(frozen=True)
class Points:
    """A site's point cloud, in its frame."""

    xyz: NDArray[np.float64]
    """Shape (points, 3)."""
    rgb: NDArray[np.uint8]
    cameras: NDArray[np.int64]
    """Shape (points,): how many photos see each. Those seen by three or more are the surest."""


class PhotoCollection(Collection):
    """A site is named by its id or its name, or by None if there is only one."""

    kind = "photos"

    def ingest(
        self,
        *sources: PathLike,
        rebuild: bool = False,
        constraints: Constraints | None = None,
        **options: Unpack[RunOptions],
    ) -> RunReport:
        """Add sources, or scan those known again, and bring the sites up to date.

        `rebuild` solves every site again. `constraints` replace those remembered.
        """
        change = {"constraints": constraints} if constraints else {}
        job = self.job(lambda old: old.model_copy(update=change), rebuild)
        return self.update(job, Request(sources, **options))

    def sites(self) -> Sites:
        """Return every site with its cameras and layers, and the photos that are in none."""
        return self._catalogue().sites

    def site(self, site: str | None = None) -> Site:
        return self._catalogue().site(site)

    def points(self, site: str | None = None) -> Points:
        catalogue = self._catalogue()
        model = catalogue.model(catalogue.site(site).id)
        return Points(model.points, model.colours, model.track_lengths())

    def thumbnail(self, photo_id: str) -> bytes:
        """Return any of the photos as an upright JPEG of up to 480 pixels, without tags."""
        snapshot = self.snapshot()
        return snapshot.result(snapshot.opened(Catalogue).key_of(photo_id))["thumbnail"].tobytes()

    def locate(self, image: PathLike | bytes) -> Located:
        """Find where a photo was taken. The collection does not change."""
        from veduta_schemas.errors import prefix_errors
        from veduta_workers.photos.search.localization import locate

        snapshot, limits = self.snapshot(), self.workspace.settings.limits
        if isinstance(image, bytes):
            return locate(snapshot, image, limits)
        data = read_file(image, limits)
        with prefix_errors(shown(str(image))):
            return locate(snapshot, data, limits)

    def export(
        self, site: str | None, format: ExportFormat, target: PathLike, *, force: bool = False
    ) -> Path:
        """Write a site as a COLMAP model's folder, a PLY file or a GeoJSON file."""
        write_outputs(self.output(site, format, target), force=force)
        return Path(target)

    def output(self, site: str | None, format: ExportFormat, target: PathLike) -> Output:
        """Return what `export` would write, so that several outputs can be written together."""
        from veduta.photos.exports import site_output

        catalogue = self._catalogue()
        return site_output(catalogue, catalogue.site(site), format, target)

    def name_site(self, site: str | None, name: str) -> RunReport:
        """Give a site a name, which it keeps as it grows. An empty name takes it away."""
        found, name = self.site(site), " ".join(name.split())
        others = (other for other in self.sites().sites if other.id != found.id)
        if name and any(name in (other.name, other.id) for other in others):
            raise UsageError(f"another site is called {name}")

        def rename(old: PhotoOptions) -> PhotoOptions:
            names = {i: n for i, n in old.names.items() if i not in (found.id, *found.former_ids)}
            return old.model_copy(update={"names": names | ({found.id: name} if name else {})})

        return self.update(self.job(rename), Request(scan=False))

    def exclude(
        self, photo: PathLike, other: PathLike | None = None, *, undo: bool = False
    ) -> RunReport:
        """Drop a photo for good, or with `other` the match between two, and solve its site again.

        A photo is named by its id, its path or the end of its path. It stays excluded under any
        name, until `undo`.
        """
        digests = tuple(sorted({self._digest_of(one) for one in (photo, other) if one is not None}))
        if other is not None and len(digests) == 1:
            raise UsageError("both names are of one photo; name it once to exclude it")
        field, entry = ("excluded_pairs", digests) if other else ("excluded_photos", digests[0])

        def change(old: PhotoOptions) -> PhotoOptions:
            entries = set(getattr(old, field))
            if undo and entry not in entries:
                raise UsageError(f"that {'pair' if other else 'photo'} is not excluded")
            return old.model_copy(
                update={field: sorted(entries - {entry} if undo else entries | {entry})}
            )

        return self.update(self.job(change), Request(scan=False))

    def job(self, edit: "Edit" = lambda options: options, rebuild: bool = False) -> "PhotoJob":
        from veduta.photos.job import PhotoJob

        return PhotoJob(edit, rebuild)

    def _catalogue(self) -> Catalogue:
        return self.snapshot().opened(Catalogue)

    def _digest_of(self, photo: PathLike) -> str:
        catalogue, name = self._catalogue(), shown(str(photo))
        listed = {photo.path: photo.id for site in catalogue.sites.sites for photo in site.photos}
        listed |= {photo.path: photo.id for photo in catalogue.sites.unplaced}
        exact = (name, shown(str(Path(photo).absolute())), shown(str(Path(photo).resolve())))
        ids = {i for path, i in listed.items() if i == name or path in exact}
        ids = ids or {i for path, i in listed.items() if path.endswith(f"/{name}")}
        if not ids:
            raise NotFoundError(f"the collection {self.name} has no photo {name}")
        if len(ids) > 1:
            raise UsageError(f"{len(ids)} photos are called {name}; give more of the path")
        return catalogue.digests[ids.pop()]
