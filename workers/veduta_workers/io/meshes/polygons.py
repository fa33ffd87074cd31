"""Triangulating polygons: fans where they fit, and ear clipping for concave ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from veduta_schemas.errors import InputError
from veduta_schemas.limits import Limits
from veduta_workers.geometry.mesh import Material, Part
from veduta_workers.io.meshes.inlining import inlined
from veduta_workers.io.meshes.tokens import Floats, Ints

Vector = tuple[float, float, float]


@dataclass(frozen=True)
class Coloring:
    """How polygons are coloured."""

    colors: NDArray | None = None
    """Shape (corners, 3): integers, or fractions unless some value is well past 1."""
    uv: NDArray | None = None
    """Shape (corners, 2)."""
    materials: Sequence[Material | None] = (None,)
    choices: Ints | None = None
    """Shape (polygons,): indices into `materials`. None gives the first to all."""


def polygon_parts(
    vertices: NDArray,
    corners: NDArray,
    sizes: Ints,
    limits: Limits,
    coloring: Coloring | None = None,
) -> list[Part]:
    """Return a part for each material. Polygon i has the next `sizes[i]` of `corners`."""
    if (sizes < 0).any() or (sizes > len(corners)).any() or sizes.sum() != len(corners):
        raise InputError("has faces whose sizes do not add up to their corners")
    check_indices(corners, len(vertices))
    if (sizes == 3).all():
        limits.check("max_faces", len(sizes))
        if coloring is None:
            return [Part(vertices, corners.astype(np.int32).reshape(-1, 3))]
        triangles = np.arange(len(corners)).reshape(-1, 3)
    else:
        limits.check("max_faces", int(np.maximum(sizes - 2, 0).sum()))
        points = np.require(vertices, np.float64, ("C", "W", "A"))
        triangles = _triangulate(points, corners.astype(np.int64), sizes)
    coloring = coloring or Coloring()
    choices = np.zeros(len(sizes), np.int64) if coloring.choices is None else coloring.choices
    chosen = np.repeat(choices, sizes)[triangles[:, 0]]
    colors = None if coloring.colors is None else _color_bytes(coloring.colors)
    return [
        _part(
            vertices,
            corners,
            triangles[chosen == choice],
            coloring.materials[int(choice)],
            colors,
            coloring.uv,
        )
        for choice in np.flatnonzero(np.bincount(chosen))
    ]


def triangle_parts(
    vertices: NDArray, corners: NDArray, limits: Limits, coloring: Coloring | None = None
) -> list[Part]:
    """Return `polygon_parts` for polygons that are all triangles."""
    return polygon_parts(vertices, corners.ravel(), np.full(corners.size // 3, 3), limits, coloring)


def strip_triangles(strip: NDArray, *, fan: bool = False) -> NDArray:
    """Return the (triangles, 3) that a strip or a fan of indices stands for."""
    firsts = strip[:1].repeat(len(strip[2:])) if fan else strip[:-2]
    return np.column_stack([firsts, strip[1:-1], strip[2:]])


def check_indices(indices: NDArray, count: int) -> None:
    """Raise `InputError` unless all `indices` lie among `count` vertices."""
    if indices.size and not 0 <= indices.min() <= indices.max() < count:
        raise InputError(f"has a face that names a vertex which is not among its {count:,}")


def triangulate_polygon(points: Floats, ring_ends: Sequence[int]) -> Ints:
    """Return (triangles, 3) indices into (corners, 3) `points`: an outline, then its holes."""
    from mapbox_earcut import triangulate_float64

    centred = points - points[0]
    centred /= np.abs(centred).max() or 1
    if not np.isfinite(centred).all():
        raise InputError("has a coordinate that is NaN or infinite")
    outline = centred[: ring_ends[0]]
    moments = outline.T @ np.roll(outline, -1, axis=0)
    across = np.abs(moments - moments.T)[[1, 2, 0], [2, 0, 1]].argmax()
    flat = np.ascontiguousarray(centred[:, [(across + 1) % 3, (across + 2) % 3]])
    return triangulate_float64(flat, np.array(ring_ends, np.uint32)).astype(np.int64).reshape(-1, 3)


def _part(
    vertices: NDArray,
    corners: NDArray,
    triangles: Ints,
    material: Material | None,
    colors: NDArray[np.uint8] | None,
    uv: NDArray | None,
) -> Part:
    if material is None or material.texture is None:
        uv = None
    elif uv is None:
        material = Material(material.color)
    return Part(
        vertices,
        corners[triangles].astype(np.int32),
        material,
        None if colors is None else colors[triangles],
        None if uv is None else np.nan_to_num(uv[triangles].astype(np.float32)),
    )


def _color_bytes(colors: NDArray) -> NDArray[np.uint8]:
    if colors.dtype.kind == "f":
        colors = np.nan_to_num(colors, nan=1.0)
        colors = colors * 255 if colors.max(initial=0) < 2 else colors
    elif colors.max(initial=0) > 255:
        colors = colors / 257
    return np.rint(colors.clip(0, 255)).astype(np.uint8)


def _triangulate(vertices: Floats, corners: Ints, sizes: Ints) -> Ints:
    """Return (triangles, 3) indices into `corners`."""
    starts = sizes.cumsum() - sizes
    fans, concave = _fans(vertices, corners, starts, sizes)
    pieces = [fans]
    for start, size in zip(starts[concave], sizes[concave], strict=True):
        ring = start + np.roll(
            np.arange(size), -_lowest_corner(vertices, corners[start : start + size])
        )
        if tuple(vertices[corners[ring[-1]]]) < tuple(vertices[corners[ring[1]]]):
            ring[1:] = ring[:0:-1]
        pieces.append(ring[triangulate_polygon(vertices[corners[ring]], [size])])
    return np.concatenate(pieces)


@inlined
def _point(vertices: Floats, index: int) -> Vector:
    return vertices[index, 0], vertices[index, 1], vertices[index, 2]


@njit(cache=True)
def _lowest_corner(vertices: Floats, ring: Ints) -> int:
    """Return the lexicographically lowest corner, which does not depend on the winding.

    Starting there gives both sides of a double-sided polygon the same triangles, which then merge.
    """
    lowest = 0
    for corner in range(1, len(ring)):
        if _point(vertices, ring[corner]) < _point(vertices, ring[lowest]):
            lowest = corner
    return lowest


@njit(cache=True)
def _fan_normal(vertices: Floats, ring: Ints, apex: int, step: int) -> Vector:
    x, y, z = _point(vertices, ring[apex])
    ax, ay, az = _point(vertices, ring[(apex + step) % len(ring)])
    bx, by, bz = _point(vertices, ring[(apex + step + 1) % len(ring)])
    ax, ay, az, bx, by, bz = ax - x, ay - y, az - z, bx - x, by - y, bz - z
    return ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx


@njit(cache=True)
def _fan_fits(vertices: Floats, ring: Ints, apex: int) -> bool:
    """A fan covers its polygon exactly when none of its triangles faces backwards."""
    x = y = z = 0.0
    for step in range(1, len(ring) - 1):
        a, b, c = _fan_normal(vertices, ring, apex, step)
        x, y, z = x + a, y + b, z + c
    for step in range(1, len(ring) - 1):
        a, b, c = _fan_normal(vertices, ring, apex, step)
        if a * x + b * y + c * z < -1e-9 * (x * x + y * y + z * z):
            return False
    return True


@njit(cache=True)
def _fans(vertices: Floats, corners: Ints, starts: Ints, sizes: Ints) -> tuple[Ints, NDArray]:
    """Return the triangles of the polygons that a fan covers, and a mask of the others."""
    triangles = np.empty((len(corners), 3), np.int64)
    concave = np.zeros(len(sizes), np.bool_)
    count = 0
    for polygon in range(len(sizes)):
        start, size = starts[polygon], sizes[polygon]
        ring = corners[start : start + size]
        apex = _lowest_corner(vertices, ring) if size > 3 else 0
        if size > 3 and not _fan_fits(vertices, ring, apex):
            if size > 4:
                concave[polygon] = True
                continue
            apex = (apex + 1) % size
        for step in range(1, size - 1):
            triangles[count, 0] = start + apex
            triangles[count, 1] = start + (apex + step) % size
            triangles[count, 2] = start + (apex + step + 1) % size
            count += 1
    return triangles[:count], concave
