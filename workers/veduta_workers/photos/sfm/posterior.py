"""The Gauss-Newton approximation of a reconstruction's posterior, with priors on the intrinsics.

pycolmap can only free a parameter or hold it. With priors, each intrinsic parameter moves as far
as the photos determine it, and the same normal equations give the uncertainty of the poses.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from veduta_workers.photos.arrays import Floats, Ints, dot
from veduta_workers.photos.camera_models import CameraModel, project
from veduta_workers.photos.sfm.reconstruction import Reconstruction, View, Views

_TAGGED_FOCAL = 0.03
_UNTAGGED_FOCAL = 1.0
"""Standard deviations of the logarithm of the focal length."""
_PRINCIPAL_POINT = 0.005
_CROPPED_PRINCIPAL_POINT = 0.05
"""As fractions of the diagonal."""
_CORNER_DISTORTION = 0.01
"""How far distortion moves a corner, as a fraction of its distance from the middle."""
_SENSOR_ASPECTS = np.array([4 / 3, 3 / 2, 16 / 9])
_TAIL = 3
"""The priors are Student's t with these degrees of freedom, so that matches can overrule them."""
_NOISE_IN_MEDIANS = 3.0
"""Keypoint errors are correlated, so they count as this many times the median error."""
_LOSS_IN_MEDIANS = 2.0
_BLOCK_CAMERAS = 300
"""A larger site is solved in blocks, each with the others held, to keep the time linear."""


class ReducedSystem(NamedTuple):
    """The Schur complement. Its unknowns are six for each camera, then four for each group."""

    information: sparse.csr_array
    gradient: Floats
    points_if_fixed: Floats
    """The step of the points if the cameras stay."""
    points_by_cameras: sparse.csr_array


def adjust_with_priors(model: Reconstruction, views: Views, iterations: int = 10) -> Reconstruction:
    """Bundle adjustment of poses, points and all intrinsics, by Levenberg-Marquardt."""
    posterior, damping = Posterior(model, views), 1e-8
    for _ in range(iterations):
        trial = Posterior(posterior.step(damping), views, posterior.median_px)
        gain = posterior.cost - trial.cost
        posterior, damping = (trial, damping / 10) if gain > 0 else (posterior, damping * 100)
        if 0 < gain < 0.1:
            break
    return posterior.model


class Posterior:
    """Each camera has a rotation and a centre, and each group of cameras four intrinsics."""

    def __init__(self, model: Reconstruction, views: Views, median_px: float | None = None) -> None:
        self.model = model
        cameras, _, points = model.observations.T
        self._local = model.in_camera(cameras, model.points[points])
        residuals = self._project(self._local, model.intrinsics) - model.xy
        squares = dot(residuals, residuals)
        self.median_px = median_px or max(float(np.sqrt(np.median(squares))), 0.05)
        _, self._firsts, self._group = np.unique(model.intrinsics_ids, True, True)
        groups = [views[photo] for photo in model.photos[self._firsts]]
        rows = zip(
            groups, model.intrinsics[self._firsts], model.camera_models[self._firsts], strict=True
        )
        offsets, sigmas = np.array([_prior(*row) for row in rows]).transpose(1, 0, 2).reshape(2, -1)
        # Iteratively reweighted least squares, for the Cauchy loss and for the priors.
        noise, scale = _NOISE_IN_MEDIANS * self.median_px, _LOSS_IN_MEDIANS * self.median_px
        self._weights = 1 / (noise * np.sqrt(1 + squares / scale**2))
        self._residuals = (residuals * self._weights[:, None]).ravel()
        self._prior_weights = np.sqrt((_TAIL + 1) / (_TAIL * sigmas**2 + offsets**2))
        self._prior_residuals = offsets * self._prior_weights
        self.cost = (scale / noise) ** 2 * np.log1p(squares / scale**2).sum() / 2
        self.cost += (_TAIL + 1) * np.log1p((offsets / sigmas) ** 2 / _TAIL).sum() / 2

    def step(self, damping: float) -> Reconstruction:
        """Return the model after one damped Gauss-Newton step."""
        system = self.reduced_system(self._residuals[:, None], damping)
        cameras = self._solve(system, self._prior_residuals[:, None])
        points = (system.points_if_fixed - system.points_by_cameras @ cameras).reshape(-1, 3)
        return replace(self._moved(cameras[:, 0]), points=self.model.points + points)

    def samples(self, count: int) -> list[Reconstruction]:
        """Draw cameras from the posterior, by solving with noise added to the residuals."""
        rng = np.random.default_rng(0)
        data, prior = (
            residuals[:, None] + rng.normal(size=(len(residuals), count))
            for residuals in (self._residuals, self._prior_residuals)
        )
        return [self._moved(step) for step in self._solve(self.reduced_system(data), prior).T]

    def reduced_system(
        self, residuals: Floats | None = None, damping: float = 1e-10
    ) -> ReducedSystem:
        """Eliminate the points from the normal equations of the observations."""
        residuals = self._residuals[:, None] if residuals is None else residuals
        model, (cameras, _, points) = self.model, self.model.observations.T
        by_camera, by_point = self._jacobians()
        poses = 6 * len(model)
        columns = np.hstack([_span(cameras, 6), poses + _span(self._group[cameras], 4)])
        a = _sparse(by_camera, columns, poses + len(self._prior_weights))
        b = _sparse(by_point, _span(points, 3), 3 * len(model.points))
        blocks = np.zeros((len(model.points), 3, 3))
        np.add.at(blocks, points, by_point.transpose(0, 2, 1) @ by_point)
        blocks += np.eye(3) * (damping * np.trace(blocks, axis1=1, axis2=2) + 1e-12)[:, None, None]
        inverse = _sparse(np.linalg.inv(blocks), _span(np.arange(len(blocks)), 3), b.shape[1])
        direct, coupling = a.T @ a, b.T @ a
        points_by_cameras, points_if_fixed = inverse @ coupling, -(inverse @ (b.T @ residuals))
        # The damping also fixes the gauge: the frame and scale that no observation determines.
        direct += sparse.diags_array(damping * direct.diagonal() + 1e-9)
        information = direct - coupling.T @ points_by_cameras
        gradient = a.T @ residuals + coupling.T @ points_if_fixed
        return ReducedSystem(information, gradient, points_if_fixed, points_by_cameras)

    def _solve(self, system: ReducedSystem, prior_residuals: Floats) -> Floats:
        """Add the priors, and return the step of the cameras for each column of residuals."""
        poses, weights = 6 * len(self.model), self._prior_weights
        information = system.information + sparse.diags_array(np.pad(weights**2, (poses, 0)))
        gradient = system.gradient + np.pad(
            weights[:, None] * prior_residuals, [(poses, 0), (0, 0)]
        )
        if len(self.model) > _BLOCK_CAMERAS:
            blocks, entries = _spatial_blocks(self.model.centers), information.tocoo()
            block = np.concatenate([blocks.repeat(6), blocks[self._firsts].repeat(4)])
            entries.data *= block[entries.row] == block[entries.col]
            entries.eliminate_zeros()
            information = entries
        factors = splu(information.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
        return -factors.solve(gradient)

    def _jacobians(self) -> tuple[Floats, Floats]:
        """Return the weighted residuals' derivatives by camera (n, 2, 10) and point (n, 2, 3)."""
        local, intrinsics, tiny = self._local, self.model.intrinsics, 1e-7
        pixels, length = (
            self._project(local, intrinsics),
            tiny * np.sqrt(dot(local, local))[:, None],
        )
        by_local = np.stack(
            [
                (self._project(local + length * axis, intrinsics) - pixels) / length
                for axis in np.eye(3)
            ],
            axis=2,
        )
        by_intrinsics = np.stack(
            [
                (self._project(local, _changed(intrinsics, tiny * axis)) - pixels) / tiny
                for axis in np.eye(4)
            ],
            axis=2,
        )
        by_point = by_local @ self.model.rotations[self.model.observations[:, 0]]
        by_camera = np.dstack([np.cross(local[:, None], by_local), -by_point, by_intrinsics])
        return by_camera * self._weights[:, None, None], by_point * self._weights[:, None, None]

    def _project(self, local: Floats, intrinsics: Floats) -> Floats:
        cameras = self.model.observations[:, 0]
        return project(local, intrinsics[cameras], self.model.camera_models[cameras])

    def _moved(self, step: Floats) -> Reconstruction:
        model = self.model
        poses, intrinsics = (
            step[: 6 * len(model)].reshape(-1, 6),
            step[6 * len(model) :].reshape(-1, 4),
        )
        intrinsics = (
            intrinsics[self._group] * (model.camera_models != CameraModel.EQUIRECTANGULAR)[:, None]
        )
        return replace(
            model,
            rotations=Rotation.from_rotvec(poses[:, :3]).as_matrix() @ model.rotations,
            centers=model.centers + poses[:, 3:],
            intrinsics=_changed(model.intrinsics, intrinsics),
        )


def looks_cropped(view: View) -> bool:
    """Whether no common sensor has the picture's aspect ratio."""
    spherical = view.camera_model == CameraModel.EQUIRECTANGULAR
    mismatch = np.abs(view.size.max() / view.size.min() / _SENSOR_ASPECTS - 1).min()
    return bool(mismatch > 0.01 and not spherical)


def principal_point_sigma_px(view: View) -> float:
    """Return how far from the middle of such a picture its principal point usually is."""
    fraction = _CROPPED_PRINCIPAL_POINT if looks_cropped(view) else _PRINCIPAL_POINT
    return float(fraction * np.hypot(*view.size))


def _prior(view: View, intrinsics: Floats, camera_model: int) -> tuple[Floats, Floats]:
    """Return how far (log f, cx, cy, k) are from what is expected, and their usual spread."""
    if camera_model == CameraModel.EQUIRECTANGULAR:
        return np.zeros(4), np.full(4, 1e-6)
    focal, diagonal = abs(intrinsics[0]), np.hypot(*view.size)
    fisheye = camera_model == CameraModel.SIMPLE_RADIAL_FISHEYE
    tagged = view.focal_px and not fisheye
    shift = principal_point_sigma_px(view)
    distortion = 0.05 if fisheye else _CORNER_DISTORTION * (2 * focal / diagonal) ** 2
    offsets = [
        np.log(focal / (view.focal_px or diagonal)),
        *intrinsics[1:3] - view.size / 2,
        intrinsics[3],
    ]
    return np.array(offsets), np.array(
        [_TAGGED_FOCAL if tagged else _UNTAGGED_FOCAL, shift, shift, distortion]
    )


def _spatial_blocks(centers: Floats) -> Ints:
    """Label cameras by their leaf of a k-d tree."""
    labels, nodes = np.zeros(len(centers), np.int64), [KDTree(centers, _BLOCK_CAMERAS).tree]
    while nodes:
        if isinstance(node := nodes.pop(), KDTree.leafnode):
            labels[node.idx] = node.idx[0]
        else:
            nodes += [node.less, node.greater]
    return labels


def _changed(intrinsics: Floats, step: Floats) -> Floats:
    """Add a step in (log f, cx, cy, k)."""
    return np.hstack(
        [intrinsics[:, :1] * np.exp(step[..., :1].clip(-3, 3)), intrinsics[:, 1:] + step[..., 1:]]
    )


def _span(blocks: Ints, width: int) -> Ints:
    return width * blocks[:, None] + np.arange(width)


def _sparse(blocks: np.ndarray, columns: Ints, width: int) -> sparse.csr_array:
    """Stack dense blocks (n, rows, k), each of which fills its own `columns` (n, k)."""
    count, rows, k = blocks.shape
    layout = columns.repeat(rows, axis=0).ravel(), k * np.arange(count * rows + 1)
    return sparse.csr_array((blocks.ravel(), *layout), shape=(count * rows, width))
