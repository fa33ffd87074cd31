"""A few dozen recognisable meshes, made on demand: in millimetres, with Y up."""

from collections.abc import Callable, Iterable
from inspect import getmembers, isfunction
from pathlib import Path

import numpy as np
from trimesh import Trimesh

from veduta.demo import household, workshop
from veduta_workers.geometry.mesh import Mesh

MODELS: dict[str, Callable[[], Trimesh]] = {
    name: make
    for module in (household, workshop)
    for name, make in getmembers(module, isfunction)
    if make.__module__ == module.__name__
}


def model(name: str) -> Mesh:
    """Return the model of that name, one of `MODELS`."""
    made = MODELS[name]()
    made.remove_unreferenced_vertices()
    return Mesh(np.array(made.vertices, np.float64), np.array(made.faces, np.int32))


def write_models(folder: Path, names: Iterable[str] = MODELS, suffix: str = ".stl") -> list[Path]:
    """Write each model as `folder/NAME.stl`, or in another format, and return the paths."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{name}{suffix}" for name in names]
    for path in paths:
        MODELS[path.stem]().export(path)
    return paths
