"""Keyframe selection: sharp frames of a video, evenly spaced by how far the camera moved.

Motion is the optical flow of KLT tracks, in lengths of the picture's long side.
"""

from collections.abc import Iterable

import cv2
import numpy as np
from numpy.typing import NDArray

from veduta_workers.photos.arrays import Floats

TRACKING_SIDE = 400
"""The long side, in pixels, at which frames should be given."""
_STEP = 0.04
"""The motion between two keyframes."""
_CORNERS = 80
_MIN_CORNERS = 8
_MAX_TRACKING_ERROR = 20
"""The mean difference in grey levels at which a track is lost."""


def measure_frames(frames: Iterable[NDArray[np.uint8]]) -> tuple[Floats, Floats]:
    """Return each grey frame's motion since the one before, and its sharpness.

    Motion counts only while it leads further from where the tracks began, so a shaking hand adds
    none. Losing the tracks, at a cut or a jump, counts as the motion between two keyframes.
    """
    motions, sharpness = [], []
    previous, start, tracks, reached = None, _no_points(), _no_points(), 0.0
    for frame in frames:
        motion, restart = 0.0, True
        if previous is not None and previous.shape == frame.shape and len(tracks) >= _MIN_CORNERS:
            moved, found, error = cv2.calcOpticalFlowPyrLK(
                previous, frame, tracks, tracks.copy(), winSize=(15, 15)
            )
            kept = (found.ravel() == 1) & (error.ravel() < _MAX_TRACKING_ERROR)
            start, tracks = start[kept], np.asarray(moved[kept], np.float32)
            if kept.mean() < 0.5:
                motion = _STEP
            else:
                # The upper quartile also sees an orbit, whose subject stays in place.
                flow = np.quantile(np.linalg.norm(tracks - start, axis=-1), 0.75) / max(frame.shape)
                motion, reached = max(flow - reached, 0), max(flow, reached)
                restart = reached > _STEP or len(tracks) < _MIN_CORNERS
        if restart:
            corners = cv2.goodFeaturesToTrack(frame, _CORNERS, 0.02, max(frame.shape) / 30)
            start = tracks = _no_points() if corners is None else np.asarray(corners, np.float32)
            reached = 0.0
        previous = frame
        motions.append(motion)
        sharpness.append(cv2.meanStdDev(cv2.Laplacian(frame, cv2.CV_16S))[1].item())
    return np.array(motions), np.array(sharpness)


def select_keyframes(motions: Floats, sharpness: Floats, max_count: int) -> list[int]:
    """Divide the path into equal stretches, and return the sharpest frame of each.

    Among equally sharp frames, the one nearest the middle of its stretch wins.
    """
    if not len(motions):
        return []
    steps = np.cumsum(np.minimum(motions / _STEP, 1))
    steps *= min(1, (max_count - 1) / max(steps[-1], 1))
    stretch = np.floor(steps + 0.5)
    score = sharpness * (1 - 0.4 * (steps - stretch) ** 2)
    groups = np.split(np.arange(len(steps)), np.flatnonzero(np.diff(stretch)) + 1)
    return [int(group[score[group].argmax()]) for group in groups]


def _no_points() -> NDArray[np.float32]:
    return np.empty((0, 1, 2), np.float32)
