"""Tags and notes that come from 3MF metadata and from Manyfold's `datapackage.json`."""

import json
import zipfile

import trimesh

from pipeline.parts import index, part, write

PACKAGE = {
    "name": "walking-robot",
    "title": "Walking Robot",
    "description": "Needs two servos.",
    "keywords": ["Robotics", "toy"],
    "resources": [{"name": "a", "path": "bearing-608.obj", "description": "Press fit"}],
    "contributors": [{"title": "Ada", "roles": ["creator"]}],
}


def write_package(folder, **changes):
    return write(folder / "datapackage.json", json.dumps(PACKAGE | changes))


def test_a_package_describes_its_folder_and_never_overrides_the_user(meshes, library, names):
    write_package(library / "robot")
    assert index(meshes).computed == 0
    assert meshes.models(tag="robotics").total == meshes.models(text="walking").total == 4
    assert meshes.model("bearing-608.obj").note.split("\n\n") == [
        *("Walking Robot", "Press fit", "Needs two servos.", "By Ada")
    ]
    meshes.tag("bearing-608.obj", add="robotics", remove="TOY", note="Mine")
    package = write_package(library / "robot", keywords=["toy", "new"], description=None)
    index(meshes)
    assert meshes.model("bearing-608.obj").tags == ["new", "robotics"]
    assert meshes.model("bearing-609.obj").tags == ["new", "toy"]

    write(package, '{"keywords": [')
    (warning,) = index(meshes).warnings
    assert "datapackage.json: is not a data package" in warning
    assert meshes.model("bearing-609.obj").tags == ["new", "toy"]

    package.unlink()
    index(meshes)
    assert names(meshes.models(tag="robotics").models) == ["robot/bearing-608.obj"]
    assert meshes.model("bearing-608.obj").note == "Mine"


def test_a_package_in_an_archive_is_read_and_kept(meshes, library):
    with zipfile.ZipFile(library / "download.zip", "w") as archive:
        archive.writestr("datapackage.json", json.dumps(PACKAGE))
        archive.writestr("files/leg.obj", part(1))
    for _ in range(2):
        index(meshes)
        assert meshes.model("leg.obj").tags == ["Robotics", "toy"]


def test_a_run_on_another_source_drops_no_tags(meshes, library, tmp_path):
    write_package(library / "desk")
    index(meshes)
    index(meshes, write(tmp_path / "other" / "copy.obj", part(0)).parent)
    assert meshes.model("copy.obj").tags == ["Robotics", "toy"]


def test_a_package_from_elsewhere_tags_its_resources(meshes, tmp_path):
    (tagged,) = meshes.tag_from(write_package(tmp_path / "elsewhere")).results
    assert tagged.path.endswith("bearing-608.obj") and tagged.tags == ["Robotics", "toy"]


def test_a_3mf_s_metadata_is_searched_and_exported(meshes, veduta, library, tmp_path):
    box = trimesh.creation.box()
    vertices = "".join(f'<vertex x="{x}" y="{y}" z="{z}"/>' for x, y, z in box.vertices)
    triangles = "".join(f'<triangle v1="{a}" v2="{b}" v3="{c}"/>' for a, b, c in box.faces)
    with zipfile.ZipFile(library / "4711.3mf", "w") as package:
        package.writestr(
            "3D/3dmodel.model",
            '<model><metadata name="Title">Soap dish</metadata>'
            '<metadata name="Description">&amp;lt;p&amp;gt;Drains well&amp;lt;/p&amp;gt;</metadata>'
            '<metadata name="x:Keywords">bath; soap</metadata><resources><object id="1"><mesh>'
            f"<vertices>{vertices}</vertices><triangles>{triangles}</triangles></mesh></object>"
            '</resources><build><item objectid="1"/></build></model>',
        )
    index(meshes)
    (hit,) = meshes.search(text="soap dish").results
    assert (hit.tags, hit.note) == (["bath", "soap"], "Soap dish\n\nDrains well")

    meshes.tag(hit.id, remove="soap")
    export = veduta.export_annotations(tmp_path / "export.json")
    other = type(veduta)(tmp_path / "other")
    other.import_annotations(export)
    other.meshes().index()
    assert other.meshes().model(hit.id).tags == ["bath"]
