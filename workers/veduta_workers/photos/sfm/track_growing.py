"""Kernels that turn matches into tracks, given the cameras. A node is one matched keypoint.

Connected components of matches would chain distinct points into one, the more so the more photos
there are. So a track grows from one match, and takes in only keypoints whose rays meet its point.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from veduta_workers.photos.arrays import Floats
from veduta_workers.photos.small_systems import solve_symmetric

_MIN_SEED_COSINE = np.cos(np.radians(0.3))
_MAX_SEEDS = 3
"""How many of a keypoint's matches are tried as the start of a track."""

Rays = tuple[Floats, NDArray, Floats]
"""Each node's unit direction and camera, and each camera's centre and focal length (n, 4)."""
Adjacency = tuple[NDArray, NDArray]
"""Node i's neighbours are `neighbours[starts[i] : starts[i + 1]]`."""


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def mark_epipolar_inliers(rays: Rays, edges: NDArray, max_px: float, out: NDArray) -> None:
    """Mark the matches whose rays nearly meet, in front of both cameras."""
    directions, cameras, lenses = rays
    for e in range(len(edges)):
        i, j = edges[e, 0], edges[e, 1]
        first, second = cameras[i], cameras[j]
        x, y = lenses[second, 0] - lenses[first, 0], lenses[second, 1] - lenses[first, 1]
        z = lenses[second, 2] - lenses[first, 2]
        scale = 1 / (np.sqrt(x * x + y * y + z * z) + 1e-12)
        x, y, z = x * scale, y * scale, z * scale
        ax, ay, az = directions[i, 0], directions[i, 1], directions[i, 2]
        bx, by, bz = directions[j, 0], directions[j, 1], directions[j, 2]
        along_a, along_b = ax * x + ay * y + az * z, bx * x + by * y + bz * z
        spread = (1 - along_b**2) / lenses[first, 3] ** 2 + (1 - along_a**2) / lenses[
            second, 3
        ] ** 2
        slack = max_px * np.sqrt(spread + 1e-12)
        volume = x * (ay * bz - az * by) + y * (az * bx - ax * bz) + z * (ax * by - ay * bx)
        same_side = ax * bx + ay * by + az * bz >= along_a * along_b
        out[e] = abs(volume) < slack and same_side and along_a > along_b - slack


@njit(cache=True, nogil=True)
def fill_neighbours(edges: NDArray, cursors: NDArray, neighbours: NDArray) -> None:
    """`cursors` start as each node's first place in `neighbours`."""
    for e in range(len(edges)):
        for end in range(2):
            neighbours[cursors[edges[e, end]]] = edges[e, 1 - end]
            cursors[edges[e, end]] += 1


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def extend_tracks(
    rays: Rays, graph: Adjacency, points: Floats, max_px: float, owners: NDArray, queue: NDArray
) -> None:
    """Give the nodes without an owner the point of a neighbour, if their rays meet it."""
    starts, neighbours = graph
    count = 0
    for node in range(len(owners)):
        if owners[node] >= 0:
            queue[count], count = node, count + 1
    while count:
        node, count = queue[count - 1], count - 1
        point = points[owners[node], 0], points[owners[node], 1], points[owners[node], 2]
        for k in range(starts[node], starts[node + 1]):
            other = neighbours[k]
            if owners[other] < 0 and _error_px(rays, other, point) < max_px:
                owners[other], queue[count], count = owners[node], other, count + 1


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def grow_tracks(
    rays: Rays,
    graph: Adjacency,
    seeds: NDArray,
    max_px: float,
    min_length: int,
    owners: NDArray,
    points: Floats,
    count: int,
) -> int:
    """Make points of nodes that have no owner, from row `count` on. Return the new count."""
    (directions, cameras, lenses), (starts, neighbours) = rays, graph
    track, taken = np.empty(len(lenses), np.int64), np.zeros(len(lenses), np.int64)
    zero, attempt = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0), 0
    for seed in seeds:
        tries = 0
        for s in range(starts[seed], starts[seed + 1]):
            partner, cosine = neighbours[s], 0.0
            if owners[seed] >= 0 or tries == _MAX_SEEDS:
                break
            for axis in range(3):
                cosine += directions[seed, axis] * directions[partner, axis]
            if owners[partner] >= 0 or cosine > _MIN_SEED_COSINE:
                continue
            tries, attempt = tries + 1, attempt + 1
            point = solve_symmetric(_add(_add(zero, rays, seed, 1.0), rays, partner, 1.0))
            sums = _add(zero, rays, seed, _weight(rays, seed, point))
            sums = _add(sums, rays, partner, _weight(rays, partner, point))
            track[0], track[1], length, visited = seed, partner, 2, 0
            taken[cameras[seed]] = taken[cameras[partner]] = attempt
            while visited < length:
                for k in range(starts[track[visited]], starts[track[visited] + 1]):
                    node = neighbours[k]
                    if owners[node] >= 0 or taken[cameras[node]] == attempt:
                        continue
                    more = _add(sums, rays, node, _weight(rays, node, point))
                    trial = solve_symmetric(more)
                    if max(_error_px(rays, node, trial), _error_px(rays, seed, trial)) < max_px:
                        sums, point, taken[cameras[node]] = more, trial, attempt
                        track[length], length = node, length + 1
                visited += 1
            if length >= min_length:
                sums = zero
                for i in range(length):
                    sums = _add(sums, rays, track[i], _weight(rays, track[i], point))
                    owners[track[i]] = count
                points[count, 0], points[count, 1], points[count, 2] = solve_symmetric(sums)
                count += 1
    return count


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _weight(rays: Rays, node: int, point: tuple) -> float:
    """It turns a squared distance from the ray into squared pixels."""
    lenses, c = rays[2], rays[1][node]
    x, y, z = point[0] - lenses[c, 0], point[1] - lenses[c, 1], point[2] - lenses[c, 2]
    return lenses[c, 3] ** 2 / (x * x + y * y + z * z + 1e-12)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _error_px(rays: Rays, node: int, point: tuple) -> float:
    directions, lenses, c = rays[0], rays[2], rays[1][node]
    x, y, z = point[0] - lenses[c, 0], point[1] - lenses[c, 1], point[2] - lenses[c, 2]
    along = x * directions[node, 0] + y * directions[node, 1] + z * directions[node, 2]
    across = np.sqrt(abs(x * x + y * y + z * z - along * along))
    return lenses[c, 3] * across / along if along > 1e-9 else 1e9


@njit(cache=True, nogil=True, fastmath=True)
def _add(sums: tuple, rays: Rays, node: int, weight: float) -> tuple:
    """Add a ray to the normal equations of the nearest point: a symmetric matrix and a vector."""
    directions, lenses, c = rays[0], rays[2], rays[1][node]
    x, y, z = directions[node, 0], directions[node, 1], directions[node, 2]
    along = x * lenses[c, 0] + y * lenses[c, 1] + z * lenses[c, 2]
    return (
        sums[0] + weight * (1 - x * x),
        sums[1] - weight * x * y,
        sums[2] - weight * x * z,
        sums[3] + weight * (1 - y * y),
        sums[4] - weight * y * z,
        sums[5] + weight * (1 - z * z),
        sums[6] + weight * (lenses[c, 0] - along * x),
        sums[7] + weight * (lenses[c, 1] - along * y),
        sums[8] + weight * (lenses[c, 2] - along * z),
    )
