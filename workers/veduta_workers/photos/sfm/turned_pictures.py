"""Pictures that were stored turned by 180°, which mirrors their camera's principal point.

Editors and cameras turn pictures upright, so nothing in the file need say which ones were turned.
Only the reprojection errors can, and only for the right set of pictures as a whole.
"""

from dataclasses import replace

import numpy as np

from veduta_workers.photos.arrays import Floats, Mask
from veduta_workers.photos.camera_models import CameraModel
from veduta_workers.photos.sfm.bundle_adjustment import adjust
from veduta_workers.photos.sfm.normal_equations import number_unknowns
from veduta_workers.photos.sfm.posterior import (
    Posterior,
    adjust_with_priors,
    principal_point_sigma_px,
)
from veduta_workers.photos.sfm.reconstruction import Reconstruction, Views

_PHOTOS = range(6, 151)
"""The sizes of site that are searched. The search takes cubic time."""
_MIN_GAIN = 8.0
"""In log-likelihood, over the hypothesis that no picture was turned."""


def split_turned_pictures(model: Reconstruction, views: Views) -> Reconstruction:
    """Give the turned pictures of the commonest camera its mirrored principal point."""
    group = model.intrinsics_ids == np.bincount(model.intrinsics_ids).argmax()
    view = views[model.photos[group][0]]
    if (
        group.sum() not in _PHOTOS
        or len(model) not in _PHOTOS
        or view.camera_model == CameraModel.EQUIRECTANGULAR
    ):
        return model
    turned = np.zeros(len(model), bool)
    turned[group] = _find_turned(model, views, group) < 0
    if not turned.any():
        return model
    centred = replace(model, intrinsics=model.intrinsics.copy())
    centred.intrinsics[group, 1:3] = view.size / 2
    upright = adjust_with_priors(_turn(adjust(centred, 5, 2.0), turned, view.size), views, 6)
    # The search was linear, so check its gain against the model's own best.
    unturned = Posterior(adjust_with_priors(model, views, 6), views)
    if Posterior(upright, views, unturned.median_px).cost > unturned.cost - _MIN_GAIN:
        return model
    split = _turn(upright, turned, view.size)
    split.intrinsics[turned, 1:3] = view.size - split.intrinsics[turned, 1:3]
    ids = np.where(turned, model.intrinsics_ids.max() + 1, model.intrinsics_ids)
    return replace(split, intrinsics_ids=ids)


def _turn(model: Reconstruction, turned: Mask, size: Floats) -> Reconstruction:
    """Turn the marked cameras and their keypoints by 180°, and leave their intrinsics."""
    signs = np.where(turned[:, None], [-1, -1, 1], 1)
    xy = np.where(turned[model.observations[:, 0], None], size - model.xy, model.xy)
    return replace(
        model,
        rotations=signs[:, :, None] * model.rotations,
        xy=xy,
        intrinsics=model.intrinsics.copy(),
    )


def _find_turned(model: Reconstruction, views: Views, group: Mask) -> Floats:
    """Return -1 for each turned picture of the group and 1 for the others, by greedy search.

    A move turns a camera and its nearest neighbours, because a run of turned pictures disagrees
    with the rest only at its ends.
    """
    information, gradient = _principal_point_system(model, views, group)
    prior = np.eye(2) / (3 * principal_point_sigma_px(views[model.photos[group][0]])) ** 2

    def gains(signs: Floats) -> Floats:
        """Return how far the cost falls with the best principal point, for each row of signs."""
        matrices = np.einsum("abmj,mj->mab", signs @ information, signs) + prior
        vectors = signs @ gradient
        return (vectors * np.linalg.solve(matrices, vectors[..., None])[..., 0]).sum(axis=1) / 2

    centers, count = model.centers[group], int(group.sum())
    ranks = np.linalg.norm(centers[:, None] - centers, axis=2).argsort(axis=1).argsort(axis=1)
    sizes = np.unique(np.geomspace(1, count / 2, 10).round())
    moves = np.where(ranks < sizes[:, None, None], -1.0, 1.0).reshape(-1, count)
    signs = np.ones(count)
    best = unturned = gains(signs[None])[0]
    while (found := gains(signs * moves)).max() > best + 0.1:
        signs, best = signs * moves[found.argmax()], found.max()
    return signs if best > unturned + _MIN_GAIN else np.ones(count)


def _principal_point_system(
    model: Reconstruction, views: Views, group: Mask
) -> tuple[Floats, Floats]:
    """Return the cost as a quadratic in the group's principal points, measured from the middle.

    The shapes are (2, 2, n, n) and (n, 2). All poses and the group's focal length and distortion
    are marginalised out.
    """
    apart = replace(model, intrinsics_ids=np.arange(len(model)))
    columns = number_unknowns(apart, np.ones((len(model), 10), bool))
    system = Posterior(apart, views).equations(columns)
    poses, count = 6 * len(model), int(group.sum())
    first = poses + 4 * np.flatnonzero(group)
    basis = np.zeros((len(system.gradient), poses + 2 + 2 * count))
    basis[:poses, :poses] = np.eye(poses)
    basis[first, poses], basis[first + 3, poses + 1] = 1, 1
    basis[np.concatenate([first + 1, first + 2]), poses + 2 :] = np.eye(2 * count)
    matrix = basis.T @ np.hstack([system.matrix() @ basis, system.gradient[:, None]])
    other, own = slice(poses + 2), slice(poses + 2, None)
    reduced = matrix[own, own] - matrix[own, other] @ np.linalg.solve(
        matrix[other, other], matrix[other, own]
    )
    offsets = model.intrinsics[group, 1:3] - views[model.photos[group][0]].size / 2
    gradient = reduced[:, -1] - reduced[:, :-1] @ offsets.T.ravel()
    return reduced[:, :-1].reshape(2, count, 2, count).transpose(0, 2, 1, 3), gradient.reshape(
        2, count
    ).T
