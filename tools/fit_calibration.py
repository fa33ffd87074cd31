"""Fit the weights that turn `identify`'s cues into log-odds, and print them for verification.py."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from benchmarks.identify_data import Case, Library
from benchmarks.table import arguments
from veduta_workers.meshes.identify.verification import WEIGHTS, Cues

_RENDERED_WEIGHT, _SAME_DESIGN_WEIGHT, _RIDGE = 0.5, 0.2, 2.0


def fit(library: Library, cases: Sequence[Case]) -> tuple[NDArray, float]:
    """A model may be fitted to several masks, and only its best one is an example."""
    weights, bias = np.array(WEIGHTS), 0.0
    for _ in range(2):
        cues, right, shares = map(np.array, zip(*_examples(library, cases, weights), strict=True))
        weights, bias = _logistic_regression(cues, right, shares)
    return weights, bias


def _examples(library: Library, cases: Sequence[Case], weights: NDArray):
    for case in cases:
        measured = library.measured(case)
        pairs = sorted(measured["present"] + measured["absent"], key=lambda pair: weights @ pair[1])
        for model, cues in dict(pairs).items():
            share = _RENDERED_WEIGHT if case.group == "rendered" else 1
            is_variant = model in case.design - case.right
            yield cues, model in case.right, share * (_SAME_DESIGN_WEIGHT if is_variant else 1)


def _logistic_regression(cues: NDArray, right: NDArray, shares: NDArray) -> tuple[NDArray, float]:
    mean, spread = cues.mean(axis=0), cues.std(axis=0)

    def loss(parameters: NDArray) -> float:
        log_odds = (cues - mean) / spread @ parameters[1:] + parameters[0]
        errors = np.logaddexp(0, np.where(right, -log_odds, log_odds))
        return shares @ errors + _RIDGE / 2 * parameters[1:] @ parameters[1:]

    best = minimize(loss, np.zeros(1 + cues.shape[1])).x
    return best[1:] / spread, best[0] - best[1:] @ (mean / spread)


if __name__ == "__main__":
    given = arguments(__doc__).parse_args()
    library = Library(given.data, given.work)
    weights, bias = fit(library, [*library.photos("makealot"), *library.renderings()])
    print(f"WEIGHTS = {Cues(*weights.round(2).tolist())}\nBIAS = {bias:.2f}")
