"""Viewpoints for hits that match a picture's category but are not its exact model.

An unconstrained fit can pick a view that nobody recognises: a standing dog matches a sleeping dog's
outline best from below. So these hits stay upright, and only their azimuth and elevation vary.
"""

import numpy as np
from numpy.typing import NDArray

from veduta_workers.geometry.viewpoints import look_from
from veduta_workers.meshes.appearance.orientation import FRONT_VIEW, is_in_profile
from veduta_workers.meshes.index.mesh_index import MeshIndex
from veduta_workers.meshes.segmentation.outline import Outline
from veduta_workers.meshes.silhouette.pose_fitting import POSE_SIZE, make_target, refine

_AZIMUTHS, _ELEVATIONS = np.meshgrid(np.radians(np.arange(16) * 22.5), np.radians([10, 28]))
_EYES = np.stack([np.sin(_AZIMUTHS), np.tan(_ELEVATIONS), np.cos(_AZIMUTHS)], -1).reshape(-1, 3)
_CAM_FROM_UPRIGHT = look_from(_EYES, [0, 1, 0])
_MODEL_POINTS, _MASK_POINTS = 512, 64
_REAR_PENALTY = 0.7
"""An outline hardly tells front from back, and objects are mostly pictured from the front."""


def upright_viewpoints(
    index: MeshIndex, outline: Outline, models: NDArray[np.int64]
) -> NDArray[np.float32]:
    """Return each model's upright `cam_from_model` that agrees best with the outline."""
    rotations = index.columns.take("standard_view", models)
    outside, contour, size, _ = make_target(outline.masks[0])
    for hit, points in enumerate(index.columns.take("contour_points", models)):
        upright_from_model = FRONT_VIEW.T @ rotations[hit]
        tried = _CAM_FROM_UPRIGHT @ upright_from_model
        poses = np.zeros((len(tried), POSE_SIZE), np.float32)
        poses[:, :9] = tried.reshape(-1, 9)
        repeated = np.repeat(points[None, :, :_MODEL_POINTS], len(tried), axis=0)
        errors = refine(outside, contour[:_MASK_POINTS], size, repeated, poses, 0)
        front = np.pi / 2 if is_in_profile(points, upright_from_model) else 0
        penalties = 1 + _REAR_PENALTY * np.maximum(-np.cos(_AZIMUTHS.ravel() - front), 0)
        rotations[hit] = tried[np.argmin(errors * penalties)]
    return rotations
