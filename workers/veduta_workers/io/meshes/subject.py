"""What a file shows: its geometry without floor, specks and print supports, in a credible unit."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from veduta_schemas.meshes import MILLIMETRES, LeftOut
from veduta_workers.geometry.clutter import far_specks, ground_plane
from veduta_workers.geometry.mesh import Mesh
from veduta_workers.geometry.shells import Mask, Shells, find_shells, submesh
from veduta_workers.geometry.supports import supports
from veduta_workers.io.meshes.scene import Scene
from veduta_workers.io.meshes.weld import merge_parts

_MIN_PRINT_MM = 10
_MAX_PLAIN_OBJECT_M = 4


@dataclass(frozen=True)
class Subject:
    mesh: Mesh
    shells: Shells
    everything: Mesh
    """With what was left out, which decides whether two files are duplicates."""
    left_out: tuple[LeftOut, ...] = ()


def subject_of_scene(scene: Scene, merged: Mesh) -> Subject:
    """`merged` is the scene's parts as one mesh."""
    subject = subject_of_mesh(merged, has_scenery=not scene.is_assembly)
    if scene.unsubtracted:
        everything = merge_parts([*scene.parts, *scene.unsubtracted])
        left_out: tuple[LeftOut, ...] = (*subject.left_out, "negative volumes")
        subject = replace(subject, everything=everything, left_out=left_out)
    if scene.may_be_millimetres and _usual_object_size(scene, subject) > _MAX_PLAIN_OBJECT_M:
        subject = replace(subject, mesh=replace(subject.mesh, unit=None))
    return subject


def subject_of_mesh(mesh: Mesh, *, has_scenery: bool) -> Subject:
    subject = Subject(mesh, find_shells(mesh), mesh)
    steps: dict[LeftOut, Callable[[Mesh, Shells], Mask | None]] = {}
    if has_scenery:
        steps |= {"specks": far_specks, "ground plane": ground_plane}
    if is_print_sized(subject):
        steps["supports"] = supports
    for name, find in steps.items():
        if (faces := find(subject.mesh, subject.shells)) is not None:
            rest = submesh(subject.mesh, ~faces)
            subject = Subject(rest, find_shells(rest), mesh, (*subject.left_out, name))
    return subject


def is_print_sized(subject: Subject) -> bool:
    """A model scaled to fit a unit cube, as datasets have them, was not laid out for printing."""
    return _longest_side(subject) * MILLIMETRES[subject.mesh.unit] >= _MIN_PRINT_MM


def _longest_side(subject: Subject) -> float:
    return float((subject.shells.high.max(axis=0) - subject.shells.low.min(axis=0)).max())


def _usual_object_size(scene: Scene, subject: Subject) -> float:
    """Return the median object's longest side: a room may be large, but its chairs are not."""
    graph, sizes = scene.graph, []
    for key, node in graph.nodes.items() if graph else ():
        if graph and (parts := [part for part in node.parts if len(part.faces)]):
            points = np.concatenate([part.vertices for part in parts])
            sizes.append(np.ptp(points @ graph.root_from_node[key][0, :3, :3].T, axis=0).max())
    return min(float(np.quantile(sizes, 0.5, method="lower")), _longest_side(subject))
