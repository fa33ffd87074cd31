"""ONNX Runtime sessions. `onnx` and `onnxruntime` are slow to import, so both load late."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from safetensors import safe_open

from veduta_workers.encoders.files import Checkpoint, cached_file

if TYPE_CHECKING:
    from onnx import ModelProto
    from onnxruntime import InferenceSession, SessionOptions

    from veduta_workers.encoders.graph_builder import Weights

_CPU = ["CPUExecutionProvider"]
_GPU_PROVIDERS = ("CUDAExecutionProvider", "MIGraphXExecutionProvider", "DmlExecutionProvider")
_PROBE_WIDTH = 64


def built_graph(
    checkpoint: Checkpoint, name: str, write: Callable[["Weights", bool], "ModelProto"], int8: bool
) -> Path:
    """Return an ONNX file of the cache, calling `write` if this machine does not have it yet.

    `name` is its path in the cache, with {} in place of the precision.
    """

    def build(target: Path) -> None:
        with safe_open(checkpoint.weights(), "np") as weights:
            target.write_bytes(write(weights.get_tensor, int8).SerializeToString())

    return cached_file(name.format("int8" if int8 else "float32"), build)


def open_session(
    graph_file: Callable[[bool], Path], threads: int, can_saturate: bool = True
) -> "InferenceSession":
    """Load `graph_file(int8)`: in float32 on a GPU if one is offered, or in int8 on the CPU."""
    import onnxruntime

    if gpus := [name for name in _GPU_PROVIDERS if name in onnxruntime.get_available_providers()]:
        session = onnxruntime.InferenceSession(graph_file(False), _options(threads), [*gpus, *_CPU])
        if session.get_providers()[0] in gpus:  # It falls back to the CPU if no device answers.
            return session
    return cpu_session(graph_file(True), threads, can_saturate)


def cpu_session(graph: Path | bytes, threads: int, can_saturate: bool) -> "InferenceSession":
    """Load an int8 graph. One whose weights have 7 bits cannot saturate, and needs no guard."""
    import onnxruntime

    options = _options(threads)
    if can_saturate and products_saturate():  # The guard is slow, so set it only then.
        options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(graph, options, _CPU)


def _options(threads: int) -> "SessionOptions":
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return options


def products_saturate() -> bool:
    """Tell whether this processor clips sums of uint8 x int8 products, as x86 without VNNI does."""
    import onnxruntime

    def build(target: Path) -> None:
        from veduta_workers.encoders.graph import probe_graph

        target.write_bytes(probe_graph(_PROBE_WIDTH).SerializeToString())

    probe = onnxruntime.InferenceSession(cached_file("int8-probe.onnx", build), _options(1), _CPU)
    return bool(probe.run(None, {"x": np.ones((16, _PROBE_WIDTH), np.float32)})[0].min() < 0.99)
