"""Embedding pictures and words. Each tower is loaded on first use and kept for the process."""

from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from veduta_workers.encoders.files import (
    PATCH,
    PROBE_WIDTH,
    SIDE,
    TEXT_TOKENS,
    Tower,
    graph_file,
    probe_file,
    tokenizer_file,
)

if TYPE_CHECKING:
    from onnxruntime import InferenceSession
    from tokenizers import CompiledTokenizer

_CPU = ["CPUExecutionProvider"]
_GPU_PROVIDERS = ("CUDAExecutionProvider", "MIGraphXExecutionProvider", "DmlExecutionProvider")

_SCRATCH_PATCHES = np.array([
    25, 170, 2, 16, 55, 139, 177, 153, 58, 184, 137, 37, 167, 30, 10, 41, 140, 23, 56, 179,
    42, 13, 185, 0, 133, 192, 12, 3, 1, 195, 182, 159, 63, 27, 14, 40, 79, 88, 122, 33,
])  # fmt: skip
"""The blank patches that draw the most attention on pictures of random ellipses, most first.

The model uses patches at these places as working memory, whatever the picture shows.
"""
_BLANK_PATCHES_KEPT = 24


def embed_picture(rgb: NDArray[np.uint8], threads: int = 1) -> NDArray[np.float32]:
    """Return the unit vector, shape (768,), of a picture of shape (224, 224, 3)."""
    patches = _patches(rgb)
    return _embed_patches(patches, np.arange(len(patches)), threads)


def embed_view(rgb: NDArray[np.uint8], threads: int = 1) -> NDArray[np.float32]:
    """Like `embed_picture`, in half the time for an object on pure white.

    Of the blank patches, only those that the model uses as working memory are passed to it.
    """
    patches = _patches(rgb)
    kept = patches.min(axis=1) < 255
    kept[_SCRATCH_PATCHES[~kept[_SCRATCH_PATCHES]][:_BLANK_PATCHES_KEPT]] = True
    return _embed_patches(patches, np.flatnonzero(kept), threads)


def embed_text(words: str, threads: int = 1) -> NDArray[np.float32]:
    """Return the unit vector, shape (768,), of the first 63 tokens of `words`."""
    *ids, end = _tokenizer().encode(words).ids
    tokens = np.full((1, TEXT_TOKENS), end, np.int64)
    tokens[0, : min(len(ids), TEXT_TOKENS - 1)] = ids[: TEXT_TOKENS - 1]
    return load_tower("text", threads).run(None, {"tokens": tokens})[0][0]


@cache
def load_tower(tower: Tower, threads: int) -> "InferenceSession":
    """Return a tower: in float32 on a GPU if ONNX Runtime offers one, else in int8 on the CPU."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if gpus := [name for name in _GPU_PROVIDERS if name in onnxruntime.get_available_providers()]:
        providers = [*gpus, *_CPU]
        session = onnxruntime.InferenceSession(graph_file(tower, int8=False), options, providers)
        if session.get_providers()[0] in gpus:  # it falls back to the CPU if no device answers
            return session
    if products_saturate():  # The remedy doubles the time on any processor, so only then.
        options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(graph_file(tower, int8=True), options, _CPU)


def products_saturate() -> bool:
    """Tell whether this processor clips sums of uint8 x int8 products, as x86 without VNNI does."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    probe = onnxruntime.InferenceSession(probe_file(), options, _CPU)
    return bool(probe.run(None, {"x": np.ones((16, PROBE_WIDTH), np.float32)})[0].min() < 0.99)


def _patches(rgb: NDArray[np.uint8]) -> NDArray[np.uint8]:
    grid = SIDE // PATCH
    return rgb.reshape(grid, PATCH, grid, PATCH, 3).swapaxes(1, 2).reshape(grid * grid, -1)


def _embed_patches(
    patches: NDArray[np.uint8], positions: NDArray[np.intp], threads: int
) -> NDArray[np.float32]:
    """One picture a call: int8 ranges are taken over the batch, and results must repeat."""
    inputs = {"patches": patches[None, positions], "positions": positions[None].astype(np.int64)}
    return load_tower("image", threads).run(None, inputs)[0][0]


@cache
def _tokenizer() -> "CompiledTokenizer":
    from tokenizers import Tokenizer

    return Tokenizer.from_file(str(tokenizer_file())).compile()
