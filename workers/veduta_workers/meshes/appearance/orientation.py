"""The ways in which a mesh may stand."""

import numpy as np
from numpy.typing import NDArray

from veduta_workers.geometry.axes import Relief
from veduta_workers.rendering.shaded import look_from

FRONT_VIEW = look_from([0.55, 0.35, 0.8], [0, 1, 0])
"""cam_from_upright, shape (3, 3)."""
OTHER_VIEWS = np.stack(
    [look_from(eye, [0, 1, 0]) for eye in ([0.26, 0.18, -0.97], [-0.9, 0.2, 0.4])]
)
"""From behind and from the side, shape (2, 3, 3)."""


def stances(relief: Relief) -> NDArray[np.float64]:
    """Return the six ways to stand on the shape's own axes, shape (6, 3, 3).

    A stance is upright_from_model: its rows point right, up and to the front.
    """
    return np.stack([_stance(relief, axis, sign) for axis in range(3) for sign in (1, -1)])


def _stance(relief: Relief, axis: int, sign: int) -> NDArray[np.float64]:
    """The front is the broader side. Of two ends, it is the one that the bulk leans away from."""
    front = max((axis + 1) % 3, (axis + 2) % 3, key=lambda other: relief.areas[other])
    up = relief.axes[axis] * sign
    lean = relief.low + relief.extents / 2
    side = 3 - axis - front
    if abs(lean[front]) >= abs(lean[side]):
        forward = relief.axes[front] * np.copysign(1, lean[front])
    else:
        forward = np.cross(relief.axes[side] * np.copysign(1, lean[side]), up)
    return np.stack([np.cross(up, forward), up, forward])
