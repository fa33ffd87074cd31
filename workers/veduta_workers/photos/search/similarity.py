"""Exhaustive cosine similarity against int8 embeddings."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from veduta_workers.parallel import in_halves

_QUERY_LEVELS = 8191
"""With int8 codes, sums of up to 2,000 products then fit in 32 bits."""


def cosines(
    codes: NDArray[np.int8], scales: NDArray[np.float32], query: NDArray[np.floating]
) -> NDArray[np.float32]:
    """Return the inner product of `query` with each row of `codes` times its scale."""
    step = float(np.abs(query).max()) / _QUERY_LEVELS
    levels, products = np.rint(query / step).astype(np.int16), np.empty(len(codes), np.float32)
    in_halves(lambda rows: _products(codes[rows], levels, products[rows]), len(codes))
    products *= scales
    products *= step
    return products


@njit(cache=True, nogil=True)
def _products(codes: NDArray, query: NDArray, out: NDArray) -> None:
    for row in range(codes.shape[0]):
        total = np.int32(0)
        for column in range(codes.shape[1]):
            # The cast keeps the sum in 32 bits, which lets LLVM use 16-bit multiply-adds.
            total = np.int32(total + codes[row, column] * query[column])
        out[row] = total
