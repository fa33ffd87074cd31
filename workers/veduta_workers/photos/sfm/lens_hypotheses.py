"""Model selection for lenses: the matches overrule a wrong focal length tag, or show a fisheye.

Where one camera's photos came out badly, a few of them are solved again under each hypothesis.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from veduta_workers.photos.camera_models import CameraModel
from veduta_workers.photos.sfm.bundle_adjustment import adjust, subsample_tracks
from veduta_workers.photos.sfm.calibration import mean_losses
from veduta_workers.photos.sfm.initial_pair import initial_subset, pair_scores, rank_initial_pairs
from veduta_workers.photos.sfm.initialisation import initialise
from veduta_workers.photos.sfm.reconstruction import (
    MIN_PHOTOS,
    Matches,
    Reconstruction,
    View,
    Views,
    among,
)
from veduta_workers.photos.sfm.shared_intrinsics import camera_key
from veduta_workers.photos.sfm.triangulation import triangulate_matches
from veduta_workers.photos.sfm.validation import corner_distortion, inlier_ratios, model_score

_MAX_CAMERAS = 3
_INITIAL_PAIRS = 3
_WELL_MATCHED = 150
_STRONG_BARREL = -0.08
_MAX_TAG_ERROR = 0.2
_MIN_GAIN = 1.03


def revise_lenses(models: Sequence[Reconstruction], views: Views, matches: Matches) -> Views | None:
    """Return views with other lens assumptions, if some explain the matches clearly better."""
    misfits, by_camera = _misfits(models, views, matches), defaultdict(list)
    for photo, view in views.items():
        if view.camera_model == CameraModel.SIMPLE_RADIAL:
            by_camera[camera_key(view)].append(photo)
    suspects = [photos for photos in by_camera.values() if _is_suspect(photos, misfits, views)]
    suspects.sort(key=lambda photos: -len(misfits.intersection(photos)))
    revised = views
    for photos in suspects[:_MAX_CAMERAS]:
        revised = _best_hypothesis(revised, matches, photos, misfits.intersection(photos))
    return None if revised is views else revised


def _is_suspect(photos: list[int], misfits: set[int], views: Views) -> bool:
    """Untagged photos of one size may come from many cameras, so most of them must misfit."""
    count = len(misfits.intersection(photos))
    return count > 0 if views[photos[0]].focal_px else count >= max(MIN_PHOTOS, len(photos) / 2)


def _misfits(models: Sequence[Reconstruction], views: Views, matches: Matches) -> set[int]:
    """Return the well-matched photos that are unposed, fit badly, or have extreme intrinsics."""
    total = Counter[int]()
    for pair, rows in matches.items():
        total.update(dict.fromkeys(pair, len(rows)))
    misfits = {photo for photo, count in total.items() if count >= _WELL_MATCHED}
    for model in models:
        losses = mean_losses(model)
        fits = (inlier_ratios(model, views, matches) > 0.8) & (losses < 2 * np.median(losses))
        for photo, lens in zip(model.photos[fits].tolist(), model.intrinsics[fits], strict=True):
            tag_error = abs(np.log(lens[0] / (views[photo].focal_px or lens[0])))
            if (
                tag_error < _MAX_TAG_ERROR
                and corner_distortion(lens, views[photo]) > _STRONG_BARREL
            ):
                misfits.discard(photo)
    return misfits


def _best_hypothesis(views: Views, matches: Matches, photos: list[int], misfits: set[int]) -> Views:
    """Try `photos`, which are of one camera, without their focal length tag and as a fisheye's."""
    theirs = {pair: rows for pair, rows in matches.items() if not misfits.isdisjoint(pair)}
    start = max(theirs, key=lambda pair: len(theirs[pair]))
    counts = {pair: float(len(rows)) for pair, rows in matches.items()}
    local = among(matches, subset := initial_subset(start, counts, views))
    pairs = rank_initial_pairs(pair_scores(views, local), subset)[:_INITIAL_PAIRS]
    changes = [_untagged] if views[photos[0]].focal_px else []
    changes += [_fisheye] if len(subset.intersection(photos)) >= MIN_PHOTOS else []
    best, best_score = views, _score(views, local, pairs) if changes else 0
    for change in changes:
        trial = {**views, **{photo: change(views[photo]) for photo in photos}}
        if (score := _score(trial, local, pairs)) > _MIN_GAIN * best_score:
            best, best_score = trial, score
    return best


def _untagged(view: View) -> View:
    return replace(view, focal_px=None)


def _fisheye(view: View) -> View:
    """Tags give a fisheye's focal length in many ways, so start from that of an action camera."""
    return replace(
        view, camera_model=CameraModel.SIMPLE_RADIAL_FISHEYE, focal_px=view.size.max() / 2
    )


def _score(views: Views, matches: Matches, pairs: list[tuple[int, int]]) -> float:
    if not (model := initialise(views, matches, pairs)):
        return 0
    for _ in range(2):
        model = adjust(
            subsample_tracks(triangulate_matches(model.without_points(), views, matches, 4.0), 150)
        )
    return model_score(triangulate_matches(model.without_points(), views, matches, 4.0))
