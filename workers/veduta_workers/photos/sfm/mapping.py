"""From the matches of a group of photos to the sites in it, each checked by its own evidence."""

from collections.abc import Set

import numpy as np

from veduta_workers.photos.sfm.bundle_adjustment import adjust
from veduta_workers.photos.sfm.image_registration import extend
from veduta_workers.photos.sfm.initial_pair import Merits, core_around, pair_merits, starting_pairs
from veduta_workers.photos.sfm.mappers import map_globally, map_incrementally
from veduta_workers.photos.sfm.reconstruction import (
    MIN_PHOTOS,
    Matches,
    Reconstruction,
    Views,
    among,
)
from veduta_workers.photos.sfm.refinement import MANY_PHOTOS, refined
from veduta_workers.photos.sfm.tracks import thin_matches
from veduta_workers.photos.sfm.triangulation import add_points
from veduta_workers.photos.sfm.validation import agreement, explained, is_warped

_CORES = 3
_STARTS = 10
_FAILURES = 3
_GOOD_AGREEMENT = 0.7


def reconstruct(
    views: Views, matches: Matches, still: Set[tuple[int, int]] = frozenset()
) -> list[Reconstruction]:
    """Return the sites that these photos form, the largest first. No photo is in two.

    The `still` pairs were taken from one spot: they give no depth, and serve only to place
    photos at the end.
    """
    moving = {pair: rows for pair, rows in matches.items() if pair not in still}
    models = _incremental_sites(views, moving)
    if moving and _is_poor(models, views, moving):
        rival = refined(
            map_globally(_matched(views, moving), thin_matches(moving, 100)), views, moving
        )
        if rival and _is_better(rival, models, views, moving):
            models = [rival]
    left = set(views) - {photo for model in models for photo in model.photos.tolist()}
    for index, model in enumerate(models):
        models[index] = extend(model, views, among(matches, left | set(model.photos.tolist())))
        left -= set(models[index].photos.tolist())
    return models


def _incremental_sites(views: Views, every: Matches) -> list[Reconstruction]:
    """Map what can be reached from the best start, then do the same with the photos left over."""
    models: list[Reconstruction] = []
    merits, left, spent, failures = pair_merits(views, every), set(views), set[int](), 0
    while failures < _FAILURES and (pairs := starting_pairs(merits, left - spent)):
        matches = among(every, left)
        if model := _best_site(views, matches, merits, pairs[0]):
            models.append(model)
            left -= set(model.photos.tolist())
        else:
            spent.update(pairs[0])
            failures += len(core_around(pairs[0], merits, left)) >= MIN_PHOTOS
    models.sort(key=len, reverse=True)
    return [model for i, model in enumerate(models) if not _is_splinter(model, models[:i], every)]


def _is_splinter(model: Reconstruction, larger: list[Reconstruction], matches: Matches) -> bool:
    """Photos better tied to a larger site than to each other are its misfits, not a new place."""
    own = set(model.photos.tolist())
    theirs = {photo for other in larger for photo in other.photos.tolist()}
    inner, both, outer = (
        sum(map(len, among(matches, photos).values())) for photos in (own, own | theirs, theirs)
    )
    return both - inner - outer > inner


def _best_site(
    views: Views, matches: Matches, merits: Merits, pair: tuple[int, int]
) -> Reconstruction | None:
    """Grow a site around `pair`. If it comes out warped, grow it again from its other parts."""
    views = _matched(views, matches)
    thin = thin_matches(matches, 150 if len(views) < MANY_PHOTOS else 80)
    found: list[Reconstruction] = []
    tried: set[int] = set()
    for _ in range(_CORES):
        core = core_around(pair, merits, views)
        seed = _best_seed(views, among(matches, core), starting_pairs(merits, core))
        model = refined(seed and map_incrementally(views, thin, seed), views, matches)
        if not model:
            break
        found.append(extend(model, views, matches))
        tried |= core
        pairs = starting_pairs(merits, set(model.photos.tolist()) - tried)
        if not pairs or not is_warped(found[-1], views, matches):
            break
        pair = pairs[0]
    return max(found, key=explained, default=None)


def _best_seed(
    views: Views, matches: Matches, pairs: list[tuple[int, int]]
) -> Reconstruction | None:
    """Solve a few photos from several starts, until one is convincing, and keep the best.

    With unknown focal lengths about half of all starts end with the depths reversed or flattened,
    and such a model leaves many of the verified matches unexplained.
    """
    views, thin = _matched(views, matches), thin_matches(matches, 120)
    best, most = None, 0.0
    for pair in pairs[:_STARTS] if len(views) >= MIN_PHOTOS else ():
        model = map_incrementally(views, thin, pair)
        if not model:
            continue
        model = adjust(add_points(model, views, thin, 4.0), 10, 1.0, distortion=False)
        score = explained(add_points(model.without_points(), views, matches, 4.0))
        again = abs(score - most) < 0.01 * most
        if score > most:
            best, most = model, score
        shares = agreement(model, views, matches)
        if (again and shares.mean() > 0.8) or (len(model) == len(views) and shares.min() > 0.9):
            break
    return best


def _is_poor(models: list[Reconstruction], views: Views, matches: Matches) -> bool:
    count = len(_matched(views, matches))
    if not models:
        return count >= MIN_PHOTOS
    if len(models[0]) < 0.8 * count:
        return True
    return bool(agreement(models[0], views, matches).mean() < _GOOD_AGREEMENT)


def _is_better(
    rival: Reconstruction, models: list[Reconstruction], views: Views, matches: Matches
) -> bool:
    """More photos placed can mean more placed wrongly, so the rival must also agree as well."""
    theirs = agreement(rival, views, matches).mean()
    if not models:
        return bool(theirs >= 0.85)
    ours = np.concatenate([agreement(model, views, matches) for model in models]).mean()
    if len(rival) > 2.5 * len(models[0]):
        ours = min(ours, 0.8)  # Fragments agree well because they leave the hard pairs out.
    joins_cleanly = len(rival) > len(models[0]) and theirs > 0.95
    gain = explained(rival) / sum(explained(model) for model in models)
    return bool(theirs > ours - 0.02 and gain > (0.99 if joins_cleanly else 1.1))


def _matched(views: Views, matches: Matches) -> Views:
    return {photo: views[photo] for photo in sorted({photo for pair in matches for photo in pair})}
