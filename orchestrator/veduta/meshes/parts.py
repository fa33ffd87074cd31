"""Packing the models' descriptors into parts, which later snapshots share."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veduta.pipeline.run import Run
from veduta_schemas.meshes import MeshSummary
from veduta_schemas.snapshots import Segment
from veduta_workers.meshes.arrays import Arrays
from veduta_workers.meshes.index.format1 import with_current_names
from veduta_workers.meshes.stages import COLUMN
from veduta_workers.storage.bundle import Bundle
from veduta_workers.storage.snapshots import Snapshot

PART_MODELS = 4096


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
    run: Run, keys: Sequence[str], previous: Snapshot | None
) -> tuple[list[Segment], NDArray[np.int64]]:
    """Return parts that hold these results, and each result's row in them, counted across all.

    An earlier part is kept while more than half a full part's rows are in use. The rest are packed
    again, so adding a few models costs a few parts and no more than half the space is wasted.
    """
    wanted = set(keys)
    rows: dict[str, int] = {}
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


def _earlier_parts(run: Run, previous: Snapshot | None) -> Iterator[tuple[Segment, list[str]]]:
    if previous:
        for name in MeshSummary.model_validate(previous.manifest.summary).parts:
            part = previous.manifest.segments[name]
            yield part, [key.tobytes().hex() for key in run.read_segment(part)["key"]]


def _stack(run: Run, keys: Sequence[str]) -> Bundle:
    columns: Arrays = {}
    for row, result in enumerate(run.read_all(keys)):
        own = {n.removeprefix(COLUMN): a for n, a in result.arrays.items() if n.startswith(COLUMN)}
        for name, array in with_current_names(Bundle(own)).arrays.items():
            if not row:
                columns[name] = np.empty((len(keys), *array.shape), array.dtype)
            columns[name][row] = array
    packed_keys = np.frombuffer(bytes.fromhex("".join(keys)), np.uint8).reshape(len(keys), -1)
    return Bundle(columns | {"key": packed_keys})
