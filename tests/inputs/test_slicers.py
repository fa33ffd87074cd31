"""Slicers' projects give the shape that would be printed, in each slicer's conventions."""

import numpy as np
import pytest
import trimesh

from benchmarks import mesh_files as files
from inputs.solids import FACES, VERTICES, assert_bracket
from veduta_schemas.errors import InputError, SlicedFileError
from veduta_workers.io.meshes.load import load_file, load_mesh

BLOCK = trimesh.creation.box([20, 20, 4])
CUTTER = trimesh.creation.box([5, 5, 30])
BRACKET = files.mesh_3mf(VERTICES, FACES)
FAR_BOX = files.mesh_3mf(CUTTER.vertices + 50, CUTTER.faces)
MIRROR = b"-1 0 0 0 1 0 0 0 1 2 0 0"
EXTENSIONS = b"http://schemas.microsoft.com/3dmanufacturing/"


def volume(mesh):
    return abs(trimesh.Trimesh(mesh.vertices, mesh.faces, process=False).volume)


def prusa(solid, other, key, value):
    both = trimesh.util.concatenate([solid, other])
    entry = '<volume firstid="%d" lastid="%d"><metadata key="%s" value="%s"/></volume>'
    volumes = entry % (0, len(solid.faces) - 1, "volume_type", "ModelPart")
    volumes += entry % (len(solid.faces), len(both.faces) - 1, key, value)
    model = files.model_3mf(
        b'<object id="1">%b</object>' % files.mesh_3mf(both.vertices, both.faces)
    )
    settings = f'<config><object id="1">{volumes}</object></config>'
    return files.package_3mf(model, {"Metadata/Slic3r_PE_model.config": settings})


def bambu(meshes, parts, object_type=b"model"):
    """`parts` has each component's mesh, subtype and transform."""
    objects = b"".join(
        b'<object id="%d" type="%b">%b</object>'
        % (number, object_type if number else b"model", files.mesh_3mf(mesh.vertices, mesh.faces))
        for number, mesh in enumerate(meshes)
    )
    components = b"".join(
        b'<component p:path="/3D/Objects/a.model" objectid="%d" transform="%b"/>' % (number, matrix)
        for number, _, matrix in parts
    )
    listed = "".join(f'<part id="{number}" subtype="{subtype}"/>' for number, subtype, _ in parts)
    return files.package_3mf(
        files.model_3mf(b'<object id="1"><components>%b</components></object>' % components),
        {
            "3D/Objects/a.model": files.model_3mf(objects, b""),
            "Metadata/model_settings.config": f'<config><object id="1">{listed}</object></config>',
        },
    )


NEGATIVE = {
    "prusa": prusa(BLOCK, CUTTER, "volume_type", "NegativeVolume"),
    "bambu": bambu([BLOCK, CUTTER], [(0, "normal_part", b""), (1, "negative_part", b"")], b"other"),
    "mirrored and first": bambu(
        [BLOCK, CUTTER], [(1, "negative_part", MIRROR), (0, "normal_part", b"")]
    ),
    "one mesh for both": bambu(
        [BLOCK], [(0, "normal_part", b""), (0, "negative_part", b".25 0 0 0 .25 0 0 0 9 0 0 0")]
    ),
}


@pytest.mark.parametrize("materials", [False, True])
@pytest.mark.parametrize("way", NEGATIVE)
def test_a_negative_volume_is_subtracted(way, materials):
    mesh = load_mesh(NEGATIVE[way], "a.3mf", materials=materials)
    assert volume(mesh) == pytest.approx((400 - 25) * 4)
    np.testing.assert_allclose(np.ptp(mesh.vertices, axis=0), [20, 20, 4])


def test_a_negative_volume_that_cannot_be_subtracted_is_reported():
    leaky = trimesh.Trimesh(BLOCK.vertices, BLOCK.faces[1:], process=False)
    subject = load_file(prusa(leaky, CUTTER, "volume_type", "NegativeVolume"), "a.3mf").subject
    assert (len(subject.mesh.faces), subject.left_out) == (11, ("negative volumes",))


@pytest.mark.parametrize(
    "data",
    [
        *(
            prusa(BLOCK, CUTTER, "volume_type", kind)
            for kind in ("ParameterModifier", "SupportBlocker", "SupportEnforcer")
        ),
        prusa(BLOCK, CUTTER, "modifier", "1"),
        *(
            bambu([BLOCK, CUTTER], [(0, "normal_part", b""), (1, kind, b"")])
            for kind in ("modifier_part", "support_blocker", "support_enforcer")
        ),
    ],
    ids=range(7),
)
def test_modifiers_and_support_volumes_are_no_part_of_the_model(data):
    mesh = load_mesh(data, "a.3mf")
    assert (len(mesh.faces), volume(mesh)) == (12, pytest.approx(1600))


@pytest.mark.parametrize(
    "setting",
    [
        b'<metadatagroup><metadata name="cura:%b">%b</metadata></metadatagroup>',
        b'<settings><setting key="%b">%b</setting></settings>',
    ],
)
@pytest.mark.parametrize(
    "key", [b"anti_overhang_mesh", b"cutting_mesh", b"infill_mesh", b"support_mesh"]
)
@pytest.mark.parametrize("as_child", [False, True])
def test_curas_helper_meshes_are_no_part_of_the_model(setting, key, as_child):
    child = b'<components><component objectid="2"/></components>' * as_child
    objects = b'<object id="1">%b%b%b</object><object id="2">%b%b</object>'
    objects %= (setting % (key, b"False"), BRACKET, child, setting % (key, b"True"), FAR_BOX)
    build = b'<item objectid="1"/>' + b'<item objectid="2"/>' * (not as_child)
    assert_bracket(files.package_3mf(files.model_3mf(objects, build)), "a.3mf")


@pytest.mark.parametrize(
    ("operation", "expected"), [(b"difference", 1500), (b"intersection", 100), (b"union", 2250)]
)
def test_the_boolean_extension_is_evaluated(operation, expected):
    objects = b'<object id="2">%b</object><object id="3">%b</object>' % tuple(
        files.mesh_3mf(mesh.vertices, mesh.faces) for mesh in (BLOCK, CUTTER)
    )
    objects += (
        b'<object id="1"><b:booleanshape xmlns:b="b" objectid="2" operation="%b">'
        b'<b:boolean objectid="3" transform="%b"/></b:booleanshape></object>' % (operation, MIRROR)
    )
    mesh = load_mesh(files.package_3mf(files.model_3mf(objects)), "a.3mf")
    assert volume(mesh) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "required", "content"),
    [
        (b"slice", b"p x", b""),
        (b"securecontent", b"x", b""),
        (b"beamlattice", b"", b"<x:beamlattice/>"),
    ],
)
def test_an_extension_that_shapes_the_model_is_refused_by_name(name, required, content):
    model = files.model_3mf(b'<object id="1">%b%b</object>' % (BRACKET, content))
    stated = b' xmlns:x="%b%b/2017/02" requiredextensions="%b"' % (EXTENSIONS, name, required)
    with pytest.raises(InputError, match=f"3MF extension {name.decode()},"):
        load_mesh(files.package_3mf(model.replace(b" unit", stated + b" unit")), "a.3mf")


def test_a_sliced_file_is_told_from_a_project_that_keeps_its_gcode():
    gcode = {"Metadata/plate_1.gcode": "G28"}
    with pytest.raises(SlicedFileError):
        load_mesh(files.package_3mf(files.model_3mf(b"", b""), gcode), "a.gcode.3mf")
    model = files.model_3mf(b'<object id="1">%b</object>' % BRACKET)
    assert_bracket(files.package_3mf(model, gcode), "a.3mf")
