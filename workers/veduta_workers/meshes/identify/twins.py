"""Models that a photo cannot tell apart, and the side from which they differ most."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from veduta_schemas.identify import NextView, Side
from veduta_workers.geometry.viewpoints import look_from
from veduta_workers.meshes.identify import edges
from veduta_workers.meshes.identify.analysis import Match, Models
from veduta_workers.meshes.identify.crops import SIDE
from veduta_workers.meshes.identify.photos import transform
from veduta_workers.meshes.identify.rendering import rotation_of
from veduta_workers.meshes.index.mesh_index import viewpoint

_SHARED_EDGES, _NEAR = 0.75, 0.15
_EYES: dict[Side, tuple[float, float, float]] = {
    "front": (0, 0, -1),
    "back": (0.2, -0.3, 1),
    "left": (-1, -0.3, -0.2),
    "right": (1, -0.3, -0.2),
    "top": (0.2, -1, -0.3),
    "bottom": (0.2, 1, -0.3),
}
"""Directions to look from, in the frame of the photo's camera."""
_VIEW_SIDE, _VISIBLE_LEVELS, _MIN_VISIBLE_PX = 160, 25, 6


def look_alike(models: Models, first: Match, second: Match) -> bool:
    """Tell whether most edges of each model, in its fitted pose, lie on edges of the other."""
    one, other = (models.surface(match.model).draw(match.pose)[1] for match in (first, second))
    to_first = np.linalg.inv(first.crop.photo_from_crop) @ second.crop.photo_from_crop
    other[:, :2] = transform(to_first, other[:, :2])

    def shared(own: edges.Floats, theirs: edges.Floats) -> bool:
        near = edges.look_up(edges.EdgeMap(theirs, SIDE).responses, own) > _NEAR
        return bool(own[near, edges.WEIGHT].sum() > _SHARED_EDGES * own[:, edges.WEIGHT].sum())

    return shared(one, other) and shared(other, one)


def next_view(models: Models, own: Match, twins: Sequence[Match]) -> NextView | None:
    """Walk round the fitted models together, and return the side where they differ most."""
    turns = {side: look_from(eye, [0, -1, 0]) for side, eye in _EYES.items()}

    def differing_pixels(side: Side) -> int:
        first, *others = (_turned_view(models, match, turns[side]) for match in (own, *twins))
        gaps = [cv2.medianBlur(cv2.absdiff(first, other), 3) for other in others]
        return int(np.count_nonzero(np.array(gaps) > _VISIBLE_LEVELS))

    counts = {side: differing_pixels(side) for side in turns}
    side = max(counts, key=counts.__getitem__)
    if counts[side] < _MIN_VISIBLE_PX:
        return None
    return NextView(**dict(viewpoint(turns[side] @ rotation_of(own.pose))), side=side)


def _turned_view(models: Models, match: Match, turn: NDArray[np.float64]) -> NDArray[np.uint8]:
    pose = np.array(
        [*(turn @ rotation_of(match.pose)).ravel(), SIDE / 2.2, SIDE / 2, SIDE / 2, 0.2]
    )
    return models.surface(match.model).shaded(pose.astype(np.float32), _VIEW_SIDE)[..., 0].copy()
