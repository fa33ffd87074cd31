"""SigLIP's two towers as ONNX graphs."""

import numpy as np
import onnx
from onnx import TensorProto

from veduta_workers.encoders.graph_builder import Graph, Weights

WIDTH, HEADS, LAYERS = 768, 12, 12


def image_graph(weights: Weights, int8: bool) -> onnx.ModelProto:
    """Return the image tower, which takes any subset of a picture's 196 patches.

    Its inputs are `patches`, uint8 of shape (batch, tokens, 768), each as rows, columns and
    channels, and their `positions`, shape (batch, tokens).
    """
    graph = Graph(lambda name: weights(f"vision_model.{name}"), int8)
    patches = graph.input("patches", TensorProto.UINT8, ["batch", "tokens", WIDTH])
    positions = graph.input("positions", TensorProto.INT64, ["batch", "tokens"])
    kernel, bias = graph.pair("embeddings.patch_embedding")
    kernel = kernel.transpose(0, 2, 3, 1).reshape(WIDTH, -1)
    x = graph.op("Cast", patches, to=TensorProto.FLOAT)
    x = graph.exact(x, kernel / 127.5, bias - kernel.sum(axis=1))  # levels 0..255 become -1..1
    table = graph.weights("embeddings.position_embedding.weight")
    x = graph.op("Add", x, graph.op("Gather", table, positions))
    for index in range(LAYERS):
        x = graph.layer(x, f"encoder.layers.{index}", HEADS)
    pooled = _pool(graph, graph.norm(x, "post_layernorm"))
    graph.int8 = False
    return _finish(graph, graph.feed_forward(pooled, "head.layernorm", "head.mlp"))


def _pool(graph: Graph, x: str) -> str:
    """Attention pooling. Its one query is a constant, so no token needs a key or a value."""
    to_query, to_key, to_value = np.split(graph.weights("head.attention.in_proj_weight"), 3)
    query_bias, _, value_bias = np.split(graph.weights("head.attention.in_proj_bias"), 3)
    query = (to_query @ graph.weights("head.probe").ravel() + query_bias).reshape(HEADS, -1)
    to_logit = np.einsum("hd,hdw->wh", query, to_key.reshape(HEADS, -1, WIDTH))
    to_logit /= np.float32(np.sqrt(WIDTH / HEADS))
    logits = graph.op("Transpose", graph.op("MatMul", x, to_logit), perm=[0, 2, 1])
    attention = graph.op("Softmax", logits)
    means = graph.op("Unsqueeze", graph.op("MatMul", attention, x), np.array([2]))
    values = graph.op("MatMul", means, to_value.reshape(HEADS, -1, WIDTH).transpose(0, 2, 1))
    values = graph.op("Add", graph.op("Reshape", values, np.array([-1, 1, WIDTH])), value_bias)
    return graph.exact(values, *graph.pair("head.attention.out_proj"))


def text_graph(weights: Weights, int8: bool) -> onnx.ModelProto:
    """Return the text tower. Its input is `tokens`, shape (batch, 64)."""
    graph = Graph(lambda name: weights(f"text_model.{name}"), int8)
    positions = graph.weights("embeddings.position_embedding.weight")
    tokens = graph.input("tokens", TensorProto.INT64, ["batch", len(positions)])
    table = graph.weights("embeddings.token_embedding.weight").astype(np.float16)
    x = graph.op("Cast", graph.op("Gather", table, tokens), to=TensorProto.FLOAT)
    x = graph.op("Add", x, positions)
    for index in range(LAYERS):
        x = graph.layer(x, f"encoder.layers.{index}", HEADS)
    last = graph.op("Gather", x, np.array([len(positions) - 1]), axis=1)
    return _finish(graph, graph.exact(graph.norm(last, "final_layer_norm"), *graph.pair("head")))


def _finish(graph: Graph, embeddings: str) -> onnx.ModelProto:
    unit = graph.op("LpNormalization", graph.reshape(embeddings, -1, WIDTH))
    return graph.output(unit, ["batch", WIDTH])


def probe_graph(width: int) -> onnx.ModelProto:
    """Return an int8 layer with maximal weights, to detect saturation without VNNI."""
    weight = np.full((width, width), 1 / width, np.float32)
    graph = Graph(lambda name: weight, int8=True)
    shape: list[int | str] = ["batch", width]
    x = graph.input("x", TensorProto.FLOAT, shape)
    return graph.output(graph.linear(x, weight, np.zeros(width, np.float32)), shape)
