"""Deleting all but the first path of a group never loses the last copy."""

import io
import os
import re
import textwrap
import zipfile
from pathlib import Path

import pytest
import trimesh

from pipeline.archives import pack
from pipeline.parts import index, part, write, write_parts
from veduta import Veduta, VedutaError
from veduta_workers.storage import open_store

pytestmark = pytest.mark.usefixtures("inline")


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


def spare(meshes, *model, **rule):
    """What the manual's snippet selects, and what the record's own method does."""
    manual = (Path(__file__).parents[2] / "docs" / "duplicates.md").read_text()
    found, names = meshes.duplicates(*model, **rule), []
    for group in found.groups:
        snippet = re.search(r"    keep, \*copies.*?(?=```)", manual, re.S)[0]
        exec(textwrap.dedent(snippet), scope := {"group": group})
        names += scope["spare"]
        assert scope["spare"] == group.spare_paths()
    return ["/".join(Path(path).parts[-2:]) for path in names]


@pytest.fixture
def meshes(tmp_path):
    return Veduta(tmp_path / "store", "").meshes()


def test_a_library_that_moved_has_no_spares(meshes, tmp_path):
    index(meshes, write_parts(tmp_path / "project" / "models", range(3)))
    index(meshes, (tmp_path / "project").rename(tmp_path / "work") / "models")
    assert meshes.duplicates().groups == []


def test_a_keeper_with_the_same_size_and_time_but_other_bytes_is_not_trusted(meshes, tmp_path):
    keeper, _ = (write(tmp_path / "parts" / name, part(0)) for name in ("a.obj", "b.obj"))
    index(meshes, keeper.parent)
    assert spare(meshes) == ["parts/b.obj"]
    before = keeper.stat()
    keeper.write_text(part(0).replace("f 1 2 3", "f 1 2 5"))
    os.utime(keeper, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert spare(meshes) == [] and meshes.duplicates().unverified == [str(keeper)]


def test_an_inboxs_file_that_is_gone_is_no_keeper_but_other_copies_still_count(meshes, tmp_path):
    gone = write(tmp_path / "inbox" / "a.obj", part(0))
    for name in ("b.obj", "c.obj"):
        write(gone.with_name(name), "# saved again\n" + part(0))
    index(meshes, gone.parent, keep_missing=True)
    gone.unlink()
    index(meshes)
    assert spare(meshes) == ["inbox/c.obj"]


def test_an_s3_object_is_read_again(meshes, s3_store, tmp_path):
    bucket = open_store(s3_store, 10)
    for name in ("a.obj", "b.obj"):
        bucket.put(f"parts/{name}", part(0).encode())
    index(meshes, f"{s3_store}/parts")
    assert spare(meshes) == ["parts/b.obj"]
    bucket.put("parts/a.obj", part(0).replace("f 1 2 3", "f 1 2 5").encode())
    assert spare(meshes) == []


@pytest.mark.parametrize("differing", ["part.mtl", "skin.png", "my bumps.png", None])
def test_identical_objs_are_spare_only_if_their_materials_agree(meshes, tmp_path, differing):
    library = "newmtl m\nmap_Kd skin.png\nbump -bm 2 my bumps.png\n"
    files = {"part.obj": "mtllib part.mtl\nusemtl m\n" + part(0), "part.mtl": library}
    for folder in ("a", "b"):
        for name, text in (files | {"skin.png": "red", "my bumps.png": "rough"}).items():
            change = "# other\n" * (folder == "b" and name == differing)
            write(tmp_path / "parts" / folder / name, text + change)
    index(meshes, tmp_path / "parts")
    assert spare(meshes) == ([] if differing else ["b/part.obj"])
    assert listed(meshes) == [["part.obj", "part.obj"]]


def test_a_member_of_an_archive_is_never_spare(meshes, tmp_path):
    resaved = "# saved again\n" + part(0)
    for name in ("a.zip", "b.7z"):
        pack(tmp_path / "parts" / name, {"x.obj": part(0), "y.obj": resaved, "only.obj": part(1)})
    index(meshes, tmp_path / "parts")
    assert [len(group) for group in listed(meshes)] == [2, 4]
    assert spare(meshes) == spare(meshes, keep="archived") == []

    write(tmp_path / "parts" / "c.obj", resaved)
    index(meshes)
    assert spare(meshes) == spare(meshes, "a.zip!/x.obj") == []
    assert spare(meshes, keep="archived") == ["parts/c.obj"]
    write(tmp_path / "parts" / "d.obj", part(0))
    index(meshes)
    assert len(spare(meshes)) == 1 and spare(meshes, "c.obj") == ["parts/d.obj"]

    for name in ("a.zip", "b.7z"):
        (tmp_path / "parts" / name).write_bytes(b"damaged")
    assert len(spare(meshes, keep="archived")) == 1


def repacked(package, change=lambda text: text, **more):
    with (
        zipfile.ZipFile(io.BytesIO(package)) as old,
        zipfile.ZipFile(out := io.BytesIO(), "w") as z,
    ):
        for name in old.namelist():
            z.writestr(name, change(old.read(name)))
        for name, text in more.items():
            z.writestr(f"Metadata/{name}.config", text)
    return out.getvalue()


def test_only_files_of_plain_geometry_are_exact(meshes, tmp_path):
    def export(mesh, suffix):
        data = mesh.export(file_type=suffix)
        return data.encode() if isinstance(data, str) else data

    box, red = (trimesh.creation.box((1, 2, 3)) for _ in range(2))
    red.visual.vertex_colors = (255, 0, 0, 255)
    plain = {f"a.{s}": export(box, s) for s in ("stl", "obj", "ply", "off", "glb", "3mf")}
    plain["text.stl"] = export(box, "stl_ascii")
    stl, package, setting = plain["a.stl"], plain["a.3mf"], b'<metadata name="cura:infill"/>'

    def saying(name, text):
        entry = b'<metadata name="%b">%b</metadata><resources>' % (name, text)
        return repacked(package, lambda xml: xml.replace(b"<resources>", entry))

    plain |= {"titled.3mf": saying(b"Title", b"Box"), "blank.3mf": saying(b"Designer", b"")}
    richer = {f"red.{suffix}": export(red, suffix) for suffix in ("obj", "ply", "glb")} | {
        "red.stl": stl[:-2] + b"\x00\xfc",
        "red.off": plain["a.off"].rstrip() + b" 255 0 0\n",
        "tagged.3mf": saying(b"Keywords", b"kitchen"),
        "inches.3mf": repacked(package, lambda xml: xml.replace(b"millimeter", b"inch")),
        "sliced.3mf": repacked(package, Slic3r_PE="fill_density = 80%"),
        "cura.3mf": repacked(package, lambda xml: xml.replace(b"<mesh>", setting + b"<mesh>")),
        "painted.3mf": repacked(package, lambda xml: xml.replace(b" v3=", b' paint_color="4" v3=')),
    }
    (folder := tmp_path / "parts").mkdir()
    for name, data in (plain | richer).items():
        (folder / name).write_bytes(data)
    assert not index(meshes, folder).failed
    (group,) = meshes.duplicates("a.stl").groups
    assert all(copy.same_surface for copy in group.same)
    exact = {Path(copy.path).name: copy.exact for copy in group.same}
    assert exact == dict.fromkeys(plain, True) | dict.fromkeys(richer, False)
    assert meshes.duplicates("red.ply").groups[0].spare_paths() == []


@pytest.fixture
def copies(meshes, tmp_path):
    """Four interchangeable files, a copy with colours, and a larger relative."""
    folder, body = tmp_path / "parts", part(0)
    texts = {"a/first.obj": body, "b/old-one.obj": "# padded\n" * 9 + body, "c.obj": "#\n" + body}
    for age, (name, text) in enumerate((texts | {"d/same-bytes.obj": body}).items()):
        os.utime(write(folder / name, text), (0, {1: 1e9, 3: 1.7e9}.get(age, 1.5e9)))
    red = write(folder / "red.obj", re.sub("(?m)^v .*", r"\g<0> 1 0 0", body))
    os.utime(red, (0, 1))
    trimesh.load_mesh(folder / "c.obj").apply_scale(2).export(folder / "big.stl")
    index(meshes, folder)
    return folder


def test_a_rule_chooses_the_keeper_among_interchangeable_files(meshes, copies):
    names = {"a/first.obj", "b/old-one.obj", "parts/c.obj", "d/same-bytes.obj"}
    for rule, kept in [
        ({}, "a/first.obj"),
        ({"keep": "oldest"}, "b/old-one.obj"),
        ({"keep": "newest"}, "d/same-bytes.obj"),
        ({"keep": "largest"}, "b/old-one.obj"),
        ({"keep": "smallest"}, "a/first.obj"),
        ({"keep": "shortest"}, "parts/c.obj"),
        ({"keep": "oldest", "prefer": copies / "d"}, "d/same-bytes.obj"),
    ]:
        assert sorted(spare(meshes, **rule)) == sorted(names - {kept})
        found = meshes.duplicates(**rule)
        assert found.spare_bytes == sum(map(os.path.getsize, found.groups[0].spare_paths()))
    with pytest.raises(VedutaError, match="typo"):
        meshes.duplicates(prefer=copies / "typo")


def test_a_rule_never_trades_a_file_for_one_of_another_size(meshes, tmp_path):
    (folder := tmp_path / "parts").mkdir()
    for name, scale in {"a-metres.glb": 0.01, "b.stl": 0.01, "c-millimetres.stl": 10}.items():
        trimesh.creation.box((1, 2, 3)).apply_scale(scale).export(folder / name)
    index(meshes, folder)
    assert spare(meshes, keep="shortest") == ["parts/a-metres.glb"]


def test_a_file_with_a_tagged_object_is_not_spare(meshes, tmp_path):
    (folder := tmp_path / "parts").mkdir()
    plate = trimesh.creation.box((10, 20, 30))
    plate += trimesh.creation.box((15, 15, 30)).apply_translation((40, 0, 0))
    for name in ("a.stl", "b.obj"):
        plate.export(folder / name)
    index(meshes, folder)
    assert spare(meshes) == ["parts/b.obj"]
    meshes.tag(meshes.containment("b.obj").contains[0].id, add="spacer")
    assert spare(meshes) == ["parts/a.stl"]


def test_a_rule_never_keeps_a_file_that_has_changed(meshes, copies):
    write(copies / "b" / "old-one.obj", part(5))
    assert sorted(spare(meshes, prefer=copies / "b")) == ["d/same-bytes.obj", "parts/c.obj"]


def test_an_accepted_group_is_hidden_until_it_gains_a_file(meshes, copies, tmp_path):
    assert len(meshes.accept_duplicates("c.obj").paths) == 6
    (copies / "a").rename(copies / "z")
    index(meshes)
    assert (meshes.duplicates().groups, meshes.duplicates().accepted) == ([], 1)
    assert [group.accepted for group in meshes.duplicates(include_accepted=True).groups] == [True]

    rebuilt = Veduta(tmp_path / "rebuilt", "")
    rebuilt.import_annotations(meshes.workspace.export_annotations(tmp_path / "mine.json"))
    index(rebuilt.meshes())
    assert rebuilt.meshes().duplicates().groups == []
    rebuilt.meshes().accept_duplicates("red.obj", undo=True)
    assert len(rebuilt.meshes().duplicates().groups) == 1

    write(copies / "again.obj", part(0))
    index(meshes)
    assert len(meshes.duplicates().groups) == 1


def test_a_file_from_outside_is_checked_and_not_added(meshes, copies, tmp_path):
    def names(paths):
        return sorted(Path(path).name for path in paths)

    check = meshes.check_duplicate(write(tmp_path / "download.obj", part(0)))
    assert names(check.identical) == ["first.obj", "same-bytes.obj"]
    assert names(copy.path for copy in check.same if not copy.exact) == ["red.obj"]
    assert [(Path(one.path).name, round(one.scale, 3)) for one in check.relatives] == [
        ("big.stl", 2)
    ]
    assert meshes.check_duplicate(write(tmp_path / "new.obj", part(1))).same == []
    assert meshes.check_duplicate(copies / "c.obj").identical == []
    kit = pack(tmp_path / "kit.zip", {"x.obj": (copies / "red.obj").read_text()})
    assert names(meshes.check_duplicate(f"{kit}!/x.obj").identical) == ["red.obj"]
    assert meshes.snapshot().manifest.items == 6
