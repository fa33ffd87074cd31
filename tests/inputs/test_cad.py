"""STEP, FBX and 3DS, through the extra `cad`."""

import struct

import numpy as np
import pytest

from benchmarks.mesh_files import lines
from inputs.solids import FACES, POLYGONS, VERTICES, area, assert_surface
from veduta_schemas.errors import InputError
from veduta_workers.io.meshes.load import load_mesh


def step(radius_mm=10.0, more=""):
    """A ball."""
    return f"""ISO-10303-21;
HEADER;FILE_DESCRIPTION((''),'2;1');FILE_NAME('','',(''),(''),'','','');
FILE_SCHEMA(('AUTOMOTIVE_DESIGN'));ENDSEC;
DATA;
#1=APPLICATION_CONTEXT('');#2=PRODUCT_CONTEXT('',#1,'mechanical');#3=PRODUCT('a','a','',(#2));
#4=PRODUCT_DEFINITION_FORMATION('','',#3);#5=PRODUCT_DEFINITION_CONTEXT('',#1,'design');
#6=PRODUCT_DEFINITION('','',#4,#5);#7=PRODUCT_DEFINITION_SHAPE('','',#6);
#8=SHAPE_DEFINITION_REPRESENTATION(#7,#9);#9=ADVANCED_BREP_SHAPE_REPRESENTATION('',(#20),#10);
#10=(GEOMETRIC_REPRESENTATION_CONTEXT(3)GLOBAL_UNIT_ASSIGNED_CONTEXT((#11,#12))
REPRESENTATION_CONTEXT('',''));
#11=(LENGTH_UNIT()NAMED_UNIT(*)SI_UNIT(.MILLI.,.METRE.));
#12=(NAMED_UNIT(*)PLANE_ANGLE_UNIT()SI_UNIT($,.RADIAN.));
#20=MANIFOLD_SOLID_BREP('',#21);#21=CLOSED_SHELL('',(#22));#22=ADVANCED_FACE('',(#23),#27,.T.);
#23=FACE_BOUND('',#24,.T.);#24=VERTEX_LOOP('',#25);#25=VERTEX_POINT('',#26);
#26=CARTESIAN_POINT('',(0.,0.,{radius_mm}));#27=SPHERICAL_SURFACE('',#28,{radius_mm});
#28=AXIS2_PLACEMENT_3D('',#29,$,$);#29=CARTESIAN_POINT('',(0.,0.,0.));{more}
ENDSEC;
END-ISO-10303-21;
""".encode()


def fbx():
    """The bracket's polygons, moved by its node. A polygon's last index is inverted."""
    indices = [index for polygon in POLYGONS for index in (*polygon[:-1], ~polygon[-1])]
    return b"""; FBX 7.4.0 project file
FBXHeaderExtension: {
 FBXVersion: 7400
}
Objects: {
 Geometry: 1, "Geometry::", "Mesh" {
  Vertices: *36 {
   a: %b
  }
  PolygonVertexIndex: *36 {
   a: %b
  }
 }
 Model: 2, "Model::part", "Mesh" {
  Properties70: {
   P: "Lcl Translation", "Lcl Translation", "", "A",5,5,5
  }
 }
}
Connections: {
 C: "OO",2,0
 C: "OO",1,2
}
""" % (lines(b"%r,", VERTICES.ravel())[:-1], lines(b"%d,", indices)[:-1])


def three_ds():
    def chunk(kind, body):
        return struct.pack("<HI", kind, len(body) + 6) + body

    points = chunk(0x4110, struct.pack("<H", 12) + VERTICES.astype("<f4").tobytes())
    flagged = np.column_stack([FACES, np.zeros(20)]).astype("<u2")
    faces = chunk(0x4120, struct.pack("<H", 20) + flagged.tobytes())
    return chunk(0x4D4D, chunk(0x3D3D, chunk(0x4000, b"part\0" + chunk(0x4100, points + faces))))


@pytest.mark.parametrize("radius_mm", [0.5, 5000.0])
def test_a_step_ball_of_any_size_is_round_and_prints_nothing(radius_mm, capfd):
    mesh = load_mesh(step(radius_mm), "a.STP")
    assert mesh.unit == "m"
    np.testing.assert_allclose(np.linalg.norm(mesh.vertices, axis=1), radius_mm / 1000, rtol=1e-4)
    assert area(mesh) == pytest.approx(4 * np.pi * (radius_mm / 1000) ** 2, rel=0.02)
    assert capfd.readouterr() == ("", "")


def test_an_fbx_has_its_concave_polygons_in_their_place():
    assert_surface(load_mesh(fbx(), "a.fbx", materials=True), (VERTICES + 5) / 100)


def test_an_fbx_in_inches_is_converted_to_metres():
    unit = (
        b'GlobalSettings: {\n Properties70: {\n P: "UnitScaleFactor", "double", "", "",2.54\n}\n}\n'
    )
    mesh = load_mesh(fbx().replace(b"Objects:", unit + b"Objects:"), "a.fbx")
    assert mesh.unit == "m"
    assert_surface(mesh, (VERTICES + 5) * 0.0254)


def test_a_3ds_is_turned_from_z_up_to_y_up():
    assert_surface(load_mesh(three_ds(), "a.3ds"), VERTICES[:, [0, 2, 1]] * [1, 1, -1])


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.step", step()[:700], "incomplete"),
        ("a.step", step().replace(b"=", b"?"), "no surfaces|damaged"),
        ("a.step", step(more="#40=DOCUMENT_FILE('../b.step','',$,$,'',$);"), "other files"),
        ("a.fbx", fbx()[:300], "damaged FBX"),
        ("a.3ds", three_ds()[:200], "incomplete"),
    ],
    ids=range(5),
)
def test_a_bad_cad_file_fails_with_its_cause(name, data, cause):
    with pytest.raises(InputError, match=cause):
        load_mesh(data, name)
