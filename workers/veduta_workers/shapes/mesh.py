"""A triangle mesh in memory."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Mesh:
    """Finite, with some extent, every vertex used by a face, and no promise about winding."""

    vertices: NDArray[np.float64]
    """Shape (vertices, 3), in the file's own frame and unit."""
    faces: NDArray[np.int32]
    """Shape (faces, 3)."""
    unit: str | None = None
    """The unit, such as "mm" or "m", where the format states one."""
