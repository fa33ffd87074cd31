"""Linear blend skinning, which puts a rigged mesh into the pose that its file was saved in."""

import numpy as np
from numpy.typing import NDArray

from veduta_workers.io.meshes.tokens import Floats, Ints


def skin(
    vertices: NDArray, scene_from_bind: Floats, owners: Ints, joints: Ints, weights: NDArray
) -> Floats:
    """Return (vertices, 3) posed by (joints, 4, 4) matrices. A vertex with no weight stays put.

    Influence i moves the vertex `owners[i]` with the joint `joints[i]`, by `weights[i]`.
    """
    posed = np.empty(vertices.shape)
    for axis in range(3):
        rows = scene_from_bind[joints, axis]
        moved = np.einsum("ij,ij->i", rows[:, :3], vertices[owners]) + rows[:, 3]
        posed[:, axis] = np.bincount(owners, weights * moved, len(vertices))
    totals = np.bincount(owners, weights, len(vertices))[:, None]
    return np.where(totals > 0, posed / totals, vertices)
