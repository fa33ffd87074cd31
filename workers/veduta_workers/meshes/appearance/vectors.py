"""Directions in the spaces of looks and of forms, as the reduce stage and queries both use them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from veduta_workers.meshes.index.columns import Arrays
from veduta_workers.storage.bundle import Bundle

STEP = 1 / 320
"""What one step of a quantised direction is worth. Few components exceed 127 steps."""
FORM_SHARE = 0.2
"""What form counts for beside look, between two meshes."""


def unit(vectors: NDArray[Any]) -> NDArray[np.float32]:
    return vectors / (np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None] + 1e-9)


def quantised(directions: NDArray[np.float32]) -> NDArray[np.int8]:
    return np.rint(directions / STEP).clip(-127, 127).astype(np.int8)


def form_direction(forms: NDArray[np.float16], learnt: Arrays | Bundle) -> NDArray[np.float32]:
    """Return unit vectors (..., 196) whose products fall from 1 to 0 as forms (..., 98) part."""
    angles = 2 * (forms - learnt["form_centre"]) / learnt["form_spread"]
    return unit(np.concatenate([np.cos(angles), np.sin(angles)], axis=-1))


def greatest(values: NDArray[np.floating], count: int) -> NDArray[np.int64]:
    """Return the places of the greatest values, the greatest first."""
    places = np.sort(np.argpartition(-values, min(count, len(values)) - 1)[:count])
    return places[np.argsort(-values[places], kind="stable")]
