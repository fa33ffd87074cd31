"""COLLADA (DAE), through pycollada, with its units, morphs and skins applied."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any
from urllib.parse import unquote

import numpy as np
from collada import controller, material, scene

from veduta_workers.geometry.mesh import Material
from veduta_workers.io.meshes.dae_document import (
    MORPH_OF_SKIN,
    metres_per_unit,
    numbers,
    open_document,
)
from veduta_workers.io.meshes.polygons import (
    Coloring,
    check_indices,
    polygon_parts,
    triangulate_polygon,
)
from veduta_workers.io.meshes.rows import as_integers
from veduta_workers.io.meshes.scene import IDENTITY, Node, Scene, read_graph
from veduta_workers.io.meshes.skinning import skin
from veduta_workers.io.meshes.source import Source, candidate_paths
from veduta_workers.io.meshes.tokens import Floats, Ints
from veduta_workers.io.meshes.xml_parser import parse_xml

Key = tuple[Any, tuple[tuple[str, Any], ...]]
"""A pycollada object, with the materials that its instance binds to symbols."""


def read(source: Source) -> Scene:
    reader = _Reader(source)
    root: Key = reader.document, ()
    return read_graph(root, reader.node, source.limits, reader.metres)


def side_names(data: bytes, materials: bool) -> list[str]:
    paths = parse_xml(data).iterfind(".//{*}image/{*}init_from") if materials else ()
    return [name for path in paths for name in candidate_paths(unquote(path.text or "").strip())]


class _Reader:
    """Gives every length in the unit of the document's root."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.document = open_document(source)
        self.metres = metres_per_unit(self.document.xmlnode.getroot())
        self.scene: Any = self.document.scene or next(iter(self.document.scenes), None)

    def node(self, key: Key) -> Node[Key]:
        item, bindings = key
        if item is self.document:
            if self.scene is None:
                return Node((), [((geometry, ()), IDENTITY) for geometry in item.geometries])
            return Node((), [*self._links(self.scene.nodes), *self._skins()])
        if isinstance(item, scene.Node):
            return Node((), list(self._links(item.children)), item.name or "")
        if isinstance(item, controller.Skin):
            return self._object(item.geometry, self._skinned(item), dict(bindings))
        if isinstance(item, controller.Morph):
            return self._object(item.source_geometry, self._morphed(item), dict(bindings))
        return self._object(item, self._positions(item), dict(bindings))

    def _links(self, children: list[Any]) -> Iterator[tuple[Key, Floats]]:
        for child in children:
            if isinstance(child, scene.Node):
                node = getattr(child, "node", child)
                yield (node, ()), self._in_root_unit(node.matrix, node)
            elif isinstance(child, scene.GeometryNode):
                yield _bound(child.geometry, child), IDENTITY
            elif isinstance(getattr(child, "controller", None), controller.Morph):
                yield _bound(child.controller, child), IDENTITY

    def _scale(self, item: Any) -> float:
        return metres_per_unit(item.xmlnode) / self.metres

    def _in_root_unit(self, matrices: Floats, owner: Any) -> Floats:
        converted = np.array(matrices, float)
        converted[..., :3, 3] *= self._scale(owner)
        return converted

    @cached_property
    def _scene_from_node(self) -> dict[Any, Floats]:
        """Where each node of the scene first appears."""
        found: dict[Any, Floats] = {}
        waiting = list(self._links(self.scene.nodes))[::-1]
        while waiting:
            (node, _), matrix = waiting.pop()
            if isinstance(node, scene.Node) and node not in found:
                found[node] = matrix
                waiting += [(key, matrix @ link) for key, link in self._links(node.children)][::-1]
        return found

    def _skins(self) -> Iterator[tuple[Key, Floats]]:
        """A skin is placed by its joints, whichever node it is in."""
        for node in self._scene_from_node if self.document.controllers else ():
            for child in node.children:
                if isinstance(getattr(child, "controller", None), controller.Skin):
                    yield _bound(child.controller, child), IDENTITY

    def _positions(self, geometry: Any) -> Floats:
        inputs = geometry.sourceById[geometry.xmlnode.find(".//{*}vertices").get("id")]
        values = numbers(inputs["POSITION"].xmlnode.find("{*}float_array"))
        return values.reshape(inputs["POSITION"].data.shape) * self._scale(geometry)

    def _morphed(self, morph: Any) -> Floats:
        base = self._positions(morph.source_geometry)
        relative = morph.xmlnode.find("{*}morph").get("method") == "RELATIVE"
        return base + sum(
            float(weight) * (self._positions(target) - (0 if relative else base))
            for target, weight in morph.target_list
            if weight
        )

    def _skinned(self, rig: Any) -> Floats:
        morph = self.document.controllers.get(rig.skin_node.get(MORPH_OF_SKIN))
        vertices = self._positions(rig.geometry) if morph is None else self._morphed(morph)
        bind_from_shape = self._in_root_unit(rig.bind_shape_matrix, rig)
        poses = {
            node.xmlnode.get(attribute): matrix
            for attribute in ("name", "id", "sid")
            for node, matrix in self._scene_from_node.items()
        }
        matrices = [
            poses[name] @ self._in_root_unit(rig.joint_matrices[name], rig)
            if name in poses
            else IDENTITY
            for name in rig.weight_joints.data.ravel()
        ]
        return skin(
            vertices @ bind_from_shape[:3, :3].T + bind_from_shape[:3, 3],
            np.array([*matrices, IDENTITY]),  # The joint -1 stands for the bind shape.
            np.repeat(np.arange(len(rig.vcounts)), rig.vcounts),
            np.concatenate(rig.joint_index),
            rig.weights.data.ravel()[np.concatenate(rig.weight_index)],
        )

    def _object(self, geometry: Any, vertices: Floats, bindings: dict[str, Any]) -> Node[Key]:
        parts = []
        for primitive in geometry.primitives:
            column = primitive.sources["VERTEX"][0][0]
            corners, sizes = _polygons(primitive, vertices, column)
            coloring = None
            if self.source.materials:
                colors, uv = (_attribute(primitive, n, corners) for n in ("COLOR", "TEXCOORD"))
                coloring = Coloring(colors, uv, [self._material(bindings.get(primitive.material))])
            limits = self.source.limits
            parts += polygon_parts(vertices, corners[:, column], sizes, limits, coloring)
        return Node(parts, (), geometry.name)

    def _material(self, bound: Any) -> Material | None:
        diffuse = bound and bound.effect.diffuse
        if isinstance(diffuse, material.Map):
            path = unquote(diffuse.sampler.surface.image.path or "").strip()
            return Material(texture=self.source.texture_file(path))
        if isinstance(diffuse, tuple):
            red, green, blue = np.nan_to_num(diffuse[:3]).clip(0, 1)
            return Material((red, green, blue))
        return None


def _bound(item: Any, instance: Any) -> Key:
    return item, tuple((binding.symbol, binding.target) for binding in instance.materials)


def _attribute(primitive: Any, semantic: str, corners: Ints) -> Floats | None:
    for column, *_, values in primitive.sources.get(semantic, ()):
        if len(values) and (semantic != "COLOR" or values.data.shape[1] >= 3):
            return values.data[:, :3].take(corners[:, column], 0, mode="clip")
    return None


def _polygons(primitive: Any, vertices: Floats, column: int) -> tuple[Ints, Ints]:
    """Return (corners, inputs) indices and each polygon's size.

    pycollada skips polygons with holes, which SketchUp writes, so they are triangulated here.
    """
    pieces = [primitive.index.reshape(-1, primitive.nindices)]
    sizes = getattr(primitive, "vcounts", np.full(len(pieces[0]) // 3, 3))
    for polygon in primitive.xmlnode.iterchildren("{*}ph"):
        rings = [as_integers(numbers(ring)).reshape(-1, primitive.nindices) for ring in polygon]
        joined, ends = np.concatenate(rings), np.cumsum([len(ring) for ring in rings]).tolist()
        check_indices(joined[:, column], len(vertices))
        pieces.append(joined[triangulate_polygon(vertices[joined[:, column]], ends).ravel()])
    added = np.full(sum(map(len, pieces[1:])) // 3, 3)
    return np.concatenate(pieces), np.concatenate([sizes, added])
