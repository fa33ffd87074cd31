"""A rotation-invariant shape descriptor: Zernike magnitudes summarised over all viewpoints.

It separates shapes that the image encoder finds alike, such as a fighter and an airliner.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from veduta_workers.arrays import Arrays
from veduta_workers.geometry.vectors import l2_normalise
from veduta_workers.meshes.silhouette.bayes import MAGNITUDE_STEP

SUMMARY_WEIGHT = 0.2
"""The weight of the Zernike summary, beside the embedding, in the similarity of two meshes."""


def zernike_summary(columns: Arrays) -> NDArray[np.float16]:
    """Return the mean and standard deviation of the magnitudes' square roots, shape (98,)."""
    shares = columns["view_represents"] / columns["view_represents"].sum()
    roots = np.sqrt(columns["view_magnitudes"] * MAGNITUDE_STEP)
    mean = shares @ roots
    return np.concatenate([mean, np.sqrt(shares @ (roots - mean) ** 2)]).astype(np.float16)


def summary_features(
    summaries: NDArray[np.float16], statistics: Mapping[str, NDArray]
) -> NDArray[np.float32]:
    """Return Fourier features (..., 196) of summaries (..., 98), standardised by the collection.

    They are unit vectors whose inner product falls from 1 towards 0 as two summaries differ.
    """
    angles = 2 * (summaries - statistics["summary_mean"]) / statistics["summary_std"]
    return l2_normalise(np.concatenate([np.cos(angles), np.sin(angles)], axis=-1))
