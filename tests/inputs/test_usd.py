"""USD and USDZ, through OpenUSD."""

import io
import zipfile

import numpy as np
import pytest

from inputs.pictures import UPRIGHT, encoded
from inputs.solids import POLYGONS, VERTICES, assert_surface
from veduta_schemas.errors import InputError
from veduta_workers.io.meshes.load import load_mesh

GEOMETRY = f"""
int[] faceVertexCounts = {[len(polygon) for polygon in POLYGONS]}
int[] faceVertexIndices = {[index for polygon in POLYGONS for index in polygon]}
point3f[] points = {[tuple(point) for point in VERTICES.tolist()]}
"""
UV = [(x, y) for x, y, _ in VERTICES.tolist()]
PART = f"""#usda 1.0
(defaultPrim = "part")
def Xform "part" {{
  def Mesh "mesh" (apiSchemas = ["MaterialBindingAPI"]) {{ {GEOMETRY}
    texCoord2f[] primvars:st = {UV} (interpolation = "vertex")
    rel material:binding = </part/paint>
  }}
  def Material "paint" {{
    token outputs:surface.connect = </part/paint/surface.outputs:surface>
    def Shader "surface" {{
      color3f inputs:diffuseColor.connect = </part/paint/image.outputs:rgb>
      token outputs:surface
    }}
    def Shader "image" {{
      asset inputs:file = @../maps/a.png@
      float3 outputs:rgb
    }}
  }}
}}"""
SCENE = """#usda 1.0
(metersPerUnit = 0.001)
def Xform "one" (instanceable = true; references = @parts/Part.usda@) {
  double3 xformOp:translate = (10, 0, 0)
  uniform token[] xformOpOrder = ["xformOp:translate"]
}
def PointInstancer "many" {
  point3f[] positions = [(0, 20, 0), (0, 40, 0)]
  int[] protoIndices = [0, 0]
  rel prototypes = </many/prototype>
  def "prototype" (references = @parts/Part.usda@) {}
}
def Cube "hidden" {
  token visibility = "invisible"
}
def Sphere "collider" {
  uniform token purpose = "guide"
}
"""


def usdz(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as package:
        for name, data in members.items():
            package.writestr(name, data)
    return packed.getvalue()


def test_a_package_has_its_visible_instances_unit_and_texture():
    members = {"a.usda": SCENE, "parts/Part.usda": PART, "maps/a.png": encoded(UPRIGHT, "PNG")}
    mesh = load_mesh(usdz(members), "a.usdz", materials=True)
    assert mesh.unit == "mm"
    assert_surface(mesh, *(VERTICES + np.array(at) for at in ([10, 0, 0], [0, 20, 0], [0, 40, 0])))
    np.testing.assert_array_equal(mesh.parts[0].material.texture[..., :3], UPRIGHT)


def test_a_binary_layer_is_read_in_centimetres_by_default(tmp_path):
    from pxr import Usd, UsdGeom

    stage = Usd.Stage.CreateInMemory()
    UsdGeom.Cylinder.Define(stage, "/rod").CreateAxisAttr("X").GetPrim().GetAttribute("height").Set(
        9.0
    )
    stage.Export(str(tmp_path / "a.usdc"))
    mesh = load_mesh((tmp_path / "a.usdc").read_bytes(), "a.usd")
    assert (mesh.unit, np.ptp(mesh.vertices, axis=0).tolist()) == ("cm", [9, 2, 2])


@pytest.mark.parametrize("arc", ["(subLayers = [@%s@])", 'def "a" (payload = @%s@) {}'])
def test_no_layer_is_read_from_the_disk(arc, tmp_path):
    (tmp_path / "b.usda").write_text(PART)
    with pytest.raises(InputError, match="refers to the file"):
        load_mesh(f"#usda 1.0\n{arc % (tmp_path / 'b.usda')}\n".encode(), "a.usda")


def test_a_truncated_layer_fails():
    with pytest.raises(InputError, match="damaged USD"):
        load_mesh(PART[:300].encode(), "a.usda")
