"""A snapshot of a mesh collection, opened for reading."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from veduta_schemas.errors import NotFoundError, UsageError
from veduta_schemas.meshes import MeshRecipe, MeshSummary, Model, ModelPage, Prior, Viewpoint
from veduta_schemas.record import shown
from veduta_workers.meshes.index.columns import Columns
from veduta_workers.meshes.index.format1 import with_current_names
from veduta_workers.meshes.index.sizes import UNITS, has_size, in_millimetres
from veduta_workers.storage.bundle import Bundle
from veduta_workers.storage.lookup import ItemLookup
from veduta_workers.storage.paths import Paths
from veduta_workers.storage.snapshots import Snapshot


class MeshIndex:
    """Open it with `snapshot.opened(MeshIndex)`. A model is a number from 0 to its length."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.recipe = MeshRecipe.model_validate(snapshot.manifest.recipe)
        self.prior = Prior.model_validate(snapshot.manifest.options)
        summary = MeshSummary.model_validate(snapshot.manifest.summary)
        self._table = snapshot.segment("models")
        parts = [with_current_names(snapshot.segment(name)) for name in summary.parts]
        self.columns = Columns(parts, self._table["rows"])
        self.paths = Paths(self._table)
        self.lookup = ItemLookup(snapshot, self._table["ids"], self.paths)
        self.id_of, self.find = self.lookup.id_of, self.lookup.find

    def __len__(self) -> int:
        return len(self.columns)

    def statistics(self, name: str) -> Bundle:
        """Return the collection statistics of `silhouettes` or `appearance`."""
        return with_current_names(self.snapshot.segment(name))

    def result(self, model: int) -> Bundle:
        """Fetch a model's geometry result, which includes its surface."""
        return self.snapshot.result(self.columns.row("key", model).tobytes().hex())

    def thumbnail(self, model: int) -> bytes:
        """Fetch a model's standard view as a PNG."""
        key = self.columns.row("embedding_key", model).tobytes().hex()
        return self.snapshot.result(key)["thumbnail"].tobytes()

    def describe(self, model: int) -> Model:
        paths = list(map(shown, self.paths.of(model)))
        return Model(
            id=self.id_of(model),
            path=paths[0],
            paths=paths,
            dimensions=self._table["dimensions"][model].tolist(),
            unit=UNITS[self._table["unit"][model]],
            faces=int(self._table["faces"][model]),
            tags=self.snapshot.annotations.tags_of(self.id_of(model)),
        )

    def select(self, under: str | None, size: str | None) -> NDArray[np.bool_] | None:
        """Tell which models pass the filters, or return None if no filter is given."""
        if under is None and size is None:
            return None
        chosen = np.ones(len(self), bool) if size is None else has_size(self.dimensions_mm, size)
        if under is not None:
            sources = (source.location.rstrip("/") for source in self.snapshot.manifest.sources)
            places = [under, *(f"{source}/{under}" for source in sources)]
            inside = np.zeros(len(self), bool)
            inside[np.concatenate([self.paths.under(place) for place in places])] = True
            if not inside.any():
                raise NotFoundError(f"no model of the collection lies under {shown(under)}")
            chosen &= inside
        return chosen

    def page(
        self, offset: int, limit: int, under: str | None, size: str | None, named: str | None
    ) -> ModelPage:
        """List the models that pass the filters, in order of path."""
        if offset < 0 or limit < 0:
            raise UsageError("a page's offset and limit cannot be negative")
        chosen = self.select(under, size)
        listed = self.by_path if chosen is None else self.by_path[chosen[self.by_path]]
        for word in set((named or "").split()):
            listed = listed[np.isin(listed, self.paths.containing(word))]
        return ModelPage(
            snapshot=self.snapshot.manifest.id,
            total=len(listed),
            offset=offset,
            models=list(map(self.describe, listed[offset : offset + limit])),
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
