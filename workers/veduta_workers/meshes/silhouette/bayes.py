"""Equations 7 to 9 of Filali Ansary et al. (2006), in logarithms."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from veduta_workers.geometry.viewpoints import VIEWS

MAGNITUDE_STEP = 1e-4
"""The quantisation step of a stored magnitude. No moment of order 12 or less exceeds 13 / π."""
NOISE = 0.003
"""The error in one magnitude that rasterisation causes."""
_TEMPERATURE_SHARE = 0.1


def log_model_prior(view_counts: NDArray[np.integer], alpha: float) -> NDArray[np.float64]:
    """Return equation 7, shape (models,): fewer characteristic views make a model likelier."""
    exponents = -alpha * view_counts / view_counts.sum()
    return exponents - np.logaddexp.reduce(exponents)


def log_view_weights(
    represents: NDArray[np.integer], beta: float
) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
    """Return equation 8's numerator for a view that represents 0 to 320 views, and its denominator.

    `represents` has shape (models, views), with 0 where a model has no such view. The weight of
    view j of model i is `numerators[represents[i, j]] - denominators[i]`.
    """
    weights = 1 - beta * np.exp(-beta * np.linspace(0, 1, 2 * VIEWS + 1))
    weights[0] = 1e-300
    return np.log(weights).astype(np.float32), np.log(weights[represents].sum(axis=1))


def temperature(magnitudes: NDArray[np.uint16], represents: NDArray[np.integer]) -> float:
    """Return equation 9's temperature, from the median distance between neighbouring views.

    Shapes are (models, views, 49) and (models, views).
    """
    views = magnitudes.astype(np.float32) * np.float32(MAGNITUDE_STEP)
    lengths = (views**2).sum(axis=2)
    squares = lengths[:, :, None] + lengths[:, None] - 2 * views @ views.transpose(0, 2, 1)
    used = represents > 0
    pairs = used[:, :, None] & used[:, None] & ~np.eye(used.shape[1], dtype=bool)
    nearest = np.where(pairs, squares, np.inf).min(axis=2)[pairs.any(axis=2)]
    gap = np.sqrt(max(np.median(nearest), 0)) if len(nearest) else 0
    return max(_TEMPERATURE_SHARE * float(gap), NOISE)


@njit(cache=True, nogil=True, fastmath=True)
def best_views(
    query: NDArray[np.float32],
    magnitudes: NDArray[np.uint16],
    represents: NDArray[np.uint16],
    rows: NDArray[np.int64],
    numerators: NDArray[np.float32],
    temperature: float,
) -> NDArray[np.float32]:
    """Return the maximum over each model's views of the log numerators of equations 8 and 9.

    `query` holds pictures' magnitudes (pictures, 49), and the result has shape (rows, pictures).
    As printed, equation 9 divides by a sum over the model's own views, which cancels how far the
    model is from the picture. That division is left out here.
    """
    best = np.empty((len(rows), len(query)), np.float32)
    steps, scale = query / np.float32(MAGNITUDE_STEP), np.float32(MAGNITUDE_STEP / temperature)
    for place, model in enumerate(rows):
        for picture in range(len(query)):
            highest = np.float32(-1e30)
            for view in range(magnitudes.shape[1]):
                if not represents[model, view]:
                    break
                square = np.float32(0)
                for moment in range(magnitudes.shape[2]):
                    gap = np.float32(magnitudes[model, view, moment]) - steps[picture, moment]
                    square += gap * gap
                highest = max(
                    highest, numerators[represents[model, view]] - scale * np.sqrt(square)
                )
            best[place, picture] = highest
    return best
