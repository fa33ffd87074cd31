"""Timing this processor for a moment, so that a dry run can estimate CPU time on it.

Each function returns a ratio of times: 1 on the processor of docs/benchmarks.md, and 2 on one that
is half as fast. Neither downloads a model nor compiles a kernel.
"""

import timeit
from collections.abc import Callable
from functools import cache

import cv2
import numpy as np

from veduta_workers.encoders.runtime import cpu_session

_REFERENCE_SIFT_S = 2.2e-3
_REFERENCE_PRODUCT_S = 0.26e-3
_PRODUCTS_SHARE = 0.7
"""Of the encoder's time on the reference processor."""
_TOKENS, _WIDTH = 192, 768


@cache
def general_slowness() -> float:
    """Time SIFT, whose mix of filters and branches stands for all work but the encoder's."""
    noise = np.random.default_rng(0).integers(256, size=(16, 16), dtype=np.uint8)
    picture, sift = cv2.resize(noise, (96, 96), interpolation=cv2.INTER_CUBIC), cv2.SIFT.create()
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        return _least_s(lambda: sift.detectAndCompute(picture, None), 100) / _REFERENCE_SIFT_S
    finally:
        cv2.setNumThreads(threads)


@cache
def encoder_slowness(can_saturate: bool) -> float:
    """Time one of the encoder's int8 matrix products, which are much slower without VNNI."""
    from veduta_workers.encoders.graph import probe_graph  # `onnx` is slow to import.

    session = cpu_session(probe_graph(_WIDTH).SerializeToString(), 1, can_saturate)
    inputs = {"x": np.ones((_TOKENS, _WIDTH), np.float32)}
    products = _least_s(lambda: session.run(None, inputs), 100) / _REFERENCE_PRODUCT_S
    return _PRODUCTS_SHARE * products + (1 - _PRODUCTS_SHARE) * general_slowness()


def _least_s(work: Callable[[], object], tries: int) -> float:
    """The work is shorter than a time slice, so its best try is uninterrupted on a busy machine."""
    return min(timeit.repeat(work, number=1, repeat=tries))
