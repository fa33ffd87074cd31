"""DINOv2-small (Oquab et al. 2024): a feature for each patch of a picture."""

from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from veduta_workers.encoders.files import Checkpoint
from veduta_workers.encoders.runtime import built_graph, open_session

if TYPE_CHECKING:
    from onnx import ModelProto
    from onnxruntime import InferenceSession

    from veduta_workers.encoders.graph_builder import Weights

CHECKPOINT = Checkpoint(
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    megabytes=88,
    alternative="",
)
PATCH, GRID = 14, 16
LAYERS = (9, 12)
"""The ninth layer says more of local shape, and the last more of what a part is."""


def embed_patches(patches: NDArray[np.uint8], positions: NDArray[np.intp]) -> NDArray[np.float32]:
    """Return unit tokens (layers, 1 + n, 384), the class token first, of patches (n, 588).

    `positions` numbers the patches by rows, in a picture of GRID x GRID of them.
    """
    inputs = {"patches": patches[None], "positions": positions[None].astype(np.int64)}
    return np.concatenate(_session().run(None, inputs))


@cache
def _session() -> "InferenceSession":
    def write(weights: "Weights", int8: bool) -> "ModelProto":
        from veduta_workers.encoders.dinov2_graph import patch_graph

        return patch_graph(weights, int8, GRID, LAYERS)

    name = f"dinov2-{CHECKPOINT.revision[:12]}/patches-{{}}-1.onnx"
    return open_session(partial(built_graph, CHECKPOINT, name, write), 1)
