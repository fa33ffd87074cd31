"""Fit the adapter with which SigLIP embeds a rendered view from few tokens, by self-distillation.

The teacher is the unchanged encoder on the whole view. The student has the same frozen weights and
sees `VIEW_TOKENS` patches. ROOT is `/` with Debian's package sweethome3d-furniture installed, or a
folder into which it was unpacked. No benchmark's data takes part. It needs PyTorch.
"""

import argparse
import json
import posixpath
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import save_file
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import functional

from tools.fit_projection import furniture_files
from veduta_workers.encoders.graph import HEADS, LAYERS, WIDTH
from veduta_workers.encoders.patches import PATCH, object_patches
from veduta_workers.encoders.projection import Projection, data_file, load_projection
from veduta_workers.encoders.registry import DEFAULT_ENCODER, find_encoder
from veduta_workers.encoders.siglip import VIEW_TOKENS, Siglip
from veduta_workers.geometry.axes import find_axes
from veduta_workers.geometry.normalise import normalise
from veduta_workers.io.meshes.load import load_mesh, side_file_names
from veduta_workers.meshes.appearance.orientation import FRONT_VIEW, candidate_orientations
from veduta_workers.rendering.renderer import Renderer

VIEWS_PER_MODEL, COLOURED_SHARE, UPRIGHT_SHARE = 3, 1 / 6, 0.4
EPOCHS, BATCH, WARM_UP_STEPS = 2, 8, 5
REGISTERS = 6
UPRIGHT_LOSS_WEIGHT = 0.05
SHIFT_RATES = {
    "layer_norm1": 5e-4,
    "self_attn.q_proj": 3e-3,
    "self_attn.k_proj": 3e-3,
    "self_attn.v_proj": 3e-3,
    "self_attn.out_proj": 5e-4,
    "layer_norm2": 5e-4,
    "mlp.fc1": 3e-3,
    "mlp.fc2": 5e-4,
}
"""The modules of a layer whose outputs are scaled and shifted, with each shift's learning rate."""
SCALE_RATE = 2e-3


def training_views(
    folder: Path, sides: tuple[int, int], rng: np.random.Generator
) -> Iterator[list[NDArray[np.uint8]]]:
    """Yield views in both sizes, of each model in random orientations and sometimes in colour."""
    for library, name in furniture_files(folder):
        data, own_folder = library.read(name), posixpath.dirname(name)
        held = {posixpath.relpath(path, own_folder): path for path in library.namelist()}
        wanted = held.keys() & side_file_names(data, name, materials=True)
        side_files = {path: library.read(held[path]) for path in wanted}
        mesh = load_mesh(data, name, side_files=side_files, materials=True)
        shape = normalise(mesh)
        orientations = candidate_orientations(find_axes(shape))
        for _ in range(VIEWS_PER_MODEL):
            upright = orientations[:, 1, 1].argmax()
            chosen = upright if rng.random() < UPRIGHT_SHARE else rng.integers(6)
            azimuth = rng.choice([0, 0, 90, 180, 270]) + rng.normal(0, 10)
            rotation = Rotation.from_euler("y", azimuth, degrees=True).as_matrix()
            renderer = Renderer(shape, mesh.parts if rng.random() < COLOURED_SHARE else ())
            cam_from_model = FRONT_VIEW @ rotation @ orientations[chosen]
            yield [renderer.on_white(cam_from_model[None], side)[0] for side in sides]


class Student:
    """The image tower with an adapter. `graph.view_graph` computes the same on ONNX Runtime."""

    def __init__(self, encoder: Siglip) -> None:
        with safe_open(encoder.checkpoint.weights(), "pt") as file:
            names = [name for name in file.keys() if name.startswith("vision_model.")]  # noqa: SIM118
            self.weights = {name.partition(".")[2]: file.get_tensor(name) for name in names}
        positions = np.array([json.loads(encoder.registers_file.read_text())[:REGISTERS]])
        self.adapter = {
            "patch_filter": torch.zeros(PATCH**2, PATCH**2),
            "register_logits": torch.full((LAYERS, HEADS, REGISTERS), 0.7),
        }
        blank = np.full((1, REGISTERS, WIDTH), 255, np.uint8)
        self.adapter["registers"] = self.tokens(blank, positions)[0]
        self.rates = {"patch_filter": 3e-4, "register_logits": 3e-2, "registers": 1e-2}
        for layer in range(LAYERS):
            for module, rate in SHIFT_RATES.items():
                name = f"encoder.layers.{layer}.{module}"
                for part, own_rate in (("scale", SCALE_RATE), ("shift", rate)):
                    self.adapter[f"{name}.{part}"] = torch.zeros_like(self.pair(name)[1])
                    self.rates[f"{name}.{part}"] = own_rate

    def pair(self, name: str) -> tuple[Tensor, Tensor]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def tokens(self, patches: NDArray[np.uint8], positions: NDArray[np.int64]) -> Tensor:
        pixels = torch.from_numpy(patches).unflatten(2, (-1, 3)).mT / 127.5 - 1
        pixels = pixels + (pixels - 1) @ self.adapter["patch_filter"]
        kernel, bias = self.pair("embeddings.patch_embedding")
        table = self.weights["embeddings.position_embedding.weight"]
        return functional.linear(pixels.flatten(2), kernel.flatten(1), bias) + table[positions]

    def norm(self, x: Tensor, name: str) -> Tensor:
        return functional.layer_norm(x, (WIDTH,), *self.pair(name), eps=1e-6)

    def linear(self, x: Tensor, name: str) -> Tensor:
        return functional.linear(x, *self.pair(name))

    def adapted(self, x: Tensor, name: str) -> Tensor:
        output = (self.norm if "layer_norm" in name else self.linear)(x, name)
        return torch.addcmul(
            self.adapter[f"{name}.shift"], output, 1 + self.adapter[f"{name}.scale"]
        )

    def layer(self, x: Tensor, index: int) -> Tensor:
        name = f"encoder.layers.{index}"
        normed = self.adapted(x, f"{name}.layer_norm1")
        query, key, value = (
            self.adapted(normed, f"{name}.self_attn.{part}_proj")
            .unflatten(2, (HEADS, -1))
            .transpose(1, 2)
            for part in "qkv"
        )
        bias = functional.pad(self.adapter["register_logits"][index], (0, x.shape[1] - REGISTERS))
        attention = (query @ key.mT / (WIDTH / HEADS) ** 0.5 + bias[:, None]).softmax(-1)
        mixed = (attention @ value).transpose(1, 2).flatten(2)
        x = x + self.adapted(mixed, f"{name}.self_attn.out_proj")
        hidden = self.adapted(self.adapted(x, f"{name}.layer_norm2"), f"{name}.mlp.fc1")
        return x + self.adapted(functional.gelu(hidden, approximate="tanh"), f"{name}.mlp.fc2")

    def pool(self, x: Tensor) -> Tensor:
        """Attention pooling, whose one query is a constant."""
        to_query, to_key, to_value = self.weights["head.attention.in_proj_weight"].chunk(3)
        query_bias, _, value_bias = self.weights["head.attention.in_proj_bias"].chunk(3)
        query = (to_query @ self.weights["head.probe"].ravel() + query_bias).reshape(HEADS, -1)
        to_logit = torch.einsum("hd,hdw->wh", query, to_key.unflatten(0, (HEADS, -1)))
        means = (x @ to_logit / (WIDTH / HEADS) ** 0.5).softmax(1).mT @ x
        values = torch.einsum("bhw,hdw->bhd", means, to_value.unflatten(0, (HEADS, -1)))
        return self.linear(values.flatten(1) + value_bias, "head.attention.out_proj")

    def __call__(self, patches: NDArray[np.uint8], positions: NDArray[np.int64]) -> Tensor:
        x = self.tokens(patches, positions)
        x = torch.cat([self.adapter["registers"].expand(len(x), -1, -1), x], dim=1)
        for index in range(LAYERS):
            x = self.layer(x, index)
        x = self.pool(self.norm(x, "post_layernorm"))
        hidden = self.linear(self.norm(x, "head.layernorm"), "head.mlp.fc1")
        x = x + self.linear(functional.gelu(hidden, approximate="tanh"), "head.mlp.fc2")
        return functional.normalize(x, dim=1)


def distil(
    student: Student,
    views: Sequence[NDArray[np.uint8]],
    targets: NDArray[np.float32],
    projection: Projection,
    rng: np.random.Generator,
) -> Iterator[float]:
    """Match the teacher's embeddings, their centred projections and their uprightness.

    Yields the loss of each step.
    """
    cut = [object_patches(view, VIEW_TOKENS) for view in views]
    patches, positions = (np.stack(arrays) for arrays in zip(*cut, strict=True))
    teacher, basis, upright = map(torch.tensor, (targets, projection.basis, projection.upright))
    centre = teacher.mean(dim=0)
    optimiser = torch.optim.Adam(
        [
            {"params": a.requires_grad_(), "lr": student.rates[n]}
            for n, a in student.adapter.items()
        ],
        betas=(0.9, 0.98),
    )
    order = np.concatenate([rng.permutation(len(views)) for _ in range(EPOCHS)])
    batches = np.array_split(order, len(order) // BATCH)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / WARM_UP_STEPS, 1) * (1 - step / len(batches))
    )
    for batch in batches:
        ours, theirs = student(patches[batch], positions[batch]) - centre, teacher[batch] - centre
        loss = (
            (ours - theirs).square().sum(dim=1)
            + (1 - functional.cosine_similarity(ours @ basis, theirs @ basis))
            + UPRIGHT_LOSS_WEIGHT * ((ours - theirs) @ upright).square()
        ).mean()
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(student.adapter.values(), 1.0)
        optimiser.step()
        schedule.step()
        yield loss.item()


def save(student: Student, target: Path) -> None:
    save_file({name: a.detach().half().numpy() for name, a in student.adapter.items()}, target)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("encoder", nargs="?", default=DEFAULT_ENCODER)
    given = parser.parse_args()
    chosen, random = find_encoder(given.encoder), np.random.default_rng(0)
    if not (isinstance(chosen, Siglip) and chosen.view_adapter and chosen.projection):
        parser.error(f"{chosen.name} is not a SigLIP encoder with a projection and `view_adapter`")
    furniture = given.root / "usr" / "share" / "sweethome3d" / "furniture"
    both_sides = chosen.side, chosen.view_side(chosen.view_adapter)
    whole, small = zip(*training_views(furniture, both_sides, random), strict=True)
    embeddings, fitted = chosen.embed_views(whole), Student(chosen)
    losses = list(distil(fitted, small, embeddings, load_projection(chosen.projection), random))
    save(fitted, data_file(chosen.view_adapter))
    print(f"Wrote {data_file(chosen.view_adapter)}; the last loss was {np.mean(losses[-50:]):.3f}")
