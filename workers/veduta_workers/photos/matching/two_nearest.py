"""Exhaustive search for the two greatest inner products between 8-bit descriptors.

ONNX Runtime multiplies them, because NumPy has no fast product of 8-bit matrices.
"""

from functools import cache

import cv2
import numpy as np
import onnxruntime
from numba import njit
from numpy.typing import NDArray

_PRODUCTS_AT_ONCE = 2**17
"""So many stay in the processor's cache until they are compared."""
_UINT8, _INT8, _INT32 = 2, 3, 6
"""ONNX's numbers for element types."""


def two_nearest(queries: NDArray[np.uint8], targets: NDArray[np.uint8]) -> NDArray[np.int32]:
    """Return shape (3, queries): the best target's row, its product, and the second best product.

    The queries' entries must be under 128.
    """
    right, found = cv2.transpose(queries).view(np.int8), np.zeros((3, len(queries)), np.int32)
    rows = max(_PRODUCTS_AT_ONCE // len(queries), 128)
    for start in range(0, len(targets), rows):
        inputs = {"left": targets[start : start + rows], "right": right}
        _keep_best(_multiplier().run(["products"], inputs)[0], start, found[0], found[1], found[2])
    return found


@njit(cache=True, nogil=True)
def _keep_best(
    products: NDArray, start: int, rows: NDArray, best: NDArray, second: NDArray
) -> None:
    for i in range(len(products)):
        own, row = products[i], np.int32(start + i)
        for j in range(len(own)):
            value, top, previous = own[j], best[j], rows[j]
            second[j] = max(second[j], min(value, top))
            rows[j] = row if value > top else previous
            best[j] = max(value, top)


@cache
def _multiplier() -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(_model(), options, providers=["CPUExecutionProvider"])


def _model() -> bytes:
    """Encode `products = MatMulInteger(left, right)` with the field numbers of onnx.proto.

    The onnx package could, but importing it takes as long as matching a hundred pairs.
    """

    def tensor(name: bytes, element: int) -> bytes:
        return _field(1, name) + _field(2, _field(1, _field(1, element)))

    node = _field(1, b"left") + _field(1, b"right") + _field(2, b"products")
    graph = _field(1, node + _field(4, b"MatMulInteger")) + _field(2, b"product")
    graph += _field(11, tensor(b"left", _UINT8)) + _field(11, tensor(b"right", _INT8))
    graph += _field(12, tensor(b"products", _INT32))
    ir_version, opset = _field(1, 8), _field(8, _field(2, 13))
    return ir_version + _field(7, graph) + opset


def _field(number: int, value: int | bytes) -> bytes:
    """Encode a protobuf field whose value or length is under 128."""
    if isinstance(value, int):
        return bytes([number << 3, value])
    return bytes([number << 3 | 2, len(value)]) + value
