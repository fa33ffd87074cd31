"""What every exporter starts from: a site of one snapshot, its model and its photos' files."""

import logging
import weakref
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from veduta.photos.exports.names import relative_names
from veduta.sources.originals import read_if_unchanged
from veduta.sources.request import PathLike
from veduta_schemas.archive_paths import archives_of
from veduta_schemas.errors import NotFoundError, UsageError
from veduta_schemas.limits import Limits
from veduta_schemas.photos import Georeference, Photo, Unplaced
from veduta_schemas.record import shown
from veduta_schemas.sources import SourceFile
from veduta_workers.io.files import SourceReader
from veduta_workers.io.folders import is_s3
from veduta_workers.io.images import flatten, read_picture
from veduta_workers.photos.sfm.reconstruction import Reconstruction
from veduta_workers.photos.sites.catalogue import Catalogue
from veduta_workers.storage.snapshots import Snapshot

log = logging.getLogger(__name__)

UNREAD = "changed, or cannot be read from this machine"
_MAX_HEADING_SINE = np.sin(np.radians(80))
"""A camera that looks more steeply up or down has no meaningful heading."""


class ExportedSite:
    """An output reads files as it is written, so one reader stays open while the output lives."""

    def __init__(self, snapshot: Snapshot, site: str | None, limits: Limits) -> None:
        self._snapshot, self.limits = snapshot, limits
        self.catalogue = snapshot.opened(Catalogue)
        self.site = self.catalogue.site(site)
        self.name = self.site.name or self.site.id
        self.names = relative_names(self.site)
        self._reader = SourceReader(limits)
        weakref.finalize(self, self._reader.close)

    def georeference(self) -> Georeference:
        if not self.site.georeference:
            raise UsageError(
                f"site {self.name} has no place on the map: that takes three or more geotagged "
                "photos, taken some metres apart, or two pinned ones (`veduta pin --photo`)"
            )
        return self.site.georeference

    def direction(self, photo: Photo) -> dict[str, float | None]:
        """Return a camera's `heading_deg`, if the site knows north, and its `pitch_deg`."""
        (east, north, up), fit = photo.rotation[2], self.site.georeference
        heading = None
        if fit and abs(up) < _MAX_HEADING_SINE:
            heading = round(float(np.degrees(np.arctan2(east, north))) - fit.turn_deg, 1)
            heading = round(heading % 360, 1)
        pitch = round(float(np.degrees(np.arctan2(up, np.hypot(east, north)))), 1)
        return {"heading_deg": heading, "pitch_deg": pitch}

    def unposed(self) -> list[Unplaced]:
        """Return the photos that show the site but have no pose."""
        return [photo for photo in self.catalogue.sites.unplaced if photo.site == self.site.id]

    def first_layers(self) -> dict[str, int]:
        """Return, by path, the coarsest layer in which each photo represents a cluster."""
        first: dict[str, int] = {}
        for depth, layer in enumerate(self.site.layers):
            for cluster in layer:
                first.setdefault(cluster.representative, depth)
        return first

    def full_size_model(self) -> tuple[Reconstruction, list[Photo]]:
        """Return the model without copies, in the files' own pixels, and the photo of each row."""
        originals = {photo.id: photo for photo in self.site.photos if not photo.copy_of}
        origins = self.catalogue.solved[self.site.id].cameras
        ids = np.array(list(map(self.catalogue.state.id_of, origins)))
        present = np.isin(ids, list(originals))
        model = self.catalogue.model(self.site.id).with_cameras(present)
        photos = [originals[id] for id in ids[present]]
        intrinsics = np.array([(p.focal_px, *p.principal_point_px, p.distortion) for p in photos])
        scales = intrinsics[:, :1] / model.intrinsics[:, :1]
        xy = model.xy * scales[model.observations[:, 0]]
        return replace(model, intrinsics=intrinsics, xy=xy), photos

    def os_path(self, photo: Photo | Unplaced) -> str:
        """Return a photo's path with any undecodable bytes as they are on disk."""
        return next((file.path for file in self._copies(photo)), photo.path)

    def is_on_disk(self, photo: Photo) -> bool:
        """Whether a photo that can be read is a plain file at its own path."""
        if photo.time_s is not None or is_s3(photo.path) or archives_of(photo.path):
            return False
        own, *copies = self._copies(photo)
        return not copies or read_if_unchanged(own, "photos", self._reader) is not None

    def read_all(self, photos: Sequence[Photo]) -> Iterator[tuple[int, bytes]]:
        """Yield the index and file of each photo that can be read, an archive's or video's in turn.

        Outputs keep this order, since they read the files again.
        """

        def position(row: int) -> tuple[str, float]:
            path, time_s = photos[row].path, photos[row].time_s
            return (path, 0) if time_s is None else (path.rpartition("#")[0], time_s)

        for row in sorted(range(len(photos)), key=position):
            if data := self._read(photos[row]):
                yield row, data

    def read(self, photo: Photo) -> bytes:
        if data := self._read(photo):
            return data
        raise NotFoundError(f"{photo.path} changed during the export; run it again")

    def pixels(self, photo: Photo) -> NDArray[np.uint8]:
        """Return the upright picture at its full size, shape (height, width, 3)."""
        side = max(photo.width, photo.height)
        return flatten(read_picture(self.read(photo), self.limits, max_side=side))

    def check_images_folder(self, target: PathLike) -> None:
        """Refuse to write pictures among the originals, where `force` would replace them."""
        images = Path(target, "images").resolve()
        folders = {Path(file.path).parent for file in self._snapshot.files()}
        if any(folder.resolve().is_relative_to(images) for folder in folders):
            raise UsageError(
                f"{shown(str(images))} holds photos of the collection; export to another folder"
            )

    def warn(self, photos: Sequence[Photo], consequence: str) -> None:
        if photos:
            others = f" and {len(photos) - 1:,} more" if len(photos) > 1 else ""
            log.warning("%s%s: %s.", min(photo.path for photo in photos), others, consequence)

    def _read(self, photo: Photo) -> bytes | None:
        if frame := self.catalogue.keyframe_jpeg(photo.id):
            return frame
        contents = (read_if_unchanged(file, "photos", self._reader) for file in self._copies(photo))
        return next(filter(None, contents), None)

    def _copies(self, photo: Photo | Unplaced) -> list[SourceFile]:
        """Return the files that held a photo, its own first."""
        return sorted(self._files[photo.id], key=lambda file: shown(file.path) != photo.path)

    @cached_property
    def _files(self) -> dict[str, list[SourceFile]]:
        files = defaultdict(list)
        for file in self._snapshot.files():
            files[file.id].append(file)
        return files
