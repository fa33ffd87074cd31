"""SigLIP's two towers as ONNX graphs."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto

from veduta_workers.encoders.graph_builder import UNSATURATED_LEVEL, Graph, Weights

WIDTH, HEADS, LAYERS = 768, 12, 12


def image_graph(weights: Weights, int8: bool) -> onnx.ModelProto:
    """Return the image tower, which takes any subset of a picture's 196 patches.

    Its inputs are `patches`, uint8 of shape (batch, tokens, 768), each as rows, columns and
    channels, and their `positions`, shape (batch, tokens).
    """
    graph = Graph(lambda name: weights(f"vision_model.{name}"), int8)
    x = _patch_tokens(graph, "tokens")
    for index in range(LAYERS):
        x = graph.layer(x, f"encoder.layers.{index}", HEADS)
    return _head(graph, x)


def view_graph(
    weights: Weights, adapter: Mapping[str, NDArray[np.float32]], tokens: int, int8: bool
) -> onnx.ModelProto:
    """Return the image tower as adapted to rendered views of `tokens` patches each.

    Learned register tokens, with a learned attention bias, stand in for the blank background.
    The int8 weights have 7 bits, so that processors without VNNI need no guard against saturation.
    """
    adapted = partial(_adapted, lambda name: weights(f"vision_model.{name}"), adapter)
    graph = Graph(adapted, int8, UNSATURATED_LEVEL)
    x, registers = _patch_tokens(graph, tokens), adapter["registers"]
    shape = graph.op("Concat", graph.op("Shape", x, end=1), np.array(registers.shape), axis=0)
    x = graph.op("Concat", graph.op("Expand", registers, shape), x, axis=1)
    for index, logits in enumerate(adapter["register_logits"]):
        by_key = np.pad(logits, ((0, 0), (0, tokens)))
        bias = np.repeat(by_key[None, :, None], by_key.shape[1], axis=2)
        x = graph.layer(x, f"encoder.layers.{index}", HEADS, bias)
    return _head(graph, x)


def _adapted(
    weights: Weights, adapter: Mapping[str, NDArray[np.float32]], name: str
) -> NDArray[np.float32]:
    """Return a tensor with the adapter folded in, so that the adapter costs no time.

    It scales and shifts each module's output (Lian et al. 2022), and filters each patch's pixels.
    """
    module, _, part = name.rpartition(".")
    tensor = weights(name)
    if module == "embeddings.patch_embedding":  # The filter acts on the difference from white.
        kernel = weights(f"{module}.weight")
        change = kernel.reshape(WIDTH, 3, -1) @ adapter["patch_filter"].T
        return tensor + (change.reshape(kernel.shape) if part == "weight" else -change.sum((1, 2)))
    if f"{module}.scale" not in adapter:
        return tensor
    scaled = (tensor.T * (1 + adapter[f"{module}.scale"])).T
    return scaled if part == "weight" else scaled + adapter[f"{module}.shift"]


def _patch_tokens(graph: Graph, tokens: int | str) -> str:
    patches = graph.input("patches", TensorProto.UINT8, ["batch", tokens, WIDTH])
    positions = graph.input("positions", TensorProto.INT64, ["batch", tokens])
    kernel, bias = graph.pair("embeddings.patch_embedding")
    kernel = kernel.transpose(0, 2, 3, 1).reshape(WIDTH, -1)
    x = graph.op("Cast", patches, to=TensorProto.FLOAT)
    x = graph.exact(x, kernel / 127.5, bias - kernel.sum(axis=1))  # levels 0..255 become -1..1
    table = graph.weights("embeddings.position_embedding.weight")
    return graph.op("Add", x, graph.op("Gather", table, positions))


def _head(graph: Graph, x: str) -> onnx.ModelProto:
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
