"""The Python API of a photo collection."""

import itertools
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Unpack

import numpy as np
from numpy.typing import NDArray

from veduta.annotations.sites import site_edit
from veduta.arguments import checks_arguments
from veduta.collection import Collection
from veduta.inputs import PictureLike, name_of, picture_bytes
from veduta.outputs import Output, write_outputs
from veduta.photos import correcting
from veduta.photos.conflicts import conflicts
from veduta.photos.exports.download import Download, download_of
from veduta.photos.exports.formats import FORMATS, ExportFormat, exporter
from veduta.photos.exports.names import plain_stem
from veduta.photos.exports.targets import check_outside_sources
from veduta.photos.queries import FilterOptions, PhotoSearchOptions, make_photo_query
from veduta.sources.listing import as_indexed
from veduta.sources.originals import read_original
from veduta.sources.request import PathLike, Request, RunOptions
from veduta_schemas.annotations import Annotations
from veduta_schemas.errors import NotFoundError, UsageError, prefix_errors
from veduta_schemas.photo_search import ListedPhoto, PhotoFilters, PhotoList, Timeline
from veduta_schemas.photos import (
    Constraints,
    Correction,
    CorrectionReport,
    Corrections,
    ListedCorrection,
    Located,
    Position,
    Site,
    Sites,
)
from veduta_schemas.record import checked, shown
from veduta_schemas.runs import RunReport
from veduta_workers.photos.search.filters import timeline
from veduta_workers.photos.search.searcher import search_photos
from veduta_workers.photos.search.table import PhotoTable
from veduta_workers.photos.sites.catalogue import Catalogue
from veduta_workers.storage.lookup import ItemLookup
from veduta_workers.storage.snapshots import Snapshot

if TYPE_CHECKING:
    from veduta.photos.job import PhotoJob


@dataclass(frozen=True)
class Points:
    """A site's point cloud, in its frame."""

    xyz: NDArray[np.float64]
    """Shape (points, 3)."""
    rgb: NDArray[np.uint8]
    cameras: NDArray[np.int64]
    """Shape (points,): how many photos see each. Those seen by three or more are the surest."""


@checks_arguments
class PhotoCollection(Collection):
    """A site is named by its id, its title or part of that, or by None if there is only one."""

    kind = "photos"

    def ingest(
        self,
        *sources: PathLike,
        rebuild: bool = False,
        constraints: Constraints | None = None,
        embed: bool | None = None,
        encoder: str | None = None,
        **options: Unpack[RunOptions],
    ) -> RunReport:
        """Add sources, or scan those known again, and bring the sites up to date.

        `rebuild` solves every site again. The `constraints` that are set are remembered beside
        earlier ones, and `Constraints()` forgets them all. `embed` and `encoder` are remembered
        too; without embedding, photos are not found by what they show, and nothing is downloaded.
        """
        job = self.job(constraints, rebuild, embed, encoder)
        return self.update(job, Request(sources, **options))

    def photos(self, **options: Unpack[PhotoSearchOptions]) -> PhotoList:
        """List or search every photo, placed or not. `PhotoParameters` describes the keywords."""
        snapshot, limits = self.snapshot(), self.workspace.settings.limits
        paths = snapshot.opened(PhotoTable).lookup.paths
        query = make_photo_query(limits, lambda path: len(paths.under(path)) > 0, **options)
        return search_photos(snapshot, query, limits)

    def photo(self, photo: PathLike) -> ListedPhoto:
        """Describe one photo, named by its id, its path or the end of its path."""
        table = self.snapshot().opened(PhotoTable)
        return table.photo(table.lookup.find(shown(as_indexed(photo))))

    def timeline(self, **filters: Unpack[FilterOptions]) -> Timeline:
        """Count the photos that pass the filters: by day, by camera and by tag."""
        return timeline(self.snapshot().opened(PhotoTable), checked(PhotoFilters, filters))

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
        table = self.snapshot().opened(PhotoTable)
        if (row := table.lookup.find_id(photo_id)) is None:
            raise NotFoundError(f"there is no photo with the id {photo_id}")
        return table.thumbnail(row)

    def source(self, photo_id: str) -> bytes:
        """Return a photo's file, if it is unchanged, or a frame of a video as a full-size JPEG."""
        snapshot = self.snapshot()
        frame = snapshot.opened(Catalogue).keyframe_jpeg(photo_id)
        return frame or read_original(snapshot, photo_id, self.workspace.settings.limits)

    def locate(self, image: PictureLike) -> Located:
        """Find where a photo was taken. The collection does not change."""
        from veduta_workers.photos.search.localization import locate

        snapshot, limits = self.snapshot(), self.workspace.settings.limits
        data = picture_bytes(image, limits, name := name_of(image, "the picture"))
        with prefix_errors(name):
            return locate(snapshot, data, limits)

    def export(
        self, site: str | None, format: ExportFormat, target: PathLike, *, force: bool = False
    ) -> Path:
        """Write a site in another program's format. `dataset`, `colmap` and `xmp` are folders."""
        write_outputs(self.output(site, format, target), force=force)
        return Path(target)

    def output(self, site: str | None, format: ExportFormat, target: PathLike) -> Output:
        """Return what `export` would write, so that several outputs can be written together."""
        output = self._exported(site, format, target)
        check_outside_sources(output, self.snapshot().manifest.sources)
        return output

    def _exported(self, site: str | None, format: ExportFormat, target: PathLike) -> Output:
        from veduta.photos.exports.site import ExportedSite

        export = ExportedSite(self.snapshot(), site, self.workspace.settings.limits)
        return exporter(format)(export, target)

    def download(self, site: str | None, format: ExportFormat) -> Download:
        """Return an export as one stream. A refusal is raised here, before any of it is read."""
        found, kind = self.site(site), FORMATS[format]
        name = plain_stem(found.name or found.id) + kind.suffix
        return download_of(self._exported(found.id, format, name), kind.media_type)

    def name_site(self, site: str | None, name: str) -> RunReport:
        """Give a site a name at once. An empty name takes away its present and former names."""
        found, name = self.site(site), " ".join(name.split())
        for other in self.sites().sites:
            taken = (other.name, other.id, *other.former_names, *other.former_ids)
            if name and other.id != found.id and name in taken:
                raise UsageError(f"another site is called {name}")
        return self._edit_site(found, "name", name or None)

    def set_cover(self, site: str | None, photo: PathLike | None) -> RunReport:
        """Have one of a site's posed photos represent it. None leaves the choice to Veduta."""
        if photo is None:
            return self._edit_site(self.site(site), "cover", None)
        cover = self.photo(photo)
        found = self.site(cover.site if site is None else site)
        if not (cover.placed and cover.site == found.id):
            raise UsageError(
                f"{cover.path} has no pose in {found.title}, so it cannot be its cover"
            )
        return self._edit_site(found, "cover", cover.id)

    def exclude(
        self, photo: PathLike, other: PathLike | None = None, *, undo: bool = False
    ) -> RunReport:
        """Exclude a photo and its copies, or with `other` the match between two photos.

        A photo is named by its id, its path or the end of its path. The exclusion is recorded at
        once and lasts until `undo`. The site is then solved again, which may wait for another run.
        """
        if other is None:
            return self.exclude_photos(photo, undo=undo)
        ids = tuple(sorted({self._id_of(one, undo) for one in (photo, other)}))
        if len(ids) == 1:
            raise UsageError("both names are of one photo; name it once to exclude it")
        return self._exclude("pair", {ids}, undo)

    def exclude_photos(self, *photos: PathLike, undo: bool = False) -> RunReport:
        """Exclude several photos as `exclude` does one, in a single run."""
        return self._exclude("photo", {(self._id_of(photo, undo),) for photo in photos}, undo)

    def split_site(self, *photos: PathLike) -> CorrectionReport:
        """Take photos out of their site, to form their own. The rest keep its id, name and frame.

        A name may also be a folder, a video or a shell pattern.
        """
        return self._correct(correcting.split(self._catalogue(), photos))

    def merge_sites(self, site: str, other: str) -> CorrectionReport:
        """Make two sites one. If they cannot be posed together, the smaller loses its poses."""
        return self._correct(correcting.merge(self.site(site), self.site(other)))

    def attach(self, *photos: PathLike, site: str | None = None) -> CorrectionReport:
        """Put photos in a site, with a pose if one can be found."""
        return self._correct(correcting.attach(self._catalogue(), photos, self.site(site)))

    def pin(
        self,
        site: str | None,
        latitude: float,
        longitude: float,
        altitude_m: float | None = None,
        *,
        photo: PathLike | None = None,
        heading_deg: float | None = None,
    ) -> CorrectionReport:
        """Say where the middle of a site's cameras is, or where one photo was taken from."""
        given = {"latitude": latitude, "longitude": longitude, "altitude_m": altitude_m}
        position = checked(Position, given)
        return self._correct(correcting.pin(self._catalogue(), site, position, photo, heading_deg))

    def set_distance(self, photo: PathLike, other: PathLike, metres: float) -> CorrectionReport:
        """Give a site its scale, from the distance between the spots of two of its photos."""
        return self._correct(correcting.distance(self._catalogue(), photo, other, metres))

    def corrections(self) -> Corrections:
        return Corrections(results=self.sites().corrections)

    def undo_correction(self, id: str) -> CorrectionReport:
        undone = self._correction(id)
        self.annotation_store.edit(
            lambda now: {"corrections": [one for one in now.corrections if one.id != id]}
        )
        report = dict(self.apply_edits())
        is_merge = undone.kind == "merge" and not report["incomplete"]
        if is_merge and correcting.share_a_site(self.sites(), undone):
            report["warnings"] += ["the two sites are still one; `veduta split` parts them"]
        return CorrectionReport(**report, correction=undone.model_copy(update={"applied": False}))

    def apply_edits(self) -> RunReport:
        """Apply the recorded corrections and exclusions. This neither scans nor embeds."""
        from veduta.photos.job import PhotoJob

        return self.update(PhotoJob(), Request(scan=False))

    def job(
        self,
        constraints: Constraints | None = None,
        rebuild: bool = False,
        embed: bool | None = None,
        encoder: str | None = None,
    ) -> "PhotoJob":
        from veduta.photos.job import PhotoJob

        return PhotoJob(constraints, rebuild, embed, encoder, self.workspace.settings.embed_photos)

    def lookup(self, snapshot: Snapshot) -> ItemLookup:
        return snapshot.opened(Catalogue).lookup

    def _catalogue(self) -> Catalogue:
        return self.snapshot().opened(Catalogue)

    def _edit_site(
        self, site: Site, field: Literal["name", "cover"], value: str | None
    ) -> RunReport:
        self.annotation_store.edit(partial(site_edit, site, field, value))
        manifest = self.snapshot().manifest
        return RunReport(collection=self.name, snapshot=manifest.number, items=manifest.items)

    def _exclude(
        self, subject: Literal["photo", "pair"], given: set[tuple[str, ...]], undo: bool
    ) -> RunReport:
        field, stored = f"excluded_{subject}s", self.annotation_store.read()
        entries = {ids if subject == "pair" else ids[0] for ids in given}
        undone = [_exclusions_of(stored, ids) for ids in given if undo]
        if not all(undone):
            raise UsageError(f"that {subject} is not excluded; `veduta sites` lists those that are")

        def change(now: Annotations) -> dict[str, Any]:
            held = set(getattr(now, field))
            return {field: sorted(held.difference(*undone) if undo else held | entries)}

        self.annotation_store.edit(change)
        return self.apply_edits()

    def _correct(self, new: Correction) -> CorrectionReport:
        """Record it at once. The run that applies it may have to wait for another."""
        before = self.sites()
        self.annotation_store.edit(
            lambda now: {"corrections": [*(c for c in now.corrections if c.id != new.id), new]}
        )
        report = self.apply_edits()
        listed = self._correction(new.id)
        found = [] if report.incomplete else conflicts(before, self.sites(), listed)
        fields = dict(report) | {"warnings": [*report.warnings, *found]}
        return CorrectionReport(**fields, correction=listed)

    def _correction(self, id: str) -> ListedCorrection:
        for one in self.sites().corrections:
            if one.id == id:
                return one
        raise NotFoundError(f"there is no correction {id}; `veduta corrections` lists them")

    def _id_of(self, photo: PathLike, may_be_absent: bool) -> str:
        catalogue = self._catalogue()
        if may_be_absent and any(photo in one.ids for one in catalogue.sites.exclusions):
            return str(photo)
        return catalogue.lookup.id_of(catalogue.lookup.find(as_indexed(photo)))


def _exclusions_of(annotations: Annotations, ids: tuple[str, ...]) -> set[object]:
    """Return the stored exclusions that apply to a photo or a pair, perhaps through an original."""

    def applies(entry: tuple[str, ...]) -> bool:
        lineages = (annotations.lineage(id, copies_only=True) for id in entry)
        return any(tuple(sorted(one)) == ids for one in itertools.product(*lineages))

    photos = {id for id in annotations.excluded_photos if applies((id,))}
    return {*photos, *filter(applies, annotations.excluded_pairs)}
