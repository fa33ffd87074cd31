"""Colours and textures reach the corners that the file gave them to."""

import numpy as np
import pytest

from benchmarks import mesh_files as files
from inputs.pictures import UPRIGHT, encoded
from inputs.solids import SQUARE, SQUARE_FACES
from veduta_workers.io.meshes.load import load_mesh, side_file_names

PNG = encoded(UPRIGHT, "PNG")
UV = SQUARE[:, :2]
RGB = (255 * SQUARE).astype(np.uint8)
"""A corner's texture coordinates and colour are its position, so a mix-up shows."""
XYZ = b"ply\nformat ascii 1.0\nelement vertex 4\n" + files.lines(b"property float %c\n", [*b"xyz"])
QUAD = b"element face 1\nproperty list uchar int vertex_indices\n"


def textured_glb():
    file = files.Gltf(SQUARE, SQUARE_FACES)
    file.primitive["attributes"]["TEXCOORD_0"] = file.accessor(np.abs([0, 1] - UV).astype("f4"))
    file.primitive["material"] = 0
    file.json["materials"] = [{"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}}]
    file.json |= {"textures": [{"source": 0}], "images": [{"bufferView": file.view(PNG)}]}
    return file.binary()


def colored_glb():
    file = files.Gltf(SQUARE, SQUARE_FACES)
    file.primitive["attributes"]["COLOR_0"] = file.accessor(RGB)
    file.json["accessors"][-1]["normalized"] = True
    return file.binary()


def painted_3mf(group):
    mesh = files.mesh_3mf(SQUARE, SQUARE_FACES)
    mesh = mesh.replace(b'v3="2"', b'v3="2" pid="5" p1="0" p2="1" p3="2"')
    mesh = mesh.replace(b'v3="3"', b'v3="3" p2="2" p3="3"')
    model = files.model_3mf(b'%b<object id="1" pid="5" pindex="0">%b</object>' % (group, mesh))
    return files.package_3mf(model, {"3D/a.png": PNG})


TEXTURED = {
    "a.obj": b"mtllib my look.mtl\nusemtl wood\n"
    + files.lines(b"v %r %r %r\n", SQUARE)
    + files.lines(b"vt %r %r\n", UV[::-1])
    + b"f 1/4 2/3 3/-3 4/1\n",
    "a.glb": textured_glb(),
    "a.ply": XYZ
    + b"comment TextureFile maps/a b.png\n"
    + QUAD
    + b"property list uchar float texcoord\nend_header\n"
    + files.lines(b"%r %r %r\n", SQUARE)
    + b"4 0 1 2 3 8 0 0 1 0 1 1 0 1\n",
    "a.3mf": painted_3mf(
        b'<texture2d id="4" path="/3D/a.png"/><texture2dgroup id="5" texid="4">%b</texture2dgroup>'
        % files.lines(b'<tex2coord u="%r" v="%r"/>', UV)
    ),
    "a.dae": files.collada(
        SQUARE,
        b'<source id="uv"><float_array>0 0 1 0 1 1 0 1</float_array><technique_common>'
        b'<accessor><param name="S"/><param name="T"/></accessor></technique_common></source>'
        b'<polygons material="s">%b<input semantic="TEXCOORD" source="#uv" offset="1"/>'
        b"<p>0 0 1 1 2 2 3 3</p></polygons>" % files.DAE_INPUT,
        b'<node><instance_geometry url="#shape"><bind_material><technique_common>'
        b'<instance_material symbol="s" target="#m"/>'
        b"</technique_common></bind_material></instance_geometry></node>",
        b'<library_images><image id="i"><init_from>maps/a%20b.png</init_from></image>'
        b'</library_images><library_materials><material id="m"><instance_effect url="#e"/>'
        b'</material></library_materials><library_effects><effect id="e"><profile_COMMON>'
        b'<newparam sid="u"><surface type="2D"><init_from>i</init_from></surface></newparam>'
        b'<newparam sid="t"><sampler2D><source>u</source></sampler2D></newparam>'
        b'<technique><phong><diffuse><texture texture="t" texcoord="uv"/></diffuse></phong>'
        b"</technique></profile_COMMON></effect></library_effects>",
    ),
}
MTL = b"newmtl wood\r\nKd 0.5 0.25 1\r\nmap_Kd -s 1 1 1 maps\\a b.png\r\n"
COLORED = {
    "a.obj": files.lines(b"v %r %r %r %r %r %r\n", np.hstack([SQUARE, SQUARE])) + b"f 1 2 3 4\n",
    "a.off": b"COFF 4 1 0\n"
    + files.lines(b"%d %d %d %d %d %d 255\n", np.hstack([SQUARE, RGB]))
    + b"4 0 1 2 3\n",
    "a.ply": XYZ
    + b"property uchar red\nproperty uchar green\nproperty uchar blue\n"
    + QUAD
    + b"end_header\n"
    + files.lines(b"%d %d %d %d %d %d\n", np.hstack([SQUARE, RGB]))
    + b"4 0 1 2 3\n",
    "a.glb": colored_glb(),
    "a.3mf": painted_3mf(
        b'<colorgroup id="5">%b</colorgroup>' % files.lines(b'<color color="#%02X%02X%02X"/>', RGB)
    ),
}


@pytest.mark.parametrize("name", TEXTURED)
def test_a_texture_lies_the_same_way_in_every_format(name):
    side_files = {"my look.mtl": MTL, "maps/a b.png": PNG}
    (part,) = load_mesh(TEXTURED[name], name, side_files=side_files, materials=True).parts
    np.testing.assert_array_equal(part.material.texture[..., :3], UPRIGHT)
    np.testing.assert_array_equal(part.uv, part.vertices[part.faces][..., :2])
    assert load_mesh(TEXTURED[name], name, side_files=side_files).parts == ()


@pytest.mark.parametrize("name", COLORED)
def test_colours_stay_with_their_corners(name):
    (part,) = load_mesh(COLORED[name], name, materials=True).parts
    np.testing.assert_array_equal(part.colors, 255 * part.vertices[part.faces])


def test_side_files_are_named_only_when_materials_are_wanted():
    assert "my look.mtl" in side_file_names(TEXTURED["a.obj"], "a.obj", materials=True)
    for name, data in ("a.mtl", MTL), ("a.dae", TEXTURED["a.dae"]), ("a.ply", TEXTURED["a.ply"]):
        assert side_file_names(data, name, materials=True) == ["maps/a b.png", "a b.png"]
        assert side_file_names(data, name, materials=False) == []


@pytest.mark.parametrize(
    "path", [b"/home/me/a.png", b"C:\\Users\\me\\a.png", b"https://x.test/a.png"]
)
def test_a_texture_from_another_machine_is_looked_for_beside_the_file(path):
    assert side_file_names(b"newmtl a\nmap_Kd " + path, "a.mtl", materials=True) == ["a.png"]


def test_a_damaged_texture_leaves_the_plain_colour():
    side_files = {"my look.mtl": MTL, "maps/a b.png": PNG[:60]}
    (part,) = load_mesh(TEXTURED["a.obj"], "a.obj", side_files=side_files, materials=True).parts
    assert (part.material.color, part.material.texture, part.uv) == ((0.5, 0.25, 1), None, None)


def test_a_dae_with_a_broken_material_keeps_its_shape():
    mesh = load_mesh(TEXTURED["a.dae"].replace(b'"#e"', b'"#gone"'), "a.dae", materials=True)
    assert (len(mesh.faces), mesh.parts) == (2, ())
