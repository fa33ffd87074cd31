"""The candidate upright orientations of a mesh, and the cameras that view it once upright."""

import numpy as np
from numpy.typing import NDArray

from veduta_workers.geometry.axes import CanonicalFrame
from veduta_workers.geometry.viewpoints import look_from

FRONT_VIEW = look_from([0.55, 0.35, 0.8], [0, 1, 0])
"""cam_from_upright of the front three-quarter view, shape (3, 3)."""
OTHER_VIEWS = look_from([[0.26, 0.18, -0.97], [-0.9, 0.2, 0.4]], [0, 1, 0])
"""cam_from_upright from behind and from the side, shape (2, 3, 3)."""
REAR_VIEW = look_from([-0.42, 0.18, -0.89], [0, 1, 0])
"""cam_from_upright of a view that shows both sides which the front view hides, shape (3, 3)."""
_MIRRORED_POINTS = 64


def candidate_orientations(frame: CanonicalFrame) -> NDArray[np.float64]:
    """Return upright_from_model (6, 3, 3) with each end of each canonical axis pointing up.

    The rows of each point right, up and to the front.
    """
    return np.stack([_orientation(frame, axis, sign) for axis in range(3) for sign in (1, -1)])


def _orientation(frame: CanonicalFrame, axis: int, sign: int) -> NDArray[np.float64]:
    """Face the broader side to the front, and choose its sign from the shape's asymmetry."""
    front = max((axis + 1) % 3, (axis + 2) % 3, key=lambda other: frame.areas[other])
    up = frame.axes[axis] * sign
    offset = frame.low + frame.extents / 2  # From the centre of mass to the middle of the box.
    side = 3 - axis - front
    if abs(offset[front]) >= abs(offset[side]):
        forward = frame.axes[front] * np.copysign(1, offset[front])
    else:
        forward = np.cross(frame.axes[side] * np.copysign(1, offset[side]), up)
    return np.stack([np.cross(up, forward), up, forward])


def is_in_profile(contour_points: NDArray[np.int8], upright_from_model: NDArray) -> bool:
    """Tell whether a shape is more symmetric from front to back than from left to right.

    Its broad side is then a flank, as a car's or a horse's is, and its true front is at one end.
    """
    points = (upright_from_model @ contour_points).T

    def asymmetry(mirror: list[int]) -> float:
        mirrored = points[:_MIRRORED_POINTS] * mirror
        squares = (points**2).sum(axis=1) - 2 * mirrored @ points.T
        return float((squares.min(axis=1) + (mirrored**2).sum(axis=1)).mean())

    return asymmetry([1, 1, -1]) < asymmetry([-1, 1, 1])
