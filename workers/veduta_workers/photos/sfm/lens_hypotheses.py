"""Model selection for lenses: a wrong focal length tag, a fisheye, or one untagged camera.

Where one camera's photos came out badly, a few of them are solved again under each hypothesis.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Sequence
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
    involving,
    matched_views,
)
from veduta_workers.photos.sfm.shared_intrinsics import camera_key
from veduta_workers.photos.sfm.triangulation import triangulate_matches
from veduta_workers.photos.sfm.validation import corner_distortion, inlier_ratios, model_score

_MAX_CAMERAS = 3
_INITIAL_PAIRS = 3
_WELL_MATCHED = 150
_STRONG_BARREL = -0.08
_MAX_TAG_ERROR = 0.2
_MAX_LOSS_RATIO = 1.8
_MIN_GAIN = 1.03
_FIT_PX = 1.0

Hypothesis = Callable[[View], View]


def revise_lenses(models: Sequence[Reconstruction], views: Views, matches: Matches) -> Views | None:
    """Return views with other lens assumptions, if some explain the matches clearly better."""
    misfits, by_camera = _misfits(models, views, matches), defaultdict(list)
    for photo in sorted(matched_views(views, matches), key=lambda photo: -misfits.get(photo, 0)):
        if views[photo].camera_model == CameraModel.SIMPLE_RADIAL:
            by_camera[camera_key(views[photo])].append(photo)
    trials = [
        (photos, _hypotheses(photos, misfits, models, views)) for photos in by_camera.values()
    ]
    trials = sorted((trial for trial in trials if trial[1]), key=lambda trial: -len(trial[0]))
    revised = views
    for photos, hypotheses in trials[:_MAX_CAMERAS]:
        revised = _best_hypothesis(revised, matches, photos, hypotheses)
    return None if revised is views else revised


def _hypotheses(
    photos: list[int], misfits: Container[int], models: Sequence[Reconstruction], views: Views
) -> list[Hypothesis]:
    """Return what is worth trying for photos that, by their size and tags, may be one camera's."""
    count, several = sum(photo in misfits for photo in photos), len(photos) >= MIN_PHOTOS
    if views[photos[0]].focal_px:
        return [] if not count else [_untagged, _fisheye] if several else [_untagged]
    # Untagged photos of one size may also come from many cameras.
    if not several or len(photos) < len(views) / 4:
        return []
    shared = sum(np.isin(m.photos[m.sharing_counts() > 1], photos).sum() for m in models)
    hypotheses: list[Hypothesis] = [_one_camera] if shared < len(photos) / 2 else []
    return hypotheses + ([_fisheye] if count >= len(photos) / 2 else [])


def _misfits(models: Sequence[Reconstruction], views: Views, matches: Matches) -> dict[int, float]:
    """Return the well-matched photos that are unposed, fit badly, or have extreme intrinsics.

    The values rank them, the worst highest.
    """
    total = Counter[int]()
    for pair, rows in matches.items():
        total.update(dict.fromkeys(pair, len(rows)))
    misfits = {photo: float(count) for photo, count in total.items() if count >= _WELL_MATCHED}
    for model in models:
        losses = mean_losses(model) / np.quantile(mean_losses(model), 0.25)
        fits = inlier_ratios(model, views, matches) > 0.8
        fits &= (losses < _MAX_LOSS_RATIO) | (model.sharing_counts() == 1)
        for row, photo in enumerate(model.photos.tolist()):
            lens, view, misfits[photo] = model.intrinsics[row], views[photo], losses[row]
            as_tagged = abs(np.log(lens[0] / (view.focal_px or lens[0]))) < _MAX_TAG_ERROR
            if fits[row] and as_tagged and corner_distortion(lens, view) > _STRONG_BARREL:
                del misfits[photo]
    return misfits


def _best_hypothesis(
    views: Views, matches: Matches, photos: list[int], hypotheses: list[Hypothesis]
) -> Views:
    """Try each hypothesis for `photos`, on a subset around the first of them."""
    counts = {pair: float(len(rows)) for pair, rows in matches.items()}
    start = max(involving(matches, {photos[0]}), key=counts.__getitem__)
    local = among(matches, subset := initial_subset(start, counts, views))
    pairs = rank_initial_pairs(pair_scores(views, local), subset)[:_INITIAL_PAIRS]
    best, best_score = views, _MIN_GAIN * _score(views, local, pairs)
    for hypothesis in hypotheses:
        trial = {**views, **{photo: hypothesis(views[photo]) for photo in photos}}
        # One camera has fewer parameters, so it only has to fit about as well.
        bonus = _MIN_GAIN**2 if hypothesis is _one_camera else 1
        if (score := bonus * _score(trial, local, pairs)) > best_score:
            best, best_score = trial, score
    return best


def _one_camera(view: View) -> View:
    """With a focal length for each photo, a nearly flat scene has several exact solutions."""
    return replace(view, one_camera=True)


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
    return model_score(triangulate_matches(model.without_points(), views, matches, 4.0), _FIT_PX)
