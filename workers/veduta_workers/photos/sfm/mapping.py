"""The mapping pipeline: from the verified matches of a group of photos to its reconstructions."""

from collections.abc import Set

import numpy as np

from veduta_workers.photos.sfm.bundle_adjustment import adjust
from veduta_workers.photos.sfm.image_registration import register_images
from veduta_workers.photos.sfm.initial_pair import (
    PairScores,
    initial_subset,
    pair_scores,
    rank_initial_pairs,
)
from veduta_workers.photos.sfm.mappers import map_globally, map_incrementally
from veduta_workers.photos.sfm.reconstruction import (
    MIN_PHOTOS,
    Matches,
    Reconstruction,
    Views,
    among,
)
from veduta_workers.photos.sfm.refinement import MANY_PHOTOS, refine_reconstruction
from veduta_workers.photos.sfm.tracks import subsample_matches
from veduta_workers.photos.sfm.triangulation import triangulate_matches
from veduta_workers.photos.sfm.validation import inlier_ratios, is_warped, model_score

_MAX_SUBSETS = 3
_MAX_INITIAL_PAIRS = 10
_MAX_FAILURES = 3
_GOOD_INLIER_RATIO = 0.7


def reconstruct(
    views: Views, matches: Matches, stationary: Set[tuple[int, int]] = frozenset()
) -> list[Reconstruction]:
    """Return the sites that these photos form, the largest first. No photo is in two.

    The `stationary` pairs were taken from one spot: they give no depth, and serve only to place
    photos at the end.
    """
    moving = {pair: rows for pair, rows in matches.items() if pair not in stationary}
    models = _incremental_sites(views, moving)
    if moving and _is_poor(models, views, moving):
        alternative = refine_reconstruction(
            map_globally(_matched(views, moving), subsample_matches(moving, 100)), views, moving
        )
        if alternative and _is_better(alternative, models, views, moving):
            models = [alternative]
    remaining = set(views) - {photo for model in models for photo in model.photos.tolist()}
    for index, model in enumerate(models):
        models[index] = register_images(
            model, views, among(matches, remaining | set(model.photos.tolist()))
        )
        remaining -= set(models[index].photos.tolist())
    return models


def _incremental_sites(views: Views, every: Matches) -> list[Reconstruction]:
    """Map from the best initial pair, then do the same with the photos left over."""
    models: list[Reconstruction] = []
    scores, remaining, failed, failures = pair_scores(views, every), set(views), set[int](), 0
    while failures < _MAX_FAILURES and (pairs := rank_initial_pairs(scores, remaining - failed)):
        matches = among(every, remaining)
        if model := _best_site(views, matches, scores, pairs[0]):
            models.append(model)
            remaining -= set(model.photos.tolist())
        else:
            failed.update(pairs[0])
            failures += len(initial_subset(pairs[0], scores, remaining)) >= MIN_PHOTOS
    models.sort(key=len, reverse=True)
    return [model for i, model in enumerate(models) if not _is_fragment(model, models[:i], every)]


def _is_fragment(model: Reconstruction, larger: list[Reconstruction], matches: Matches) -> bool:
    """Whether its photos match a larger model better than each other, and so are no new site."""
    own = set(model.photos.tolist())
    theirs = {photo for other in larger for photo in other.photos.tolist()}
    inner, both, outer = (
        sum(map(len, among(matches, photos).values())) for photos in (own, own | theirs, theirs)
    )
    return both - inner - outer > inner


def _best_site(
    views: Views, matches: Matches, scores: PairScores, pair: tuple[int, int]
) -> Reconstruction | None:
    """Grow a site around `pair`. If it comes out warped, start again from another subset."""
    views = _matched(views, matches)
    subsampled = subsample_matches(matches, 150 if len(views) < MANY_PHOTOS else 80)
    found: list[Reconstruction] = []
    tried: set[int] = set()
    for _ in range(_MAX_SUBSETS):
        subset = initial_subset(pair, scores, views)
        initial = _initialise(views, among(matches, subset), rank_initial_pairs(scores, subset))
        model = refine_reconstruction(
            initial and map_incrementally(views, subsampled, initial), views, matches
        )
        if not model:
            break
        found.append(register_images(model, views, matches))
        tried |= subset
        pairs = rank_initial_pairs(scores, set(model.photos.tolist()) - tried)
        if not pairs or not is_warped(found[-1], views, matches):
            break
        pair = pairs[0]
    return max(found, key=model_score, default=None)


def _initialise(
    views: Views, matches: Matches, pairs: list[tuple[int, int]]
) -> Reconstruction | None:
    """Solve the initial subset from several initial pairs until one fits well. Keep the best.

    With unknown focal lengths about half of all pairs end with the depths reversed or flattened
    (the bas-relief ambiguity). Such a model leaves many verified matches unexplained.
    """
    views, subsampled = _matched(views, matches), subsample_matches(matches, 120)
    best, best_score = None, 0.0
    for pair in pairs[:_MAX_INITIAL_PAIRS] if len(views) >= MIN_PHOTOS else ():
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


def _is_poor(models: list[Reconstruction], views: Views, matches: Matches) -> bool:
    count = len(_matched(views, matches))
    if not models:
        return count >= MIN_PHOTOS
    if len(models[0]) < 0.8 * count:
        return True
    return bool(inlier_ratios(models[0], views, matches).mean() < _GOOD_INLIER_RATIO)


def _is_better(
    alternative: Reconstruction, models: list[Reconstruction], views: Views, matches: Matches
) -> bool:
    """More posed photos can mean more wrong poses, so the inlier ratio must be as good too."""
    theirs = inlier_ratios(alternative, views, matches).mean()
    if not models:
        return bool(theirs >= 0.85)
    ours = np.concatenate([inlier_ratios(model, views, matches) for model in models]).mean()
    if len(alternative) > 2.5 * len(models[0]):
        ours = min(ours, 0.8)  # Fragments fit well only because they leave the hard pairs out.
    joins_cleanly = len(alternative) > len(models[0]) and theirs > 0.95
    gain = model_score(alternative) / sum(model_score(model) for model in models)
    return bool(theirs > ours - 0.02 and gain > (0.99 if joins_cleanly else 1.1))


def _matched(views: Views, matches: Matches) -> Views:
    return {photo: views[photo] for photo in sorted({photo for pair in matches for photo in pair})}
