"""Orthographic silhouettes, drawn from contour edges alone.

The number of triangles over a pixel is a running sum, down its column, of the edges that it has
crossed: plus one on entering a triangle, minus one on leaving it. Where two triangles lie on either
side of their shared edge, the two terms cancel. So only the edges where the surface folds or ends
are drawn, and no triangle is ever filled. This holds for any soup of triangles, however wound.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from veduta_schemas.errors import InputError
from veduta_workers.geometry.normalise import Shape
from veduta_workers.geometry.simplify import cluster_vertices, pair_edges

SIZE = 128
MARGIN = 2
CONTOUR_SAMPLES = 24
"""Points taken from the contour of each silhouette."""


@dataclass(frozen=True)
class Silhouettes:
    """Each view's bounding box is centred in its image and scaled to reach the margin."""

    masks: NDArray[np.bool_]
    """Shape (views, size, size)."""
    contour_points: NDArray[np.float32]
    """Shape (points, 3): points of the shape that lie on the contour of some silhouette."""


def silhouettes(shape: Shape, cam_from_model: NDArray[np.float32], size: int = SIZE) -> Silhouettes:
    """Draw a shape from each of the rotations (views, 3, 3). A thin part is one pixel wide."""
    cell = float(shape.extents.max()) / shape.radius / size
    vertices, faces = cluster_vertices(shape.vertices, shape.faces, cell)
    ends, normals = pair_edges(vertices, faces)
    masks = np.empty((len(cam_from_model), size, size), np.uint8)
    rotations = np.array(cam_from_model, np.float32)
    contour_points = _draw_views(vertices.T.copy(), ends.view(np.uint32), normals, rotations, masks)
    if not len(contour_points):
        raise InputError("is only specks, which lie too far apart to be seen in one picture")
    return Silhouettes(masks.view(np.bool_), contour_points)


@njit(cache=True, nogil=True, error_model="numpy")
def _draw_views(
    columns: NDArray[np.float32],
    ends: NDArray[np.uint32],
    normals: NDArray[np.float32],
    rotations: NDArray[np.float32],
    masks: NDArray[np.uint8],
) -> NDArray[np.float32]:
    size = masks.shape[1]
    pixels = np.empty((2, columns.shape[1]), np.int32)
    weights = np.empty(len(ends), np.int8)
    contour = np.empty(len(ends) + 1, np.uint32)
    steps = np.zeros((size, size), np.int16)
    crossed = np.zeros((2, size, size), np.uint8)
    owners = np.zeros((size, size), np.uint32)
    contour_points = np.empty((len(rotations) * CONTOUR_SAMPLES, 3), np.float32)
    found = 0
    for view in range(len(rotations)):
        _project(columns, rotations[view], size, pixels)
        count = _contour_edges(normals, rotations[view, 2], weights, contour)
        _cross(pixels, ends, weights, contour[:count], steps, crossed, owners)
        _fill(steps, crossed, masks[view])
        found += _sample_contour(
            masks[view], crossed, owners, pixels, ends, columns, contour_points[found:], view
        )
        steps[:] = 0
        crossed[:] = 0
    return contour_points[:found]


@njit(cache=True, error_model="numpy", fastmath=True)
def _project(
    columns: NDArray[np.float32], rotation: NDArray[np.float32], size: int, out: NDArray[np.int32]
) -> None:
    """Write pixel coordinates with 16 binary places; pixel centres are whole numbers."""
    x, y, z = columns[0], columns[1], columns[2]
    middles, side = np.empty(2, np.int32), 1
    for axis in range(2):
        unit = np.float32(2**22)
        a, b, c = rotation[axis, 0] * unit, rotation[axis, 1] * unit, rotation[axis, 2] * unit
        row, low, high = out[axis], np.int32(2**30), np.int32(-(2**30))
        for i in range(len(x)):
            value = row[i] = np.int32(a * x[i] + b * y[i] + c * z[i])
            low, high = min(low, value), max(high, value)
        middles[axis], side = (low + high) // 2, max(side, int(high - low))
    scale, centre = np.float32((size - 2 * MARGIN) * 2**16 / side), np.float32((size - 1) * 2**15)
    for axis in range(2):
        row, middle = out[axis], middles[axis]
        for i in range(len(x)):
            row[i] = np.int32(np.float32(np.int32(row[i] - middle)) * scale + centre)


@njit(cache=True)
def _contour_edges(
    normals: NDArray[np.float32],
    forward: NDArray[np.float32],
    weights: NDArray[np.int8],
    contour: NDArray[np.uint32],
) -> int:
    """List the edges to draw, and weigh each by its faces on one side less those on the other.

    No fastmath here: a face must get the same sign at all three of its edges.
    """
    a, b, c = forward[0], forward[1], forward[2]
    x0, y0, z0, x1, y1, z1 = normals[0], normals[1], normals[2], normals[3], normals[4], normals[5]
    for edge in range(len(weights)):
        first, second = (
            a * x0[edge] + b * y0[edge] + c * z0[edge],
            a * x1[edge] + b * y1[edge] + c * z1[edge],
        )
        weight = (first > 0) - (first < 0) + (second > 0) - (second < 0)
        # The lowest bit marks an edge to draw, which includes a lone line of weight 0.
        weights[edge] = 2 * weight + ((weight != 0) | (first == 0))
    count = np.uint64(0)
    for edge in range(len(weights)):
        contour[count] = edge
        count += np.uint64(weights[edge] & 1)
    return int(count)


@njit(cache=True, error_model="numpy")
def _cross(
    pixels: NDArray[np.int32],
    ends: NDArray[np.uint32],
    weights: NDArray[np.int8],
    contour: NDArray[np.uint32],
    steps: NDArray[np.int16],
    crossed: NDArray[np.uint8],
    owners: NDArray[np.uint32],
) -> None:
    """Record where each edge passes between two pixel centres, at the second of them."""
    for edge in contour:
        x0, y0 = pixels[0, ends[edge, 0]], pixels[1, ends[edge, 0]]
        x1, y1 = pixels[0, ends[edge, 1]], pixels[1, ends[edge, 1]]
        weight = (weights[edge] >> 1) * (1 if x1 > x0 else -1)
        first, last = (min(x0, x1) >> 16) + 1, max(x0, x1) >> 16
        slope = (y1 - y0) / (x1 - x0 + 1e-9)
        y, step = int(y0 + ((first << 16) - x0) * slope) + 2**16, int(slope * 2**16)
        for x in range(first, last + 1):
            row, column = np.uint64(y >> 16), np.uint64(x)
            steps[row, column] += weight
            crossed[0, row, column] = 1
            owners[row, column] = edge
            y += step
        first, last = (min(y0, y1) >> 16) + 1, max(y0, y1) >> 16
        slope = (x1 - x0) / (y1 - y0 + 1e-9)
        x, step = int(x0 + ((first << 16) - y0) * slope) + 2**16, int(slope * 2**16)
        for y in range(first, last + 1):
            row, column = np.uint64(y), np.uint64(x >> 16)
            crossed[1, row, column] = 1
            owners[row, column] = edge
            x += step


@njit(cache=True)
def _fill(steps: NDArray[np.int16], crossed: NDArray[np.uint8], mask: NDArray[np.uint8]) -> None:
    """Set the pixels whose centres are covered, and one beside a part that fell between two."""
    size = len(mask)
    depth, out = steps.reshape(-1), mask.reshape(-1)
    for row in range(1, size):
        above, here = steps[row - 1], steps[row]
        for column in range(size):
            here[column] += above[column]
    out[:size] = 0
    upper, left, own, rest = depth[:-size], depth[size - 1 : -1], depth[size:], out[size:]
    down, across = crossed[0].reshape(-1)[size:], crossed[1].reshape(-1)[size:]
    for i in range(len(own)):
        rest[i] = (own[i] > 0) | (down[i] & (upper[i] <= 0)) | (across[i] & (left[i] <= 0))


@njit(cache=True, error_model="numpy")
def _sample_contour(
    mask: NDArray[np.uint8],
    crossed: NDArray[np.uint8],
    owners: NDArray[np.uint32],
    pixels: NDArray[np.int32],
    ends: NDArray[np.uint32],
    columns: NDArray[np.float32],
    out: NDArray[np.float32],
    view: int,
) -> int:
    """Write points of the edges that bound the mask, spread over it, and return how many."""
    size = len(mask)
    flat = mask.reshape(-1)
    upper, left, own = flat[:-size], flat[size - 1 : -1], flat[size:]
    down, across = crossed[0].reshape(-1)[size:], crossed[1].reshape(-1)[size:]
    for i in range(len(own)):
        down[i] = (down[i] & (own[i] ^ upper[i])) | (across[i] & (own[i] ^ left[i]))
    words = down.view(np.uint64)
    busy, count = np.empty(len(words) + 1, np.uint32), np.uint64(0)
    for word in range(len(words)):
        busy[count] = word
        count += np.uint64(words[word] != 0)
    samples = min(CONTOUR_SAMPLES, int(count))
    for sample in range(samples):
        phase = (view * 0.618034 + sample * 0.414214) % 1
        word, byte = busy[int((sample + phase) * count / samples)], view + sample
        while not down[8 * word + byte % 8]:
            byte += 3
        row, column = divmod(size + 8 * word + byte % 8, size)
        a, b = ends[owners[row, column], 0], ends[owners[row, column], 1]
        dx, dy = float(pixels[0, b] - pixels[0, a]), float(pixels[1, b] - pixels[1, a])
        along = ((column - 0.5) * 2**16 - pixels[0, a]) * dx
        along += ((row - 0.5) * 2**16 - pixels[1, a]) * dy
        share = min(max(along / (dx * dx + dy * dy), 0.0), 1.0)
        for axis in range(3):
            out[sample, axis] = columns[axis, a] + share * (columns[axis, b] - columns[axis, a])
    return samples
