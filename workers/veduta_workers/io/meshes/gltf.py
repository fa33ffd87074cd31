"""glTF 2.0 and GLB, with compression, instances, skins, morph targets and hidden nodes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from veduta_schemas.errors import InputError
from veduta_workers.geometry.mesh import Material, Part
from veduta_workers.io.meshes.gamma import gamma_encode
from veduta_workers.io.meshes.gltf_document import (
    Document,
    Json,
    dequantise,
    embedded,
    file_name,
    split_chunks,
)
from veduta_workers.io.meshes.polygons import Coloring, strip_triangles, triangle_parts
from veduta_workers.io.meshes.rows import as_integers
from veduta_workers.io.meshes.scene import IDENTITY, Node, Scene, read_graph
from veduta_workers.io.meshes.skinning import skin
from veduta_workers.io.meshes.source import Source, candidate_paths, relative_name
from veduta_workers.io.meshes.tokens import Floats

_POINTS, _TRIANGLES, _STRIP, _FAN = 0, 4, 5, 6
_DRACO = "KHR_draco_mesh_compression"
_TRS_DEFAULTS = {"translation": (0, 0, 0), "rotation": (0, 0, 0, 1), "scale": (1, 1, 1)}

Key = tuple[str, int, tuple[float, ...]]
"""A kind of item, its index, and a mesh's morph weights."""


def read(source: Source, *, from_cad: bool = False) -> Scene:
    """`from_cad` marks OpenCASCADE's output, which names its meshes and numbers its nodes."""
    document = Document(source)
    root: Key = "scene", 0, ()
    scene = read_graph(root, _Reader(document, names_nodes=not from_cad).node, source.limits, 1.0)
    made_for_viewing = any(map(document.json.get, ("images", "skins", "animations")))
    return replace(
        scene, is_assembly=from_cad, may_be_millimetres=not (from_cad or made_for_viewing)
    )


def side_names(data: bytes, materials: bool) -> list[str]:
    json, _ = split_chunks(data)

    def files(kind: str) -> list[str]:
        uris = (item.get("uri", "") for item in json.get(kind, []))
        return [file_name(uri) for uri in uris if not uri.startswith("data:")]

    buffers = [name for name in map(relative_name, files("buffers")) if name]
    return buffers + [
        name for file in files("images") if materials for name in candidate_paths(file)
    ]


def _matrices(translation: NDArray, rotation: NDArray, scale: NDArray) -> Floats:
    """Compose (..., 3) translations, (..., 4) xyzw quaternions and (..., 3) scales to 4 x 4."""
    unit = rotation / np.linalg.norm(rotation, axis=-1, keepdims=True)
    cross = np.cross(np.eye(3), unit[..., None, :3])
    rotation_matrix = np.eye(3) + 2 * (unit[..., 3, None, None] * cross + cross @ cross)
    linear = rotation_matrix * scale[..., None, :]
    matrices = np.zeros((*np.broadcast_shapes(linear.shape[:-2], translation.shape[:-1]), 4, 4))
    matrices[..., :3, :3], matrices[..., :3, 3], matrices[..., 3, 3] = linear, translation, 1
    return matrices


def _parent_from_node(node: Json) -> Floats:
    if "matrix" in node:
        return np.array(node["matrix"], float).reshape(4, 4).T
    trs = (
        np.array(node.get(name, default), float).reshape(len(default))
        for name, default in _TRS_DEFAULTS.items()
    )
    return _matrices(*trs) if _TRS_DEFAULTS.keys() & node else IDENTITY


def _is_visible(node: Json) -> bool:
    return bool(node.get("extensions", {}).get("KHR_node_visibility", {}).get("visible", True))


class _Reader:
    def __init__(self, document: Document, *, names_nodes: bool) -> None:
        self.names_nodes = names_nodes
        self.document, self.source = document, document.source
        self.nodes: list[Json] = document.json.get("nodes", [])
        self.parents = {
            child: index
            for index, node in enumerate(self.nodes)
            for child in node.get("children", [])
        }
        self.material = cache(self._material)
        meshes = document.json.get("meshes", [])
        modes = {one.get("mode", _TRIANGLES) for mesh in meshes for one in mesh["primitives"]}
        self.modes = modes & {_TRIANGLES, _STRIP, _FAN} or modes & {_POINTS}

    def node(self, key: Key) -> Node[Key]:
        kind, index, weights = key
        if kind == "scene":
            return Node((), self._roots())
        if kind == "mesh":
            name = str(self.document.item("meshes", index).get("name", ""))
            return Node(self._mesh(index, weights, None), (), name)
        node = self.document.item("nodes", index)
        name = str(node.get("name", "")) if self.names_nodes else ""
        weights = tuple(map(float, node.get("weights", ())))
        if kind == "skinned":
            joints = self._scene_from_bind(node["skin"])
            return Node(self._mesh(node["mesh"], weights, joints), (), name)
        children = self._links(node.get("children", []))
        if "mesh" in node and "skin" not in node:
            children.append((("mesh", node["mesh"], weights), self._instances(node)))
        return Node((), children, name)

    def _links(self, indices: list[int]) -> list[tuple[Key, Floats]]:
        nodes = {index: self.document.item("nodes", index) for index in indices}
        visible = (index for index in indices if _is_visible(nodes[index]))
        return [(("node", index, ()), _parent_from_node(nodes[index])) for index in visible]

    def _roots(self) -> list[tuple[Key, Floats]]:
        json = self.document.json
        if not self.nodes:
            return [(("mesh", index, ()), IDENTITY) for index in range(len(json.get("meshes", [])))]
        if json.get("scenes"):
            roots = self.document.item("scenes", json.get("scene", 0)).get("nodes", [])
        else:
            roots = [index for index in range(len(self.nodes)) if index not in self.parents]
        links = self._links(roots)
        # The specification places a skinned mesh by its joints, and ignores its node's transform.
        for index, node in enumerate(self.nodes):
            if "skin" in node and "mesh" in node:
                ancestry = self._ancestry(index)
                if ancestry[-1] in roots and all(_is_visible(self.nodes[at]) for at in ancestry):
                    links.append((("skinned", index, ()), IDENTITY))
        return links

    def _ancestry(self, index: int) -> list[int]:
        chain = [index]
        while chain[-1] in self.parents:
            chain.append(self.parents[chain[-1]])
            if len(chain) > len(self.nodes):
                raise InputError("has a part that contains itself")
        return chain

    def _scene_from_bind(self, index: int) -> Floats:
        """Return (joints, 4, 4)."""
        skin = self.document.item("skins", index)
        matrices = np.tile(IDENTITY, (len(skin["joints"]), 1, 1))
        if "inverseBindMatrices" in skin:
            stated = self.document.array(skin["inverseBindMatrices"])
            matrices[:] = stated[: len(matrices)].reshape(-1, 4, 4).mT
        for matrix, joint in zip(matrices, skin["joints"], strict=True):
            for ancestor in self._ancestry(joint):
                matrix[:] = _parent_from_node(self.document.item("nodes", ancestor)) @ matrix
        return matrices

    def _instances(self, node: Json) -> Floats:
        stated = node.get("extensions", {}).get("EXT_mesh_gpu_instancing", {}).get("attributes")
        if not stated:
            return IDENTITY
        trs = (
            self.document.array(stated[name.upper()]) if name.upper() in stated else default
            for name, default in _TRS_DEFAULTS.items()
        )
        return _matrices(*(np.array(values, float) for values in trs))

    def _mesh(self, index: int, weights: Sequence[float], joints: Floats | None) -> list[Part]:
        """A node's morph weights override its mesh's."""
        mesh = self.document.item("meshes", index)
        weights = weights or mesh.get("weights", ())
        primitives = [
            primitive
            for primitive in mesh["primitives"]
            if primitive.get("mode", _TRIANGLES) in self.modes
            and "POSITION" in primitive["attributes"]
        ]
        if _POINTS in self.modes:
            return self._point_cloud(primitives)
        self.source.limits.check("max_faces", sum(map(self._stated_faces, primitives)))
        return [part for one in primitives for part in self._primitive(one, weights, joints)]

    def _point_cloud(self, primitives: list[Json]) -> list[Part]:
        from veduta_workers.io.meshes.point_cloud import surface_of

        names = {"POSITION", "COLOR_0"}
        clouds = [self._geometry(one, names & one["attributes"].keys())[0] for one in primitives]
        if not clouds:
            return []
        colors = None
        if all("COLOR_0" in cloud for cloud in clouds):
            colors = gamma_encode(np.concatenate([cloud["COLOR_0"][:, :3] for cloud in clouds]))
        points = np.concatenate([cloud["POSITION"] for cloud in clouds]).reshape(-1, 3)
        return surface_of(points, self.source, colors)

    def _stated_faces(self, primitive: Json) -> int:
        accessor = primitive.get("indices", primitive["attributes"]["POSITION"])
        count = max(int(self.document.item("accessors", accessor)["count"]), 2)
        return count // 3 if primitive.get("mode", _TRIANGLES) == _TRIANGLES else count - 2

    def _primitive(
        self, primitive: Json, morph_weights: Sequence[float], joints: Floats | None
    ) -> list[Part]:
        wanted = {"POSITION"}
        if joints is not None:
            wanted |= {"JOINTS_0", "WEIGHTS_0"}
        material, uv_name = None, ""
        if self.source.materials:
            if "material" in primitive:
                material, uv_name = self.material(primitive["material"])
            wanted |= {"COLOR_0", uv_name}
        values, corners = self._geometry(primitive, wanted & primitive["attributes"].keys())
        vertices = values["POSITION"]
        if vertices.shape[1:] != (3,):
            raise InputError("has positions that are not in three dimensions")
        for target, weight in zip(primitive.get("targets", ()), morph_weights, strict=False):
            if weight and "POSITION" in target:
                vertices = vertices + float(weight) * self.document.array(target["POSITION"])
        if joints is not None and "JOINTS_0" in values:
            indices, weights = as_integers(values["JOINTS_0"]), values["WEIGHTS_0"]
            owners = np.arange(len(vertices)).repeat(indices.shape[1])
            vertices = skin(vertices, joints, owners, indices.ravel(), weights.ravel())
        coloring = None
        if self.source.materials:
            colors, uv = values.get("COLOR_0"), values.get(uv_name)
            coloring = Coloring(
                None if colors is None else gamma_encode(colors[:, [0, 1, 2]][corners]),
                None if uv is None else uv[:, [0, 1]][corners] * [1, -1] + [0, 1],
                [material],
            )
        return triangle_parts(vertices, corners, self.source.limits, coloring)

    def _geometry(self, primitive: Json, names: set[str]) -> tuple[dict[str, NDArray], NDArray]:
        """Return the named attributes, and the corners of the triangles in one flat array."""
        document, accessors = self.document, primitive["attributes"]
        draco = primitive.get("extensions", {}).get(_DRACO, {"attributes": {}})
        packed = names & draco["attributes"].keys()
        values = {name: document.array(accessors[name]) for name in names - packed}
        if packed:
            import DracoPy

            try:
                mesh = DracoPy.decode(bytes(document.view(draco["bufferView"])))
            except DracoPy.FileTypeException as error:
                raise InputError("has damaged Draco data") from error
            for name in packed:
                stored = mesh.get_attribute_by_unique_id(draco["attributes"][name])["data"]
                values[name] = dequantise(stored, document.item("accessors", accessors[name]))
            return values, np.ravel(getattr(mesh, "faces", ()))
        if "indices" in primitive:
            indices = document.array(primitive["indices"])[:, 0]
            indices = indices if indices.dtype.kind == "u" else as_integers(indices)
        else:
            indices = np.arange(len(values["POSITION"]))
        if (mode := primitive.get("mode")) in (_STRIP, _FAN):
            return values, strip_triangles(indices, fan=mode == _FAN).ravel()
        return values, indices[: len(indices) // 3 * 3]

    def _material(self, index: int) -> tuple[Material, str]:
        """Return a material, and the attribute that has its texture coordinates."""
        material = self.document.item("materials", index)
        legacy = material.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness", {})
        model = material.get("pbrMetallicRoughness", {})
        linear = model.get("baseColorFactor", legacy.get("diffuseFactor", (1, 1, 1)))
        red, green, blue = gamma_encode(np.array(linear[:3], float))
        use = model.get("baseColorTexture", legacy.get("diffuseTexture", {}))
        texture = self._texture(use["index"]) if use else None
        return Material((red, green, blue), texture), f"TEXCOORD_{use.get('texCoord', 0)}"

    def _texture(self, index: int) -> NDArray[np.uint8] | None:
        texture = self.document.item("textures", index)
        choices = [texture, *texture.get("extensions", {}).values()]
        index = next((choice["source"] for choice in choices if "source" in choice), -1)
        if index < 0:
            return None
        image = self.document.item("images", index)
        if "bufferView" in image:
            return self.source.texture(bytes(self.document.view(image["bufferView"])))
        if data := embedded(image["uri"]):
            return self.source.texture(data)
        return self.source.texture_file(file_name(image["uri"]))
