"""The normal equations of bundle adjustment, with the points eliminated (the Schur complement).

A camera has ten parameters: a rotation, a centre, and (log f, cx, cy, k). With U the cameras'
block, V the points' and W their coupling, the reduced matrix is U - G Gᵀ, where G = W V^(-1/2).
"""

from dataclasses import replace

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, cg, splu
from scipy.spatial.transform import Rotation

from veduta_workers.photos.arrays import Floats, Ints, Mask
from veduta_workers.photos.camera_models import CameraModel
from veduta_workers.photos.sfm.reconstruction import Reconstruction

_MAX_DENSE = 1600
"""With more unknowns, conjugate gradients keep the time linear in the observations."""
_CG_ITERATIONS = 60
_CG_TOLERANCE = 0.01
_FISHEYE = int(CameraModel.SIMPLE_RADIAL_FISHEYE)
_SPHERE = int(CameraModel.EQUIRECTANGULAR)


def number_unknowns(model: Reconstruction, free: Mask) -> Ints:
    """Return each parameter's column, or -1 if it is held. Both arrays are (cameras, 10).

    The poses come first. Shared intrinsics share columns, and are held if any camera holds them.
    """
    group = np.unique(model.intrinsics_ids, return_inverse=True)[1]
    ids = np.hstack([np.arange(6 * len(model)).reshape(-1, 6), 4 * group[:, None] + np.arange(4)])
    ids[:, 6:] += 6 * len(model)
    is_free = np.ones(ids.max() + 1, bool)
    is_free[ids[~free]] = False
    return np.where(is_free, is_free.cumsum() - 1, -1)[ids]


class NormalEquations:
    """Those of one Levenberg-Marquardt step. The damping is relative to the diagonal."""

    def __init__(
        self,
        model: Reconstruction,
        columns: Ints,
        local: Floats,
        residuals: Floats,
        weights: Floats,
        damping: float,
    ) -> None:
        """For each observation: its point in the camera's frame, its error, and 1 / sigma."""
        self._model, self._columns, self.size = model, columns, int(columns.max()) + 1
        cameras, _, points = model.observations.T
        lengths, free = model.track_lengths(), columns >= 0
        capacity = int(model.observation_counts() @ free.sum(axis=1))
        # G's three columns for a point are the rows of `values` from `starts[point]` on.
        self._g = (
            np.zeros(len(lengths) + 1, np.int64),
            np.empty(capacity, np.uint32),
            np.empty((capacity, 3)),
        )
        self._roots, self._pulls = np.zeros((len(lengths), 3, 3)), np.zeros((len(lengths), 3))
        """For each point, R = V^(-1/2), and R times its gradient."""
        blocks, gradients = np.zeros((len(model), 10, 10)), np.zeros((len(model), 10))
        lenses = np.column_stack([model.intrinsics, model.camera_models])
        _eliminate_points(
            (np.argsort(points, kind="stable"), lengths, cameras.copy()),
            (np.ascontiguousarray(local), np.ascontiguousarray(residuals), weights),
            (np.array(model.rotations, order="C"), lenses, columns),
            damping,
            np.full(self.size, -1),
            (blocks, gradients, self._roots, self._pulls),
            self._g,
        )
        blocks[:, range(10), range(10)] *= 1 + damping
        blocks[:, range(10), range(10)] += 1e-9
        both = free[:, :, None] & free[:, None]
        rows = np.broadcast_to(columns[:, :, None], both.shape)
        self._u = blocks[both], rows[both], rows.transpose(0, 2, 1)[both]
        direct = np.bincount(columns[free], gradients[free], self.size)
        self.gradient: Floats = direct - self._times_g(self._pulls)

    def matrix(self) -> Floats:
        """Return the reduced matrix, dense."""
        half = np.zeros((self.size, self.size))
        _subtract_outer_products(self._g, half)
        matrix, (values, rows, columns) = half + half.T, self._u
        np.add.at(matrix.ravel(), rows * self.size + columns, values)
        return matrix

    def solve(
        self, prior_information: Floats | float = 0, prior_gradient: Floats | float = 0
    ) -> Floats:
        """Return the step of the unknowns, under a prior with a diagonal information matrix."""
        gradient, prior = self.gradient + prior_gradient, np.zeros(self.size) + prior_information
        if self.size <= _MAX_DENSE:
            matrix = self.matrix()
            matrix[np.diag_indices(self.size)] += prior
            factor, failed = linalg.lapack.dpotrf(matrix.T, overwrite_a=True, clean=False)
            return np.zeros(self.size) if failed else -linalg.lapack.dpotrs(factor, gradient)[0]
        shape = (self.size, self.size)
        u = sparse.csc_array((self._u[0], self._u[1:]), shape) + sparse.diags_array(prior)
        factors = splu(u.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
        reduced = LinearOperator(
            shape, lambda x: u @ x - self._times_g(self._g_transposed(x)), dtype=float
        )
        inverse = LinearOperator(shape, factors.solve, dtype=float)
        return -cg(reduced, gradient, rtol=_CG_TOLERANCE, maxiter=_CG_ITERATIONS, M=inverse)[0]

    def moved(self, step: Floats) -> Reconstruction:
        """Return the model after a step, with the points following by back-substitution."""
        shifts = np.einsum("nji,nj->ni", self._roots, self._pulls + self._g_transposed(step))
        model = move_cameras(self._model, np.append(step, 0)[self._columns])
        return replace(model, points=model.points - shifts)

    def _times_g(self, by_point: Floats) -> Floats:
        product = np.zeros(self.size)
        _multiply(self._g, by_point, product)
        return product

    def _g_transposed(self, by_unknown: Floats) -> Floats:
        product = np.empty_like(self._pulls)
        _multiply_transposed(self._g, by_unknown, product)
        return product


def move_cameras(model: Reconstruction, steps: Floats) -> Reconstruction:
    """Add a step of shape (cameras, 10). A panorama's intrinsics follow from its size alone."""
    lens = steps[:, 6:] * (model.camera_models != CameraModel.EQUIRECTANGULAR)[:, None]
    intrinsics = model.intrinsics + lens
    intrinsics[:, 0] = model.intrinsics[:, 0] * np.exp(lens[:, 0].clip(-3, 3))
    return replace(
        model,
        rotations=Rotation.from_rotvec(steps[:, :3]).as_matrix() @ model.rotations,
        centers=model.centers + steps[:, 3:6],
        intrinsics=intrinsics,
    )


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy", inline="always")
def _jacobian(
    x: float, y: float, z: float, weight: float, lenses: Floats, camera: int, out: Floats
) -> None:
    """Differentiate `project`: by rotation, by the local point, and by the intrinsics."""
    focal, k, kind = lenses[camera, 0] * weight, lenses[camera, 3], lenses[camera, 4]
    if kind == _SPHERE:
        level = max(x * x + z * z, 1e-18)
        flat, squared = np.sqrt(level), level + y * y
        u = v = 0.0
        ux, uy, uz = z / level, 0.0, -x / level
        vx, vy, vz = -x * y / (flat * squared), flat / squared, -z * y / (flat * squared)
    else:
        inverse = 1 / z if z > 1e-9 else 0.0
        u, v, scale, bend = x * inverse, y * inverse, 1.0, 0.0
        squared = u * u + v * v
        if kind == _FISHEYE and squared > 1e-12:
            scale = np.arctan(np.sqrt(squared)) / np.sqrt(squared)
            bend = (1 / (1 + squared) - scale) / squared
        ux, vy = (scale + bend * u * u) * inverse, (scale + bend * v * v) * inverse
        uy = vx = bend * u * v * inverse
        uz, vz = -(ux * u + uy * v), -(vx * u + vy * v)
        u, v = u * scale, v * scale
    r2 = u * u + v * v
    for row in range(2):
        own = v if row else u
        by_u = focal * (2 * k * own * u + (1 - row) * (1 + k * r2))
        by_v = focal * (2 * k * own * v + row * (1 + k * r2))
        dx, dy, dz = by_u * ux + by_v * vx, by_u * uy + by_v * vy, by_u * uz + by_v * vz
        out[row, 0], out[row, 1] = y * dz - z * dy, z * dx - x * dz
        out[row, 2] = x * dy - y * dx
        out[row, 3], out[row, 4], out[row, 5] = dx, dy, dz
        out[row, 6], out[row, 9] = focal * (1 + k * r2) * own, focal * r2 * own
        out[row, 7], out[row, 8] = weight * (1 - row), weight * row


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _eliminate_points(
    tracks: tuple, errors: tuple, state: tuple, damping: float, slots: Ints, sums: tuple, g: tuple
) -> None:
    """Fill `sums` and `g`, one point at a time. `slots` says where each column last went in `g`."""
    (order, lengths, cameras), (local, residuals, weights) = tracks, errors
    (rotations, lenses, columns), (blocks, gradients, roots, pulls) = state, sums
    starts, indices, values = g
    jacobian, first, filled = np.empty((2, 10)), 0, 0
    for point in range(len(lengths)):
        xx = xy = xz = yy = yz = zz = gx = gy = gz = 0.0
        for i in range(lengths[point]):
            n = order[first + i]
            camera = cameras[n]
            _jacobian(local[n, 0], local[n, 1], local[n, 2], weights[n], lenses, camera, jacobian)
            for row in range(2):
                a, b, c = jacobian[row, 3], jacobian[row, 4], jacobian[row, 5]
                for axis in range(3):  # The derivative by the centre is minus that by the point.
                    jacobian[row, 3 + axis] = -(
                        a * rotations[camera, 0, axis]
                        + b * rotations[camera, 1, axis]
                        + c * rotations[camera, 2, axis]
                    )
            ex, ey = residuals[n, 0] * weights[n], residuals[n, 1] * weights[n]
            a0, b0, c0 = -jacobian[0, 3], -jacobian[0, 4], -jacobian[0, 5]
            a1, b1, c1 = -jacobian[1, 3], -jacobian[1, 4], -jacobian[1, 5]
            xx, xy, xz = xx + a0 * a0 + a1 * a1, xy + a0 * b0 + a1 * b1, xz + a0 * c0 + a1 * c1
            yy, yz, zz = yy + b0 * b0 + b1 * b1, yz + b0 * c0 + b1 * c1, zz + c0 * c0 + c1 * c1
            gx, gy, gz = gx + a0 * ex + a1 * ey, gy + b0 * ex + b1 * ey, gz + c0 * ex + c1 * ey
            for p in range(10):
                column = columns[camera, p]
                if column < 0:
                    continue
                top, bottom = jacobian[0, p], jacobian[1, p]
                gradients[camera, p] += top * ex + bottom * ey
                for q in range(10):
                    blocks[camera, p, q] += top * jacobian[0, q] + bottom * jacobian[1, q]
                if slots[column] < starts[point]:
                    slots[column], indices[filled] = filled, column
                    values[filled, 0] = values[filled, 1] = values[filled, 2] = 0
                    filled += 1
                values[slots[column], 0] += top * a0 + bottom * a1
                values[slots[column], 1] += top * b0 + bottom * b1
                values[slots[column], 2] += top * c0 + bottom * c1
        first, starts[point + 1] = first + lengths[point], filled
        # R is the inverse of V's Cholesky factor, so it is lower triangular.
        ridge = (damping / 3 + 1e-12) * (xx + yy + zz) + 1e-12
        r00 = 1 / np.sqrt(xx + ridge)
        l10, l20 = xy * r00, xz * r00
        r11 = 1 / np.sqrt(yy + ridge - l10 * l10)
        l21 = (yz - l20 * l10) * r11
        r22 = 1 / np.sqrt(zz + ridge - l20 * l20 - l21 * l21)
        r10, r21 = -l10 * r00 * r11, -l21 * r11 * r22
        r20 = -(l20 * r00 + l21 * r10) * r22
        roots[point, 0, 0], roots[point, 1, 0], roots[point, 1, 1] = r00, r10, r11
        roots[point, 2, 0], roots[point, 2, 1], roots[point, 2, 2] = r20, r21, r22
        pulls[point, 0], pulls[point, 1] = r00 * gx, r10 * gx + r11 * gy
        pulls[point, 2] = r20 * gx + r21 * gy + r22 * gz
        for slot in range(starts[point], filled):
            wx, wy, wz = values[slot, 0], values[slot, 1], values[slot, 2]
            values[slot, 0], values[slot, 1] = r00 * wx, r10 * wx + r11 * wy
            values[slot, 2] = r20 * wx + r21 * wy + r22 * wz


@njit(cache=True, nogil=True, fastmath=True)
def _subtract_outer_products(g: tuple, half: NDArray) -> None:
    """Afterwards `half` plus its transpose is -G Gᵀ."""
    starts, indices, values = g
    for point in range(len(starts) - 1):
        for i in range(np.uint64(starts[point]), np.uint64(starts[point + 1])):
            row, x, y, z = indices[i], values[i, 0], values[i, 1], values[i, 2]
            half[row, row] -= (x * x + y * y + z * z) / 2
            for j in range(np.uint64(starts[point]), i):
                half[row, indices[j]] -= x * values[j, 0] + y * values[j, 1] + z * values[j, 2]


@njit(cache=True, nogil=True, fastmath=True)
def _multiply(g: tuple, by_point: NDArray, out: NDArray) -> None:
    starts, indices, values = g
    for point in range(len(by_point)):
        x, y, z = by_point[point, 0], by_point[point, 1], by_point[point, 2]
        for i in range(np.uint64(starts[point]), np.uint64(starts[point + 1])):
            out[indices[i]] += x * values[i, 0] + y * values[i, 1] + z * values[i, 2]


@njit(cache=True, nogil=True, fastmath=True)
def _multiply_transposed(g: tuple, by_unknown: NDArray, out: NDArray) -> None:
    starts, indices, values = g
    for point in range(len(out)):
        x = y = z = 0.0
        for i in range(np.uint64(starts[point]), np.uint64(starts[point + 1])):
            step = by_unknown[indices[i]]
            x, y, z = x + step * values[i, 0], y + step * values[i, 1], z + step * values[i, 2]
        out[point, 0], out[point, 1], out[point, 2] = x, y, z
