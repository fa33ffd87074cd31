"""Packing the models' descriptors into parts, which later snapshots share."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veduta.pipeline.job import Item
from veduta.pipeline.run import Run
from veduta_schemas.meshes import MeshRecipe, MeshSummary
from veduta_schemas.snapshots import Segment
from veduta_workers.meshes.arrays import Arrays
from veduta_workers.meshes.index.format1 import with_current_names
from veduta_workers.meshes.index.results import columns_of
from veduta_workers.storage.bundle import Bundle
from veduta_workers.storage.snapshots import Snapshot

PART_MODELS = 4096
_APPEARANCE_COLUMNS = ("view_embeddings", "pooled_embedding", "zernike_summary")

Keys = tuple[str, str]
"""Of a model's geometry result and its embedding result. Without the second, both are the first."""


class MappedInTurn(Sequence[Bundle]):
    """Parts that stay mapped only while in use, so that a reduce holds few of them in memory."""

    def __init__(self, run: Run, parts: Sequence[Segment]) -> None:
        self._read = lru_cache(2)(lambda place: with_current_names(run.read_segment(parts[place])))
        self._count = len(parts)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, place: Any) -> Any:
        return self._read(place)


def write_parts(
    run: Run, items: Sequence[Item], previous: Snapshot | None
) -> tuple[list[Segment], NDArray[np.int64]]:
    """Return parts that hold these models, and each model's row in them, counted across all.

    An earlier part is kept while more than half a full part's rows are in use. The rest are packed
    again, so adding a few models costs a few parts and no more than half the space is wasted.
    """
    keys = [(item.key, item.second_key or item.key) for item in items]
    wanted = set(keys)
    rows: dict[Keys, int] = {}
    parts: list[Segment] = []
    start = 0
    for part, held in _earlier_parts(run, previous):
        used = {key: start + row for row, key in enumerate(held) if key in wanted}
        if len(used.keys() - rows.keys()) > PART_MODELS // 2:
            parts.append(part)
            rows |= used
            start += len(held)
    fresh = [key for key in keys if key not in rows]
    for done in range(0, len(fresh), PART_MODELS):
        run.progress("Packing the index", done, len(fresh))
        parts.append(run.write_segment(_stack(run, fresh[done : done + PART_MODELS])))
    rows |= {key: start + row for row, key in enumerate(fresh)}
    return parts, np.array([rows[key] for key in keys], np.int64)


def _earlier_parts(run: Run, previous: Snapshot | None) -> Iterator[tuple[Segment, list[Keys]]]:
    """Yield the parts that have this recipe's columns, each with the keys of its rows."""
    if previous and MeshRecipe.model_validate(previous.manifest.recipe) == run.recipe:
        for name in MeshSummary.model_validate(previous.manifest.summary).parts:
            segment = previous.manifest.segments[name]
            part = with_current_names(run.read_segment(segment))
            pairs = zip(part["key"], part["embedding_key"], strict=True)
            yield segment, [(one.tobytes().hex(), other.tobytes().hex()) for one, other in pairs]


def _stack(run: Run, keys: Sequence[Keys]) -> Bundle:
    geometries = run.read_all(geometry for geometry, _ in keys)
    embeddings = run.read_all(embedding for geometry, embedding in keys if embedding != geometry)
    columns: Arrays = {}
    for row, ((geometry, embedding), result) in enumerate(zip(keys, geometries, strict=True)):
        own = columns_of(result) | (columns_of(next(embeddings)) if embedding != geometry else {})
        for name, key in (("key", geometry), ("embedding_key", embedding)):
            own[name] = np.frombuffer(bytes.fromhex(key), np.uint8)
        if run.recipe.method == "silhouette":  # Format 1's results may hold embeddings as well.
            own = {name: array for name, array in own.items() if name not in _APPEARANCE_COLUMNS}
        for name, array in own.items():
            if not row:
                columns[name] = np.empty((len(keys), *array.shape), array.dtype)
            columns[name][row] = array
    return Bundle(columns)
