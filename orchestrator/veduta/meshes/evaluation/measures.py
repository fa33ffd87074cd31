"""The measures of the Princeton Shape Benchmark (Shilane et al. 2004), and average precision.

Each takes `found`, which tells for every place of a whole ranking whether its model is relevant.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from veduta_schemas.evaluation import Measures

RECALLS = np.arange(1, 21) / 20


def measure(found: NDArray[np.bool_]) -> dict[str, float]:
    """Score one ranking. One that finds nothing, as a failed query's does, scores 0."""
    places = np.flatnonzero(found) + 1
    ideal = np.arange(1, len(places) + 1)
    count = max(len(places), 1)
    return {
        "precision_at_1": float(found[:1].any()),
        "found_in_5": float(found[:5].any()),
        "mean_average_precision": float((ideal / places).sum() / count),
        "first_tier": float(found[:count].sum() / count),
        "dcg": _gain(places) / max(_gain(ideal), 1),
    }


def summarise(group: str, scores: Sequence[dict[str, float]]) -> Measures:
    means = {name: float(np.mean([score[name] for score in scores])) for name in scores[0]}
    return Measures(group=group, queries=len(scores), **means)


def precisions(found: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Return the precision at the first place that reaches each of `RECALLS`."""
    places = np.flatnonzero(found) + 1
    needed = np.ceil(RECALLS * len(places) - 1e-9).astype(int)
    return needed / places[needed - 1]


def _gain(places: NDArray[np.integer]) -> float:
    return float((1 / np.log2(np.maximum(places, 2))).sum())
