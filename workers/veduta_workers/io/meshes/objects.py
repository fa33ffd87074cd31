"""The objects within a file: those that its scene graph declares, or the bodies of a plate."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from veduta_schemas.errors import InputError
from veduta_schemas.limits import Limits
from veduta_workers.geometry.mesh import Mesh, Part
from veduta_workers.geometry.plates import plate_bodies, squared_up
from veduta_workers.geometry.shells import Y_UP, Z_UP, Shells, find_shells, submesh
from veduta_workers.io.meshes.scene import Scene, SceneGraph, flatten, instantiate, subgraph
from veduta_workers.io.meshes.subject import Subject, is_print_sized, subject_of_mesh
from veduta_workers.io.meshes.tokens import Floats
from veduta_workers.io.meshes.weld import merge_parts

MAX_SCENE_OBJECTS, MAX_ASSEMBLY_OBJECTS = 64, 128
"""Each distinct object costs as much to index as a file. With more, the file stays one model."""


@dataclass(frozen=True)
class MeshObject:
    name: str
    """May be empty, or the same as another's."""
    subject: Subject
    """At its size in the file, but on its own axes."""
    copies: int = 1


def find_objects(scene: Scene, subject: Subject, limits: Limits) -> list[MeshObject]:
    """Return nothing if the file is a single object, or has too many."""
    if scene.graph and sum(_instance_counts(scene.graph).values()) > 1:
        objects = _declared_objects(scene, scene.graph, subject, limits)
        if sum(one.copies for one in objects) > 1:
            return objects
        if not subject.left_out:
            return []
    return _bodies(subject, [Z_UP, Y_UP] if scene.graph and not scene.is_assembly else [Z_UP])


def _bodies(subject: Subject, up_axes: list[int]) -> list[MeshObject]:
    for up in up_axes if is_print_sized(subject) else ():
        bodies = [
            submesh(subject.mesh, of) for of in plate_bodies(subject.mesh, subject.shells, up)
        ]
        if bodies:
            turned = (_transformed(body, squared_up(body, up)) for body in bodies)
            return [MeshObject("", subject_of_mesh(body, has_scenery=False)) for body in turned]
    return []


def _instance_counts(graph: SceneGraph[Any]) -> dict[Any, int]:
    """Count the instances of each node that has faces of its own, in the order of the file."""
    return {
        key: len(graph.root_from_node[key])
        for parent in graph.nodes.values()
        for key, _ in parent.children
        if any(len(part.faces) for part in graph.nodes[key].parts)
    }


def _declared_objects(
    scene: Scene, graph: SceneGraph[Any], whole: Subject, limits: Limits
) -> list[MeshObject]:
    """Return each top-level group and each mesh; or, if those are too many, just the top level."""
    leaves, names = _instance_counts(graph), _names(graph)
    sizes: Counter[Any] = Counter()
    for key, node in reversed(list(graph.nodes.items())):
        sizes[key] = (key in leaves) + sum(sizes[c] * (at.size // 16) for c, at in node.children)
    total = max(sizes.values())
    root = next(key for key in reversed(list(graph.nodes)) if sizes[key] == total)
    top = [key for key in dict.fromkeys(key for key, _ in graph.nodes[root].children) if sizes[key]]
    groups = [(key, True) for key in top if sizes[key] > 1 and _is_branch(graph, key, sizes)]
    limit = MAX_ASSEMBLY_OBJECTS if scene.is_assembly else MAX_SCENE_OBJECTS
    for candidates in ([*groups, *((key, False) for key in leaves)], [(key, True) for key in top]):
        if len(candidates) > limit:
            continue
        variants = {one: _stretches(graph.root_from_node[one[0]]) for one in candidates}
        if sum(map(len, variants.values())) <= limit:
            break
    else:
        return []
    objects, open_points = [], KDTree(_open_points(whole.mesh, whole.shells))
    for (key, with_children), stretches in variants.items():
        parts = flatten(subgraph(graph, key, limits)) if with_children else graph.nodes[key].parts
        for stretch, placement, copies in stretches:
            with suppress(InputError):  # It has no area.
                if _stands_alone(parts, placement, whole, open_points):
                    mesh = merge_parts(
                        [instantiate(p, stretch[None]) for p in parts], whole.mesh.unit
                    )
                    objects.append(
                        MeshObject(names[key], subject_of_mesh(mesh, has_scenery=False), copies)
                    )
    return objects


def _is_branch(graph: SceneGraph[Any], key: Any, sizes: Counter[Any]) -> bool:
    """Return whether a node groups several objects, rather than repeating one."""
    while True:
        children = [child for child, _ in graph.nodes[key].children if sizes[child]]
        if len(children) != 1 or graph.nodes[key].parts:
            return bool(children)
        key = children[0]


def _names(graph: SceneGraph[Any]) -> dict[Any, str]:
    """A mesh takes the name of the node that shows it, which is the one that an outliner lists."""
    names = {key: node.name for key, node in graph.nodes.items()}
    for node in reversed(list(graph.nodes.values())):
        meshes = [key for key, _ in node.children if not graph.nodes[key].children]
        meshes = [key for key in meshes if graph.nodes[key].parts]
        if node.name and len(meshes) == 1:
            names[meshes[0]] = node.name
    return names


def _stretches(placements: Floats) -> list[tuple[Floats, Floats, int]]:
    """Group (instances, 4, 4) by what they do besides turning and moving, by polar decomposition.

    Return each group's scaling, shear and mirroring, one of its placements, and its size.
    """
    linear = placements[:, :3, :3]
    grams = linear.mT @ linear
    signs = np.sign(np.linalg.det(linear))
    traits = np.c_[(grams / np.abs(grams).max()).reshape(-1, 9).round(4) + 0.0, signs]
    found = []
    _, firsts, counts = np.unique(traits, axis=0, return_index=True, return_counts=True)
    for first, count in zip(firsts[: MAX_ASSEMBLY_OBJECTS + 1], counts, strict=False):
        squares, axes = np.linalg.eigh(grams[first])
        stretch = np.eye(4)
        if not np.allclose(squares, 1, atol=1e-4):
            stretch[:3, :3] = axes * np.sqrt(squares.clip(0)) @ axes.T
        stretch[0] *= signs[first] or 1
        found.append((stretch, placements[first], int(count)))
    return found


def _stands_alone(
    parts: Sequence[Part], placement: Floats, whole: Subject, open_points: KDTree
) -> bool:
    """Reject what was left out of the whole, and a patch that others complete to one surface."""
    mesh = merge_parts([instantiate(part, placement[None]) for part in parts])
    shells = find_shells(mesh)
    low, high = whole.shells.low.min(axis=0), whole.shells.high.max(axis=0)
    margin = 1e-6 * np.linalg.norm(high - low)
    outside = (shells.low < low - margin).any() or (shells.high > high + margin).any()
    if outside and "supports" not in whole.left_out:
        return False
    # Along a seam, the whole has no open edges if the patches welded, and else those of both.
    rim = _open_points(mesh, shells)
    own, of_whole = (
        tree.query_ball_point(rim, margin, return_length=True)
        for tree in (KDTree(rim), open_points)
    )
    return bool(2 * (own == of_whole).sum() >= len(rim))


def _open_points(mesh: Mesh, shells: Shells) -> Floats:
    return mesh.vertices[mesh.faces[shells.open_edges]]


def _transformed(mesh: Mesh, rotation: Floats) -> Mesh:
    parts = tuple(replace(part, vertices=part.vertices @ rotation.T) for part in mesh.parts)
    return replace(mesh, vertices=mesh.vertices @ rotation.T, parts=parts)
