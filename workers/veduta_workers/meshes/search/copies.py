"""The models that are copies of a query mesh, which rendered views cannot tell from revisions."""

import numpy as np
from numpy.typing import NDArray

from veduta_workers.arrays import Arrays
from veduta_workers.meshes.index.mesh_index import MeshIndex
from veduta_workers.meshes.index.sizes import in_millimetres

_ROUNDING = 2e-5


def copies_of(
    index: MeshIndex, mesh: Arrays, allowed: NDArray[np.bool_] | None
) -> NDArray[np.int64]:
    """Return the models whose size and moment invariants equal the mesh's within rounding."""
    sizes = index.columns.scan(lambda part: in_millimetres(part["gyration"][:, None], part["unit"]))
    alike = np.abs(sizes[:, 0] / mesh["gyration_mm"] - 1) < _ROUNDING
    models = np.flatnonzero(alike if allowed is None else alike & allowed)
    gaps = index.columns.take("shape_invariants", models) - mesh["shape_invariants"]
    return models[np.linalg.norm(gaps, axis=1) < _ROUNDING]
