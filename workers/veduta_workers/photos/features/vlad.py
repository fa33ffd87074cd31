"""A global descriptor, for finding the photos worth matching: VLAD over fixed random words.

It is trained on nothing and needs no download. It only has to put a photo's neighbours among
the first few dozen, which `screen_pair` then sorts.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

_WORDS = 512
_DIMENSIONS = 32
_FEATURES = 2000
LENGTH = _WORDS * _DIMENSIONS // 2


def signature(descriptors: NDArray[np.uint8]) -> NDArray[np.int8]:
    """Return a vector of shape (LENGTH,), from descriptors that come coarsest first."""
    basis, words = _vocabulary()
    sums = np.zeros((_WORDS, _DIMENSIONS), np.float32)
    if len(descriptors):
        points = descriptors[:_FEATURES].astype(np.float32) @ basis
        points = _unit(points - points.mean(axis=0))
        word = (points @ words.T).argmax(axis=1)
        along = (points * words[word]).sum(axis=1, keepdims=True)
        np.add.at(sums, word, points - along * words[word])
    # Adding the two halves keeps inner products, with a little noise, at half the size.
    return np.rint(63 * _unit(sums).reshape(2, -1).sum(axis=0)).astype(np.int8)


class SignatureIndex:
    """Cosine similarity after taking away what the whole collection has in common."""

    def __init__(self, signatures: NDArray[np.int8]) -> None:
        self._signatures = signatures
        # The added count keeps a collection of two or three from cancelling itself out.
        self._mean = signatures.sum(axis=0, dtype=np.float32) / np.float32(len(signatures) + 4)

    def similarities(self, queries: NDArray[np.int8]) -> NDArray[np.float32]:
        """Return shape (queries, photos), holding only a block of signatures as floats at once."""
        asked = _unit(queries - self._mean)
        blocks = np.array_split(self._signatures, len(self._signatures) // 512 + 1)
        return np.hstack([asked @ _unit(block - self._mean).T for block in blocks])


@cache
def _vocabulary() -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """SIFT varies most in its low frequencies over place and orientation: keep and whiten those."""
    cosines = _unit(np.cos(np.pi * np.outer(np.arange(4), np.arange(4) + 0.5) / 4))
    orders = np.array([0, 1, 1, 2, 2, 3, 3, 4])
    phases = np.pi / 2 * np.array([0, 0, 1, 0, 1, 0, 1, 0])
    waves = _unit(np.cos(np.outer(orders, np.arange(8)) * np.pi / 4 - phases[:, None]))
    frequency = (
        2 + np.add.outer(np.add.outer(np.arange(4) ** 2, np.arange(4) ** 2), orders**2).ravel()
    )
    low = np.argsort(frequency, kind="stable")[1 : _DIMENSIONS + 1]
    basis = np.kron(np.kron(cosines, cosines), waves)[low].T * frequency[low] ** 0.4
    # RandomState's stream is frozen, so every version of NumPy gives the same words.
    words = np.random.RandomState(0).standard_normal((_WORDS, _DIMENSIONS))
    return basis.astype(np.float32), _unit(words / frequency[low] ** 0.25).astype(np.float32)


def _unit(rows: NDArray) -> NDArray:
    return rows / np.maximum(np.sqrt(np.einsum("ij,ij->i", rows, rows)), 1e-9)[:, None]
