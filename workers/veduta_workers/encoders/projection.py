"""The part of SigLIP's space that says what a thing is, not how it is coloured, drawn or turned.

`tools/fit_space.py` makes the file. Stored looks depend on it, so a change needs a new version of
the mesh stage.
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
class Space:
    basis: NDArray[np.float32]
    """Shape (768, 256). An embedding times this is a *look*."""
    upright: NDArray[np.float32]
    """Shape (768,). A view's embedding times this is the log-odds that it shows a thing upright."""
    usual_view: NDArray[np.float32]
    """Shape (256,): the mean look of grey views of everyday things."""
    nouns: NDArray[np.float32]
    """Shape (863, 256): the looks of everyday nouns, centred and of length 1."""


@cache
def space() -> Space:
    return Space(**{name: array.astype(np.float32) for name, array in load_file(FILE).items()})
