"""The mapping pipeline: from the verified matches of a group of photos to its reconstructions."""

from collections.abc import Sequence, Set
from dataclasses import replace

import numpy as np

from veduta_workers.photos.camera_models import CameraModel
from veduta_workers.photos.sfm.folding import (
    consistent_pairs,
    is_folded,
    local_pairs,
    reliable_tree,
)
from veduta_workers.photos.sfm.image_registration import register_images
from veduta_workers.photos.sfm.initial_pair import (
    PairScores,
    initial_subset,
    pair_scores,
    rank_initial_pairs,
)
from veduta_workers.photos.sfm.initialisation import MAX_INITIAL_PAIRS, initialise
from veduta_workers.photos.sfm.lens_hypotheses import revise_lenses
from veduta_workers.photos.sfm.mappers import map_globally, map_incrementally
from veduta_workers.photos.sfm.merging import merge_parts
from veduta_workers.photos.sfm.reconstruction import (
    MIN_PHOTOS,
    MIN_POINTS,
    Matches,
    Reconstruction,
    Views,
    among,
    among_pairs,
    matched_views,
)
from veduta_workers.photos.sfm.refinement import MANY_PHOTOS, refine_merged, refine_reconstruction
from veduta_workers.photos.sfm.tracks import subsample_matches
from veduta_workers.photos.sfm.uncertainty import MAX_UNCERTAINTY_DEG, with_uncertainties
from veduta_workers.photos.sfm.validation import inlier_ratios, is_ambiguous, is_warped, model_score

_MAX_SUBSETS = 3
_MAX_FAILURES = 3
_GOOD_INLIER_RATIO = 0.7
_UNSURE = 180.0
"""The uncertainty, in degrees, of a pose that may belong to a wrong solution."""


def reconstruct(
    views: Views, matches: Matches, stationary: Set[tuple[int, int]] = frozenset()
) -> list[Reconstruction]:
    """Return the sites that these photos form, the largest first. No photo is in two.

    The `stationary` pairs were taken from one spot: they give no depth, and serve only to place
    photos at the end.
    """
    moving = {pair: rows for pair, rows in matches.items() if pair not in stationary}
    models = _incremental_sites(views, moving)
    if revised := revise_lenses(models, views, moving):
        again = _incremental_sites(revised, moving)
        if sum(map(model_score, again)) > 0.99 * sum(map(model_score, models)):
            views, models = revised, again
    if moving and _is_poor(models, views, moving):
        cameras = map_globally(matched_views(views, moving), subsample_matches(moving, 100))
        alternative = refine_reconstruction(cameras, views, moving)
        if alternative and _is_better(alternative, models, views, moving):
            models = [alternative]
    return _completed(models, views, matches, moving)


def reconstruct_from_parts(
    parts: Sequence[Reconstruction],
    views: Views,
    matches: Matches,
    stationary: Set[tuple[int, int]] = frozenset(),
) -> list[Reconstruction]:
    """Like `reconstruct`, given what it made of overlapping subsets of the photos."""
    moving = {pair: rows for pair, rows in matches.items() if pair not in stationary}
    models: list[Reconstruction] = []
    views, taken = dict(views), set[int]()
    for cameras in merge_parts(parts):
        cameras = cameras.with_cameras(~np.isin(cameras.photos, list(taken)))
        for photo, kind in zip(cameras.photos.tolist(), cameras.camera_models, strict=True):
            views[photo] = replace(views[photo], camera_model=CameraModel(kind))
        if len(cameras) < MIN_PHOTOS or _is_fragment(cameras, models, moving):
            continue
        if merged := refine_merged(cameras, views, moving):
            found = [merged]
        else:  # The parts do not fit together, so their photos are mapped as one group.
            own = {photo: views[photo] for photo in cameras.photos.tolist()}
            found = reconstruct(own, among(matches, own), stationary)
        for model in found:
            models.append(model)
            taken.update(model.rows())
    # A part that was folded or ambiguous said so, and the whole cannot show it.
    unsure = [photo for part in parts for photo in part.photos[part.uncertainties_deg >= _UNSURE]]
    return _completed(models, views, matches, moving, unsure)


def _completed(
    models: list[Reconstruction],
    views: Views,
    matches: Matches,
    moving: Matches,
    unsure: Sequence[int] = (),
) -> list[Reconstruction]:
    """Undo folds, register the remaining photos, and estimate the uncertainties."""
    unfolded = [_unfolded(model, views, moving) for model in models]
    remaining, models = set(views).difference(*(model.rows() for model, _ in unfolded)), []
    for model, folded in unfolded:
        model = register_images(model, views, among(matches, remaining | model.rows().keys()))
        model = with_uncertainties(model, views)
        model = model.with_cameras(model.uncertainties_deg < MAX_UNCERTAINTY_DEG)
        if len(model) < MIN_PHOTOS or len(model.points) < MIN_POINTS:
            continue
        # The posterior sees only the nearest solution.
        marked = np.isin(model.photos, unsure) | (folded or is_ambiguous(model, views))
        model = replace(model, uncertainties_deg=np.where(marked, _UNSURE, model.uncertainties_deg))
        models.append(model)
        remaining -= model.rows().keys()
    return models


def _unfolded(model: Reconstruction, views: Views, matches: Matches) -> tuple[Reconstruction, bool]:
    """If symmetry has folded the model, map it again without its doppelganger pairs.

    Also return whether the result is still folded.
    """
    matches = among(matches, model.rows())
    tree, certain = reliable_tree(views, matches)
    if not is_folded(model, views, certain):
        return model, False
    for skeletal in _incremental_sites(views, among_pairs(matches, local_pairs(tree)))[:1]:
        for other in _incremental_sites(views, consistent_pairs(skeletal, views, matches))[:1]:
            if len(other) >= 0.9 * len(model) and not is_folded(other, views, certain):
                return other, False
    return model, True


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
    views = matched_views(views, matches)
    subsampled = subsample_matches(matches, 150 if len(views) < MANY_PHOTOS else 80)
    found: list[Reconstruction] = []
    tried: set[int] = set()
    for _ in range(_MAX_SUBSETS):
        subset = initial_subset(pair, scores, views)
        initial = initialise(
            views, among(matches, subset), rank_initial_pairs(scores, subset)[:MAX_INITIAL_PAIRS]
        )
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


def _is_poor(models: list[Reconstruction], views: Views, matches: Matches) -> bool:
    count = len(matched_views(views, matches))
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
