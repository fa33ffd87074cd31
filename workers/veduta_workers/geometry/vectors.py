"""Vector arithmetic that the mesh and the photo algorithms share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def l2_normalise(vectors: NDArray[Any]) -> NDArray[Any]:
    """Scale vectors (..., n) to length 1. A zero vector stays zero."""
    return vectors / np.maximum(np.sqrt(np.einsum("...i,...i", vectors, vectors)), 1e-9)[..., None]
