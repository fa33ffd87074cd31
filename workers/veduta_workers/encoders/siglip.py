"""SigLIP (Zhai et al. 2023) and SigLIP 2 (Tschannen et al. 2025), base size, on ONNX Runtime."""

import json
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

from veduta_workers.encoders.base import Encoder
from veduta_workers.encoders.files import Checkpoint, cached_file
from veduta_workers.encoders.patches import object_patches, to_patches
from veduta_workers.encoders.projection import DATA, load_fitted
from veduta_workers.encoders.runtime import built_graph, open_session

if TYPE_CHECKING:
    from onnx import ModelProto
    from onnxruntime import InferenceSession
    from tokenizers import CompiledTokenizer

    from veduta_workers.encoders.graph_builder import Weights

Tower = Literal["image", "text"]

VIEW_TOKENS = 32
"""An adapter is fitted to views of this many patches."""
_ADAPTED_VIEW_SIDE = 168
"""Few objects fit that budget at a higher resolution."""
_TEXT_TOKENS = 64
_REGISTERS_KEPT = 24
_GRAPH_VERSION = 1


@dataclass(frozen=True)
class Siglip(Encoder):
    """Each tower is loaded on first use, and kept for the life of the process."""

    name: str
    checkpoint: Checkpoint
    padding_token: int
    projection: str | None
    view_adapter: str | None
    dimensions: int = 768

    def embed_image(self, rgb: NDArray[np.uint8], threads: int = 1) -> NDArray[np.float32]:
        patches = to_patches(rgb)
        return self._embed_patches(patches, np.arange(len(patches)), threads)

    def view_side(self, adapter: str | None) -> int:
        return _ADAPTED_VIEW_SIDE if adapter else self.side

    def embed_views(
        self, views: Iterable[NDArray[np.uint8]], adapter: str | None = None, threads: int = 1
    ) -> NDArray[np.float32]:
        """With an adapter, the views are one batch, and each has `VIEW_TOKENS` patches."""
        if adapter is None:
            return np.stack([self._embed_without_blanks(view, threads) for view in views])
        patches, positions = zip(*(object_patches(v, VIEW_TOKENS) for v in views), strict=True)
        inputs = {"patches": np.stack(patches), "positions": np.stack(positions)}
        return load_view_tower(self, adapter, threads).run(None, inputs)[0]

    def _embed_without_blanks(self, rgb: NDArray[np.uint8], threads: int) -> NDArray[np.float32]:
        """Halve the time by token pruning: drop the blank patches, except for some registers.

        A vision transformer keeps global information in background patches at fixed positions
        (Darcet et al. 2024), and its embedding is poor without them.
        """
        patches, registers = to_patches(rgb), _registers(self.registers_file)
        kept = patches.min(axis=1) < 255
        kept[registers[~kept[registers]][:_REGISTERS_KEPT]] = True
        return self._embed_patches(patches, np.flatnonzero(kept), threads)

    def embed_text(self, text: str, threads: int = 1) -> NDArray[np.float32]:
        """Embed the first 63 tokens. The model was trained on lower-case text, padded to 64."""
        *ids, end = _tokenizer(self).encode(text.lower()).ids
        ids = [*ids[: _TEXT_TOKENS - 1], end]
        tokens = np.full((1, _TEXT_TOKENS), self.padding_token, np.int64)
        tokens[0, : len(ids)] = ids
        return load_tower(self, "text", threads).run(None, {"tokens": tokens})[0][0]

    def is_word(self, word: str) -> bool:
        return len(_tokenizer(self).encode(word).ids) == 2  # The word, and the end token.

    @property
    def checkpoints(self) -> tuple[Checkpoint, ...]:
        return (self.checkpoint,)

    def fetch(self, adapter: str | None = None) -> None:
        self.graph_file("image", int8=True)
        if adapter:
            self.view_graph_file(adapter, int8=True)

    @property
    def registers_file(self) -> Path:
        """Lists the positions of register patches, the most attended first: `make registers`."""
        return DATA / f"{self.name}-registers.json"

    @property
    def cache_folder(self) -> str:
        return f"{self.name}-{self.checkpoint.revision[:12]}"

    def graph_file(self, tower: Tower, int8: bool) -> Path:
        """Return the ONNX file of one tower, building it if this machine has not yet."""

        def write(weights: "Weights", int8: bool) -> "ModelProto":
            from veduta_workers.encoders.graph import image_graph, text_graph

            return (image_graph if tower == "image" else text_graph)(weights, int8)

        name = f"{self.cache_folder}/{tower}-{{}}-{_GRAPH_VERSION}.onnx"
        return built_graph(self.checkpoint, name, write, int8)

    def view_graph_file(self, adapter: str, int8: bool) -> Path:
        """Return the ONNX file of the image tower with an adapter folded into its weights."""

        def write(weights: "Weights", int8: bool) -> "ModelProto":
            from veduta_workers.encoders.graph import view_graph

            return view_graph(weights, load_fitted(adapter), VIEW_TOKENS, int8)

        name = f"{self.cache_folder}/{adapter}-{{}}-{_GRAPH_VERSION}.onnx"
        return built_graph(self.checkpoint, name, write, int8)

    def _embed_patches(
        self, patches: NDArray[np.uint8], positions: NDArray[np.intp], threads: int
    ) -> NDArray[np.float32]:
        """Embed one picture. In a batch, int8 ranges would depend on the other pictures."""
        inputs = {"patches": patches[None, positions], "positions": np.int64(positions[None])}
        return load_tower(self, "image", threads).run(None, inputs)[0][0]


SIGLIP = Siglip(
    "siglip",
    Checkpoint(
        "google/siglip-base-patch16-224",
        "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
        "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8",
        megabytes=815,
        other_files=("tokenizer.json",),
    ),
    padding_token=1,
    projection="siglip-wordnet",
    view_adapter="siglip-views",
)
SIGLIP2 = Siglip(
    "siglip2",
    Checkpoint(
        "google/siglip2-base-patch16-224",
        "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
        "612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b",
        megabytes=1535,
        other_files=("tokenizer.json",),
    ),
    padding_token=0,
    projection="siglip2-wordnet",
    view_adapter=None,
)


@cache
def load_tower(encoder: Siglip, tower: Tower, threads: int) -> "InferenceSession":
    return open_session(partial(encoder.graph_file, tower), threads)


@cache
def load_view_tower(encoder: Siglip, adapter: str, threads: int) -> "InferenceSession":
    return open_session(partial(encoder.view_graph_file, adapter), threads, can_saturate=False)


@cache
def _registers(file: Path) -> NDArray[np.int64]:
    return np.array(json.loads(file.read_text()))


@cache
def _tokenizer(encoder: Siglip) -> "CompiledTokenizer":
    from tokenizers import Tokenizer  # Only queries with words need it.

    def copy(target: Path) -> None:
        shutil.copyfile(encoder.checkpoint.file("tokenizer.json"), target)

    tokenizer = Tokenizer.from_file(
        str(cached_file(f"{encoder.cache_folder}/tokenizer.json", copy))
    )
    tokenizer.padding = None
    return tokenizer.compile()
