"""Identifying the object that photos with known cameras go round, and placing its model."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
from numpy.typing import NDArray

from veduta_schemas.identify import Candidate, Placement, Scene
from veduta_workers.meshes.identify import placement, pose_search, verdict
from veduta_workers.meshes.identify.analysis import Analysis, Models
from veduta_workers.meshes.identify.crops import SIDE
from veduta_workers.meshes.identify.placement import (
    ON_SURFACE,
    Array,
    Similarity,
    View,
    triangulate,
)
from veduta_workers.meshes.identify.rendering import Surface
from veduta_workers.parallel import map_threads

_OBJECTS_TRIED, _MODELS_PLACED, _MODELS_VERIFIED = 3, 32, 8
_STARTING_VIEWS, _POSES_EACH, _REFINED = 3, 5, 3
_MIN_POINTS, _MIN_POINT_SHARE, _POINTS_WEIGHT = 10, 0.6, 10
_FIT_WEIGHT = 100
"""The log-odds that a model loses for fitting worse than the best. This tells near twins apart."""


@dataclass(frozen=True)
class _Fit:
    model: int
    placed: Similarity
    score: float


def identify_in_scene(
    analyses: dict[int, Analysis], scene: Scene, candidates: NDArray[np.int64], k: int
) -> list[Candidate]:
    views = _subject(analyses, scene)
    if len(views) < 2:
        return []
    models, seen = analyses[min(views)].models, list(views.values())
    points = _on_object(seen, np.reshape(scene.points, (-1, 3)))

    def place(model: int, starts: Sequence[Similarity] = ()) -> _Fit:
        surface = models.surface(model)
        return _Fit(
            model, *_best_placement(seen, surface, starts or _starts(seen, surface), points)
        )

    fits = map_threads(place, _retrieve(analyses, views, candidates))
    # Near twins often share a frame, so the best placement is worth trying for every model.
    best = max(fits, key=lambda fit: fit.score)
    fits += map_threads(lambda fit: place(fit.model, [best.placed]), fits)
    fits.sort(key=lambda fit: -fit.score)
    fit_of = {fit.model: fit for fit in reversed(fits)}

    def verify(model: int) -> verdict.Hypothesis:
        fit = fit_of[model]
        matches = {
            n: analyses[n].at_pose(v.crop, model, v.pose_of(fit.placed)) for n, v in views.items()
        }
        log_odds = verdict.joined([match.log_odds for match in matches.values()])
        log_odds -= _FIT_WEIGHT * (fits[0].score - fit.score)
        if len(points) >= _MIN_POINTS:
            share = _points_on(models.surface(model), fit.placed, points) / len(points)
            log_odds += _POINTS_WEIGHT * min(share - _MIN_POINT_SHARE, 0)
        return verdict.Hypothesis(model, float(log_odds), matches)

    tried = map_threads(verify, list(dict.fromkeys(fit.model for fit in fits))[:_MODELS_VERIFIED])
    return [
        one.model_copy(update={"placement": _describe(models, fit_of[model], points)})
        for model, one in verdict.describe(models, verdict.decide(models, tried), k).items()
    ]


def _subject(analyses: dict[int, Analysis], scene: Scene) -> dict[int, View]:
    """Choose a mask in each photo, such that their rays meet and they are as salient as can be."""
    options = {
        n: [View(crop, scene.cameras[n]) for crop in one.crops] for n, one in analyses.items()
    }

    def around(first: View, second: View) -> dict[int, View]:
        point = triangulate([first, second], [first.ray(), second.ray()])[None]
        near = {
            number: [
                view for view in views if np.abs(view.project(point) - SIDE / 2).max() < SIDE / 4
            ]
            for number, views in options.items()
        }
        return {number: views[0] for number, views in near.items() if views}

    choices = (
        around(*pair)
        for one, other in combinations(options.values(), 2)
        for pair in product(one[:_OBJECTS_TRIED], other[:_OBJECTS_TRIED])
    )
    return max(choices, key=lambda views: sum(v.crop.salience for v in views.values()), default={})


def _on_object(views: Sequence[View], points: Array) -> Array:
    """Keep the points in the visual hull: those inside the mask in every view."""
    for view in views:
        x, y = view.project(points).clip(0, SIDE - 1).round().astype(int).T
        points = points[view.crop.mask[y, x]]
    return points


def _retrieve(
    analyses: dict[int, Analysis], views: dict[int, View], candidates: NDArray[np.int64]
) -> list[int]:
    """Sum each model's retrieval scores, each counted from the lowest of its view."""
    if len(candidates) <= _MODELS_PLACED:
        return candidates.tolist()
    totals = np.zeros(candidates.max() + 1)
    for models, scores in map_threads(
        lambda n: analyses[n].retrieve(views[n].crop, candidates), views
    ):
        totals[models] += scores - scores.min()
    return candidates[np.argsort(-totals[candidates], kind="stable")[:_MODELS_PLACED]].tolist()


def _starts(views: Sequence[View], surface: Surface) -> list[Similarity]:
    """Lift the best poses of a few single photos, at the distance where the photos' rays meet."""
    near = triangulate(views, [view.ray() for view in views])
    return [
        view.placement_of(pose, near)
        for view in sorted(views, key=lambda view: -view.crop.salience)[:_STARTING_VIEWS]
        for pose in pose_search.likely_poses(view.crop, surface)[:_POSES_EACH]
    ]


def _best_placement(
    views: Sequence[View], surface: Surface, starts: Sequence[Similarity], points: Array
) -> tuple[Similarity, float]:
    def ranked(placements: Sequence[Similarity]) -> list[Similarity]:
        return sorted(
            placements, key=lambda one: -placement.score(views, surface, one, coarse=True)
        )

    for count in (2 * _REFINED, _REFINED):
        starts = [
            placement.refine(views, surface, one, points, coarse=True)
            for one in ranked(starts)[:count]
        ]
    best = ranked(starts)[0]
    for _ in range(2):
        best = placement.refine(views, surface, best, points)
    return best, placement.score(views, surface, best)


def _points_on(surface: Surface, placed: Similarity, points: Array) -> int:
    return int((surface.tree.nearest(placed.to_model(points), ON_SURFACE).faces >= 0).sum())


def _describe(models: Models, fit: _Fit, points: Array) -> Placement:
    surface, placed = models.surface(fit.model), fit.placed
    middle = (surface.vertices.min(axis=0) + surface.vertices.max(axis=0)) / 2
    return Placement(
        rotation=placed.rotation.round(6).tolist(),
        center=(placed.centre + placed.radius * placed.rotation @ middle).tolist(),
        scale=float(models.index.columns.row("radius", fit.model)) / placed.radius,
        points=_points_on(surface, placed, points),
    )
