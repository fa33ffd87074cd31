"""3MF, with components, parts in other files of the package, colours and textures."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from veduta_schemas.errors import InputError
from veduta_workers.geometry.mesh import Material, Part
from veduta_workers.io.meshes.polygons import Coloring, triangle_parts
from veduta_workers.io.meshes.rows import as_integers
from veduta_workers.io.meshes.scene import IDENTITY, Node, Scene, flatten_graph
from veduta_workers.io.meshes.source import Source
from veduta_workers.io.meshes.threemf_package import Package, member_key
from veduta_workers.io.meshes.tokens import Floats
from veduta_workers.io.meshes.xml_parser import Element, local_name, parse_xml

_UNITS = {
    "micron": "um",
    "millimeter": "mm",
    "centimeter": "cm",
    "meter": "m",
    "inch": "in",
    "foot": "ft",
}
_SUPPORT_TYPES = ("support", "solidsupport", "other")
"""Slicers save their supports and modifiers as objects of these types."""
_PRUSA_SETTINGS = "Metadata/Slic3r_PE_model.config"

Key = tuple[str, str | None]
"""A model file, and one of its objects or None for its build."""


def read(source: Source) -> Scene:
    reader = _Reader(source)
    main = reader.package.main_model()
    build: Key = main, None
    parts = flatten_graph(build, reader.node, source.limits)
    return Scene(parts, _UNITS.get(reader.model(main).root.get("unit", "millimeter")))


def _link(path: str, element: Element) -> tuple[Key, Floats]:
    """Return the object that an item or a component names, and where it goes."""
    elsewhere = [value for name, value in element.items() if name.endswith("}path")]
    matrix = IDENTITY.copy()
    if numbers := element.get("transform", "").replace(",", ".").split():
        matrix[:3] = np.array(numbers, float).reshape(4, 3).T
    return (member_key(elsewhere[0]) if elsewhere else path, element.get("objectid", "")), matrix


class _Reader:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.package = Package(source.data, source.limits)
        self.model = cache(self.package.model)
        self.resources = cache(self._resources)
        self.palette = cache(self._palette)
        self.modifiers = self._modifiers()

    def node(self, key: Key) -> Node[Key]:
        path, name = key
        if name is None:
            items = self.model(path).root.iterfind("{*}build/{*}item")
            return [], [_link(path, item) for item in items]
        element = self.resources(path).get(name)
        if element is None:
            raise InputError(f"refers to object {name[:40]!r}, which does not exist")
        if element.get("type") in _SUPPORT_TYPES:
            return [], []
        components = element.iterfind("{*}components/{*}component")
        return self._mesh(path, element), [_link(path, component) for component in components]

    def _resources(self, path: str) -> dict[str, Element]:
        return {item.get("id"): item for item in self.model(path).root.iterfind("{*}resources/*")}

    def _modifiers(self) -> dict[str, list[slice]]:
        """PrusaSlicer appends modifiers and support blockers to an object's own triangles."""
        modifiers: dict[str, list[slice]] = {}
        if _PRUSA_SETTINGS in self.package:
            for volume in parse_xml(self.package.read(_PRUSA_SETTINGS)).iterfind("object/volume"):
                kind = volume.find("metadata[@key='volume_type']")
                if kind is not None and kind.get("value") != "ModelPart":
                    span = slice(int(volume.get("firstid")), int(volume.get("lastid")) + 1)
                    modifiers.setdefault(volume.getparent().get("id"), []).append(span)
        return modifiers

    def _mesh(self, path: str, element: Element) -> list[Part]:
        model = self.model(path)
        vertices = model.table(element.find("{*}mesh/{*}vertices"), "x y z")
        columns = "v1 v2 v3 pid p1 p2 p3" if self.source.materials else "v1 v2 v3"
        triangles = model.table(element.find("{*}mesh/{*}triangles"), columns)
        if spans := self.modifiers.get(element.get("id")):
            kept = np.ones(len(triangles), bool)
            for span in spans:
                kept[span] = False
            triangles = triangles[kept]
        coloring = (
            self._coloring(path, element, triangles[:, 3:]) if self.source.materials else None
        )
        return triangle_parts(vertices, as_integers(triangles[:, :3]), self.source.limits, coloring)

    def _coloring(self, path: str, element: Element, stated: Floats) -> Coloring | None:
        """`stated` is (triangles, 4): a palette, and each corner's entry in it."""
        groups = np.nan_to_num(stated[:, 0], nan=float(element.get("pid", -1)))
        firsts = np.nan_to_num(stated[:, 1:2], nan=float(element.get("pindex", 0)))
        entries = as_integers(np.where(np.isnan(stated[:, 1:]), firsts, stated[:, 1:]))
        names, choices = np.unique(as_integers(groups), return_inverse=True)
        colors, uv = np.full((len(stated), 3, 3), 255, np.uint8), np.zeros((len(stated), 3, 2))
        materials = []
        for choice, name in enumerate(names):
            values, material = self.palette(path, str(name))
            materials.append(material)
            if len(values):
                target = uv if values.shape[1] == 2 else colors
                target[choices == choice] = values.take(entries[choices == choice], 0, mode="clip")
        if not any(materials):
            return None
        return Coloring(colors.reshape(-1, 3), uv.reshape(-1, 2), materials, choices)

    def _palette(self, path: str, name: str) -> tuple[NDArray, Material | None]:
        """Return (entries, 3) colours or (entries, 2) texture coordinates, and their material."""
        group = self.resources(path).get(name)
        kind = "" if group is None else local_name(group)
        if group is not None and kind in ("basematerials", "colorgroup"):
            codes = (entry.get("color", entry.get("displaycolor")) for entry in group)
            return np.array([[*bytes.fromhex(code[1:7])] for code in codes]), Material()
        if group is not None and kind == "texture2dgroup":
            file = self.resources(path)[group.get("texid")].get("path")
            texture = self.source.texture(self.package.read(file)) if file in self.package else None
            uv = np.array([(entry.get("u"), entry.get("v")) for entry in group], float)
            return uv, Material(texture=texture)
        return np.empty(0), None
