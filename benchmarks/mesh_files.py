"""Writers of every mesh format that a bare install reads, for tests and benchmarks.

Each takes (vertices, 3) and (faces, 3) arrays, and returns a file's bytes.
"""

import base64
import io
import json
import struct
import zipfile

import numpy as np

CORE_3MF = "http://schemas.microsoft.com/3dmanufacturing/core/2015/02"
PRODUCTION_3MF = "http://schemas.microsoft.com/3dmanufacturing/production/2015/06"


def lines(pattern, rows):
    """Return `pattern % row` for every row."""
    rows = np.asarray(rows)
    blocks = (rows[at : at + 100_000] for at in range(0, len(rows), 100_000))
    return b"".join(pattern * len(block) % tuple(block.ravel().tolist()) for block in blocks)


def obj(vertices, faces):
    return lines(b"v %r %r %r\n", vertices) + lines(b"f %d %d %d\n", faces + 1)


def off(vertices, faces):
    header = b"OFF\n%d %d 0\n" % (len(vertices), len(faces))
    return header + lines(b"%r %r %r\n", vertices) + lines(b"3 %d %d %d\n", faces)


def stl_text(vertices, faces):
    corners = np.array(lines(b"%r %r %r\n", vertices).splitlines(), object)
    facet = b"facet normal 0 0 0\n outer loop\n" + b"  vertex %b\n" * 3 + b" endloop\nendfacet\n"
    return b"".join([b"solid part\n", lines(facet, corners[faces]), b"endsolid part\n"])


def stl_binary(vertices, faces):
    facets = np.zeros(len(faces), [("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("", "<u2")])
    facets["corners"] = vertices[faces]
    return bytes(80) + struct.pack("<I", len(faces)) + facets.tobytes()


def _ply_header(kind, vertices, faces):
    return (
        b"ply\nformat %b 1.0\nelement vertex %d\n"
        b"property double x\nproperty double y\nproperty double z\n"
        b"element face %d\nproperty list uchar int vertex_indices\nend_header\n"
    ) % (kind, len(vertices), len(faces))


def ply_text(vertices, faces):
    header = _ply_header(b"ascii", vertices, faces)
    return header + lines(b"%r %r %r\n", vertices) + lines(b"3 %d %d %d\n", faces)


def ply_binary(vertices, faces, order="<"):
    kind = b"binary_little_endian" if order == "<" else b"binary_big_endian"
    entries = np.zeros(len(faces), [("size", "u1"), ("corners", f"{order}i4", 3)])
    entries["size"], entries["corners"] = 3, faces
    body = vertices.astype(f"{order}f8").tobytes() + entries.tobytes()
    return _ply_header(kind, vertices, faces) + body


def ply_big_endian(vertices, faces):
    return ply_binary(vertices, faces, ">")


class Gltf:
    """A glTF under construction: change `json` freely, then call `text` or `binary`."""

    def __init__(self, vertices, faces):
        self.buffer = b""
        self.json = {"asset": {"version": "2.0"}, "bufferViews": [], "accessors": []}
        self.primitive = {
            "attributes": {"POSITION": self.accessor(np.asarray(vertices, "<f4"))},
            "indices": self.accessor(np.asarray(faces, "<u4").reshape(-1, 1)),
        }
        self.json["meshes"] = [{"primitives": [self.primitive]}]
        self.json |= {"nodes": [{"mesh": 0}], "scenes": [{"nodes": [0]}]}

    def view(self, data):
        views = self.json["bufferViews"]
        views.append({"buffer": 0, "byteOffset": len(self.buffer), "byteLength": len(data)})
        self.buffer += data + bytes(-len(data) % 4)
        return len(views) - 1

    def accessor(self, values):
        kinds = {"uint8": 5121, "int16": 5122, "uint16": 5123, "uint32": 5125, "float32": 5126}
        self.json["accessors"].append(
            {
                "bufferView": self.view(values.tobytes()),
                "componentType": kinds[values.dtype.name],
                "count": len(values),
                "type": {1: "SCALAR", 16: "MAT4"}.get(values.shape[1], f"VEC{values.shape[1]}"),
            }
        )
        return len(self.json["accessors"]) - 1

    def text(self, uri=None):
        uri = (
            uri or "data:application/octet-stream;base64," + base64.b64encode(self.buffer).decode()
        )
        buffers = [{"uri": uri, "byteLength": len(self.buffer)}]
        return json.dumps(self.json | {"buffers": buffers}).encode()

    def binary(self):
        text = json.dumps(self.json | {"buffers": [{"byteLength": len(self.buffer)}]}).encode()
        text += b" " * (-len(text) % 4)
        chunks = [struct.pack("<I4s", len(text), b"JSON"), text]
        chunks += [struct.pack("<I4s", len(self.buffer), b"BIN"), self.buffer]
        return b"".join([struct.pack("<4sII", b"glTF", 2, 12 + sum(map(len, chunks))), *chunks])


def gltf(vertices, faces):
    return Gltf(vertices, faces).text()


def glb(vertices, faces):
    return Gltf(vertices, faces).binary()


def glb_draco(vertices, faces):
    import DracoPy

    file = Gltf(vertices[:0], faces[:0])
    packed = DracoPy.encode(vertices.astype("f4"), faces, quantization_bits=24)
    draco = {"bufferView": file.view(packed), "attributes": {"POSITION": 0}}
    file.primitive["extensions"] = {"KHR_draco_mesh_compression": draco}
    for accessor, count in zip(file.json["accessors"], (len(vertices), faces.size), strict=True):
        accessor["count"] = count
        del accessor["bufferView"]
    return file.binary()


def mesh_3mf(vertices, faces):
    return b"<mesh><vertices>%b</vertices><triangles>%b</triangles></mesh>" % (
        lines(b'<vertex x="%r" y="%r" z="%r"/>\n', vertices),
        lines(b'<triangle v1="%d" v2="%d" v3="%d"/>\n', faces),
    )


def model_3mf(resources, build=b'<item objectid="1"/>', unit=b"millimeter"):
    return (
        b'<model xmlns="%b" xmlns:p="%b" unit="%b">'
        b"<resources>%b</resources><build>%b</build></model>"
        % (CORE_3MF.encode(), PRODUCTION_3MF.encode(), unit, resources, build)
    )


def package_3mf(model, others=(), path="3D/3dmodel.model"):
    links = (
        '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">'
        f'<Relationship Id="a" Target="/{path}" '
        'Type="http://schemas.microsoft.com/3dmanufacturing/2013/01/3dmodel"/></Relationships>'
    )
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as package:
        for name, data in ({"_rels/.rels": links, path: model} | dict(others)).items():
            package.writestr(name, data)
    return packed.getvalue()


def threemf(vertices, faces):
    return package_3mf(model_3mf(b'<object id="1">%b</object>' % mesh_3mf(vertices, faces)))


DAE_INPUT = b'<input semantic="VERTEX" source="#corners" offset="0"/>'


def collada(vertices, surface, nodes=b'<node><instance_geometry url="#shape"/></node>', more=b""):
    return (
        b'<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">%b'
        b'<library_geometries><geometry id="shape"><mesh><source id="points">'
        b'<float_array id="numbers">%b</float_array><technique_common>'
        b'<accessor source="#numbers" stride="3"><param name="X"/><param name="Y"/>'
        b'<param name="Z"/></accessor></technique_common></source>'
        b'<vertices id="corners"><input semantic="POSITION" source="#points"/></vertices>%b'
        b"</mesh></geometry></library_geometries>"
        b'<library_visual_scenes><visual_scene id="all">%b</visual_scene></library_visual_scenes>'
        b'<scene><instance_visual_scene url="#all"/></scene></COLLADA>'
    ) % (more, lines(b"%r %r %r ", vertices), surface, nodes)


def triangles_dae(faces):
    indices = lines(b"%d %d %d ", faces)
    return b'<triangles count="%d">%b<p>%b</p></triangles>' % (len(faces), DAE_INPUT, indices)


def dae(vertices, faces):
    return collada(vertices, triangles_dae(faces))


WRITERS = {
    "text.obj": obj,
    "text.off": off,
    "text.stl": stl_text,
    "binary.stl": stl_binary,
    "text.ply": ply_text,
    "binary.ply": ply_binary,
    "big-endian.ply": ply_big_endian,
    "embedded.gltf": gltf,
    "binary.glb": glb,
    "draco.glb": glb_draco,
    "package.3mf": threemf,
    "scene.dae": dae,
}
