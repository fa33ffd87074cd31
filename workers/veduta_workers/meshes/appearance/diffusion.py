"""Diffusion of a query's scores over the k-NN graph: a random walk with restart.

A model gains when its neighbours score well, so a category rises in the ranking as a whole.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

_TEMPERATURE = 0.12
_DAMPING = 0.95
"""The probability that the walk goes on, rather than restarts."""
_ITERATIONS = 15


@njit(cache=True, nogil=True, fastmath=True)
def diffuse(
    scores: NDArray[np.float32],
    nodes: NDArray[np.int32],
    indptr: NDArray[np.int64],
    indices: NDArray[np.int32],
    weights: NDArray[np.float32],
) -> NDArray[np.float32]:
    """Return the diffused scores of `nodes`, given their rows of a CSR transition matrix.

    `nodes` and `indices` are positions in `scores`. It diffuses exp(score / temperature), so the
    result is a soft maximum over each neighbourhood. The diffusion is truncated: neighbours
    outside `nodes` keep their own scores.
    """
    odds = np.exp(scores / np.float32(_TEMPERATURE))
    initial = odds[nodes]
    updated = initial.copy()
    for _ in range(_ITERATIONS):
        for i in range(len(nodes)):
            total = 0.0
            for edge in range(indptr[i], indptr[i + 1]):
                total += weights[edge] * odds[indices[edge]]
            updated[i] = _DAMPING * total + (1 - _DAMPING) * initial[i]
        for i, node in enumerate(nodes):
            odds[node] = updated[i]
    return np.log(updated) * np.float32(_TEMPERATURE)
