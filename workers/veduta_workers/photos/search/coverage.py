"""Choosing a few good photos that cover a site: greedy maximisation of weighted coverage."""

import numpy as np
from scipy.sparse import coo_array

from veduta_workers.photos.arrays import Floats, Ints
from veduta_workers.photos.sfm.reconstruction import Reconstruction

_VOXELS_PER_VIEWING_DISTANCE = 12
_SECTORS = 8
_LEFT_AFTER_A_VIEW = 0.15
"""The worth of seeing something again. Above 0, the choice goes on once all has been seen."""


def cover_site(model: Reconstruction, candidates: Ints, quality: Floats, count: int) -> list[int]:
    """Return up to `count` indices into `candidates`, which are cameras, in the order chosen.

    What has to be covered is each voxel of the surface, and each voxel from each compass sector.
    Voxels keep a richly textured wall from outweighing the rest.
    """
    cameras, _, points = model.observations.T
    cells = np.floor(model.points * _VOXELS_PER_VIEWING_DISTANCE / model.median_depth())
    voxels = np.unique(cells, axis=0, return_inverse=True)[1].ravel()[points]
    east, north, _ = (model.centers[cameras] - model.points[points]).T
    sectors = np.floor(np.arctan2(north, east) / (2 * np.pi) * _SECTORS).astype(int) % _SECTORS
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
