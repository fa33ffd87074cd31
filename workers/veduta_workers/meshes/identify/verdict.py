"""From verified matches to an answer: joining photos, explaining objects away, and twins."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from veduta_schemas.identify import Candidate, Detection
from veduta_workers.meshes.identify.analysis import Analysis, Match, Models
from veduta_workers.meshes.identify.rendering import projection_of, rotation_of
from veduta_workers.meshes.identify.twins import look_alike, next_view
from veduta_workers.meshes.index.mesh_index import viewpoint
from veduta_workers.parallel import map_threads

FOUND_LOG_ODDS = 0.0
_TWIN_LOG_ODDS = 2.0
"""A model that looks the same, and is no less likely than by this, is a twin."""
_JOINED_MODELS = 10
_STRAY_LOG_ODDS, _STRAY_SLOPE = -2.5, 0.1
"""A photo may hide the object, so below these odds it counts little more against a model."""


@dataclass(eq=False)
class Hypothesis:
    """That one model is one object. `matches` has one entry for each photo, by its number."""

    model: int
    log_odds: float
    matches: dict[int, Match]
    found: bool = False
    twins: list["Hypothesis"] = field(default_factory=list)


def probability(log_odds: float) -> float:
    return round(float(1 + np.tanh(log_odds / 2)) / 2, 4)


def joined(log_odds: Sequence[float]) -> float:
    """Combine photos as Stouffer's method does. A plain sum would take them to be independent."""
    if len(log_odds) == 1:
        return log_odds[0]
    floor = _STRAY_LOG_ODDS + _STRAY_SLOPE * (np.array(log_odds) - _STRAY_LOG_ODDS)
    return float(np.maximum(log_odds, floor).sum() / np.sqrt(len(log_odds)))


def hypotheses(analyses: dict[int, Analysis], candidates: NDArray[np.int64]) -> list[Hypothesis]:
    """With several photos, the likeliest models of any are verified in all."""
    matches = {
        number: sorted(analysis.matches(candidates), key=lambda match: -match.log_odds)
        for number, analysis in analyses.items()
    }
    single = [
        Hypothesis(m.model, m.log_odds, {n: m}) for n, found in matches.items() for m in found
    ]
    if len(analyses) == 1:
        return single
    single.sort(key=lambda one: -one.log_odds)

    def in_all(model: int) -> Hypothesis:
        each = {
            number: next((m for m in found if m.model == model), None)
            or analyses[number].match(model)
            for number, found in matches.items()
        }
        return Hypothesis(model, joined([match.log_odds for match in each.values()]), each)

    return map_threads(in_all, list(dict.fromkeys(one.model for one in single))[:_JOINED_MODELS])


def decide(models: Models, tried: Sequence[Hypothesis]) -> list[Hypothesis]:
    """Return the hypotheses in order. An object is found as its likeliest model and its twins."""
    ordered = sorted(tried, key=lambda one: -one.log_odds)
    leaders: list[Hypothesis] = []
    for one in ordered:
        leader = next((other for other in leaders if _same_object(one, other)), None)
        if leader is None:
            leaders.append(one)
        elif _is_twin(models, leader, one):
            one.twins = [leader, *leader.twins]
            for other in one.twins:
                other.twins.append(one)
        else:
            continue
        one.found = one.log_odds >= FOUND_LOG_ODDS
    return ordered


def describe(models: Models, ordered: Sequence[Hypothesis], k: int) -> dict[int, Candidate]:
    """Return the first `k` models, the found ones and their twins, each once, by their numbers."""
    of_model: dict[int, list[Hypothesis]] = defaultdict(list)
    for one in ordered:
        of_model[one.model].append(one)
    return {
        model: _candidate(models, own)
        for place, (model, own) in enumerate(of_model.items())
        if place < k or any(one.found or one.twins for one in own)
    }


def _candidate(models: Models, own: list[Hypothesis]) -> Candidate:
    """`own` has a hypothesis for each object that the model was fitted to, the best first."""
    copies = [one for one in own if one.found] or [one for one in own if one.twins][:1] or own[:1]
    best = copies[0]
    detections = [_detection(*pair) for one in copies for pair in one.matches.items()]
    number = min(best.matches)
    twins = [twin.matches[number] for twin in best.twins]
    return Candidate(
        **dict(models.index.describe(best.model)),
        probability=probability(own[0].log_odds),
        found=best.found,
        box=detections[0].box,
        detections=detections,
        twins=[models.index.id_of(twin.model) for twin in twins],
        next_view=next_view(models, best.matches[number], twins) if twins else None,
    )


def _detection(picture: int, match: Match) -> Detection:
    crop = match.crop
    projection = crop.photo.picture_from_pixels @ crop.photo_from_crop @ projection_of(match.pose)
    return Detection(
        picture=picture,
        probability=probability(match.log_odds),
        box=np.round(crop.box, 4).tolist(),
        viewpoint=viewpoint(rotation_of(match.pose)),
        projection=(projection / projection[2, 3]).round(6).tolist(),
    )


def _same_object(first: Hypothesis, second: Hypothesis) -> bool:
    return any(match.crop.overlaps(second.matches[n].crop) for n, match in first.matches.items())


def _is_twin(models: Models, leader: Hypothesis, other: Hypothesis) -> bool:
    return (
        leader.found
        and other.model not in (leader.model, *(twin.model for twin in leader.twins))
        and other.log_odds > leader.log_odds - _TWIN_LOG_ODDS
        and all(look_alike(models, match, other.matches[n]) for n, match in leader.matches.items())
    )
