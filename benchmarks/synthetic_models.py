"""Large mesh collections whose descriptors are synthetic. The reduce stage is the product's.

Each model is a real one's, with its embedding moved at random towards another's and then by noise.
Its pooled embedding and Zernike summary are on disk. Its views are moved alike when they are read,
and its outline columns are the real model's, one file mapped once for each part.
"""

import mmap
import threading
from types import SimpleNamespace

import numpy as np

from veduta.meshes.parts import PART_MODELS
from veduta_schemas.annotations import Annotations
from veduta_schemas.meshes import MeshSummary, Prior
from veduta_workers.encoders.registry import projection_of
from veduta_workers.meshes.appearance import augmentation
from veduta_workers.meshes.index.columns import Columns
from veduta_workers.meshes.silhouette import descriptors
from veduta_workers.meshes.stages import STAGES
from veduta_workers.storage.bundle import Bundle
from veduta_workers.storage.snapshots import Snapshot

_SEGMENTS = ("models", "silhouettes", "appearance", "appearance-additions")


class _MovedViews:
    base = None

    def __init__(self, shared, pooled):
        self._shared, self._pooled = shared, pooled

    def __getitem__(self, rows):
        move = self._pooled[rows].astype(np.float32) - self._shared["pooled_embedding"][rows]
        return (self._shared["view_embeddings"][rows] + move[:, None]).astype(np.float16)


def _mapped(path):
    with path.open("rb") as file:
        return Bundle.decode(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def _write(path, arrays):
    path.write_bytes(Bundle(arrays).encode())


def _part_names(size):
    return [f"part-{number}" for number in range(-(-size // PART_MODELS))]


def synthesise(real, parents, folder, size, first=None):
    """Derive `size` models from the models `parents`. The real models `first` come before them."""
    folder.mkdir(exist_ok=True)
    names = real._parts[0].arrays
    shared = {name: real.take(name, np.resize(parents, PART_MODELS)) for name in names}
    _write(folder / "shared", shared)
    if first is not None:
        _write(folder / "real", {name: real.take(name, first) for name in names})
    pooled, summaries = (np.float32(shared[n]) for n in ("pooled_embedding", "zernike_summary"))
    for seed, name in enumerate(_part_names(size)):
        if not (folder / name).exists():
            rng = np.random.default_rng(seed)
            towards = 0.4 * rng.random((PART_MODELS, 1), "f4") * (rng.permutation(pooled) - pooled)
            noise = 0.3 * summaries.std(axis=0) * rng.standard_normal(summaries.shape, "f4")
            moved = pooled + towards + 0.008 * rng.standard_normal(pooled.shape, "f4")
            made = {"pooled_embedding": moved, "zernike_summary": summaries + noise}
            made = {name: array.astype(np.float16) for name, array in made.items()}
            _write(
                folder / name,
                made | {"embedding_key": rng.integers(256, size=(PART_MODELS, 16), dtype="u1")},
            )


def _parts(folder, size):
    parts = {"real": _mapped(folder / "real")} if (folder / "real").exists() else {}
    for name in _part_names(size):
        shared, own = _mapped(folder / "shared"), _mapped(folder / name)
        views = {"view_embeddings": _MovedViews(shared, own["pooled_embedding"])}
        parts[name] = Bundle({**shared.arrays, **own.arrays, **views})
    return parts


def reduce(folder, size, recipe):
    """Model n has the id n, and the path /models/n.stl with n in eight digits."""
    columns, numbers = (
        Columns(list(_parts(folder, size).values()), np.arange(size)),
        np.arange(size),
    )
    layers = augmentation.build_base(columns, projection_of(recipe))
    for name, arrays in zip(_SEGMENTS[2:], layers, strict=True):
        _write(folder / f"{name}-{size}", arrays)
    _write(folder / f"silhouettes-{size}", descriptors.collection_statistics(columns, Prior()))
    paths = b"".join(b"/models/%08d.stl" % number for number in range(size))
    table = {name: columns.take(name) for name in ("dimensions", "unit", "faces")}
    table |= dict.fromkeys(("rows", "path_owners", "owned_paths"), numbers)
    table |= {
        "ids": numbers.astype(">u8")[:, None].view(np.uint8),
        "path_bytes": np.frombuffer(paths, np.uint8),
        "path_starts": np.arange(size + 1) * (len(paths) // size),
        "owned_starts": np.arange(size + 1),
    }
    _write(folder / f"models-{size}", table)


class SyntheticSnapshot(Snapshot):
    def __init__(self, folder, size, recipe):
        parts = _parts(folder, size)
        self._kept = parts | {name: _mapped(folder / f"{name}-{size}") for name in _SEGMENTS}
        self._lock, self.annotations = threading.RLock(), Annotations()
        self.manifest = SimpleNamespace(
            id="synthetic",
            collection="synthetic",
            recipe=recipe.model_dump(),
            options={},
            summary=MeshSummary(models=size, parts=list(parts)).model_dump(),
            segments=set(self._kept),
            sources=[],
            versions={stage.name: stage.version for stage in STAGES},
        )

    def segment(self, name):
        return self._kept[name]
