"""From the matches of a group of photos to the sites in it, each checked by its own evidence."""

from collections.abc import Set

import numpy as np

from veduta_workers.sites.adjustment import adjust, strongest
from veduta_workers.sites.calibration import calibrate
from veduta_workers.sites.evidence import agreement, explained, well_founded
from veduta_workers.sites.extension import extend
from veduta_workers.sites.mappers import map_globally, map_incrementally
from veduta_workers.sites.model import MIN_PHOTOS, Matches, Model, Views, among
from veduta_workers.sites.seeds import core_around, starting_pairs
from veduta_workers.sites.tracks import thin_matches
from veduta_workers.sites.triangulation import add_points

_STARTS = 10
_ROUNDS = 4
_FAILURES = 3
_MANY_PHOTOS = 30
_GOOD_AGREEMENT = 0.7


def reconstruct(
    views: Views, matches: Matches, still: Set[tuple[int, int]] = frozenset()
) -> list[Model]:
    """Return the sites that these photos form, the largest first. No photo is in two.

    The `still` pairs were taken from one spot: they give no depth, and serve only to place
    photos at the end.
    """
    moving = {pair: rows for pair, rows in matches.items() if pair not in still}
    models = _incremental_sites(views, moving)
    if moving and _is_poor(models, views, moving):
        rival = _refined(
            map_globally(_matched(views, moving), thin_matches(moving, 100)), views, moving
        )
        if rival and _is_better(rival, models, views, moving):
            models = [rival]
    left = set(views) - {photo for model in models for photo in model.photos.tolist()}
    for index, model in enumerate(models):
        models[index] = extend(model, views, among(matches, left | set(model.photos.tolist())))
        left -= set(models[index].photos.tolist())
    return models


def _incremental_sites(views: Views, matches: Matches) -> list[Model]:
    """Map what can be reached from the best start, then do the same with the photos left over."""
    models: list[Model] = []
    left, spent, failures = set(views), set[int](), 0
    while failures < _FAILURES:
        matches = among(matches, left)
        pairs = starting_pairs(views, among(matches, left - spent))
        if not pairs:
            break
        core = core_around(pairs[0], matches)
        model = _best_seed(views, among(matches, core), pairs) if len(core) >= MIN_PHOTOS else None
        if model:
            thin = thin_matches(matches, 150 if len(left) < _MANY_PHOTOS else 80)
            model = _refined(
                map_incrementally(_matched(views, matches), thin, model), views, matches
            )
        if model:
            models.append(model)
            left -= set(model.photos.tolist())
        else:
            spent.update(pairs[0])
            failures += len(core) >= MIN_PHOTOS
    return sorted(models, key=len, reverse=True)


def _best_seed(views: Views, matches: Matches, pairs: list[tuple[int, int]]) -> Model | None:
    """Solve a few photos from several starts, until one is convincing, and keep the best.

    With unknown focal lengths about half of all starts end with the depths reversed or flattened,
    and such a model leaves many of the verified matches unexplained.
    """
    views, thin = _matched(views, matches), thin_matches(matches, 120)
    best, most = None, 0.0
    for pair in [pair for pair in pairs if pair in matches][:_STARTS]:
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


def _refined(model: Model | None, views: Views, matches: Matches) -> Model | None:
    """Drop doubtful cameras, calibrate the rest, and triangulate every match that fits."""
    if not model:
        return None
    quota = 400 if len(model) < _MANY_PHOTOS else 150

    def retriangulated(model: Model) -> Model:
        return strongest(add_points(model.without_points(), views, matches, 4.0), quota)

    # Focal lengths trade against depth along a flat valley. Points that would tell them apart
    # fit only once the cameras are nearer the truth, so they are gathered again each round.
    for _ in range(_ROUNDS):
        focals, model = (
            model.intrinsics[:, 0],
            adjust(retriangulated(model), 15, 1.0, distortion=False),
        )
        if np.quantile(np.abs(model.intrinsics[:, 0] / focals - 1), 0.75) < 0.01:
            break
    model = _sound_part(model, views, matches)
    if not model:
        return None
    return _sound_part(calibrate(strongest(model, quota), views, retriangulated), views, matches)


def _sound_part(model: Model, views: Views, matches: Matches) -> Model | None:
    model = add_points(model.without_points(), views, matches, 3.0)
    while len(model) >= MIN_PHOTOS:
        sound = well_founded(model, views, matches)
        if sound.all():
            return model
        model = model.with_cameras(sound)
    return None


def _is_poor(models: list[Model], views: Views, matches: Matches) -> bool:
    count = len(_matched(views, matches))
    if not models:
        return count >= MIN_PHOTOS
    if len(models[0]) < 0.8 * count:
        return True
    return bool(agreement(models[0], views, matches).mean() < _GOOD_AGREEMENT)


def _is_better(rival: Model, models: list[Model], views: Views, matches: Matches) -> bool:
    """More photos placed can mean more placed wrongly, so the rival must also agree as well."""
    theirs = agreement(rival, views, matches).mean()
    if not models:
        return bool(theirs >= 0.85)
    ours = np.concatenate([agreement(model, views, matches) for model in models]).mean()
    joins_cleanly = len(rival) > len(models[0]) and theirs > 0.95
    gain = explained(rival) / sum(explained(model) for model in models)
    return bool(theirs > ours - 0.02 and gain > (0.99 if joins_cleanly else 1.1))


def _matched(views: Views, matches: Matches) -> Views:
    return {photo: views[photo] for photo in sorted({photo for pair in matches for photo in pair})}
