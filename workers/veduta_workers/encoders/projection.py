"""The projection of SigLIP's embeddings that keeps category and suppresses style and pose.

`tools/fit_projection.py` makes the file. Stored embeddings depend on it.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

FILE = Path(__file__).with_suffix(".safetensors")
DIMENSIONS = 256


@dataclass(frozen=True)
class Projection:
    basis: NDArray[np.float32]
    """Shape (768, 256). It projects the encoder's output to the stored embedding."""
    upright: NDArray[np.float32]
    """Shape (768,). A view's embedding times this is the log-odds that it shows a thing upright."""
    mean_view: NDArray[np.float32]
    """Shape (256,): the mean projected embedding of grey views of everyday objects."""
    nouns: NDArray[np.float32]
    """Shape (863, 256): the projected embeddings of everyday nouns, centred and of length 1."""


@cache
def load_projection() -> Projection:
    return Projection(**{name: array.astype(np.float32) for name, array in load_file(FILE).items()})
