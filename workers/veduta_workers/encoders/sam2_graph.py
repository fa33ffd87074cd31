"""SAM 2.1 tiny as two ONNX graphs: the Hiera image encoder, and the prompted mask decoder.

Feature maps keep their channels last. The two high-resolution maps are stored in the order in
which the decoder's transposed convolutions emit pixels, so those run as plain matrix products.
"""

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto

from veduta_workers.encoders.graph_builder import (
    FUSED,
    IMAGENET_MEAN,
    IMAGENET_STD,
    Graph,
    Weights,
    resize_table,
)

_BACKBONE, _DECODER = "vision_encoder.backbone", "mask_decoder"
_WINDOWS = ((8,), (8, 4), (4, 14, 0, 14, 0, 14, 0), (14, 7))
"""The side of each block's attention window, by stage. 0 is global attention."""
_WIDTH, _HEADS, _MASKS = 256, 8, 4
_HEAD_LAYERS = ("proj_in", "layers.0", "proj_out")


def encoder_graph(weights: Weights, int8: bool, side: int) -> onnx.ModelProto:
    """Return the encoder of `rgb`, uint8 of shape (1, side, side, 3), into three feature maps."""
    graph = Graph(
        lambda name: weights(name.replace(".fc1", ".proj_in").replace(".fc2", ".proj_out")), int8
    )
    x, stages, block = _embed_patches(graph, side), [], 0
    for stage, windows in enumerate(_WINDOWS):
        for place, window in enumerate(windows):
            pools = stage > 0 and place == 0
            tokens = side // (4 << stage - pools)
            x = _block(
                graph, x, f"{_BACKBONE}.blocks.{block}", stage, tokens, window or tokens, pools
            )
            block += 1
        stages.append(x)
    return _neck(graph, stages, side // 16)


def _embed_patches(graph: Graph, side: int) -> str:
    x = graph.op(
        "Cast", graph.input("rgb", TensorProto.UINT8, [1, side, side, 3]), to=TensorProto.FLOAT
    )
    x = graph.op("Div", graph.op("Sub", x, IMAGENET_MEAN), IMAGENET_STD)
    x = graph.op("Transpose", x, perm=[0, 3, 1, 2])
    kernel = graph.pair(f"{_BACKBONE}.patch_embed.projection")
    x = graph.op("Conv", x, *kernel, strides=[4, 4], pads=[3] * 4)
    whole, window = (
        graph.weights(f"{_BACKBONE}.{name}")[0].transpose(1, 2, 0)
        for name in ("pos_embed", "pos_embed_window")
    )
    positions = resize_table(whole, side // 4) + np.tile(window, (side // 32, side // 32, 1))
    return graph.op("Add", graph.op("Transpose", x, perm=[0, 2, 3, 1]), positions)


def _block(graph: Graph, x: str, name: str, stage: int, side: int, window: int, pools: bool) -> str:
    """One Hiera block on `side` x `side` tokens. One that pools halves the side of its queries."""
    width, count, norm = 96 << stage, -(-side // window), f"{name}.layer_norm1"
    weight, bias = graph.pair(f"{name}.attn.qkv")
    packed = graph.normed_linear(x, norm, weight, bias)
    if extra := count * window - side:  # Padding is zero before the projection: its bias after.
        padding = np.array([0, 0, 0, 0, 0, extra, extra, 0])
        packed = graph.op("Add", graph.op("Pad", graph.op("Sub", packed, bias), padding), bias)
    query, key, value = graph.ops("Split", 3, packed, axis=-1)
    key, value = (_to_windows(graph, part, count, window, width) for part in (key, value))
    if pools:
        x = _max_pool(graph, graph.normed_linear(x, norm, *graph.pair(f"{name}.proj")), side, width)
        query = _max_pool(graph, query, count * window, width)
        side, window = side // 2, window // 2
    mixed = graph.attend(_to_windows(graph, query, count, window, width), key, value, 1 << stage)
    mixed = graph.reshape(mixed, count, count, window, window, width)
    mixed = graph.op("Transpose", mixed, perm=[0, 2, 1, 3, 4])
    mixed = graph.reshape(mixed, 1, count * window, count * window, width)
    if extra:
        mixed = graph.op("Slice", mixed, np.array([0, 0]), np.array([side, side]), np.array([1, 2]))
    x = graph.op("Add", x, graph.linear(mixed, *graph.pair(f"{name}.attn.proj")))
    return graph.feed_forward(x, f"{name}.layer_norm2", f"{name}.mlp")


def _to_windows(graph: Graph, x: str, count: int, window: int, width: int) -> str:
    x = graph.reshape(x, count, window, count, window, width)
    return graph.reshape(graph.op("Transpose", x, perm=[0, 2, 1, 3, 4]), -1, window**2, width)


def _max_pool(graph: Graph, x: str, side: int, width: int) -> str:
    for run in (side * width, width):
        x = graph.op("ReduceMax", graph.reshape(x, -1, 2, run), axes=[1], keepdims=0)
    return graph.reshape(x, 1, side // 2, side // 2, width)


def _neck(graph: Graph, stages: list[str], grid: int) -> onnx.ModelProto:
    """The feature pyramid, with the decoder's constant embeddings and projections folded in."""

    def pointwise(name: str) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        weight, bias = graph.pair(name)
        return weight[:, :, 0, 0], bias

    lateral = [pointwise(f"vision_encoder.neck.convs.{3 - stage}") for stage in range(4)]
    coarsest = graph.op(
        "Resize",
        *(graph.exact(stages[3], *lateral[3]), "", np.array([1, 2, 2, 1], np.float32)),
        coordinate_transformation_mode="asymmetric",
        nearest_mode="floor",
    )
    constants = ("no_memory_embedding", "prompt_encoder.no_mask_embed.weight")
    bias = lateral[2][1] + sum(graph.weights(name).ravel() for name in constants)
    embedding = graph.op("Add", graph.exact(stages[2], lateral[2][0], bias), coarsest)
    graph.output(graph.reshape(embedding, 1, -1, _WIDTH), [1, grid**2, _WIDTH])
    for stage, order in ((1, [0, 2, 1, 3, 4]), (0, [0, 3, 1, 4, 2, 5, 6])):
        weight, bias = pointwise(f"{_DECODER}.conv_s{stage}")
        x = graph.exact(
            stages[stage], weight @ lateral[stage][0], weight @ lateral[stage][1] + bias
        )
        axis = (grid, *[2] * (2 - stage))
        x = graph.op("Transpose", graph.reshape(x, *axis, *axis, len(bias)), perm=order)
        graph.output(graph.reshape(x, -1, len(bias)), [(grid << 2 - stage) ** 2, len(bias)])
    return graph.model


def decoder_graph(weights: Weights, int8: bool, side: int) -> onnx.ModelProto:
    """Return the decoder of one prompt into four masks' logits and their predicted IoUs.

    It takes the encoder's outputs, `points` (1, n, 2) as fractions of the picture, and `labels`.
    """
    graph, grid = Graph(weights, int8), side // 16
    image = graph.input("embedding", TensorProto.FLOAT, [1, grid**2, _WIDTH])
    fine = graph.input("fine", TensorProto.FLOAT, [4 * grid**2, 64])
    finest = graph.input("finest", TensorProto.FLOAT, [16 * grid**2, 32])
    tokens, image = _two_way_transformer(graph, _prompt_tokens(graph), image, grid)
    x = graph.norm(_upscale(graph, image, "upscale_conv1", fine), f"{_DECODER}.upscale_layer_norm")
    x = _upscale(graph, graph.op("FastGelu", x, domain=FUSED), "upscale_conv2", finest)

    def head(token: int, name: str) -> str:
        own = graph.op("Gather", tokens, np.array(token), axis=1)
        return _perceptron(graph, own, f"{_DECODER}.{name}", _HEAD_LAYERS)

    kernels = [head(2 + mask, f"output_hypernetworks_mlps.{mask}") for mask in range(_MASKS)]
    pixels = graph.op("FastGelu", x, domain=FUSED)
    logits = graph.op("Gemm", graph.op("Concat", *kernels, axis=0), pixels, transB=1)
    logits = graph.reshape(logits, _MASKS, grid, grid, 2, 2, 2, 2)
    logits = graph.op("Transpose", logits, perm=[0, 1, 3, 5, 2, 4, 6])
    graph.output(graph.reshape(logits, _MASKS, 4 * grid, -1), [_MASKS, 4 * grid, 4 * grid])
    return graph.output(graph.op("Sigmoid", head(1, "iou_prediction_head")), [1, _MASKS])


def _prompt_tokens(graph: Graph) -> str:
    """Return the output tokens, each point's Fourier features and label, and a padding token."""
    points = graph.input("points", TensorProto.FLOAT, [1, "points", 2])
    labels = graph.input("labels", TensorProto.INT64, [1, "points"])
    frequencies = 4 * np.pi * graph.weights("prompt_encoder.shared_embedding.positional_embedding")
    phases = graph.op("MatMul", graph.op("Sub", points, np.full(1, 0.5, np.float32)), frequencies)
    waves = graph.op("Concat", graph.op("Sin", phases), graph.op("Cos", phases), axis=-1)
    kinds = graph.op("Gather", graph.weights("prompt_encoder.point_embed.weight"), labels)
    names = ("obj_score_token", "iou_token", "mask_tokens")
    outputs = np.concatenate([graph.weights(f"{_DECODER}.{name}.weight") for name in names])
    padding = graph.weights("prompt_encoder.not_a_point_embed.weight")
    return graph.op("Concat", outputs[None], graph.op("Add", waves, kinds), padding[None], axis=1)


def _two_way_transformer(graph: Graph, prompt: str, image: str, grid: int) -> tuple[str, str]:
    """Return the tokens and the image. Only products over the image's many tokens are in int8."""
    centres = (np.arange(grid, dtype=np.float32) + 0.5) / grid - 0.5
    frequencies = 4 * np.pi * graph.weights("shared_image_embedding.positional_embedding")
    phases = np.stack(np.meshgrid(centres, centres), axis=-1).reshape(1, -1, 2) @ frequencies
    positions = np.concatenate([np.sin(phases), np.cos(phases)], axis=-1)

    def attention(name: str, query: str, key: str, value: str, quantised: str = "") -> str:
        def project(part: str, x: str) -> str:
            linear = graph.linear if part in quantised else graph.exact
            return linear(x, *graph.pair(f"{_DECODER}.transformer.{name}.{part}_proj"))

        query, key, value = map(project, "qkv", (query, key, value))
        return project("o", graph.attend(query, key, value, _HEADS))

    def norm(name: str, x: str, change: str | None = None) -> str:
        x = graph.op("Add", x, change) if change else x
        return graph.op("LayerNormalization", x, *graph.pair(f"{_DECODER}.transformer.{name}"))

    def read_image(name: str, tokens: str, keys: str, values: str) -> str:
        return attention(name, graph.op("Add", tokens, prompt), keys, values, "kv")

    tokens = norm("layers.0.layer_norm1", attention("layers.0.self_attn", prompt, prompt, prompt))
    for layer in ("layers.0", "layers.1"):
        if layer == "layers.1":
            placed = graph.op("Add", tokens, prompt)
            change = attention(f"{layer}.self_attn", placed, placed, tokens)
            tokens = norm(f"{layer}.layer_norm1", tokens, change)
        keys = graph.op("Add", image, positions)
        change = read_image(f"{layer}.cross_attn_token_to_image", tokens, keys, image)
        tokens = norm(f"{layer}.layer_norm2", tokens, change)
        mlp = f"{_DECODER}.transformer.{layer}.mlp"
        change = _perceptron(graph, tokens, mlp, ("proj_in", "proj_out"))
        tokens = norm(f"{layer}.layer_norm3", tokens, change)
        placed = graph.op("Add", tokens, prompt)
        change = attention(f"{layer}.cross_attn_image_to_token", keys, placed, tokens, "qo")
        image = norm(f"{layer}.layer_norm4", image, change)
    keys = graph.op("Add", image, positions)
    change = read_image("final_attn_token_to_image", tokens, keys, image)
    return norm("layer_norm_final_attn", tokens, change), image


def _upscale(graph: Graph, x: str, name: str, skip: str) -> str:
    weight, bias = graph.pair(f"{_DECODER}.{name}")
    x = graph.linear(x, weight.transpose(2, 3, 1, 0).reshape(-1, len(weight)), np.tile(bias, 4))
    return graph.op("Add", graph.reshape(x, -1, len(bias)), skip)


def _perceptron(graph: Graph, x: str, name: str, layers: tuple[str, ...]) -> str:
    for layer in layers[:-1]:
        x = graph.op("Relu", graph.exact(x, *graph.pair(f"{name}.{layer}")))
    return graph.exact(x, *graph.pair(f"{name}.{layers[-1]}"))
