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
from veduta_workers.arrays import Arrays
from veduta_workers.meshes.index.format1 import with_current_names
from veduta_workers.meshes.index.results import APPEARANCE_COLUMNS, columns_of, split_result
from veduta_workers.storage.bundle import Bundle
from veduta_workers.storage.snapshots import Snapshot

PART_MODELS = 4096

Keys = tuple[str, str]
"""Of a file's geometry result and its embedding result. Without the second, both are the first."""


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
    """Return parts that hold these files, and each file's row in them, counted across all.

    The rows of a file's objects follow its own.

    An earlier part is kept while more than half a full part's rows are in use. The rest are packed
    again, so adding a few models costs a few parts and no more than half the space is wasted.
    """
    keys = [(item.key, item.second_key or item.key) for item in items]
    wanted = set(keys)
    rows: dict[Keys, int] = {}
    parts: list[Segment] = []
    start = 0
    for part, held in _earlier_parts(run, previous):
        used = [(key, start + row) for row, key in enumerate(held) if key in wanted]
        if sum(key not in rows for key, _ in used) > PART_MODELS // 2:
            parts.append(part)
            rows |= dict(reversed(used))
            start += len(held)
    fresh = [key for key in keys if key not in rows]
    waiting: list[Arrays] = []
    for done, (key, models) in enumerate(zip(fresh, _read_models(run, fresh), strict=True), 1):
        rows[key], start = start, start + len(models)
        waiting += models
        if len(waiting) >= PART_MODELS or done == len(fresh):
            run.progress("Packing the index", done, len(fresh))
            stacked = {name: np.stack([one.pop(name) for one in waiting]) for name in [*waiting[0]]}
            parts.append(run.write_segment(Bundle(stacked)))
            waiting = []
    return parts, np.array([rows[key] for key in keys], np.int64)


def _earlier_parts(run: Run, previous: Snapshot | None) -> Iterator[tuple[Segment, list[Keys]]]:
    """Yield the parts that have this recipe's columns, each with the keys of its rows."""
    if previous and MeshRecipe.model_validate(previous.manifest.recipe) == run.recipe:
        for name in MeshSummary.model_validate(previous.manifest.summary).parts:
            segment = previous.manifest.segments[name]
            part = with_current_names(run.read_segment(segment))
            pairs = zip(part["key"], part["embedding_key"], strict=True)
            yield segment, [(one.tobytes().hex(), other.tobytes().hex()) for one, other in pairs]


def _read_models(run: Run, keys: Sequence[Keys]) -> Iterator[list[Arrays]]:
    """Yield the columns of each file's models, copied so that the rest of its result is freed."""
    geometries = run.read_all(geometry for geometry, _ in keys)
    embeddings = run.read_all(embedding for geometry, embedding in keys if embedding != geometry)
    # Format 1's results may hold embeddings as well.
    unwanted = APPEARANCE_COLUMNS if run.recipe.method == "silhouette" else ()
    for (geometry, embedding), result in zip(keys, geometries, strict=True):
        models = list(map(columns_of, split_result(result)))
        if embedding != geometry:
            for own, embedded in zip(models, split_result(next(embeddings)), strict=True):
                own |= columns_of(embedded)
        both = {"key": geometry, "embedding_key": embedding}
        packed = {name: np.frombuffer(bytes.fromhex(key), np.uint8) for name, key in both.items()}
        yield [
            {n: a.copy() for n, a in own.items() if n not in unwanted} | packed for own in models
        ]
