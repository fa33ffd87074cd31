"""A model's form: its silhouettes' moments, summed up over all viewpoints."""

import numpy as np
from numpy.typing import NDArray

from veduta_workers.meshes.index.columns import Arrays
from veduta_workers.meshes.silhouette.bayes import MAGNITUDE_STEP


def form_of(columns: Arrays) -> NDArray[np.float16]:
    """Return the mean and spread of the magnitudes' roots, shape (98,). No turn changes them.

    They tell a fighter from an airliner, which the encoder sees as much alike.
    """
    shares = columns["view_represents"] / columns["view_represents"].sum()
    roots = np.sqrt(columns["view_magnitudes"] * MAGNITUDE_STEP)
    mean = shares @ roots
    return np.concatenate([mean, np.sqrt(shares @ (roots - mean) ** 2)]).astype(np.float16)
