"""3MF, with components, booleans, slicers' volumes, colours and textures."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from veduta_schemas.errors import InputError, SlicedFileError
from veduta_workers.geometry.mesh import Material, Part
from veduta_workers.io.meshes.polygons import Coloring, triangle_parts
from veduta_workers.io.meshes.rows import as_integers
from veduta_workers.io.meshes.scene import IDENTITY, Node, Scene, instantiate, read_graph
from veduta_workers.io.meshes.slicers import Role, SlicerProject, is_helper, is_sliced
from veduta_workers.io.meshes.source import Source
from veduta_workers.io.meshes.threemf_package import Model, Package
from veduta_workers.io.meshes.tokens import Floats
from veduta_workers.io.meshes.xml_parser import Element, local_name
from veduta_workers.io.meshes.zip_package import member_key

_METRES = {
    "micron": 1e-6,
    "millimeter": 0.001,
    "centimeter": 0.01,
    "meter": 1.0,
    "inch": 0.0254,
    "foot": 0.3048,
}
_READ_EXTENSIONS = re.compile(r"/(core|production|material|booleanoperations|trianglesets)/")

Key = tuple[str, str | None]
"""A model file, and one of its objects or None for its build."""
Volume = tuple[Role, list[Part]]


def read(source: Source) -> Scene:
    reader = _Reader(source)
    build: Key = reader.main, None
    unit = reader.model(reader.main).root.get("unit", "millimeter")
    scene = read_graph(build, reader.node, source.limits, _METRES.get(unit))
    if not scene.parts and is_sliced(reader.package):
        raise SlicedFileError("is a sliced file, which holds G-code and no mesh")
    return replace(scene, is_assembly=True, unsubtracted=reader.unsubtracted)


def _link(path: str, element: Element) -> tuple[Key, Floats]:
    """Return the object that an item or a component names, and where it goes."""
    elsewhere = [value for name, value in element.items() if name.rpartition("}")[2] == "path"]
    matrix = IDENTITY.copy()
    if numbers := element.get("transform", "").replace(",", ".").split():
        matrix[:3] = np.array(numbers, float).reshape(4, 3).T
    return (member_key(elsewhere[0]) if elsewhere else path, element.get("objectid", "")), matrix


def _check_extensions(root: Element) -> None:
    """Refuse a model whose shape depends on an extension that is not read."""
    required = [root.nsmap.get(prefix) for prefix in root.get("requiredextensions", "").split()]
    shapes = root.xpath(
        "//*[local-name() = 'beamlattice' or local-name() = 'displacementmesh' or "
        "local-name() = 'levelset' or local-name() = 'slicestack' and not(//*[@bytes])]"
    )
    for namespace in required + [shape.nsmap.get(shape.prefix) for shape in shapes]:
        if namespace and not _READ_EXTENSIONS.search(namespace):
            name = re.sub(r"[/\d]+$", "", namespace).rpartition("/")[2][:40]
            raise InputError(
                f"needs the 3MF extension {name}, which is not read; save it as a mesh"
            )


class _Reader:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.package = Package(source.data, source.limits)
        self.main = self.package.main_model()
        self.project = SlicerProject(self.package)
        self.model = cache(self._model)
        self.resources = cache(self._resources)
        self.vertices = cache(self._vertices)
        self.palette = cache(self._palette)
        self.unsubtracted: list[Part] = []
        self._shapes: dict[Key, list[Part]] = {}

    def node(self, key: Key) -> Node[Key]:
        path, object_id = key
        if object_id is None:
            items = self.model(path).root.iterfind("{*}build/{*}item")
            return Node((), [_link(path, item) for item in items if not is_helper(item)])
        return Node() if is_helper(self._object(key)) else self._contents(key)

    def _model(self, path: str) -> Model:
        model = self.package.model(path)
        _check_extensions(model.root)
        return model

    def _resources(self, path: str) -> dict[str, Element]:
        return {item.get("id"): item for item in self.model(path).root.iterfind("{*}resources/*")}

    def _object(self, key: Key) -> Element:
        path, object_id = key
        if object_id not in self.resources(path):
            raise InputError(f"refers to object {str(object_id)[:40]!r}, which does not exist")
        return self.resources(path)[object_id]

    def _contents(self, key: Key) -> Node[Key]:
        path, element = key[0], self._object(key)
        object_id, name = element.get("id"), element.get("name", "")
        links = [_link(path, item) for item in element.iterfind("{*}components/{*}component")]
        if path == self.main and object_id in self.project:
            volumes = self._slicer_volumes(element, links)
            return Node(self._printed(volumes), (), self.project.name(object_id) or name)
        if (shape := element.find("{*}booleanshape")) is not None:
            from veduta_workers.io.meshes.booleans import combine

            base, *others = (self._placed(_link(path, item)) for item in (shape, *shape))
            return Node(combine(base, shape.get("operation", "union"), others), (), name)
        return Node(self._mesh(path, element, self._triangles(path, element)), links, name)

    def _placed(self, link: tuple[Key, Floats]) -> list[Part]:
        """Return an object's whole surface in its parent's frame, whatever its type."""
        key, matrix = link
        if key not in self._shapes:

            def node(other: Key) -> Node[Key]:
                return self._contents(key) if other == key else self.node(other)

            self._shapes[key] = list(read_graph(key, node, self.source.limits).parts)
        return [instantiate(part, matrix[None]) for part in self._shapes[key]]

    def _slicer_volumes(self, element: Element, links: list[tuple[Key, Floats]]) -> list[Volume]:
        object_id, triangles = element.get("id"), self._triangles(self.main, element)
        spans = self.project.triangle_ranges(object_id)
        if all(role is Role.SOLID for _, role in spans):
            spans = [(slice(None), Role.SOLID)]
        volumes, faces = [(r, self._mesh(self.main, element, triangles[at])) for at, r in spans], 0
        for position, link in enumerate(links):
            role = self.project.component_role(object_id, position, str(link[0][1]))
            role = role or (Role.HELPER if is_helper(self._object(link[0])) else Role.SOLID)
            if role is not Role.HELPER:
                volumes.append((role, self._placed(link)))
                faces += sum(len(part.faces) for part in volumes[-1][1])
                self.source.limits.check("max_faces", faces)
        return [(role, parts) for role, parts in volumes if any(len(p.faces) for p in parts)]

    def _printed(self, volumes: list[Volume]) -> list[Part]:
        """Subtract every negative volume from every solid: slicers sort the solids first."""
        solids = [parts for role, parts in volumes if role is Role.SOLID]
        if negatives := [parts for role, parts in volumes if role is Role.NEGATIVE]:
            from veduta_workers.io.meshes.booleans import NotSolidError, combine

            try:
                solids = [combine(parts, "difference", negatives) for parts in solids]
            except NotSolidError:
                self.unsubtracted += [part for parts in negatives for part in parts]
        return [part for parts in solids for part in parts]

    def _triangles(self, path: str, element: Element) -> Floats:
        columns = "v1 v2 v3 pid p1 p2 p3" if self.source.materials else "v1 v2 v3"
        return self.model(path).table(element.find("{*}mesh/{*}triangles"), columns)

    def _mesh(self, path: str, element: Element, triangles: Floats) -> list[Part]:
        if not len(triangles):
            return []
        vertices = self.vertices(path, element)
        coloring = (
            self._coloring(path, element, triangles[:, 3:]) if self.source.materials else None
        )
        return triangle_parts(vertices, as_integers(triangles[:, :3]), self.source.limits, coloring)

    def _vertices(self, path: str, element: Element) -> Floats:
        return self.model(path).table(element.find("{*}mesh/{*}vertices"), "x y z")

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
