"""A bad or oversized mesh fails with its cause, and costs little."""

import random
import struct
import tracemalloc

import numpy as np
import pytest

from benchmarks import mesh_files as files
from inputs.solids import FACES, VERTICES, assert_bracket, assert_surface
from veduta_schemas.errors import InputError, LimitError
from veduta_schemas.limits import Limits
from veduta_workers.io.meshes.load import load_mesh, side_file_names
from veduta_workers.io.suffixes import MESH_SUFFIXES

CLEAN = {name: write(VERTICES, FACES) for name, write in files.WRITERS.items()}
UNCOMPRESSED = [name for name in CLEAN if "draco" not in name]


@pytest.mark.parametrize("suffix", sorted(MESH_SUFFIXES))
@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (bytes(5000), "only zeros"),
        (b"\n<!DOCTYPE html><title>Sign in</title>", "web page"),
        (b"version https://git-lfs.example/spec/v1\noid sha256:0\n", "git lfs pull"),
        (b"Dear diary, today I modelled nothing.\n" * 9, "not "),
        (random.Random(1).randbytes(3000), "not |ends after"),
    ],
    ids=range(6),
)
def test_junk_fails_with_its_cause(suffix, data, cause):
    with pytest.raises(InputError, match=cause):
        load_mesh(data, f"a{suffix}")
    assert side_file_names(data, f"a{suffix}", materials=True) == []


@pytest.mark.parametrize("name", [name for name in CLEAN if name != "text.obj"])
def test_a_file_cut_anywhere_fails_or_is_still_whole(name):
    for length in range(0, len(CLEAN[name]) - 3, 3):
        try:
            mesh = load_mesh(CLEAN[name][:length], name)
        except InputError:
            continue
        assert_surface(mesh)


def test_an_obj_cut_among_its_faces_fails_although_it_states_no_counts():
    vertices = np.random.default_rng(0).random((300, 3))
    data = files.obj(vertices, np.arange(300).reshape(-1, 3))
    line = data.index(b"f 151")
    for length in range(line + 1, line + len(b"f 151 152 153\n")):
        with pytest.raises(InputError, match="incomplete"):
            load_mesh(data[:length], "a.obj")


@pytest.mark.parametrize("name", UNCOMPRESSED)
@pytest.mark.parametrize(
    ("vertices", "faces", "cause"),
    [
        (VERTICES, FACES[:0], "no faces"),
        (VERTICES * 0, FACES, "no extent"),
        (VERTICES[:, :1] * [1, 2, 3], FACES, "no extent"),
        (np.where(VERTICES == 3, np.nan, VERTICES), FACES, "NaN"),
        (np.where(VERTICES == 3, -np.inf, VERTICES), FACES, "infinite"),
    ],
)
def test_a_mesh_with_no_surface_fails(name, vertices, faces, cause):
    data = files.WRITERS[name](vertices, faces)
    with pytest.raises(InputError, match=cause if data.strip(b"\0") else "zeros"):
        load_mesh(data, name)


@pytest.mark.parametrize("name", [name for name in UNCOMPRESSED if "stl" not in name])
@pytest.mark.parametrize("index", [12, -30])
def test_a_face_cannot_name_a_missing_vertex(name, index):
    with pytest.raises(InputError, match=r"names a vertex|beyond the limits"):
        load_mesh(files.WRITERS[name](VERTICES, np.vstack([FACES, (0, 1, index)])), name)


@pytest.mark.parametrize("word", [b"1.#QNAN", b"abc", b"1e", b"1.2.3", b"\xe2\x88\x921.0", b"1/2"])
def test_a_bad_number_is_quoted_with_its_line(word):
    with pytest.raises(InputError, match=r"line 2 .*no number: 'v 0 "):
        load_mesh(b"v 0 0 0\r\nv 0 1 %b\r\nv 1 0 0\r\nf 1 2 3\r\n" % word, "a.obj")


def test_thousands_separators_are_not_taken_for_decimal_commas():
    with pytest.raises(InputError, match="points and commas"):
        load_mesh(b"v 0 0 0.5\nv 0 1,250 0\nv 1 0 0\nf 1 2 3\n", "a.obj")


@pytest.mark.parametrize("name", CLEAN)
def test_a_limit_names_its_setting_and_admits_what_reaches_it(name):
    with pytest.raises(LimitError, match="limit of 19; raise VEDUTA_MAX_FACES"):
        load_mesh(CLEAN[name], name, Limits(max_faces=19))
    with pytest.raises(LimitError, match="VEDUTA_MAX_FILE_BYTES"):
        load_mesh(CLEAN[name], name, Limits(max_file_bytes=len(CLEAN[name]) - 1))
    assert_bracket(CLEAN[name], name, limits=Limits(max_faces=20, max_file_bytes=len(CLEAN[name])))


def claiming_glb():
    file = files.Gltf(VERTICES, FACES)
    file.json["accessors"][0] |= {"count": 10**9}
    return file.binary()


def nested_glb():
    file = files.Gltf(VERTICES, FACES)
    file.json["nodes"] = [{"children": [level + 1] * 10} for level in range(12)] + [{"mesh": 0}]
    return file.binary()


def bomb_3mf(stated=None):
    data = files.package_3mf(b" " * 30_000_000)
    if stated is None:
        return data
    return data.replace(struct.pack("<I", 30_000_000), struct.pack("<I", stated))


def entities_dae():
    levels = b"".join(b'<!ENTITY e%d "%b">' % (n + 1, b"&e%d;" % n * 10) for n in range(9))
    return b'<!DOCTYPE a [<!ENTITY e0 "1 ">%b]>' % levels + files.collada(VERTICES, b"&e9;")


OVERSIZED = {
    "a.stl": (lambda: bytes(80) + b"\0\0\0\1" + CLEAN["binary.stl"][84:], "ends after 20 of"),
    "a.off": (lambda: CLEAN["text.off"].replace(b"12 20", b"12 19000000"), "ends before"),
    "a.ply": (lambda: CLEAN["binary.ply"].replace(b"face 20", b"face 9999999999"), "ends after"),
    "b.ply": (lambda: CLEAN["text.ply"].replace(b"vertex 12", b"vertex 999999999"), "ends after"),
    "a.glb": (claiming_glb, "does not hold"),
    "b.glb": (nested_glb, "VEDUTA_MAX_FACES"),
    "a.3mf": (bomb_3mf, "VEDUTA_MAX_UNPACKED_BYTES"),
    "b.3mf": (lambda: bomb_3mf(1000), "damaged"),
    "a.dae": (entities_dae, "XML|no faces"),
}


@pytest.mark.parametrize("name", OVERSIZED)
def test_a_small_file_cannot_claim_much_memory(name):
    write, cause = OVERSIZED[name]
    data, limits = write(), Limits(max_unpacked_bytes=10**7)
    with pytest.raises(InputError, match=cause):
        load_mesh(data, name, limits)
    tracemalloc.start()
    try:
        with pytest.raises(InputError):
            load_mesh(data, name, limits)
        assert tracemalloc.get_traced_memory()[1] < 20_000_000
    finally:
        tracemalloc.stop()
