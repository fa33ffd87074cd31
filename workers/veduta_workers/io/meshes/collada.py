"""COLLADA (DAE): its scene's meshes as they were modelled, in double precision."""

import math
from functools import cache
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from veduta_schemas.errors import InputError
from veduta_workers.geometry.mesh import Material, Part
from veduta_workers.io.meshes.polygons import (
    Coloring,
    check_indices,
    polygon_parts,
    strip_triangles,
    triangulate_polygon,
)
from veduta_workers.io.meshes.rows import as_integers, read_rows
from veduta_workers.io.meshes.scene import IDENTITY, Node, Scene, flatten_graph
from veduta_workers.io.meshes.source import Source, candidate_paths
from veduta_workers.io.meshes.tokens import Floats, Ints
from veduta_workers.io.meshes.xml_parser import Element, local_name, parse_xml

_UNITS = {1e-6: "um", 0.001: "mm", 0.01: "cm", 0.0254: "in", 0.3048: "ft", 1.0: "m"}
_SURFACES = ("triangles", "polylist", "polygons", "tristrips", "trifans")

Bindings = tuple[tuple[str, str], ...]
Key = tuple[Element, Bindings]
"""A node or a geometry, with the materials that an instance binds to the geometry's symbols."""


def read(source: Source) -> Scene:
    root = parse_xml(source.data)
    if local_name(root) != "COLLADA":
        raise InputError("is XML, but not COLLADA")
    stated = root.find("{*}asset/{*}unit[@meter]")
    metres = 1.0 if stated is None else float(stated.get("meter").replace(",", "."))
    units = (name for size, name in _UNITS.items() if math.isclose(size, metres, rel_tol=1e-4))
    top: Key = root, ()
    return Scene(flatten_graph(top, _Reader(source, root).node, source.limits), next(units, None))


def side_names(data: bytes, materials: bool) -> list[str]:
    images = parse_xml(data).iter("{*}image") if materials else ()
    return [name for image in images for name in candidate_paths(_image_file(image))]


def _image_file(image: Element) -> str:
    return unquote(
        image.findtext("{*}init_from/{*}ref") or image.findtext("{*}init_from", "")
    ).strip()


def _numbers(element: Element | None) -> Floats:
    return read_rows(b"" if element is None else (element.text or "").encode()).flat


def _parent_from_node(node: Element) -> Floats:
    matrix = IDENTITY
    for move in node.iterchildren("{*}matrix", "{*}translate", "{*}rotate", "{*}scale"):
        kind, values, step = local_name(move), _numbers(move), IDENTITY.copy()
        if kind == "matrix":
            step = values.reshape(4, 4)
        elif kind == "translate":
            step[:3, 3] = values.reshape(3)
        elif kind == "scale":
            step[:3, :3] = np.diag(values.reshape(3))
        elif values[:3].any():
            cross = np.cross(np.eye(3), values[:3] / np.linalg.norm(values[:3]))
            angle = np.radians(values[3])
            step[:3, :3] += np.sin(angle) * cross + (1 - np.cos(angle)) * cross @ cross
        matrix = matrix @ step
    return matrix


class _Reader:
    def __init__(self, source: Source, root: Element) -> None:
        self.source = source
        self.ids: dict[tuple[str, str], Element] = {}
        for element in root.iterfind(".//*[@id]"):
            self.ids.setdefault((local_name(element), element.get("id")), element)
        self.table = cache(self._table)
        self.material = cache(self._material)

    def named(self, url: str, *kinds: str) -> Element:
        """Exporters give one id to things of different kinds."""
        name = url.removeprefix("#")
        for key in ((kind, spelling) for kind in kinds for spelling in (name, unquote(name))):
            if key in self.ids:
                return self.ids[key]
        raise InputError(f"refers to the {kinds[0]} {url[:100]!r}, which is not in the file")

    def node(self, key: Key) -> Node[Key]:
        element, bindings = key
        kind = local_name(element)
        if kind == "COLLADA":
            return [], [((top, ()), IDENTITY) for top in self._tops(element)]
        if kind == "geometry":
            surfaces = (
                item for item in element.iterfind("{*}mesh/*") if local_name(item) in _SURFACES
            )
            return [part for item in surfaces for part in self._parts(item, dict(bindings))], []
        if kind == "controller":
            base = element.find("{*}*[@source]")
            shape = base.find("{*}bind_shape_matrix")
            matrix = IDENTITY if shape is None else _numbers(shape).reshape(4, 4)
            return [], [
                ((self.named(base.get("source"), "geometry", "controller"), bindings), matrix)
            ]
        kinds = "node", "instance_node", "instance_geometry", "instance_controller"
        return [], [self._child(child) for child in element if local_name(child) in kinds]

    def _tops(self, root: Element) -> list[Element]:
        chosen = root.find("{*}scene/{*}instance_visual_scene")
        if chosen is not None:
            return [self.named(chosen.get("url"), "visual_scene")]
        return root.findall(".//{*}visual_scene")[:1] or root.findall(".//{*}geometry")

    def _child(self, child: Element) -> tuple[Key, Floats]:
        kind = local_name(child).removeprefix("instance_")
        target = self.named(child.get("url"), kind) if kind != local_name(child) else child
        if kind == "node":
            return (target, ()), _parent_from_node(target)
        bound = child.iter("{*}instance_material") if self.source.materials else ()
        return (target, tuple((item.get("symbol"), item.get("target")) for item in bound)), IDENTITY

    def _table(self, url: str, width: int) -> Floats:
        """Return the first `width` numbers of each entry in a source."""
        source = self.named(url, "source")
        values, accessor = _numbers(source.find("{*}float_array")), source.find(".//{*}accessor")
        layout = {} if accessor is None else accessor.attrib
        stride, values = int(layout.get("stride", width)), values[int(layout.get("offset", 0)) :]
        if stride < width:
            raise InputError(f"has a source with fewer than {width} numbers to an entry")
        return values[: len(values) // stride * stride].reshape(-1, stride)[:, :width]

    def _parts(self, surface: Element, bindings: dict[str, str]) -> list[Part]:
        inputs: dict[str, tuple[str, int]] = {}
        for stated in surface.iterfind("{*}input"):
            uses = [stated]
            if stated.get("semantic") == "VERTEX":
                uses = surface.getparent().findall("{*}vertices/{*}input")
            for use in uses:
                inputs.setdefault(
                    use.get("semantic"), (use.get("source"), int(stated.get("offset", 0)))
                )
        if surface.find(".//{*}p") is None:
            return []
        width = 1 + max(int(stated.get("offset", 0)) for stated in surface.iterfind("{*}input"))
        url, column = inputs["POSITION"]
        self.source.limits.check("max_faces", int(surface.get("count", 0)))
        vertices = self.table(url, 3)
        corners, sizes = _polygons(surface, width, vertices, column)
        coloring = None
        if self.source.materials:
            colors, uv = (
                self.table(inputs[name][0], size).take(corners[:, inputs[name][1]], 0, mode="clip")
                if name in inputs
                else None
                for name, size in (("COLOR", 3), ("TEXCOORD", 2))
            )
            symbol = surface.get("material", "")
            coloring = Coloring(colors, uv, [self.material(bindings.get(symbol, symbol))])
        return polygon_parts(vertices, corners[:, column], sizes, self.source.limits, coloring)

    def _material(self, url: str) -> Material | None:
        try:
            use = self.named(url, "material").find("{*}instance_effect")
            effect = self.named(use.get("url"), "effect")
        except InputError:
            return None
        if (texture := effect.find(".//{*}diffuse/{*}texture")) is not None:
            return Material(texture=self._texture(effect, texture.get("texture")))
        color = np.nan_to_num(_numbers(effect.find(".//{*}diffuse/{*}color"))).clip(0, 1)
        return Material((color[0], color[1], color[2])) if len(color) >= 3 else None

    def _texture(self, effect: Element, name: str) -> NDArray[np.uint8] | None:
        """Follow a sampler to its surface, and that to its image."""
        steps = {step.get("sid"): step for step in effect.iter("{*}newparam")}
        while (step := steps.pop(name, None)) is not None:
            for link in step.iter("{*}source", "{*}init_from", "{*}instance_image"):
                name = link.get("url", link.text or "").strip().removeprefix("#")
        image = self.ids.get(("image", name))
        return None if image is None else self.source.texture_file(_image_file(image))


def _polygons(surface: Element, width: int, vertices: Floats, column: int) -> tuple[Ints, Ints]:
    """Return (corners, width) indices, of which `column` is of `vertices`, and polygons' sizes."""

    def lists(element: Element) -> list[Ints]:
        found = element.iterchildren("{*}p", "{*}h")
        return [as_integers(_numbers(item)).reshape(-1, width) for item in found]

    kind, pieces = local_name(surface), lists(surface)
    if kind in ("tristrips", "trifans"):
        fan = kind == "trifans"
        pieces = [
            piece[strip_triangles(np.arange(len(piece)), fan=fan).ravel()] for piece in pieces
        ]
    sizes = [len(piece) for piece in pieces]
    for rings in map(lists, surface.iterchildren("{*}ph")):
        joined = np.concatenate(rings)
        check_indices(joined[:, column], len(vertices))
        ends = np.cumsum([len(ring) for ring in rings]).tolist()
        pieces.append(joined[triangulate_polygon(vertices[joined[:, column]], ends).ravel()])
        sizes += [3] * (len(pieces[-1]) // 3)
    corners = pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
    if kind == "polylist":
        return corners, as_integers(_numbers(surface.find("{*}vcount")))
    return corners, np.array(sizes, int) if kind == "polygons" else np.full(len(corners) // 3, 3)
