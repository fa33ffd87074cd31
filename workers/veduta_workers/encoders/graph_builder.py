"""Writing ONNX graphs of transformers straight from published weights.

Weights are read and quantised one at a time, so building takes little more memory than the graph.
"""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Weights = Callable[[str], NDArray[np.float32]]

FUSED = "com.microsoft"
IMAGENET_MEAN = 255 * np.array([0.485, 0.456, 0.406], np.float32)
IMAGENET_STD = 255 * np.array([0.229, 0.224, 0.225], np.float32)
UNSATURATED_LEVEL = 64
"""The largest weight for which two products with uint8 activations sum to less than 2**15."""
_EPSILON = 1e-6


class Graph:
    """Collects nodes and constants; each method returns the name of its result."""

    def __init__(self, weights: Weights, int8: bool, max_level: int = 127) -> None:
        self.weights, self.int8, self.max_level = weights, int8, max_level
        self.model = helper.make_model(
            helper.make_graph([], "veduta", [], []),
            opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(FUSED, 1)],
            ir_version=8,
        )

    def input(self, name: str, kind: int, shape: list[int | str]) -> str:
        self.model.graph.input.append(helper.make_tensor_value_info(name, kind, shape))
        return name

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
        scale = np.abs(weight).max(axis=1) / self.max_level
        levels = np.rint(weight.T / scale).astype(np.int8)
        return self.op("DynamicQuantizeMatMul", x, levels, scale, "", bias, domain=FUSED)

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
        hidden = self.op("FastGelu", hidden, domain=FUSED)
        peak = self.op("Max", self.op("ReduceMax", hidden, axes=[-1]), np.full(1, 0.2, np.float32))
        weight, bias = self.pair(f"{mlp}.fc2")
        change = self.linear(self.op("Div", hidden, peak), weight, np.zeros_like(bias))
        return self.op("Add", x, self.op("Add", self.op("Mul", change, peak), bias))

    def attend(
        self, query: str, key: str, value: str, heads: int, bias: NDArray | None = None
    ) -> str:
        """`bias` is added to the logits, and has shape (1, heads, queries, keys)."""
        optional = () if bias is None else ("", "", bias)
        inputs = (query, key, value, *optional)
        return self.op("MultiHeadAttention", *inputs, num_heads=heads, domain=FUSED)

    def reshape(self, x: str, *shape: int) -> str:
        return self.op("Reshape", x, np.array(shape, np.int64))

    def layer(self, x: str, name: str, heads: int, attention_bias: NDArray | None = None) -> str:
        """A pre-norm transformer layer whose weights have SigLIP's names."""
        pairs = [self.pair(f"{name}.self_attn.{part}_proj") for part in "qkv"]
        weight, bias = (np.concatenate(parts) for parts in zip(*pairs, strict=True))
        packed = self.normed_linear(x, f"{name}.layer_norm1", weight, bias)
        query, key, value = self.ops("Split", 3, packed, axis=-1)
        mixed = self.attend(query, key, value, heads, attention_bias)
        x = self.op("Add", x, self.linear(mixed, *self.pair(f"{name}.self_attn.out_proj")))
        return self.feed_forward(x, f"{name}.layer_norm2", f"{name}.mlp")


def resize_table(table: NDArray[np.float32], side: int) -> NDArray[np.float32]:
    """Interpolate position embeddings (rows, columns, width) to a square grid, bicubically."""
    planes = np.ascontiguousarray(table.transpose(2, 0, 1))
    return np.dstack([cv2.resize(p, (side, side), interpolation=cv2.INTER_CUBIC) for p in planes])
