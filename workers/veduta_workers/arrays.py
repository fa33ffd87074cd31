"""Array helpers that searches of every kind share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]


def top_k(values: NDArray[np.floating], k: int) -> NDArray[np.int64]:
    """Return the indices of the `k` largest values, in descending order of value."""
    if not len(values):
        return np.empty(0, np.int64)
    indices = np.sort(np.argpartition(-values, min(k, len(values)) - 1)[:k])
    return indices[np.argsort(-values[indices], kind="stable")]


def look_up(
    keys: NDArray[np.integer], values: NDArray[Any], wanted: NDArray[np.integer], default: Any
) -> NDArray[Any]:
    """Read a sparse array: `keys` are ascending, and a key that is absent gives `default`."""
    places = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    return np.where(keys[places] == wanted, values[places], default)


def log_softmax(logits: NDArray[np.floating]) -> NDArray[np.float64]:
    """Normalise log-probabilities. Importing SciPy's version would slow every search command."""
    shifted = logits.astype(np.float64) - logits.max()
    return shifted - np.log(np.exp(shifted).sum())
