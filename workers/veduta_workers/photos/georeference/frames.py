"""A site's frame: upright when it is new, and as it was before when it is solved again."""

import numpy as np
from scipy.spatial.transform import Rotation

from veduta_workers.photos.sfm.reconstruction import Floats, Reconstruction, Similarity

UNITS_TO_SUBJECT = 10.0
"""Without geotags, a new site is scaled to have this viewing distance."""


def upright(model: Reconstruction) -> Similarity:
    """Return the move that puts z up, the cameras about the origin and their subject towards +y."""
    up = _up(model)
    ahead = model.rotations[:, 2].mean(axis=0) + 0.01 * model.rotations[0, 2]
    east = np.cross(ahead + 0.01 * -model.rotations[0, 1], up)
    east /= np.linalg.norm(east)
    rotation, scale = np.array([east, np.cross(up, east), up]), UNITS_TO_SUBJECT / model.depth()
    return Similarity(scale, rotation, -scale * rotation @ model.centers.mean(axis=0))


def _up(model: Reconstruction) -> Floats:
    """People tilt a camera up and down, but hold it level: up is square to every x axis."""
    rights, tops = model.rotations[:, 0], -model.rotations[:, 1]
    up = tops.mean(axis=0)
    if np.linalg.norm(up) < 0.5:
        # The pictures' tops disagree, so the camera was on its side or looked straight down.
        normal = np.linalg.svd(model.centers - model.centers.mean(axis=0), full_matrices=False)[2][
            2
        ]
        return normal if (model.points.mean(0) - model.centers.mean(0)) @ normal < 0 else -normal
    prior = up = up / np.linalg.norm(up)
    for tolerance in (0.5, 0.1, 0.05):
        weights = 1 / (1 + (rights @ up / tolerance) ** 2)
        spread = (rights.T * weights) @ rights / weights.sum()
        up = np.linalg.solve(spread + 0.003 * np.eye(3), prior)
        up /= np.linalg.norm(up)
    return up


def aligned(
    rotations: Floats,
    centers: Floats,
    old_rotations: Floats,
    old_centers: Floats,
    usual_scale: float,
) -> Similarity:
    """Return the move that best lays cameras on their old selves, ignoring those that jumped.

    The turn comes from their orientations, so a straight street is no trouble. `usual_scale`
    serves if they all stand in one spot.
    """
    turns = Rotation.from_matrix(old_rotations.transpose(0, 2, 1) @ rotations)
    quaternions = turns.as_quat()
    typical = np.abs(quaternions @ quaternions[:200].T).sum(axis=0).argmax()
    off = (turns * turns[typical].inv()).magnitude()
    steady = off <= 3 * np.median(off) + 1e-9
    rotation = turns[steady].mean().as_matrix()
    new, old = centers[steady] @ rotation.T, old_centers[steady]
    reach, old_reach = (np.linalg.norm(x - x.mean(axis=0), axis=1) for x in (new, old))
    far = reach > max(np.median(reach) / 2, 1e-9)
    scale = float(np.median(old_reach[far] / reach[far])) if far.any() else usual_scale
    return Similarity(scale, rotation, np.median(old - scale * new, axis=0))
