"""The Python API of a mesh collection.

The algorithms are imported late, because Numba and OpenCV take some 300 ms to load.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Unpack

import numpy as np
from numpy.typing import NDArray

from veduta.annotations.accepted import accepting_edit, withdrawing_edit
from veduta.arguments import checks_arguments
from veduta.collection import Collection
from veduta.meshes.queries import (
    IdentifyOptions,
    Image,
    SearchOptions,
    make_identify_query,
    make_query,
)
from veduta.sources.listing import as_indexed
from veduta.sources.originals import read_original
from veduta.sources.request import PathLike, Request, RunOptions
from veduta_schemas.duplicates import Acceptance, DuplicateCheck, Duplicates, Keep
from veduta_schemas.errors import UsageError
from veduta_schemas.evaluation import Evaluation, IdentifyEvaluation
from veduta_schemas.identify import Identification
from veduta_schemas.meshes import (
    CharacteristicView,
    Containment,
    Method,
    Model,
    ModelFilters,
    ModelPage,
    Prior,
    SearchResult,
)
from veduta_schemas.record import checked
from veduta_schemas.runs import Progress, RunReport
from veduta_workers.meshes.index.mesh_index import MeshIndex, viewpoint
from veduta_workers.meshes.search.listing import list_models
from veduta_workers.storage.lookup import ItemLookup
from veduta_workers.storage.snapshots import Snapshot

if TYPE_CHECKING:
    from veduta.meshes.job import MeshJob


@checks_arguments
class MeshCollection(Collection):
    """A model is named by its id, an external id, its path, or the end of its path."""

    kind = "meshes"

    def index(
        self,
        *sources: PathLike,
        method: Method | None = None,
        materials: bool | None = None,
        encoder: str | None = None,
        prior: Prior | None = None,
        **options: Unpack[RunOptions],
    ) -> RunReport:
        """Add sources, or scan those known again. What is not given stays as it was."""
        request = Request(sources, **options)
        return self.update(self.job(method, materials, prior, encoder, request.reindex), request)

    def search(self, *images: Image, **options: Unpack[SearchOptions]) -> SearchResult:
        """Find the models that pictures, words and a mesh show: any of them, or all at once."""
        from veduta_workers.meshes.search.searcher import search

        limits = self.workspace.settings.limits
        query = make_query(images, limits, **options)
        return search(self.snapshot(), query, limits)

    def identify(self, *images: Image, **options: Unpack[IdentifyOptions]) -> Identification:
        """Say which models the pictures show, or which a mesh is. None may be `found`."""
        from veduta_workers.meshes.identify.identifier import identify

        limits = self.workspace.settings.limits
        query, scene = make_identify_query(images, limits, **options)
        return identify(self.snapshot(), query, limits, scene)

    def evaluate(
        self,
        labels: PathLike,
        *classes: PathLike,
        method: Method | None = None,
        plot: PathLike | None = None,
        force: bool = False,
        progress: Callable[[Progress], None] | None = None,
    ) -> Evaluation:
        """Score labelled queries, or have each model of a file of classes find its own class.

        With `plot`, the recall-precision curves are computed too, and drawn to that file.
        """
        from veduta.meshes.evaluation.scoring import Evaluator

        evaluator = Evaluator(
            self._index(), method, self.workspace.settings.limits, plot, progress, force
        )
        return evaluator.evaluate(labels, classes)

    def evaluate_identify(
        self, labels: PathLike, *, progress: Callable[[Progress], None] | None = None
    ) -> IdentifyEvaluation:
        """Identify labelled photos, with their right models present and with them left out."""
        from veduta.meshes.evaluation.identification import evaluate_identify

        return evaluate_identify(self._index(), labels, self.workspace.settings.limits, progress)

    def models(
        self,
        offset: int = 0,
        limit: int = 100,
        *,
        under: PathLike | None = None,
        size: str | float | None = None,
        named: str | None = None,
        text: str | None = None,
        tag: str | Iterable[str] | None = None,
        external_id: str | None = None,
    ) -> ModelPage:
        """List the models that pass every filter of `ModelFilters`."""
        under = None if under is None else as_indexed(under)
        given = {"under": under, "size": size, "named": named, "external_id": external_id}
        filters = checked(ModelFilters, {**given, "text": text, "tag": tag or ()})
        return list_models(self._index(), filters, offset, limit)

    def model(self, model: PathLike) -> Model:
        index, number = self._find(model)
        return index.describe(number)

    def containment(self, model: PathLike) -> Containment:
        """Return the objects that a file contains, and the files in which a model is used."""
        from veduta_workers.meshes.duplicates.grouping import files_holding

        index, number = self._find(model)
        holders = sorted(files_holding(index, number), key=index.paths.of)
        return Containment(
            contains=list(map(index.describe, index.objects_of(number))),
            used_in=list(map(index.describe, holders)),
        )

    def views(self, model: PathLike) -> list[CharacteristicView]:
        """Return a model's characteristic views, those that stand for most first."""
        from veduta_workers.meshes.silhouette.descriptors import stored_views

        index, number = self._find(model)
        return [
            CharacteristicView(**dict(viewpoint(rotation)), represents=int(count))
            for rotation, count in zip(*stored_views(index.columns, number), strict=True)
        ]

    def duplicates(
        self,
        model: PathLike | None = None,
        *,
        keep: Keep | None = None,
        prefer: PathLike | None = None,
        include_accepted: bool = False,
        progress: Callable[[Progress], None] | None = None,
    ) -> Duplicates:
        """Group the models that have one shape; or return one model's group, with it first.

        `keep` and the folder `prefer` choose the file that comes first, and so is not spare.
        """
        from veduta.meshes.duplicates import keep_rule, list_duplicates

        index, number = (self._index(), None) if model is None else self._find(model)
        limits = self.workspace.settings.limits
        rule = keep_rule(index, keep, None if prefer is None else as_indexed(prefer))
        progress = progress or (lambda step: None)
        return list_duplicates(index, number, rule, include_accepted, limits, progress)

    def accept_duplicates(self, model: PathLike, *, undo: bool = False) -> Acceptance:
        """Leave a model's group out of `duplicates`, until it gains another file."""
        from veduta_workers.meshes.duplicates.grouping import duplicates_of

        index, number = self._find(model)
        groups = duplicates_of(index, number)
        if undo:
            self.annotation_store.edit(partial(withdrawing_edit, index.id_of(number)))
        elif groups:
            self.annotation_store.edit(partial(accepting_edit, groups[0]))
        else:
            raise UsageError(f"{index.describe(number).path} has no duplicates or relatives")
        paths = [path for g in groups for one in (*g.same, *g.relatives) for path in one.paths]
        return Acceptance(paths=paths, accepted=not undo)

    def check_duplicate(self, file: PathLike) -> DuplicateCheck:
        """Find a mesh file's copies and relatives in the collection, without adding it."""
        from veduta.meshes.duplicates import check_file

        return check_file(self._index(), file, self.workspace.settings.limits)

    def thumbnail(self, model: PathLike) -> bytes:
        """Return a model's standard view as a PNG, in its materials if the recipe has them."""
        index, number = self._find(model)
        return index.thumbnail(number)

    def picture(
        self,
        model: PathLike,
        rotation: Sequence[Sequence[float]] | NDArray | None = None,
        side: int = 256,
    ) -> bytes:
        """Return a grey view as a PNG. `rotation` is a viewpoint's, such as a hit's."""
        from veduta_workers.geometry.surface import unpack_surface
        from veduta_workers.rendering.renderer import render_png

        index, number = self._find(model)
        cam_from_model = (
            index.columns.row("standard_view", number) if rotation is None else rotation
        )
        try:
            cam_from_model = np.asarray(cam_from_model, np.float64)
        except (TypeError, ValueError):
            cam_from_model = np.empty(0)
        if cam_from_model.shape != (3, 3) or not np.allclose(
            cam_from_model @ cam_from_model.T, np.eye(3), atol=0.02
        ):
            raise UsageError("a rotation is three perpendicular rows of length 1")
        if not 16 <= side <= 1024:
            raise UsageError("a picture's side is from 16 to 1024 pixels")
        return render_png(*unpack_surface(index.result(number).arrays), cam_from_model, side)

    def preview(self, model: PathLike) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
        """Return a small stored copy: vertices in the unit ball on the file's axes, and faces."""
        from veduta_workers.geometry.surface import unpack_surface

        index, number = self._find(model)
        return unpack_surface(index.result(number).arrays)

    def source(self, model: PathLike) -> bytes:
        """Return the model's whole file, from the first of its paths that can be read from here."""
        index, number = self._find(model)
        return read_original(
            index.snapshot, index.id_of(index.file_of(number)), self.workspace.settings.limits
        )

    def job(
        self,
        method: Method | None = None,
        materials: bool | None = None,
        prior: Prior | None = None,
        encoder: str | None = None,
        reindex: bool = False,
    ) -> "MeshJob":
        from veduta.meshes.job import MeshJob

        return MeshJob(method, materials, prior, encoder, reindex)

    def lookup(self, snapshot: Snapshot) -> ItemLookup:
        return snapshot.opened(MeshIndex).lookup

    def _index(self) -> MeshIndex:
        return self.snapshot().opened(MeshIndex)

    def _find(self, model: PathLike) -> tuple[MeshIndex, int]:
        index = self._index()
        return index, index.find(as_indexed(model))
