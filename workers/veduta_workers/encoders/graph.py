"""SigLIP's two towers as ONNX graphs, written straight from the published weights.

Weights are read and quantised one at a time, so building takes little more memory than the graph.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Weights = Callable[[str], NDArray[np.float32]]

WIDTH, HEADS, LAYERS = 768, 12, 12
_EPSILON = 1e-6
_FUSED = "com.microsoft"


class _Graph:
    """Collects nodes and constants; each method returns the name of its result."""

    def __init__(self, weights: Weights, int8: bool) -> None:
        self.weights, self.int8 = weights, int8
        self.model = helper.make_model(
            helper.make_graph([], "siglip", [], []),
            opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)],
            ir_version=8,
        )

    def input(self, name: str, kind: int, shape: list[int | str]) -> str:
        self.model.graph.input.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def finish(self, embeddings: str) -> onnx.ModelProto:
        flat = self.op("Reshape", embeddings, np.array([-1, WIDTH]))
        return self.output(self.op("LpNormalization", flat), ["batch", WIDTH])

    def output(self, name: str, shape: list[int | str]) -> onnx.ModelProto:
        self.model.graph.output.append(
            helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
        )
        return self.model

    def ops(self, kind: str, count: int, *inputs: str | NDArray[Any], **settings: Any) -> list[str]:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        outputs = [f"{kind}_{len(self.model.graph.node)}_{i}" for i in range(count)]
        self.model.graph.node.append(helper.make_node(kind, names, outputs, **settings))
        return outputs

    def op(self, kind: str, *inputs: str | NDArray[Any], **settings: Any) -> str:
        return self.ops(kind, 1, *inputs, **settings)[0]

    def _constant(self, value: NDArray[Any]) -> str:
        name = f"constant_{len(self.model.graph.initializer)}"
        self.model.graph.initializer.append(numpy_helper.from_array(value, name))
        return name

    def pair(self, name: str) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        return self.weights(f"{name}.weight"), self.weights(f"{name}.bias")

    def norm(self, x: str, name: str) -> str:
        return self.op("LayerNormalization", x, *self.pair(name), epsilon=_EPSILON)

    def exact(self, x: str, weight: NDArray[np.float32], bias: NDArray[np.float32]) -> str:
        """A linear layer in float32; `weight` has shape (outputs, inputs)."""
        return self.op("Add", self.op("MatMul", x, weight.T), bias)

    def linear(self, x: str, weight: NDArray[np.float32], bias: NDArray[np.float32]) -> str:
        """A linear layer with one int8 scale for each output, where the graph is int8."""
        if not self.int8:
            return self.exact(x, weight, bias)
        scale = np.abs(weight).max(axis=1) / 127
        levels = np.rint(weight.T / scale).astype(np.int8)
        return self.op("DynamicQuantizeMatMul", x, levels, scale, "", bias, domain=_FUSED)

    def normed_linear(
        self, x: str, norm: str, weight: NDArray[np.float32], bias: NDArray[np.float32]
    ) -> str:
        """Layer norm, then a linear layer, with channel ranges balanced as in SmoothQuant."""
        gain, shift = self.pair(norm)
        spread = np.sqrt(np.abs(gain) * np.sqrt(np.mean(weight**2, axis=0))) + np.float32(1e-9)
        x = self.op("LayerNormalization", x, spread, epsilon=_EPSILON)
        return self.linear(x, weight * (gain / spread), bias + weight @ shift)

    def feed_forward(self, x: str, norm: str, mlp: str) -> str:
        """Quantise each token at its own scale, since a few have twenty times the others' range."""
        hidden = self.normed_linear(x, norm, *self.pair(f"{mlp}.fc1"))
        hidden = self.op("FastGelu", hidden, domain=_FUSED)
        peak = self.op("Max", self.op("ReduceMax", hidden, axes=[-1]), np.full(1, 0.2, np.float32))
        weight, bias = self.pair(f"{mlp}.fc2")
        change = self.linear(self.op("Div", hidden, peak), weight, np.zeros_like(bias))
        return self.op("Add", x, self.op("Add", self.op("Mul", change, peak), bias))

    def layer(self, x: str, name: str) -> str:
        pairs = [self.pair(f"{name}.self_attn.{part}_proj") for part in "qkv"]
        weight, bias = (np.concatenate(parts) for parts in zip(*pairs, strict=True))
        packed = self.normed_linear(x, f"{name}.layer_norm1", weight, bias)
        query, key, value = self.ops("Split", 3, packed, axis=-1)
        mixed = self.op("MultiHeadAttention", query, key, value, num_heads=HEADS, domain=_FUSED)
        x = self.op("Add", x, self.linear(mixed, *self.pair(f"{name}.self_attn.out_proj")))
        return self.feed_forward(x, f"{name}.layer_norm2", f"{name}.mlp")


def image_graph(weights: Weights, int8: bool) -> onnx.ModelProto:
    """Return the image tower, which takes any subset of a picture's 196 patches.

    Its inputs are `patches`, uint8 of shape (batch, tokens, 768), each as rows, columns and
    channels, and their `positions`, shape (batch, tokens).
    """
    graph = _Graph(lambda name: weights(f"vision_model.{name}"), int8)
    patches = graph.input("patches", TensorProto.UINT8, ["batch", "tokens", WIDTH])
    positions = graph.input("positions", TensorProto.INT64, ["batch", "tokens"])
    kernel, bias = graph.pair("embeddings.patch_embedding")
    kernel = kernel.transpose(0, 2, 3, 1).reshape(WIDTH, -1)
    x = graph.op("Cast", patches, to=TensorProto.FLOAT)
    x = graph.exact(x, kernel / 127.5, bias - kernel.sum(axis=1))  # levels 0..255 become -1..1
    table = graph.weights("embeddings.position_embedding.weight")
    x = graph.op("Add", x, graph.op("Gather", table, positions))
    for index in range(LAYERS):
        x = graph.layer(x, f"encoder.layers.{index}")
    pooled = _pool(graph, graph.norm(x, "post_layernorm"))
    graph.int8 = False
    return graph.finish(graph.feed_forward(pooled, "head.layernorm", "head.mlp"))


def _pool(graph: _Graph, x: str) -> str:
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
    graph = _Graph(lambda name: weights(f"text_model.{name}"), int8)
    positions = graph.weights("embeddings.position_embedding.weight")
    tokens = graph.input("tokens", TensorProto.INT64, ["batch", len(positions)])
    table = graph.weights("embeddings.token_embedding.weight").astype(np.float16)
    x = graph.op("Cast", graph.op("Gather", table, tokens), to=TensorProto.FLOAT)
    x = graph.op("Add", x, positions)
    for index in range(LAYERS):
        x = graph.layer(x, f"encoder.layers.{index}")
    last = graph.op("Gather", x, np.array([len(positions) - 1]), axis=1)
    return graph.finish(graph.exact(graph.norm(last, "final_layer_norm"), *graph.pair("head")))


def probe_graph(width: int) -> onnx.ModelProto:
    """Return an int8 layer that averages its input `x` with the greatest weights that it can."""
    weight = np.full((width, width), 1 / width, np.float32)
    graph = _Graph(lambda name: weight, int8=True)
    shape: list[int | str] = ["batch", width]
    x = graph.input("x", TensorProto.FLOAT, shape)
    return graph.output(graph.linear(x, weight, np.zeros(width, np.float32)), shape)
