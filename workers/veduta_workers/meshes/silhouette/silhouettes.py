"""The evidence of outlines: what is kept of a model, and how well a picture's outline agrees."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from veduta_schemas.meshes import Prior
from veduta_workers.geometry.normalise import Shape
from veduta_workers.geometry.viewpoints import view_rotations
from veduta_workers.meshes.index.columns import Arrays, Columns
from veduta_workers.meshes.index.mesh_index import MeshIndex
from veduta_workers.meshes.segmentation.outline import Outline
from veduta_workers.meshes.silhouette import bayes
from veduta_workers.meshes.silhouette.cascade import EACH, Fits, Round, Starts, fit_starts
from veduta_workers.meshes.silhouette.contour_points import pack_rim
from veduta_workers.meshes.silhouette.initial_poses import STARTS, find_starts, pack_moments
from veduta_workers.meshes.silhouette.pose_fitting import Target, make_target
from veduta_workers.meshes.silhouette.xmeans import MAX_CLUSTERS, characteristic_views
from veduta_workers.meshes.silhouette.zernike import both_moments
from veduta_workers.parallel import in_halves
from veduta_workers.rendering.rasterise import silhouettes

VIEW_COLUMNS = ("view_magnitudes", "view_represents")
_TEMPERATURE_SAMPLE = 512
_MIN_ERROR = 0.002
"""Gaps of this share of an outline's size come from pixels, and tell no models apart."""
_SHARPNESS = 8.0


def describe(shape: Shape) -> Arrays:
    """Return the characteristic views, padded to 40 with views that represent none, and the rim."""
    seen = silhouettes(shape, view_rotations())
    moments, rounded = both_moments(seen.masks)
    magnitudes = np.abs(moments)
    views, sizes = characteristic_views(magnitudes, bayes.NOISE)
    views = np.resize(views, MAX_CLUSTERS)
    packed, step = pack_moments(rounded)
    return {
        "view_numbers": views.astype(np.uint8),
        "view_represents": np.pad(2 * sizes, (0, MAX_CLUSTERS - len(sizes))).astype(np.uint16),
        "view_magnitudes": np.rint(magnitudes[views] / bayes.MAGNITUDE_STEP).astype(np.uint16),
        "moments": packed,
        "moment_step": np.array(step, np.float32),
        "rim": pack_rim(seen.rim),
    }


def reduce(columns: Columns, prior: Prior) -> Arrays:
    """Return equations 7 and 8, and the temperature of equation 9."""
    represents = columns.take("view_represents")
    numerators, denominators = bayes.log_view_weights(represents, prior.beta)
    sample = np.arange(0, len(columns), 1 + len(columns) // _TEMPERATURE_SAMPLE)
    temperature = bayes.temperature(columns.take("view_magnitudes", sample), represents[sample])
    return {
        "log_prior": bayes.log_model_prior(np.count_nonzero(represents, axis=1), prior.alpha),
        "view_numerators": numerators,
        "view_denominators": denominators.astype(np.float32),
        "temperature": np.array(temperature),
    }


def weigh(
    index: MeshIndex, magnitudes: NDArray[np.floating], models: NDArray[np.int64] | None = None
) -> NDArray[np.float32]:
    """Return the paper's log-likelihoods (models, pictures) of magnitudes (pictures, 49).

    Without `models`, it weighs them all.
    """
    statistics, wanted = index.statistics("silhouettes"), magnitudes.astype(np.float32)
    numerators, unit = statistics["view_numerators"], statistics["temperature"].item()

    def best(views: NDArray[np.uint16], represents: NDArray[np.uint16]) -> NDArray[np.float32]:
        halves = in_halves(
            lambda some: bayes.best_views(wanted, views[some], represents[some], numerators, unit),
            len(views),
        )
        return np.concatenate(halves)

    chosen = slice(None) if models is None else models
    if models is not None and len(models) < len(index) / 4:
        found = best(*(index.columns.take(name, models) for name in VIEW_COLUMNS))
    else:
        found = index.columns.scan(lambda part: best(*(part[n] for n in VIEW_COLUMNS)))[chosen]
    return found - statistics["view_denominators"][chosen, None]


def characteristic(index: MeshIndex, model: int) -> tuple[NDArray[np.float32], NDArray]:
    """Return a model's characteristic views' `cam_from_model`, and how many each stands for."""
    represents = index.columns.row("view_represents", model)
    numbers = index.columns.row("view_numbers", model)[represents > 0]
    return view_rotations()[numbers], represents[represents > 0]


def log_likelihood(errors: NDArray[np.float32]) -> NDArray[np.float32]:
    """Turn errors of fit into log-likelihoods, up to a constant.

    It is a power law, so a picture that no model fits prefers none strongly, and vetoes none.
    """
    return -_SHARPNESS * np.log(errors + _MIN_ERROR)


class Matcher:
    """One picture's outline, in each of its readings, ready to be compared with models."""

    def __init__(self, index: MeshIndex, outline: Outline) -> None:
        self._index = index
        self._masks = outline.readings
        self._moments, self._rounded = both_moments(np.stack(outline.readings))

    def weigh(self, models: NDArray[np.int64] | None = None) -> NDArray[np.float32]:
        """Return the paper's log-likelihoods, shape (models, readings)."""
        return weigh(self._index, np.abs(self._moments), models)

    def fit(self, models: NDArray[np.int64], rounds: Sequence[Round] = EACH) -> Fits:
        """Fit each of one or more models to whichever reading suits it best."""
        places, readings = np.indices((len(models), len(self._masks))).reshape(2, -1)
        return self.fit_pairs(models, places, readings, rounds)

    def fit_pairs(
        self,
        models: NDArray[np.int64],
        places: NDArray[np.int64],
        readings: NDArray[np.int64],
        rounds: Sequence[Round],
    ) -> Fits:
        """Fit `models[places[i]]` to `readings[i]`, and return each model's best fit."""
        columns = self._index.columns
        costs = np.empty((len(places), STARTS), np.float32)
        rotations = np.empty((len(places), STARTS, 3, 3), np.float32)

        def start_some(some: slice) -> None:
            for chosen, part, rows in columns.by_part(models[places[some]]):
                costs[some][chosen], rotations[some][chosen] = find_starts(
                    self._rounded,
                    part["moments"],
                    part["moment_step"],
                    rows,
                    readings[some][chosen],
                )

        in_halves(start_some, len(places))
        # A model's later starts cost extra, so that one round model cannot take every place.
        costs += (costs - costs[:, :1]) / 2
        starts = Starts(
            places.repeat(STARTS),
            readings.repeat(STARTS),
            costs.ravel(),
            rotations.reshape(-1, 3, 3),
        )
        return fit_starts(self._targets, starts, lambda at: columns.take("rim", models[at]), rounds)

    @cached_property
    def _targets(self) -> list[Target]:
        return list(map(make_target, self._masks))
