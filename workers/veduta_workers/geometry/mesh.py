"""A triangle mesh in memory."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Material:
    """A surface's own colour is `color` times `texture` times its part's `colors`, all in sRGB."""

    color: tuple[float, float, float] = (1.0, 1.0, 1.0)
    """From 0 to 1."""
    texture: NDArray[np.uint8] | None = None
    """Shape (height, width, 4): RGBA, top row first. It repeats."""


@dataclass(frozen=True, eq=False)
class Part:
    """Triangles that share a material. Colours and texture coordinates belong to their corners."""

    vertices: NDArray[np.float64]
    """Shape (vertices, 3)."""
    faces: NDArray[np.int32]
    """Shape (faces, 3)."""
    material: Material | None = None
    colors: NDArray[np.uint8] | None = None
    """Shape (faces, 3, 3): RGB at each corner."""
    uv: NDArray[np.float32] | None = None
    """Shape (faces, 3, 2), with (0, 0) at the texture's bottom left, as in OpenGL."""


@dataclass(frozen=True)
class Mesh:
    """Finite, with some area, every vertex used by a face, and no promise about winding.

    As loaded, no two vertices are equal and no face is there twice.
    """

    vertices: NDArray[np.float64]
    """Shape (vertices, 3), in the file's own frame and unit."""
    faces: NDArray[np.int32]
    """Shape (faces, 3)."""
    unit: str | None = None
    """The unit, such as "mm" or "m", where the format states one."""
    parts: tuple[Part, ...] = ()
    """The whole surface again, in the same frame, if materials were asked for and it has any.

    A part with neither `material` nor `colors` has no stated colour. A part has `uv` exactly when
    its material has a texture.
    """
