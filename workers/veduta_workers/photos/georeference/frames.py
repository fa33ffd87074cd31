"""A site's coordinate frame: gravity alignment, and alignment with an earlier solution."""

import numpy as np

from veduta_workers.photos.arrays import Floats
from veduta_workers.photos.sfm.merging import rotation_between
from veduta_workers.photos.sfm.reconstruction import Reconstruction, Similarity

UNITS_TO_SUBJECT = 10.0
"""Without geotags, a new site is scaled to have this viewing distance."""


def upright(model: Reconstruction, up: Floats) -> Similarity:
    """Return the similarity that puts z up, the cameras at the origin and the subject at +y."""
    ahead = model.rotations[:, 2].mean(axis=0) + 0.01 * model.rotations[0, 2]
    east = np.cross(ahead + 0.01 * -model.rotations[0, 1], up)
    east /= np.linalg.norm(east)
    rotation, scale = (
        np.array([east, np.cross(up, east), up]),
        UNITS_TO_SUBJECT / model.median_depth(),
    )
    return Similarity(scale, rotation, -scale * rotation @ model.centers.mean(axis=0))


def align_to_cameras(
    rotations: Floats,
    centers: Floats,
    old_rotations: Floats,
    old_centers: Floats,
    usual_scale: float,
) -> Similarity:
    """Return the similarity that best maps cameras to their earlier poses, ignoring outliers.

    The rotation comes from their orientations, so the centres may be collinear. `usual_scale`
    serves if they all stand in one spot.
    """
    changes, off = rotation_between(rotations, old_rotations)
    steady = off <= 3 * np.median(off) + 1e-9
    rotation = changes[steady].mean().as_matrix()
    new, old = centers[steady] @ rotation.T, old_centers[steady]
    reach, old_reach = (np.linalg.norm(x - x.mean(axis=0), axis=1) for x in (new, old))
    far = reach > max(np.median(reach) / 2, 1e-9)
    scale = float(np.median(old_reach[far] / reach[far])) if far.any() else usual_scale
    return Similarity(scale, rotation, np.median(old - scale * new, axis=0))
