"""COLLADA's units, skews, morphs and skins, which pycollada leaves to its caller."""

import re

import numpy as np
import pytest

from benchmarks import mesh_files as files
from inputs.solids import FACES, VERTICES, assert_surface
from veduta_workers.io.meshes.load import load_mesh

TRIANGLES = files.triangles_dae(FACES)
INSTANCE = b'<instance_geometry url="#shape"/>'
TALL = VERTICES * [1, 1, 9]
SKINNED = (
    b'<node><scale>0.01 0.01 0.01</scale><node sid="bone"><translate>500 0 0</translate></node>'
    b'<node><scale>7 7 7</scale><instance_controller url="#skin"/></node></node>'
)


def asset(metres):
    return b'<asset><unit meter="%r"/></asset>' % metres


def source(name, kind, values, parameter):
    return (
        f'<source id="{name}"><{kind}_array>{values}</{kind}_array><technique_common><accessor>'
        f'<param name="{parameter}"/></accessor></technique_common></source>'
    ).encode()


def test_a_unit_without_a_name_is_converted_to_metres():
    mesh = load_mesh(files.collada(VERTICES, TRIANGLES, more=asset(0.1)), "a.dae")
    assert mesh.unit == "m"
    assert_surface(mesh, VERTICES / 10)


def test_a_geometry_and_a_node_may_have_units_of_their_own():
    node = b"<node>%b<translate>2 0 0</translate>%b</node>" % (asset(1), INSTANCE)
    data = files.collada(VERTICES, TRIANGLES, node, asset(0.001))
    mesh = load_mesh(data.replace(b"<mesh>", asset(0.01) + b"<mesh>"), "a.dae")
    assert mesh.unit == "mm"
    assert_surface(mesh, 10 * VERTICES + [2000, 0, 0])


def test_a_skew_shears():
    node = b"<node><skew>45 0 1 0 1 0 0</skew>%b</node>" % INSTANCE
    mesh = load_mesh(files.collada(VERTICES, TRIANGLES, node), "a.dae")
    assert_surface(mesh, VERTICES + VERTICES[:, 1:2] * [1, 0, 0])


def rigged(nodes, method=b"NORMALIZED"):
    """The bracket, with a morph halfway to `TALL`, and a skin on that morph."""
    tall = re.search(rb"<geometry.*</geometry>", files.collada(TALL, TRIANGLES))[0]
    morph = (
        b'<controller id="morph"><morph source="#shape" method="%b">%b%b<targets>'
        b'<input semantic="MORPH_TARGET" source="#t"/><input semantic="MORPH_WEIGHT" source="#w"/>'
        b"</targets></morph></controller>"
    ) % (method, source("t", "IDREF", "tall", "IDREF"), source("w", "float", 0.5, "MORPH_WEIGHT"))
    inverse_bind = " ".join(map(str, np.diag([100, 100, 100, 1]).ravel()))
    skin = (
        b'<controller id="skin"><skin source="#morph">%b%b%b<joints>'
        b'<input semantic="JOINT" source="#j"/><input semantic="INV_BIND_MATRIX" source="#b"/>'
        b'</joints><vertex_weights><input semantic="JOINT" source="#j" offset="0"/>'
        b'<input semantic="WEIGHT" source="#s" offset="1"/><vcount>%b</vcount><v>%b</v>'
        b"</vertex_weights></skin></controller>"
    ) % (
        source("j", "Name", "bone", "JOINT"),
        source("b", "float", inverse_bind, "TRANSFORM"),
        source("s", "float", 1, "WEIGHT"),
        b"1 " * 12,
        b"0 0 " * 12,
    )
    libraries = b"<library_geometries>%b</library_geometries>" % tall.replace(b"shape", b"tall")
    libraries += b"<library_controllers>%b</library_controllers>" % (skin + morph)
    return files.collada(VERTICES, TRIANGLES, nodes, libraries)


@pytest.mark.parametrize(
    ("method", "expected"),
    [(b"NORMALIZED", (VERTICES + TALL) / 2), (b"RELATIVE", VERTICES + TALL / 2)],
)
def test_a_morph_has_its_stated_weights(method, expected):
    data = rigged(b'<node><instance_controller url="#morph"/></node>', method)
    assert_surface(load_mesh(data, "a.dae"), expected)


def test_a_skin_follows_its_joints_and_not_its_node():
    assert_surface(load_mesh(rigged(SKINNED), "a.dae"), (VERTICES + TALL) / 2 + [5, 0, 0])
