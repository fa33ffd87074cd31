"""Packing the models' descriptors into parts, which later snapshots share."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import takewhile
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
_CLASS_BITS = 4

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

    Parts are merged as in a size-tiered log-structured merge tree. New models go into a part of
    their own, and small parts are merged when 16 of one size class have gathered, so a row is
    written at most four times. A part is also packed again when half of its rows are out of use.
    """
    keys = [(item.key, item.second_key or item.key) for item in items]
    unplaced = set(keys)
    kept: list[tuple[Segment, list[Keys]]] = []
    for part, held in _earlier_parts(run, previous):
        if 2 * sum(key in unplaced for key in held) > len(held):
            kept.append((part, held))
            unplaced.difference_update(held)
    fresh = [key for key in keys if key in unplaced]
    if merged := _count_to_merge([len(held) for _, held in kept], len(fresh)):
        wanted = set(keys)
        moved = (key for _, held in kept[-merged:] for key in held if key in wanted)
        kept, fresh = kept[:-merged], [*dict.fromkeys(moved), *fresh]
    parts = [part for part, _ in kept]
    in_order = [key for _, held in kept for key in held]
    for held, columns in _stacked(run, fresh):
        parts.append(run.write_segment(Bundle(columns)))
        in_order += held
    first_rows = {key: row for row, key in reversed(list(enumerate(in_order)))}
    return parts, np.array([first_rows[key] for key in keys], np.int64)


def _count_to_merge(sizes: list[int], fresh: int) -> int:
    """Return how many of the last parts to pack again, together with `fresh` new rows."""

    def size_class(size: int) -> int:
        return (size.bit_length() - 1) // _CLASS_BITS

    kept = len(sizes)
    while fresh:
        own = size_class(fresh + sum(sizes[kept:]))
        small = takewhile(
            lambda size: size < PART_MODELS and size_class(size) <= own,  # noqa: B023
            reversed(sizes[:kept]),
        )
        classes = list(map(size_class, small))
        peers = classes.count(own)
        taken = len(classes) if peers + 1 >= 2**_CLASS_BITS else len(classes) - peers
        if not taken:
            break
        kept -= taken
    return len(sizes) - kept


def _stacked(run: Run, keys: Sequence[Keys]) -> Iterator[tuple[list[Keys], Arrays]]:
    """Yield new parts, each with its rows' keys. Models that lack embeddings are kept apart."""
    waiting: dict[frozenset[str], list[tuple[Keys, Arrays]]] = {}

    def stack(names: frozenset[str]) -> tuple[list[Keys], Arrays]:
        held, models = zip(*waiting.pop(names), strict=True)
        return list(held), {n: np.stack([one.pop(n) for one in models]) for n in sorted(names)}

    for done, (key, models) in enumerate(zip(keys, _read_models(run, keys), strict=True), 1):
        rows = waiting.setdefault(names := frozenset(models[0]), [])
        rows += [(key, model) for model in models]
        if len(rows) >= PART_MODELS:
            run.progress("Packing the index", done, len(keys))
            yield stack(names)
    yield from map(stack, list(waiting))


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
