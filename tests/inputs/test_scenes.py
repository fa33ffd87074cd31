"""Every part of a scene ends up in its place, and only the given side files are seen."""

import meshopt
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from benchmarks import mesh_files as files
from inputs.solids import (
    FACES,
    SQUARE,
    SQUARE_FACES,
    VERTICES,
    area,
    assert_bracket,
    assert_surface,
)
from veduta_schemas.errors import InputError
from veduta_workers.io.meshes.load import load_mesh, side_file_names

ROTATION = Rotation.from_rotvec([0.3, -0.5, 0.9])
MOVED = ROTATION.apply(VERTICES * [1, 2, -3]) + np.array([10, 20, 30])
MATRIX = np.eye(4)
MATRIX[:3] = np.column_stack([ROTATION.as_matrix() * [1, 2, -3], [10, 20, 30]])
ASIDE = np.array([100, 0, 0])


def nested_gltf():
    file = files.Gltf(VERTICES, FACES)
    moves = {
        "translation": [10, 20, 30],
        "rotation": ROTATION.as_quat().tolist(),
        "scale": [1, 2, -3],
    }
    file.json["nodes"] = [
        {"children": [1, 2]},
        {"mesh": 0} | moves,
        {"translation": ASIDE.tolist(), "children": [3]},
        {"mesh": 0, "matrix": MATRIX.T.ravel().tolist()},
        {"mesh": 0, "name": "in no scene"},
    ]
    return file.text()


def test_gltf_nodes_nest_and_share_a_mesh():
    assert_surface(load_mesh(nested_gltf(), "a.gltf"), MOVED, MOVED + ASIDE)


def gpu_instanced_gltf():
    file = files.Gltf(VERTICES, FACES)
    moves = {"TRANSLATION": file.accessor(np.array([(0, 0, 0), ASIDE], "f4"))}
    file.json["nodes"][0]["extensions"] = {"EXT_mesh_gpu_instancing": {"attributes": moves}}
    return file.text()


def test_gltf_gpu_instances_are_placed():
    assert_surface(load_mesh(gpu_instanced_gltf(), "a.gltf"), VERTICES, VERTICES + ASIDE)


def skinned_gltf():
    file = files.Gltf(VERTICES, FACES)
    file.primitive["attributes"] |= {
        "JOINTS_0": file.accessor(np.zeros((12, 4), "u1")),
        "WEIGHTS_0": file.accessor(np.tile(np.array([1, 0, 0, 0], "f4"), (12, 1))),
    }
    bind = file.accessor(MATRIX.T.reshape(1, 16).astype("f4"))
    file.json["skins"] = [{"joints": [2], "inverseBindMatrices": bind}]
    file.json["nodes"] = [
        {"translation": ASIDE.tolist(), "children": [1, 2]},
        {"mesh": 0, "skin": 0, "scale": [7, 7, 7]},
        {},
    ]
    return file.text()


def test_a_gltf_skin_follows_its_joints_and_not_its_node():
    assert_surface(load_mesh(skinned_gltf(), "a.gltf"), MOVED + ASIDE)


def packed_gltf():
    file = files.Gltf(VERTICES, FACES)
    stored = np.column_stack([VERTICES * 1000, np.full(12, 99)]).astype("i2")
    patch = {"bufferView": file.view(stored[5, :3].tobytes())}
    stored[5] = 7
    file.primitive["attributes"]["POSITION"] = file.accessor(stored)
    file.json["bufferViews"][-1]["byteStride"] = 8
    rows = {"bufferView": file.view(b"\x05"), "componentType": 5121}
    sparse = {"count": 1, "indices": rows, "values": patch}
    file.json["accessors"][-1] |= {"type": "VEC3", "normalized": True, "sparse": sparse}
    file.json["nodes"][0]["scale"] = [32.767] * 3
    return file.text()


def test_gltf_positions_may_be_quantised_interleaved_and_sparse():
    assert_bracket(packed_gltf(), "a.gltf")


@pytest.mark.parametrize(
    ("mode", "tag", "order"), [(5, b"tristrips", [0, 1, 3, 2]), (6, b"trifans", range(4))]
)
def test_strips_and_fans_are_unrolled(mode, tag, order):
    file = files.Gltf(SQUARE, order)
    file.primitive["mode"] = mode
    surface = b"<%b>%b<p>%b</p></%b>" % (tag, files.DAE_INPUT, files.lines(b"%d ", order), tag)
    for data, name in (file.binary(), "a.glb"), (files.collada(SQUARE, surface), "a.dae"):
        assert_surface(load_mesh(data, name), SQUARE, faces=SQUARE_FACES)


@pytest.mark.parametrize(("on_mesh", "on_node", "height"), [(0, 0, 1), (0.5, 0, 3), (0.5, 1, 5)])
def test_gltf_morph_targets_have_their_default_weights(on_mesh, on_node, height):
    file = files.Gltf(VERTICES, FACES)
    file.primitive["targets"] = [{"POSITION": file.accessor((VERTICES * [0, 0, 4]).astype("f4"))}]
    file.json["meshes"][0]["weights"] = [on_mesh]
    file.json["nodes"][0] |= {"weights": [on_node]} if on_node else {}
    assert_surface(load_mesh(file.binary(), "a.glb"), VERTICES * [1, 1, height])


def test_a_hidden_gltf_node_hides_its_children():
    file = files.Gltf(VERTICES, FACES)
    hidden = {"extensions": {"KHR_node_visibility": {"visible": False}}}
    file.json["nodes"] += [{"children": [2]} | hidden, {"mesh": 0, "translation": [9, 0, 0]}]
    file.json["scenes"] = [{"nodes": [0, 1]}]
    assert_bracket(file.binary(), "a.glb")


def meshopt_gltf():
    file = files.Gltf(VERTICES, FACES)
    streams = (
        (VERTICES.astype("f4"), 12, "ATTRIBUTES"),
        (FACES.astype("u4").ravel(), 4, "TRIANGLES"),
    )
    for view, (values, stride, mode) in zip(file.json["bufferViews"][:], streams, strict=True):
        file.view(meshopt.encode_gltf_buffer(values, mode))
        packed = file.json["bufferViews"].pop() | {"byteStride": stride, "count": len(values)}
        view |= {"buffer": 1, "extensions": {"EXT_meshopt_compression": packed | {"mode": mode}}}
    return file.text()


def test_meshopt_compression_is_read():
    assert_bracket(meshopt_gltf(), "a.gltf")


def test_a_part_that_contains_itself_fails():
    file = files.Gltf(VERTICES, FACES)
    file.json["nodes"] = [{"children": [1]}, {"mesh": 0, "children": [0]}]
    with pytest.raises(InputError, match="contains itself"):
        load_mesh(file.binary(), "a.glb")


def test_a_gltf_buffer_comes_from_the_side_files():
    file = files.Gltf(VERTICES, FACES)
    data = file.text("./data/my%20part.bin")
    assert side_file_names(data, "a.gltf", materials=False) == ["data/my part.bin"]
    assert_bracket(data, "a.gltf", side_files={"data/my part.bin": file.buffer})


@pytest.mark.parametrize("uri", ["{}/a.bin", "file://{}/a.bin", "C:\\a.bin", "a.bin"])
def test_no_buffer_is_read_from_the_disk(uri, tmp_path, monkeypatch):
    file = files.Gltf(VERTICES, FACES)
    (tmp_path / "a.bin").write_bytes(file.buffer)
    monkeypatch.chdir(tmp_path)
    data = file.text(uri.format(tmp_path))
    assert side_file_names(data, "a.gltf", materials=True) == ([uri] if uri == "a.bin" else [])
    with pytest.raises(InputError, match="missing or outside the source"):
        load_mesh(data, str(tmp_path / "a.gltf"))


def test_an_xml_entity_reads_no_file(tmp_path):
    (tmp_path / "faces").write_bytes(files.triangles_dae(FACES))
    prolog = f'<!DOCTYPE a [<!ENTITY faces SYSTEM "{tmp_path}/faces">]>'.encode()
    with pytest.raises(InputError, match="no faces"):
        load_mesh(prolog + files.collada(VERTICES, b"&faces;"), "a.dae")


def test_3mf_components_nest_and_may_lie_in_other_files():
    part = files.model_3mf(
        b'<object id="1">%b</object><object id="2" type="other">%b</object>'
        % (files.mesh_3mf(VERTICES, FACES), files.mesh_3mf(VERTICES + 7, FACES)),
        build=b"",
    )
    components = files.lines(
        b'<component p:path="/3D/objects/my%%20part.model" objectid="%b" transform="%b"/>',
        np.array([(name, files.lines(b"%r ", MATRIX[:3].T.ravel())) for name in (b"1", b"2")]),
    )
    main = files.model_3mf(
        b'<object id="1"><components>%b</components></object>' % components,
        b'<item objectid="1"/><item objectid="1" transform="1 0 0 0 1 0 0 0 1 100 0 0"/>',
    )
    data = files.package_3mf(main, {"3D/Objects/My part.model": part})
    assert_surface(load_mesh(data, "a.3mf"), MOVED, MOVED + ASIDE)
    with pytest.raises(InputError, match="lacks its part"):
        load_mesh(files.package_3mf(main), "a.3mf")


def nested_dae():
    axis_and_angle = [*ROTATION.as_rotvec(), np.degrees(ROTATION.magnitude())]
    library = (
        b'<library_nodes><node id="shape"><translate>10 20 30</translate><rotate>%b</rotate>'
        b'<scale>1 2 -3</scale><instance_geometry url="#shape"/></node></library_nodes>'
    ) % files.lines(b"%r ", axis_and_angle)
    nodes = (
        b'<node><matrix>%b</matrix><instance_geometry url="#shape"/></node>'
        b'<node><translate>100 0 0</translate><instance_node url="#shape"/></node>'
    ) % files.lines(b"%r ", MATRIX.ravel())
    return files.collada(VERTICES, files.triangles_dae(FACES), nodes, library)


def test_dae_nodes_nest_and_are_instanced():
    assert_surface(load_mesh(nested_dae(), "a.dae"), MOVED, MOVED + ASIDE)


def test_a_dae_polygon_keeps_its_hole():
    surface = b"<polygons>%b<ph><p>0 1 2 3</p><h>4 5 6 7</h></ph></polygons>" % files.DAE_INPUT
    data = files.collada(np.vstack([3 * SQUARE, SQUARE + np.array([1, 1, 0])]), surface)
    assert area(load_mesh(data, "a.dae")) == pytest.approx(8)
