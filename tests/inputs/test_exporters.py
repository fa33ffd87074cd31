"""What exporters really write gives the surface of the clean file."""

import re
import struct

import numpy as np
import pytest
import trimesh

from benchmarks import mesh_files as files
from inputs.solids import FACES, POLYGONS, VERTICES, assert_bracket, assert_surface
from veduta_workers.io.meshes.load import load_mesh

CLEAN = {name: write(VERTICES, FACES) for name, write in files.WRITERS.items()}
TEXTS = [name for name in CLEAN if name.startswith("text")]


def reformatted(pattern):
    return lambda text: re.sub(rb"(?<!ascii )\d\.\d", lambda found: pattern % float(found[0]), text)


SAVED = {
    "windows line ends": lambda text: text.replace(b"\n", b"\r\n"),
    "old mac line ends": lambda text: text.replace(b"\n", b"\r"),
    "twice converted line ends": lambda text: text.replace(b"\n", b"\r\r\n"),
    "no last line end": bytes.rstrip,
    "blank lines and indents": lambda text: text.replace(b"\n", b" \n\n\t "),
    "tabs": lambda text: text.replace(b" ", b"\t"),
    "byte-order mark": lambda text: b"\xef\xbb\xbf" + text,
    "utf-16": lambda text: text.decode().encode("utf-16"),
    "decimal commas": lambda text: text.replace(b".", b","),
    "capitals": bytes.upper,
    "end-of-file mark and padding": lambda text: text + b"\x1a" + bytes(40),
    "exponents": reformatted(b"%+.6E"),
    "long decimals": reformatted(b"%.40f"),
    "bare points": lambda text: text.replace(b"0.5", b".5").replace(b".0", b"."),
}


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize("name", TEXTS)
def test_a_text_mesh_is_the_same_however_it_was_saved(name, way):
    assert_bracket(SAVED[way](CLEAN[name]), name)


@pytest.mark.parametrize("kind", ["obj", "off", "stl", "stl_ascii", "ply", "glb", "3mf"])
def test_another_implementations_files_are_read(kind):
    ball = trimesh.creation.icosphere(2)
    data = ball.export(file_type=kind)
    mesh = load_mesh(data.encode() if isinstance(data, str) else data, f"a.{kind[:3]}")
    assert_surface(mesh, ball.vertices, faces=ball.faces)


def face_lines(start, polygons, corner=b" %d", end=b"\n"):
    return b"".join(
        (start or b"%d" % len(polygon)) + files.lines(corner, polygon) + end for polygon in polygons
    )


POINTS = files.lines(b"%r %r %r\n", VERTICES)
OBJ_POINTS = files.lines(b"v %r %r %r\n", VERTICES)
FROM_ONE = [np.add(polygon, 1) for polygon in POLYGONS]
PLY = b"ply\nformat ascii 1.0\nelement vertex 12\n" + files.lines(b"property float %c\n", [*b"xyz"])
PLY_FACES = b"element face 8\nproperty list uchar int vertex_index\nend_header\n"
STL = CLEAN["binary.stl"]
UNUSUAL = {
    "concave.obj": OBJ_POINTS + face_lines(b"f", FROM_ONE),
    "slashes.obj": OBJ_POINTS + b"vt 0 0\nvn nan 0 0\n" + face_lines(b"f", FROM_ONE, b" %d/1/1"),
    "negative.obj": OBJ_POINTS + face_lines(b"f", FACES - 12, b" %d//1") + b"v 9 9 9\n",
    "continued.obj": OBJ_POINTS + face_lines(b"f", FROM_ONE, b" \\\r\n %d"),
    "comments.obj": b"# Gr\xf6\xdfe C:\\parts\\\n" + CLEAN["text.obj"].replace(b"\n", b"#f 1\n"),
    "no-library.obj": b"mtllib gone.mtl\nusemtl red\ng a b\ns off\n" + CLEAN["text.obj"],
    "lines.obj": CLEAN["text.obj"] + b"v 70 0 0\nl 1 13\nf 1 13\nf 1 13 13\n",
    "colours.obj": files.lines(b"v %r %r %r 1 0.5 0\n", VERTICES) + face_lines(b"f", FROM_ONE),
    "unused-nan.obj": CLEAN["text.obj"] + b"v nan nan nan\n",
    "joined.off": b"OFF12 8 0\n" + POINTS + face_lines(b"", POLYGONS),
    "no-magic.off": b"# made by hand\n12 8\n" + POINTS + face_lines(b"", POLYGONS),
    "colours.off": b"COFF # a\n# b\n12 8 18\n"
    + POINTS.replace(b"\n", b" 255 0 0 255\n")
    + face_lines(b"", POLYGONS, end=b" 0.5 0.5 0.5\n"),
    "concave.ply": PLY + PLY_FACES + POINTS + face_lines(b"", POLYGONS),
    "undeclared.ply": PLY + PLY_FACES + POINTS + face_lines(b"", POLYGONS, end=b" 9 9\n"),
    "wrapped.ply": PLY + PLY_FACES + (POINTS + face_lines(b"", POLYGONS)).replace(b" ", b"\n"),
    "strips.ply": PLY
    + b"element tristrips 1\nproperty list int int vertex_indices\nend_header\n"
    + POINTS
    + b"80 "
    + files.lines(b"%d %d %d -1 ", FACES),
    "mixed.ply": PLY.replace(b"ascii", b"binary_big_endian")
    + b"comment \xe9 end_header\nelement face 8\nproperty short flags\n"
    + b"property list ushort uint vertex_indices\nproperty uchar red\nend_header\n"
    + VERTICES.astype(">f4").tobytes()
    + b"".join(struct.pack(f">hH{len(one)}IB", 1, len(one), *one, 7) for one in POLYGONS),
    "trailing.ply": CLEAN["binary.ply"] + b"\n\0",
    "solid.stl": b"solid part".ljust(80) + STL[80:],
    "solid-trailing.stl": b"solid part".ljust(80) + STL[80:] + b"\r\n",
    "facet-sized-junk.stl": STL + b"Exported by a tool".ljust(50, b"A")[::-1],
    "count-0.stl": STL[:80] + bytes(4) + STL[84:],
    "count-low.stl": STL[:80] + struct.pack("<I", 5) + STL[84:],
    "padded-name.stl": CLEAN["text.stl"].replace(b"part", b"\xe9\0\0\0"),
    "no-endsolid.stl": CLEAN["text.stl"].removesuffix(b"endsolid part\n"),
    "nan-normals.stl": CLEAN["text.stl"].replace(b"normal 0 0 0", b"normal -1.#IND nan 0"),
    "two-solids.stl": files.stl_text(VERTICES, FACES[:9]) + files.stl_text(VERTICES, FACES[9:]),
    "marked.gltf": b"\xef\xbb\xbf" + CLEAN["embedded.gltf"],
    "binary.gltf": CLEAN["binary.glb"] + b"\0\0",
    "commas.dae": re.sub(rb"(\d)\.(\d) ", rb"\1,\2 ", CLEAN["scene.dae"]),
    "concave.dae": files.collada(
        VERTICES,
        b"<polylist>%b<vcount>6 6 4 4 4 4 4 4</vcount><p>%b</p></polylist>"
        % (files.DAE_INPUT, face_lines(b" ", POLYGONS)),
    ),
    "spaced.3mf": files.package_3mf(
        files.model_3mf(
            b'<!-- <vertices> --><object id="1">%b</object>' % files.mesh_3mf(VERTICES, FACES)
        )
        .replace(b' x="', b'\n x = " ')
        .replace(b"<triangles>", b'<triangles ><!-- <triangle v1="0" v2="1" v3="99"/> -->')
        .replace(b'"', b"'"),
        path="3D/Other name.model",
    ),
}


@pytest.mark.parametrize("materials", [False, True])
@pytest.mark.parametrize("name", UNUSUAL)
def test_an_odd_file_gives_the_clean_surface(name, materials):
    assert_bracket(UNUSUAL[name], name, materials=materials)


def test_a_binary_ply_may_start_with_a_line_feed():
    vertices = VERTICES.copy()
    vertices.view(np.uint8)[0, 0] = ord("\n")
    assert_bracket(files.ply_binary(vertices, FACES), "a.ply")


@pytest.mark.parametrize("name", [*TEXTS, "binary.ply", "package.3mf", "scene.dae"])
def test_survey_coordinates_keep_their_precision(name):
    far = VERTICES + np.array([512_345.678, 5_412_345.678, 100])
    assert_surface(load_mesh(files.WRITERS[name](far, FACES), name), far)


@pytest.mark.parametrize(
    ("name", "data", "unit"),
    [
        ("a.stl", STL, None),
        ("a.glb", CLEAN["binary.glb"], "m"),
        ("a.3mf", CLEAN["package.3mf"], "mm"),
        (
            "a.dae",
            files.collada(
                VERTICES, files.triangles_dae(FACES), more=b'<asset><unit meter="0.0254"/></asset>'
            ),
            "in",
        ),
    ],
    ids=range(4),
)
def test_a_stated_unit_is_kept(name, data, unit):
    assert load_mesh(data, name).unit == unit
