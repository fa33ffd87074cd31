"""A reader's output, and flattening a scene graph with instances into one frame."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import TypeVar

import numpy as np

from veduta_schemas.errors import InputError
from veduta_schemas.limits import Limits
from veduta_workers.geometry.mesh import Part
from veduta_workers.io.meshes.tokens import Floats

Key = TypeVar("Key", bound=Hashable)
Node = tuple[Sequence[Part], Sequence[tuple[Key, Floats]]]
"""A node's own parts, and each child with its parent-from-child (4, 4) or (copies, 4, 4)."""

IDENTITY = np.eye(4)

_MAX_PLACEMENTS = 2_000_000
_UNITS = {1e-6: "um", 0.001: "mm", 0.01: "cm", 0.0254: "in", 0.3048: "ft", 1.0: "m"}


@dataclass(frozen=True)
class Scene:
    """Parts in one frame."""

    parts: Sequence[Part]
    unit: str | None = None
    truncation_sign: str | None = None
    """Why the file looks cut short. It is then accepted only if its surface is closed."""


def in_unit(scene: Scene, metres: float) -> Scene:
    """Name a scene's unit. One that has no name, such as the decimetre, is converted to metres."""
    for size, name in _UNITS.items():
        if math.isclose(size, metres, rel_tol=1e-4):
            return replace(scene, unit=name)
    if not 0 < metres < math.inf:
        return scene
    parts = [replace(part, vertices=part.vertices * metres) for part in scene.parts]
    return replace(scene, parts=parts, unit="m")


def flatten_graph(root: Key, read_node: Callable[[Key], Node[Key]], limits: Limits) -> list[Part]:
    """Return the parts of `root` and its descendants, in its frame. Each node is read once.

    Copies are counted before any is made, since a few nested instances can stand for billions.
    """
    nodes = _reachable(root, read_node, limits)
    graph = {key: [child for child, _ in children] for key, (_, children) in nodes.items()}
    try:
        parents_first = list(TopologicalSorter(graph).static_order())[::-1]
    except CycleError:
        raise InputError("has a part that contains itself") from None
    copies = dict.fromkeys(nodes, 0) | {root: 1}
    for key in parents_first:
        for child, matrices in nodes[key][1]:
            copies[child] = min(copies[child] + copies[key] * (matrices.size // 16), 2**62)
    limits.check("max_faces", sum(copies[key] * _face_count(nodes[key][0]) for key in nodes))
    if sum(copies.values()) > _MAX_PLACEMENTS:
        raise InputError(f"places its parts more than {_MAX_PLACEMENTS:,} times")

    frames: dict[Key, list[Floats]] = {key: [] for key in nodes} | {root: [IDENTITY[None]]}
    placed = []
    for key in parents_first:
        parts, children = nodes[key]
        root_from_node = np.concatenate(frames.pop(key))
        placed += [_instantiate(part, root_from_node) for part in parts]
        for child, matrices in children:
            product = root_from_node[:, None] @ matrices.reshape(-1, 4, 4)
            frames[child].append(product.reshape(-1, 4, 4))
    return placed


def _face_count(parts: Sequence[Part]) -> int:
    return sum(len(part.faces) for part in parts)


def _reachable(
    root: Key, read_node: Callable[[Key], Node[Key]], limits: Limits
) -> dict[Key, Node[Key]]:
    nodes: dict[Key, Node[Key]] = {}
    waiting, faces = [root], 0
    while waiting:
        if (key := waiting.pop()) not in nodes:
            parts, children = nodes[key] = read_node(key)
            limits.check("max_faces", faces := faces + _face_count(parts))
            waiting += [child for child, _ in children]
    return nodes


def compact(part: Part) -> Part:
    """Drop unused vertices if they outnumber the corners, as when parts share one vertex list."""
    if len(part.vertices) <= part.faces.size:
        return part
    used, faces = np.unique(part.faces, return_inverse=True)
    return replace(part, vertices=part.vertices[used], faces=faces.astype(np.int32).reshape(-1, 3))


def _instantiate(part: Part, matrices: Floats) -> Part:
    part = compact(part)
    if len(matrices) == 1 and (matrices == IDENTITY).all():
        return part
    vertices = part.vertices @ matrices[:, :3, :3].mT + matrices[:, None, :3, 3]
    shifts = len(part.vertices) * np.arange(len(matrices), dtype=np.int32)
    colors = None if part.colors is None else np.tile(part.colors, (len(matrices), 1, 1))
    uv = None if part.uv is None else np.tile(part.uv, (len(matrices), 1, 1))
    faces = (part.faces + shifts[:, None, None]).reshape(-1, 3)
    return Part(vertices.reshape(-1, 3), faces, part.material, colors, uv)
