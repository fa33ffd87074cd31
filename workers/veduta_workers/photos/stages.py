"""The photo job's stages. The orchestrator imports this too, so the algorithms load late."""

import numpy as np

from veduta_schemas.mapping import PhotoFacts, PhotoRecipe, SiteTask
from veduta_workers.stage import Inputs, Stage
from veduta_workers.storage.bundle import Bundle


def _describe(recipe: PhotoRecipe, inputs: Inputs) -> Bundle:
    from veduta_workers.photos.features.description import describe_photo

    return describe_photo(inputs.data, inputs.limits)


def _screen(recipe: PhotoRecipe, inputs: Inputs) -> Bundle:
    """The parameters are the keys of a photo and of its candidates."""
    from veduta_workers.photos.features.sift import Features
    from veduta_workers.photos.matching.verification import screen_pair

    photo, *others = (Features.among(b.arrays) for b in inputs.read_all(inputs.params))
    return Bundle.of(votes=np.array([screen_pair(photo, other) for other in others], np.int32))


def _match(recipe: PhotoRecipe, inputs: Inputs) -> Bundle:
    """The parameters are the keys of two photos."""
    from veduta_workers.photos.features.sift import Features
    from veduta_workers.photos.matching.verification import verify_pair

    pair = verify_pair(*(Features.among(b.arrays) for b in inputs.read_all(inputs.params)))
    overlay = np.zeros(3) if pair.second_from_first is None else pair.second_from_first
    matches = pair.matches.astype(np.uint16)
    return Bundle.of(matches=matches, moved=np.array([pair.moved]), overlay=overlay)


def _solve(recipe: PhotoRecipe, inputs: Inputs) -> Bundle:
    from veduta_workers.photos.sites.solving import Group, solve_sites
    from veduta_workers.photos.sites.stored import model_of, view_of

    task = SiteTask.model_validate(inputs.params)
    views, geotags, matches, still = {}, {}, {}, set()
    for place, photo in enumerate(inputs.read_all(task.photos.values())):
        views[place], geotags[place] = view_of(photo), photo.record(PhotoFacts).geotag
    pairs = inputs.read_all(key for _, _, key in task.pairs)
    for (a, b, _), pair in zip(task.pairs, pairs, strict=True):
        matches[a, b] = pair["matches"].astype(np.int32)
        if not pair["moved"][0]:
            still.add((a, b))
    earlier = [model_of(inputs.read(s.key), s.part) for s in task.earlier if task.may_keep]
    return solve_sites(inputs.key, task, Group(views, geotags, matches, frozenset(still), earlier))


FEATURES = Stage("photos.features", 1, PhotoRecipe, _describe)
SCREENS = Stage("photos.screens", 1, PhotoRecipe, _screen)
PAIRS = Stage("photos.pairs", 1, PhotoRecipe, _match)
SITES = Stage("photos.sites", 1, PhotoRecipe, _solve, queue="mapping", timeout_s=6 * 3600)
