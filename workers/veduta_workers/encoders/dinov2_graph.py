"""DINOv2-small as an ONNX graph that takes any subset of a picture's patches."""

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto

from veduta_workers.encoders.graph_builder import (
    IMAGENET_MEAN,
    IMAGENET_STD,
    Graph,
    Weights,
    resize_table,
)

_WIDTH, _HEADS, _TRAINED_GRID = 384, 6, 37
_FROM_SIGLIP = {
    "self_attn.q_proj": "attention.attention.query",
    "self_attn.k_proj": "attention.attention.key",
    "self_attn.v_proj": "attention.attention.value",
    "self_attn.out_proj": "attention.output.dense",
    "layer_norm": "norm",
}
_LAYER_SCALES = {"attention.output.dense": "layer_scale1", "mlp.fc2": "layer_scale2"}


def patch_graph(
    weights: Weights, int8: bool, grid: int, layers: tuple[int, ...]
) -> onnx.ModelProto:
    """Return a graph with the unit tokens (1, 1 + patches, 384) after each of `layers` as outputs.

    Its inputs are `patches`, uint8 of shape (1, patches, 588), and their `positions` in the grid.
    """

    def folded(name: str) -> NDArray[np.float32]:
        """Translate a name of `Graph.layer`, and fold LayerScale into the layer before it."""
        for theirs, own in _FROM_SIGLIP.items():
            name = name.replace(theirs, own)
        for linear, scale in _LAYER_SCALES.items():
            if linear in name:
                return (weights(name).T * weights(f"{name.split(linear)[0]}{scale}.lambda1")).T
        return weights(name)

    graph = Graph(folded, int8)
    kernel, bias = graph.pair("embeddings.patch_embeddings.projection")
    kernel = kernel.transpose(0, 2, 3, 1) / IMAGENET_STD
    patches = graph.input("patches", TensorProto.UINT8, [1, "patches", kernel[0].size])
    positions = graph.input("positions", TensorProto.INT64, [1, "patches"])
    x = graph.op("Cast", patches, to=TensorProto.FLOAT)
    x = graph.exact(x, kernel.reshape(_WIDTH, -1), bias - (kernel @ IMAGENET_MEAN).sum(axis=(1, 2)))
    table = weights("embeddings.position_embeddings")[0]
    resized = resize_table(table[1:].reshape(_TRAINED_GRID, _TRAINED_GRID, -1), grid)
    x = graph.op("Add", x, graph.op("Gather", resized.reshape(-1, _WIDTH), positions))
    x = graph.op("Concat", weights("embeddings.cls_token") + table[0], x, axis=1)
    for index in range(max(layers)):
        x = graph.layer(x, f"encoder.layer.{index}", _HEADS)
        if index + 1 in layers:
            unit = graph.op("LpNormalization", graph.norm(x, "layernorm"))
            graph.output(unit, [1, "tokens", _WIDTH])
    return graph.model
