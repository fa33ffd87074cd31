"""Cutting pictures into the patches that a vision transformer takes as tokens."""

from itertools import count

import numpy as np
from numpy.typing import NDArray

PATCH, GRID = 16, 14

_WHITE = (255, 255, 255)
_MIN_COVERAGE = 0.02
"""A patch of which the object covers less than this share is left out."""
_SHIFTS = np.arange(-4, 4) / 8
"""The shifts of the grid that are tried along each axis, in patches."""


def to_patches(rgb: NDArray[np.uint8], side: int = PATCH) -> NDArray[np.uint8]:
    """Cut a square picture into rows of patches, shape (patches, side * side * 3)."""
    grid = len(rgb) // side
    return rgb.reshape(grid, side, grid, side, 3).swapaxes(1, 2).reshape(grid * grid, -1)


def object_patches(
    rgb: NDArray[np.uint8], budget: int
) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """Shrink and shift an object on pure white until `budget` patches hold it, and return those.

    A thin object spans the whole grid, and a bulky one a third of it. The picture is square, of any
    size. The patches have shape (budget, 768), and their positions in the grid shape (budget,).
    """
    import cv2  # Slow to import, and `veduta status` comes here to read the encoders' versions.

    side = len(rgb)
    is_object = (cv2.inRange(rgb, _WHITE, _WHITE) == 0).view(np.uint8)
    summed = np.asarray(cv2.integral(is_object))
    for cell in count(max(-(-side // GRID), int(np.sqrt(summed[-1, -1] / budget)))):
        starts = np.rint((side - GRID * cell) / 2 + _SHIFTS * cell).astype(int)
        edges = (starts[:, None] + cell * np.arange(GRID + 1)).clip(0, side).T
        rows = summed[edges[1:]] - summed[edges[:-1]]
        at_edges = rows.transpose(2, 0, 1)[edges]
        covered = at_edges[1:] - at_edges[:-1]  # Column, shift across, row, shift down.
        needed = (covered > int(_MIN_COVERAGE * cell**2)).sum(axis=0, dtype=np.uint8).sum(axis=1)
        if needed.min() <= budget:
            break
    across, down = np.unravel_index(needed.argmin(), needed.shape)
    positions = np.argsort(-covered[:, across, :, down].T.ravel(), kind="stable")[:budget]
    margin = max(-starts[0], starts[-1] + GRID * cell - side)
    padded = cv2.copyMakeBorder(
        rgb, margin, margin, margin, margin, cv2.BORDER_CONSTANT, value=_WHITE
    )
    corners = margin + starts[[down, across]] + cell * np.stack(np.divmod(positions, GRID), axis=1)
    column = np.concatenate([padded[y : y + cell, x : x + cell] for y, x in corners.tolist()])
    patches = cv2.resize(column, (PATCH, PATCH * budget), interpolation=cv2.INTER_AREA)
    return np.asarray(patches, np.uint8).reshape(budget, -1), positions.astype(np.int64)
