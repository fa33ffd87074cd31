"""Deleting all but the first path of a group never loses the last copy."""

from pathlib import Path

from pipeline.parts import index, part, write
from veduta import Veduta


def listed(meshes):
    groups = meshes.duplicates().groups
    return [[Path(path).name for copy in g.same for path in copy.paths] for g in groups]


def test_links_and_files_that_are_gone_or_changed_are_not_duplicates(tmp_path, caplog):
    folder, meshes = tmp_path / "parts", Veduta(tmp_path / "store", "").meshes()
    for name, seed in {"only": 0, "b1": 1, "b2": 1, "c1": 2, "c2": 2}.items():
        write(folder / f"{name}.obj", part(seed))
    write(folder / "d1.obj", part(3))
    write(folder / "d2.obj", "# saved again\n" + part(3))
    (folder / "a link.obj").symlink_to(folder / "only.obj")
    (tmp_path / "alias").symlink_to(folder)
    assert index(meshes, folder, tmp_path / "alias").items == 16
    assert listed(meshes) == [["b1.obj", "b2.obj"], ["c1.obj", "c2.obj"], ["d1.obj", "d2.obj"]]
    assert "alias" not in meshes.duplicates().model_dump_json()

    write(folder / "b1.obj", part(9) + "\n")
    (folder / "d1.obj").unlink()
    assert listed(meshes) == [["c1.obj", "c2.obj"]]
    assert "gone or changed" in caplog.text
