"""Choosing a few good photos that cover a site: greedy maximisation of weighted coverage."""

import numpy as np
from scipy.sparse import coo_array

from veduta_workers.photos.arrays import Floats, Ints
from veduta_workers.photos.sfm.reconstruction import Reconstruction

_VOXELS_PER_VIEWING_DISTANCE = 12
_SECTORS = 27
"""Directions are rounded to the faces, edges and corners of a cube, about 45° apart."""
_LEFT_AFTER_A_VIEW = 0.15
"""The worth of seeing something again. Above 0, the choice goes on once all has been seen."""


def cover_site(model: Reconstruction, candidates: Ints, quality: Floats, count: int) -> list[int]:
    """Return up to `count` indices into `candidates`, which are cameras, in the order chosen.

    What has to be covered is each voxel of the surface, and each voxel from each direction.
    Voxels keep a richly textured wall from outweighing the rest. Their size follows the distance
    from which they were photographed, in octaves, so a fountain counts as much as a facade.
    """
    cameras, _, points = model.observations.T
    rays = model.centers[cameras] - model.points[points]
    distances = np.linalg.norm(rays, axis=1)
    usual = np.bincount(points, distances, len(model.points)) / model.track_lengths().clip(min=1)
    octaves = np.rint(np.log2(usual.clip(min=1e-9)))[:, None]
    cells = np.hstack([octaves, np.floor(model.points * _VOXELS_PER_VIEWING_DISTANCE / 2**octaves)])
    voxels = np.unique(cells, axis=0, return_inverse=True)[1].ravel()[points]
    steps = np.rint(1.3 * rays / distances[:, None]).astype(int) + 1  # Each is 0, 1 or 2.
    sectors = steps @ (9, 3, 1)
    slots = voxels * (_SECTORS + 1)
    pairs = np.tile(cameras, 2), np.concatenate([slots, slots + 1 + sectors])
    shape = len(model), int(slots.max(initial=0)) + _SECTORS + 1
    sees = coo_array((np.ones(len(pairs[0]), bool), pairs), shape=shape).tocsr()[candidates]
    worth, weights, chosen = np.ones(shape[1]), quality**2 + 1e-6, list[int]()
    for _ in range(min(count, len(candidates))):
        gains = weights * (sees @ worth)
        gains[chosen] = -1
        chosen.append(best := int(gains.argmax()))
        worth[sees.indices[sees.indptr[best] : sees.indptr[best + 1]]] *= _LEFT_AFTER_A_VIEW
    return chosen
