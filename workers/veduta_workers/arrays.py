"""Array helpers that searches of every kind share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]


def top_k(values: NDArray[np.floating], k: int) -> NDArray[np.int64]:
    """Return the indices of the `k` largest values, in descending order of value.

    Ties go to the lower index, so a result begins with that for any smaller `k`, as paging needs.
    """
    if not (k := min(k, len(values))):
        return np.empty(0, np.int64)
    chosen = np.argpartition(-values, k - 1)[:k]
    least = values[chosen[-1]]
    above = chosen[values[chosen] != least]
    indices = np.sort(np.append(above, np.flatnonzero(values == least)[: k - len(above)]))
    return indices[np.argsort(-values[indices], kind="stable")]


def distinct(*arrays: NDArray[np.integer]) -> NDArray[np.int64]:
    """Return the arrays' values once each, ascending. It is far quicker than `np.unique`."""
    values = np.sort(np.concatenate(arrays))
    return values[np.diff(values, prepend=values[:1] - 1) != 0].astype(np.int64)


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
