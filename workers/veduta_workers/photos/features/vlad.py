"""A global descriptor: VLAD (Jégou et al. 2010) over a fixed random vocabulary.

It needs no training and no download. It only has to rank a photo's neighbours among the first few
dozen, because preemptive matching then reranks those.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from veduta_workers.geometry.vectors import l2_normalise
from veduta_workers.photos.features.base import Features

_WORDS = 512
_DIMENSIONS = 32
_FEATURES = 2000


class Vlad:
    """A `GlobalDescriptor` that aggregates the SIFT descriptors of the largest keypoints."""

    length = _WORDS * _DIMENSIONS // 2

    def describe(self, rgb: NDArray[np.uint8], features: Features) -> NDArray[np.int8]:
        descriptors = features.descriptors
        basis, words = _vocabulary()
        sums = np.zeros((_WORDS, _DIMENSIONS), np.float32)
        if len(descriptors):
            points = descriptors[:_FEATURES].astype(np.float32) @ basis
            points = l2_normalise(points - points.mean(axis=0))
            word = (points @ words.T).argmax(axis=1)
            along = (points * words[word]).sum(axis=1, keepdims=True)
            np.add.at(sums, word, points - along * words[word])
        # Adding the two halves keeps inner products, with a little noise, at half the size.
        return np.rint(63 * l2_normalise(sums).reshape(2, -1).sum(axis=0)).astype(np.int8)


@cache
def _vocabulary() -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Return a projection for SIFT descriptors, and the visual words.

    The projection stands in for PCA whitening. SIFT varies most in its low frequencies over
    position and orientation, so it keeps those and evens out their variance.
    """
    cosines = l2_normalise(np.cos(np.pi * np.outer(np.arange(4), np.arange(4) + 0.5) / 4))
    orders = np.array([0, 1, 1, 2, 2, 3, 3, 4])
    phases = np.pi / 2 * np.array([0, 0, 1, 0, 1, 0, 1, 0])
    waves = l2_normalise(np.cos(np.outer(orders, np.arange(8)) * np.pi / 4 - phases[:, None]))
    frequency = (
        2 + np.add.outer(np.add.outer(np.arange(4) ** 2, np.arange(4) ** 2), orders**2).ravel()
    )
    low = np.argsort(frequency, kind="stable")[1 : _DIMENSIONS + 1]
    basis = np.kron(np.kron(cosines, cosines), waves)[low].T * frequency[low] ** 0.4
    # RandomState's stream is frozen, so every version of NumPy gives the same words.
    words = np.random.RandomState(0).standard_normal((_WORDS, _DIMENSIONS))
    return basis.astype(np.float32), l2_normalise(words / frequency[low] ** 0.25).astype(np.float32)
