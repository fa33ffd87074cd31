"""Nearest-neighbour matching of descriptors, as 8-bit matrix products."""

from functools import cache

import cv2
import numpy as np
import onnxruntime
from numpy.typing import NDArray

from veduta_workers.photos.features.sift import DESCRIPTOR_NORM, Features

_RATIO = 0.82
_BACK_RATIO = 0.95
_ROWS_AT_ONCE = 256
_COARSE_FEATURES = 900
_ANGLE_TOLERANCE = 20
"""How far a match may turn from its pair's roll, in 256ths of a turn."""
_GRAPH = (
    b"\x08\x08:"
    b'Z\n&\n\x04left\n\x05right\x12\x08products"\rMatMulInteger\x12\x01gZ\x0c\n\x04left\x12\x04\n\x02\x08\x02Z\r\n\x05right\x12\x04\n\x02\x08\x03'
    b"b\x10\n\x08products\x12\x04\n\x02\x08\x06B\x04\n\x00\x10\r"
)
"""ONNX for int32 products = MatMulInteger(uint8 left, int8 right).

NumPy has no fast product of 8-bit matrices. Importing `onnx` to write this would take each worker
as long as matching fifty pairs.
"""


@cache
def _multiplier() -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(_GRAPH, options, providers=["CPUExecutionProvider"])


def match_coarsely(first: Features, second: Features) -> NDArray[np.intp]:
    """Return (matches, 2) among the coarsest features, whatever their orientations."""
    a, b = first.descriptors[:_COARSE_FEATURES], second.descriptors[:_COARSE_FEATURES]
    if min(len(a), len(b)) < 2:
        return np.empty((0, 2), np.intp)
    nearest, ratio = _nearest(a, b)
    rows = np.flatnonzero(ratio < _RATIO)
    rows = rows[np.unique(nearest[rows], return_index=True)[1]]
    return np.column_stack([rows, nearest[rows]])


def common_roll(
    first: Features, second: Features, matches: NDArray
) -> tuple[int, NDArray[np.bool_]]:
    """Return the commonest turn of the matches, in 256ths, and which of them share it."""
    turns = second.angles[matches[:, 1]] - first.angles[matches[:, 0]]
    around = np.tile(np.bincount(turns, minlength=256), 3)[256 - 15 : 512 + 15]
    roll = int(np.convolve(around, 16 - np.abs(np.arange(-15, 16)), "valid").argmax())
    return roll, turns - np.uint8(roll) + np.uint8(10) <= 20


def match_features(first: Features, second: Features, roll: int) -> NDArray[np.int32]:
    """Return (matches, 2) mutual nearest neighbours that pass Lowe's ratio test, the best first.

    Only features whose orientations differ by about `roll` are compared, which saves most of the
    work and removes rivals that could not be right.
    """
    turned = first.angles + np.uint8(roll)
    nearest, ratio = _nearest_alike(first.descriptors, turned, second.descriptors, second.angles)
    rows = np.flatnonzero(ratio < _RATIO)
    found = nearest[rows]
    back, back_ratio = _nearest_alike(
        second.descriptors[found], second.angles[found], first.descriptors, turned
    )
    mutual = (back == rows) & (back_ratio < _BACK_RATIO)
    rows = rows[mutual][np.argsort(np.maximum(ratio[rows], back_ratio)[mutual], kind="stable")]
    return np.column_stack([rows, nearest[rows]]).astype(np.int32)


def _nearest_alike(
    queries: NDArray[np.uint8],
    query_angles: NDArray[np.uint8],
    targets: NDArray[np.uint8],
    target_angles: NDArray[np.uint8],
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Like `_nearest`, among the targets of about each query's orientation."""
    nearest, ratio = np.zeros(len(queries), np.intp), np.ones(len(queries))
    # Sectors are centred on the axes, where the features of buildings crowd.
    sectors = (query_angles + np.uint8(8)) // 16
    for sector in np.unique(sectors):
        rows = np.flatnonzero(sectors == sector)
        gaps = (target_angles - 16 * sector).view(np.int8)
        columns = np.flatnonzero((gaps >= -_ANGLE_TOLERANCE - 4) & (gaps < _ANGLE_TOLERANCE + 4))
        if len(columns) >= 8:
            found, ratio[rows] = _nearest(queries.take(rows, 0), targets.take(columns, 0))
            nearest[rows] = columns[found]
    return nearest, ratio


def _nearest(
    queries: NDArray[np.uint8], targets: NDArray[np.uint8]
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Return each query's nearest target, and its distance over that of the second nearest."""
    right = cv2.transpose(targets).view(np.int8)
    nearest, products = np.empty(len(queries), np.intp), np.empty((2, len(queries)))
    for start in range(0, len(queries), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        block = _multiplier().run(["products"], {"left": queries[part], "right": right})[0]
        rows = np.arange(len(block))
        nearest[part] = columns = block.argmax(axis=1)
        products[0, part] = block[rows, columns]
        block[rows, columns] = 0
        products[1, part] = block[rows, block.argmax(axis=1)]
    # Half the squared distances. The floor covers what rounding does to a descriptor's length.
    best, second = np.maximum(DESCRIPTOR_NORM**2 - products, 300)
    return nearest, np.sqrt(best / second)
