"""A reader's output, and flattening a scene graph with instances into one frame."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from veduta_schemas.errors import InputError
from veduta_schemas.limits import Limits
from veduta_workers.geometry.mesh import Part
from veduta_workers.io.meshes.tokens import Floats

Key = TypeVar("Key", bound=Hashable)

IDENTITY = np.eye(4)

_MAX_PLACEMENTS = 2_000_000
_UNITS = {1e-6: "um", 0.001: "mm", 0.01: "cm", 0.0254: "in", 0.3048: "ft", 1.0: "m"}


class Node(NamedTuple, Generic[Key]):
    """A node's own parts are one object of the scene."""

    parts: Sequence[Part] = ()
    children: Sequence[tuple[Key, Floats]] = ()
    """Each with its parent-from-child, shape (4, 4) or (copies, 4, 4)."""
    name: str = ""


@dataclass(frozen=True)
class SceneGraph(Generic[Key]):
    nodes: Mapping[Key, Node[Key]]
    """Parents come before their children, and the root first."""
    root_from_node: Mapping[Key, Floats]
    """Shape (instances, 4, 4)."""


@dataclass(frozen=True)
class Scene:
    """Parts in one frame."""

    parts: Sequence[Part]
    unit: str | None = None
    truncation_sign: str | None = None
    """Why the file looks cut short. It is then accepted only if its surface is closed."""
    graph: SceneGraph[Any] | None = None
    is_assembly: bool = False
    """Whether each object is a part to be made, as in STEP and 3MF, and so never scenery."""
    may_be_millimetres: bool = False
    """Whether the unit is only the format's default, which exporters often disregard."""
    unsubtracted: Sequence[Part] = ()
    """Negative volumes that could not be subtracted."""


def read_graph(
    root: Key, read_node: Callable[[Key], Node[Key]], limits: Limits, metres: float | None = None
) -> Scene:
    """Return the scene under `root`. Each node is read once.

    `metres` is the size of the file's unit. One without a name, such as the decimetre, is
    converted to metres.
    """
    unit, scale = _named_unit(metres)
    graph = place_nodes(_reachable(root, read_node, limits), root, limits, scale)
    return Scene(flatten(graph), unit, graph=graph)


def place_nodes(
    nodes: Mapping[Key, Node[Key]], root: Key, limits: Limits, scale: float = 1
) -> SceneGraph[Key]:
    """Find where each node's instances lie. `nodes` holds just `root` and its descendants.

    Instances are counted before any is made, since a few nested ones can stand for billions.
    """
    edges = {key: [child for child, _ in node.children] for key, node in nodes.items()}
    try:
        parents_first = list(TopologicalSorter(edges).static_order())[::-1]
    except CycleError:
        raise InputError("has a part that contains itself") from None
    copies = dict.fromkeys(nodes, 0) | {root: 1}
    for key in parents_first:
        for child, matrices in nodes[key].children:
            copies[child] = min(copies[child] + copies[key] * (matrices.size // 16), 2**62)
    limits.check("max_faces", sum(copies[key] * _face_count(nodes[key]) for key in nodes))
    if sum(copies.values()) > _MAX_PLACEMENTS:
        raise InputError(f"places its parts more than {_MAX_PLACEMENTS:,} times")

    frames: dict[Key, list[Floats]] = {key: [] for key in nodes}
    frames[root] = [np.diag([scale, scale, scale, 1.0])[None]]
    root_from_node = {}
    for key in parents_first:
        root_from_node[key] = np.concatenate(frames.pop(key))
        for child, matrices in nodes[key].children:
            product = root_from_node[key][:, None] @ matrices.reshape(-1, 4, 4)
            frames[child].append(product.reshape(-1, 4, 4))
    return SceneGraph({key: nodes[key] for key in parents_first}, root_from_node)


def subgraph(graph: SceneGraph[Key], root: Key, limits: Limits) -> SceneGraph[Key]:
    """Return a node and its descendants, in the node's own frame."""
    return place_nodes(_reachable(root, graph.nodes.__getitem__, limits), root, limits)


def flatten(graph: SceneGraph[Key]) -> list[Part]:
    """Return every instance of every part, in the root's frame."""
    return [
        instantiate(part, graph.root_from_node[key])
        for key, node in graph.nodes.items()
        for part in node.parts
    ]


def compact(part: Part) -> Part:
    """Drop unused vertices if they outnumber the corners, as when parts share one vertex list."""
    if len(part.vertices) <= part.faces.size:
        return part
    used, faces = np.unique(part.faces, return_inverse=True)
    return replace(part, vertices=part.vertices[used], faces=faces.astype(np.int32).reshape(-1, 3))


def instantiate(part: Part, matrices: Floats) -> Part:
    """Return one part that holds a copy for each of the (copies, 4, 4) transforms."""
    part = compact(part)
    if len(matrices) == 1 and (matrices == IDENTITY).all():
        return part
    vertices = part.vertices @ matrices[:, :3, :3].mT + matrices[:, None, :3, 3]
    shifts = len(part.vertices) * np.arange(len(matrices), dtype=np.int32)
    colors = None if part.colors is None else np.tile(part.colors, (len(matrices), 1, 1))
    uv = None if part.uv is None else np.tile(part.uv, (len(matrices), 1, 1))
    faces = (part.faces + shifts[:, None, None]).reshape(-1, 3)
    return Part(vertices.reshape(-1, 3), faces, part.material, colors, uv)


def _named_unit(metres: float | None) -> tuple[str | None, float]:
    """Return a unit's name, and the factor that converts the file's numbers to it."""
    if metres is None or not 0 < metres < math.inf:
        return None, 1
    names = (name for size, name in _UNITS.items() if math.isclose(size, metres, rel_tol=1e-4))
    return next(((name, 1.0) for name in names), ("m", metres))


def _face_count(node: Node[Key]) -> int:
    return sum(len(part.faces) for part in node.parts)


def _reachable(
    root: Key, read_node: Callable[[Key], Node[Key]], limits: Limits
) -> dict[Key, Node[Key]]:
    nodes: dict[Key, Node[Key]] = {}
    waiting, faces = [root], 0
    while waiting:
        if (key := waiting.pop()) not in nodes:
            node = nodes[key] = read_node(key)
            limits.check("max_faces", faces := faces + _face_count(node))
            waiting += [child for child, _ in node.children]
    return nodes
