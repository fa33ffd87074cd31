"""A snapshot of a mesh collection, opened for reading."""

from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from veduta_schemas.errors import UsageError
from veduta_schemas.locations import decode_path
from veduta_schemas.meshes import MeshRecipe, MeshSummary, Method, Model, Prior, Viewpoint
from veduta_schemas.record import shown
from veduta_workers.meshes.index.columns import Columns
from veduta_workers.meshes.index.format1 import with_current_names
from veduta_workers.meshes.index.path_filters import PathFilters
from veduta_workers.meshes.index.results import LEFT_OUT, split_result
from veduta_workers.meshes.index.sizes import UNITS, has_size, in_millimetres
from veduta_workers.meshes.kits import kit_of
from veduta_workers.storage.bundle import Bundle
from veduta_workers.storage.lookup import ItemLookup
from veduta_workers.storage.paths import Paths
from veduta_workers.storage.snapshots import Snapshot
from veduta_workers.text.annotation_index import AnnotationIndex
from veduta_workers.text.names import Matches, pack_names
from veduta_workers.text.words import SourceRoots

if TYPE_CHECKING:
    from veduta_workers.text.matching import TextMatcher


_MIN_SCATTERED = 1_000_000
"""In a collection of this size, even a bare outline reads only a small share of the rows."""


class MeshIndex:
    """Open it with `snapshot.opened(MeshIndex)`. A model is a number from 0 to its length."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.recipe = MeshRecipe.model_validate(snapshot.manifest.recipe)
        self.prior = Prior.model_validate(snapshot.manifest.options)
        summary = MeshSummary.model_validate(snapshot.manifest.summary)
        self.coverage = summary.coverage
        """The share of the models that have all that the recipe asks for."""
        self.method: Method = self.recipe.method if self.coverage else "silhouette"
        """The best method that can answer now."""
        self._table = snapshot.segment("models")
        parts = [with_current_names(snapshot.segment(name)) for name in summary.parts]
        self.columns = Columns(parts, self._table["rows"])
        if len(self.columns) >= _MIN_SCATTERED:
            self.columns.expect_scattered_reads()
        self.paths = Paths(self._table)
        self.lookup = ItemLookup(snapshot, self._table["ids"], self.paths)
        self.id_of, self.find = self.lookup.id_of, self.lookup.find
        self.roots = SourceRoots(source.location for source in snapshot.manifest.sources)
        self.path_filters = PathFilters(self.paths, [s.location for s in snapshot.manifest.sources])
        self._under = lru_cache(4)(self.path_filters.under)
        self._annotated: AnnotationIndex | None = None

    def __len__(self) -> int:
        return len(self.columns)

    def statistics(self, name: str) -> Bundle:
        """Return the collection statistics of `silhouettes` or `appearance`."""
        return with_current_names(self.snapshot.segment(name))

    def log_prior(self, models: NDArray[np.int64] | slice = slice(None)) -> NDArray[np.float64]:
        """Return equation 7 for some models."""
        statistics = self.statistics("silhouettes")
        if "log_prior" in statistics:  # Format 1 stored it for each model.
            return statistics["log_prior"][models]
        return statistics["log_prior_by_count"][statistics["view_counts"][models]]

    def allowed_models(self, allowed: NDArray[np.bool_] | None) -> NDArray[np.int64]:
        return np.arange(len(self)) if allowed is None else np.flatnonzero(allowed)

    def require_embeddings(self) -> None:
        """Refuse to measure an index that a run has not finished."""
        if self.coverage < 1:
            name = self.snapshot.manifest.collection
            raise UsageError(
                f"only {int(100 * self.coverage)}% of the models of {name} are embedded, so its "
                f"scores would mislead; `veduta index -c {name}` finishes it"
            )

    def is_embedded(self, model: int) -> bool:
        return "pooled_embedding" in next(self.columns.by_part(np.array([model])))[1]

    def result(self, model: int) -> Bundle:
        """Fetch a model's geometry result, which includes its surface."""
        return self._share_of_result("key", model)

    def thumbnail(self, model: int) -> bytes:
        """Fetch a model's standard view as a PNG."""
        return self._share_of_result("embedding_key", model)["thumbnail"].tobytes()

    def _share_of_result(self, key_column: str, model: int) -> Bundle:
        result = self.snapshot.result(self.columns.row(key_column, model).tobytes().hex())
        return split_result(result)[model - self.file_of(model)]

    def file_of(self, model: int) -> int:
        """Return the model of the whole file. A file's objects follow it directly."""
        return model - int(self.columns.row("object", model))

    def objects_of(self, model: int) -> range:
        return range(model + 1, model + 1 + int(self.columns.row("object_count", model)))

    def paths_of(self, model: int, under: str | None, matches: Matches | None) -> list[str]:
        """Return a model's paths. The first is the copy that best fits the folder and the words."""
        places = self.paths.places_of(model)
        if len(places) > 1:
            fit = matches.relevance_of(places) if matches else np.zeros(len(places))
            inside = np.ones(len(places), bool) if under is None else self._under(under)[places]
            places = places[np.lexsort((-fit, ~inside))]
        return [decode_path(self.paths[place]) for place in places]

    def describe(
        self, model: int, under: str | None = None, matches: Matches | None = None
    ) -> Model:
        own_paths = self.paths_of(model, under, matches)
        paths = list(map(shown, own_paths))
        said = self.snapshot.annotations.of(self.id_of(model))
        return Model(
            id=self.id_of(model),
            path=paths[0],
            paths=paths,
            dimensions=self._table["dimensions"][model].tolist(),
            unit=UNITS[self._table["unit"][model]],
            faces=int(self._table["faces"][model]),
            coloured=self._is_coloured(model),
            kit=shown(kit_of(own_paths[0], self.roots)),
            tags=said.shown_tags(),
            note=said.shown_note(),
            external_ids=said.external_ids,
            part_of=None if (file := self.file_of(model)) == model else self.id_of(file),
            copies=int(self.columns.row("copies", model)),
            left_out=list(compress(LEFT_OUT, self.columns.row("left_out", model))),
        )

    def _is_coloured(self, model: int) -> bool:
        if self.coverage < 1 and not self.is_embedded(model):
            return self.recipe.geometry.materials
        if "colour_offset" in self.columns:
            return bool(self.columns.row("colour_offset", model).any())
        return self.recipe.materials

    def select(
        self, under: str | None, size: str | None, tags: Sequence[str] = ()
    ) -> NDArray[np.bool_] | None:
        """Tell which models pass the filters, or return None if no filter is given."""
        tags = [tag for tag in tags if tag]  # A form sends its empty fields too.
        if under is None and size is None and not tags:
            return None
        chosen = np.ones(len(self), bool) if size is None else has_size(self.dimensions_mm, size)
        subsets = [self.annotated().tagged(tag) for tag in tags]
        if under is not None:
            subsets.append(self.paths.owners[self._under(under)])
        for subset in subsets:
            chosen &= np.bincount(subset, minlength=len(self)) > 0
        return chosen

    def annotated(self) -> AnnotationIndex:
        """Return the index of the annotations as they are now."""
        held, annotations = self._annotated, self.snapshot.annotations
        if held is None or held.annotations is not annotations:
            self._annotated = held = AnnotationIndex(annotations, self.lookup)
        return held

    def text_matcher(self) -> "TextMatcher":
        from veduta_workers.text.matching import TextMatcher  # Numba is slow to import.

        return TextMatcher(self.paths, self.roots, self._names, self.annotated().words)

    @cached_property
    def _names(self) -> Mapping[str, NDArray]:
        """Format 1 stored no index of names, so one is built on first use."""
        if "names" in self.snapshot.manifest.segments:
            return self.snapshot.segment("names").arrays
        return pack_names(self.paths, self.roots)

    @cached_property
    def is_object(self) -> NDArray[np.bool_]:
        """Which models are objects within a file."""
        return (
            self.columns.scan(lambda part: part["object"] > 0) if len(self) else np.zeros(0, bool)
        )

    @cached_property
    def dimensions_mm(self) -> NDArray[np.float64]:
        return in_millimetres(self._table["dimensions"], self._table["unit"])

    @cached_property
    def by_path(self) -> NDArray[np.int64]:
        """The models in order of their first paths."""
        return self.paths.owners[np.sort(np.unique(self.paths.owners, return_index=True)[1])]


def viewpoint(cam_from_model: NDArray[np.floating]) -> Viewpoint:
    rows = np.asarray(cam_from_model, np.float64).round(5) + 0.0
    return Viewpoint(rotation=rows.tolist(), direction=(0.0 - rows[2]).tolist())
