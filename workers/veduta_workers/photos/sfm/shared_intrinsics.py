"""Which photos may share their intrinsics: before mapping, after it, and for a new photo."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import replace

import numpy as np

from veduta_workers.photos.arrays import Ints
from veduta_workers.photos.sfm.reconstruction import Reconstruction, View, Views

MIN_SHARING = 3
_FOCAL_GAP = 0.05
"""Focal lengths that differ by more than this fraction belong to different zoom settings."""
_MAX_CANDIDATES = 3


def groups_from_tags(views: Views) -> dict[int, int]:
    """Return each photo's group, named by its first photo. Untagged ones start alone."""
    first: dict[Hashable, int] = {}
    return {
        photo: first.setdefault(camera_key(view), photo)
        if view.focal_px or view.one_camera
        else photo
        for photo, view in views.items()
    }


def groups_from_focals(model: Reconstruction, views: Views) -> Ints:
    """Return `intrinsics_ids` that join the photos of one camera whose solved focals agree."""
    by_camera = defaultdict(list)
    for row in np.argsort(model.intrinsics[:, 0], kind="stable"):
        by_camera[camera_key(views[model.photos[row]])].append(row)
    ids = model.intrinsics_ids.copy()
    for rows in by_camera.values():
        focals = np.log(np.abs(model.intrinsics[rows, 0]))
        for run in np.split(np.array(rows), np.flatnonzero(np.diff(focals) > _FOCAL_GAP) + 1):
            run_focals = model.intrinsics[run, 0]
            alike = run[np.abs(run_focals / np.median(run_focals) - 1) < 2 * _FOCAL_GAP]
            if len(alike) >= MIN_SHARING:
                ids[alike] = ids[alike[0]]
    return ids


def candidate_intrinsics(
    model: Reconstruction, view: View, neighbours: Mapping[int, View]
) -> list[int]:
    """Return a row for each of the commonest intrinsics that neighbours of its camera share."""
    users, key = model.sharing_counts(), camera_key(view)
    rows = [row for row, other in neighbours.items() if camera_key(other) == key and users[row] > 1]
    rows.sort(key=lambda row: -users[row])
    found = {int(model.intrinsics_ids[row]): row for row in rows}
    return list(found.values())[:_MAX_CANDIDATES]


def with_groups(model: Reconstruction, ids: Ints) -> Reconstruction:
    """Give the cameras of each group their median intrinsics."""
    intrinsics = model.intrinsics.copy()
    for group in np.unique(ids):
        intrinsics[ids == group] = np.median(intrinsics[ids == group], axis=0)
    return replace(model, intrinsics_ids=ids, intrinsics=intrinsics)


def camera_key(view: View) -> Hashable:
    """Equal for photos that may have come from one camera at one setting."""
    return (*view.size.round(2), view.camera, view.camera_model, round(view.focal_px or 0))
