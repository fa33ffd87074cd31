"""Linear maps fitted to an encoder: a projection that suppresses style and pose, and two probes.

`make projection` fits them. Stored embeddings depend on a projection, so a released file is never
changed or removed: a refit gets a new name.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from veduta_schemas.errors import RefusedError

DATA = Path(__file__).with_name("data")


@dataclass(frozen=True)
class Projection:
    basis: NDArray[np.float32]
    """Shape (encoder's dimensions, projected dimensions)."""
    upright: NDArray[np.float32]
    """Shape (encoder's dimensions,): a linear probe for the log-odds that a view is upright."""
    frontal: NDArray[np.float32]
    """Shape (encoder's dimensions,): a probe that scores front views above rear views."""
    mean_view: NDArray[np.float32]
    """Shape (projected dimensions,): the mean embedding of grey views of everyday objects."""
    nouns: NDArray[np.float32]
    """Shape (nouns, projected dimensions): everyday nouns of length 1, or one row of zeros."""


def data_file(name: str) -> Path:
    return DATA / f"{name}.safetensors"


def load_fitted(name: str) -> dict[str, NDArray[np.float32]]:
    """Return the arrays of the projection or the view adapter that a recipe names."""
    if not data_file(name).is_file():
        raise RefusedError(f"this Veduta lacks {name}, which the collection uses; upgrade it")
    return {key: a.astype(np.float32) for key, a in load_file(data_file(name)).items()}


@cache
def load_projection(name: str) -> Projection:
    arrays = load_fitted(name)
    arrays["nouns"] /= np.linalg.norm(arrays["nouns"], axis=1, keepdims=True) + 1e-9  # From int8.
    return Projection(**arrays)


@cache
def identity_projection(dimensions: int) -> Projection:
    """Return the projection of an encoder that has none fitted. It prefers no orientation."""
    zeros = np.zeros(dimensions, np.float32)
    return Projection(np.eye(dimensions, dtype=np.float32), zeros, zeros, zeros, zeros[None])
