"""Every format but STEP, FBX and 3DS is read with no extra. Runs with `pytest --noconftest`."""

import sys

import pytest

from benchmarks.mesh_files import WRITERS
from inputs.pictures import FORMATS, UPRIGHT, assert_same_picture, encoded
from inputs.solids import FACES, VERTICES, assert_bracket
from veduta_schemas.errors import MissingExtraError
from veduta_workers.io.images import read_picture
from veduta_workers.io.meshes.load import load_mesh


@pytest.fixture(autouse=True)
def no_extras(monkeypatch):
    for name in ("assimp_py", "cascadio", "pyrender"):
        monkeypatch.setitem(sys.modules, name, None)


@pytest.mark.parametrize("name", WRITERS)
def test_a_mesh_format_is_read_in_any_letter_case(name):
    assert_bracket(WRITERS[name](VERTICES, FACES), name.upper())


@pytest.mark.parametrize("kind", FORMATS)
def test_an_image_format_is_read(kind):
    assert_same_picture(read_picture(encoded(UPRIGHT, kind), max_side=500).rgb)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.step", b"ISO-10303-21;\nEND-ISO-10303-21;"),
        ("a.fbx", b"Kaydara FBX Binary"),
        ("a.3ds", b"MM\x06\0\0\0"),
    ],
)
def test_a_cad_format_names_its_extra(name, data):
    with pytest.raises(MissingExtraError, match=r"veduta\[cad\]"):
        load_mesh(data, name)
