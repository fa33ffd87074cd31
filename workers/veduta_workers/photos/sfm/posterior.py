"""The Gauss-Newton approximation of a reconstruction's posterior, with priors on the intrinsics.

With priors, each intrinsic parameter moves as far as the photos determine it, and the same normal
equations give the uncertainty of the poses.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import linalg
from scipy.spatial import KDTree

from veduta_workers.photos.arrays import Floats, Ints, Mask
from veduta_workers.photos.camera_models import CameraModel
from veduta_workers.photos.sfm.bundle_adjustment import Residuals
from veduta_workers.photos.sfm.normal_equations import (
    NormalEquations,
    move_cameras,
    number_unknowns,
)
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
        self.model, self._errors = model, Residuals(model)
        self.median_px = median_px or max(float(np.sqrt(np.median(self._errors.squares))), 0.05)
        _, firsts, group = np.unique(model.intrinsics_ids, True, True)
        groups = [views[photo] for photo in model.photos[firsts]]
        rows = zip(groups, model.intrinsics[firsts], model.camera_models[firsts], strict=True)
        offsets, sigmas = np.array([_prior(*row) for row in rows]).transpose(1, 0, 2)
        # Iteratively reweighted least squares, for the Cauchy loss and for the priors.
        noise, scale = _NOISE_IN_MEDIANS * self.median_px, _LOSS_IN_MEDIANS * self.median_px
        self._weights = self._errors.weights(scale) / noise
        information = (_TAIL + 1) / (_TAIL * sigmas**2 + offsets**2)
        self._priors = np.array([information, information * offsets])[:, group]
        self.cost = self._errors.cost(scale) / noise**2
        self.cost += (_TAIL + 1) * np.log1p((offsets / sigmas) ** 2 / _TAIL).sum() / 2

    def step(self, damping: float) -> Reconstruction:
        """Return the model after one damped Gauss-Newton step."""
        columns = number_unknowns(self.model, np.ones((len(self.model), 10), bool))
        equations = self.equations(columns, damping)
        return equations.moved(equations.solve(*self._prior_terms(columns)))

    def samples(self, count: int) -> Iterator[Reconstruction]:
        """Draw cameras from the posterior."""
        model, rng = self.model, np.random.default_rng(0)
        steps, blocks = np.zeros((len(model), 10, count)), _spatial_blocks(model.centers)
        for block in np.unique(blocks):
            own = blocks == block
            # Numbering the intrinsics apart keeps them free, though other blocks share them.
            apart = replace(model, intrinsics_ids=2 * model.intrinsics_ids + own)
            free = _all_but_the_gauge(model) if own.all() else own.repeat(10).reshape(-1, 10)
            columns = number_unknowns(apart, free)
            equations, (information, gradient) = self.equations(columns), self._prior_terms(columns)
            root = linalg.cholesky(equations.matrix() + np.diag(information), check_finite=False)
            pull = linalg.solve_triangular(root, equations.gradient + gradient, "T")
            noise = rng.normal(size=(equations.size, count))
            steps[free] = linalg.solve_triangular(root, noise - pull[:, None])[columns[free]]
        steps[:, :6] = _without_similarity(model, steps[:, :6])
        return (move_cameras(model, step) for step in steps.transpose(2, 0, 1))

    def equations(self, columns: Ints, damping: float = 1e-10) -> NormalEquations:
        """Return those of the observations alone."""
        errors = self._errors.local, self._errors.offsets, self._weights
        return NormalEquations(self.model, columns, *errors, damping)

    def _prior_terms(self, columns: Ints) -> Floats:
        """Return the priors' information and gradient, shape (2, unknowns)."""
        terms = np.zeros((2, columns.max() + 2))
        terms[:, columns[:, 6:]] = self._priors
        return terms[:, :-1]


def _all_but_the_gauge(model: Reconstruction) -> Mask:
    """Hold a well-observed camera's pose, and the coordinate that best fixes the scale."""
    free, counts = np.ones((len(model), 10), bool), model.observation_counts()
    anchor = counts.argmax()
    reach = np.abs(model.centers - model.centers[anchor]) * counts[:, None]
    camera, axis = np.unravel_index(reach.argmax(), reach.shape)
    free[anchor, :6] = free[camera, 3 + axis] = False
    return free


def _without_similarity(model: Reconstruction, steps: Floats) -> Floats:
    """Take out of pose steps (cameras, 6, n) what moves the whole site, so that they are small.

    Steps are linear, and so would distort the site in moving it far.
    """
    depth = model.median_depth()
    offsets, gauge = (
        (model.centers - model.centers.mean(axis=0)) / depth,
        np.zeros((len(model), 6, 7)),
    )
    gauge[:, :3, :3], gauge[:, 3:, :3] = -model.rotations, np.cross(offsets[:, None], np.eye(3))
    gauge[:, 3:, 3:6], gauge[:, 3:, 6] = np.eye(3), offsets
    units = np.repeat([1, depth], 3)[:, None]
    fit = np.linalg.lstsq(gauge.reshape(-1, 7), (steps / units).reshape(6 * len(model), -1))[0]
    return steps - units * (gauge @ fit)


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
