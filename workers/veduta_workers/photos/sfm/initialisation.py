"""Initialisation: the reconstruction of a small subset of photos, from several initial pairs."""

from veduta_workers.photos.sfm.bundle_adjustment import adjust
from veduta_workers.photos.sfm.mappers import map_incrementally
from veduta_workers.photos.sfm.reconstruction import (
    MIN_PHOTOS,
    Matches,
    Reconstruction,
    Views,
    matched_views,
)
from veduta_workers.photos.sfm.tracks import subsample_matches
from veduta_workers.photos.sfm.triangulation import triangulate_matches
from veduta_workers.photos.sfm.validation import inlier_ratios, model_score

MAX_INITIAL_PAIRS = 10


def initialise(
    views: Views, matches: Matches, pairs: list[tuple[int, int]]
) -> Reconstruction | None:
    """Solve the initial subset from several initial pairs until one fits well. Keep the best.

    With unknown focal lengths about half of all pairs end with the depths reversed or flattened
    (the bas-relief ambiguity). Such a model leaves many verified matches unexplained.
    """
    views, subsampled = matched_views(views, matches), subsample_matches(matches, 120)
    best, best_score = None, 0.0
    for pair in pairs if len(views) >= MIN_PHOTOS else ():
        model = map_incrementally(views, subsampled, pair)
        if not model:
            continue
        model = adjust(
            triangulate_matches(model, views, subsampled, 4.0), 10, 1.0, distortion=False
        )
        score = model_score(triangulate_matches(model.without_points(), views, matches, 4.0))
        again = abs(score - best_score) < 0.01 * best_score
        if score > best_score:
            best, best_score = model, score
        ratios = inlier_ratios(model, views, matches)
        if (again and ratios.mean() > 0.8) or (len(model) == len(views) and ratios.min() > 0.9):
            break
    return best
