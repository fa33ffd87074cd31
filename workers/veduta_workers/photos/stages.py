"""The photo job's stages.

The algorithms are imported late, so that a worker loads pycolmap only if it solves sites.
"""

import numpy as np

from veduta_schemas.mapping import PhotoFacts, PhotoRecipe, SiteTask
from veduta_workers.photos.features.base import Features
from veduta_workers.stage import Inputs, Stage
from veduta_workers.storage.bundle import Bundle


def _extract_features(recipe: PhotoRecipe, inputs: Inputs) -> Bundle:
    """The parameter, if there is one, is the key of the result from before the file was edited."""
    from veduta_workers.photos import methods

    earlier = inputs.read(inputs.params) if inputs.params else None
    return methods.extract(recipe, inputs.data, inputs.limits, earlier)


def _match_preemptively(recipe: PhotoRecipe, inputs: Inputs) -> Bundle:
    """The parameters are the keys of a photo and of its candidates."""
    from veduta_workers.photos import methods

    photo, *others = (Features.from_arrays(b.arrays) for b in inputs.read_all(inputs.params))
    scores = [methods.matcher(recipe).preemptive_score(photo, other) for other in others]
    return Bundle.of(votes=np.array(scores, np.int32))


def _match_pair(recipe: PhotoRecipe, inputs: Inputs) -> Bundle:
    """The parameters are the keys of two photos."""
    from veduta_workers.photos import methods
    from veduta_workers.photos.matching.verification import verify_pair

    first, second = (Features.from_arrays(b.arrays) for b in inputs.read_all(inputs.params))
    return verify_pair(first, second, methods.matcher(recipe).match(first, second)).to_bundle()


def _solve_sites(recipe: PhotoRecipe, inputs: Inputs) -> Bundle:
    from veduta_workers.photos.matching.verification import VerifiedPair
    from veduta_workers.photos.sites.serialization import read_reconstruction, read_view
    from veduta_workers.photos.sites.solving import Group, solve_sites

    task = SiteTask.model_validate(inputs.params)
    views, facts, matches, stationary = {}, {}, {}, set()
    for index, photo in enumerate(inputs.read_all(task.photos.values())):
        views[index], facts[index] = read_view(photo), photo.record(PhotoFacts)
    pairs = map(VerifiedPair.from_bundle, inputs.read_all(key for _, _, key in task.pairs))
    for (a, b, _), pair in zip(task.pairs, pairs, strict=True):
        matches[a, b] = pair.matches
        if not pair.has_baseline:
            stationary.add((a, b))
    earlier = [
        read_reconstruction(inputs.read(s.key), s.part) for s in task.earlier if task.may_keep
    ]
    return solve_sites(
        inputs.key, task, Group(views, facts, matches, frozenset(stationary), earlier)
    )


FEATURES = Stage("photos.features", 2, PhotoRecipe, _extract_features, comparable_since=1)
SCREENS = Stage("photos.screens", 1, PhotoRecipe, _match_preemptively)
"""Preemptive matching."""
PAIRS = Stage("photos.pairs", 2, PhotoRecipe, _match_pair)
SITES = Stage("photos.sites", 2, PhotoRecipe, _solve_sites, queue="mapping", timeout_s=6 * 3600)
STAGES = (FEATURES, SCREENS, PAIRS, SITES)
