"""Models keep their ids and tags through renames, edits and moves."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import psutil
import pytest
import trimesh

from ownership.library import ids_by_path
from pipeline.parts import index, part, write, write_parts
from veduta import Veduta
from veduta.pipeline.leases import leased
from veduta_schemas.errors import NotFoundError, UnavailableError, UsageError


def test_an_id_follows_a_path_through_an_edit_and_then_its_content(meshes, models):
    (tagged,) = meshes.tag("part-0.obj", add="gear").results
    write(models / "part-0.obj", part(50))
    index(meshes)
    (models / "part-0.obj").rename(models / "renamed.obj")
    write(models / "old-version.obj", part(0))
    index(meshes)
    model = meshes.model(tagged.id)
    assert (model.path, model.tags) == (str(models / "renamed.obj"), ["gear"])
    assert meshes.source(tagged.id).decode() == part(50)
    assert len(set(ids_by_path(meshes).values())) == 5


def test_two_files_that_swap_names_keep_their_own_ids(meshes, models):
    a, b = (meshes.model(f"part-{n}.obj").id for n in (0, 1))
    write(models / "part-0.obj", part(1))
    write(models / "part-1.obj", part(0))
    index(meshes, verify=True)
    assert (meshes.model("part-1.obj").id, meshes.model("part-0.obj").id) == (a, b)


def test_an_edited_copy_and_an_overwritten_file_keep_their_tags(meshes, models):
    shutil.copy(models / "part-0.obj", models / "copy.obj")
    index(meshes)
    meshes.tag("copy.obj", add="first")
    (overwritten,) = meshes.tag("part-1.obj", add="second").results
    write(models / "copy.obj", part(50))
    write(models / "part-1.obj", part(2))
    index(meshes)
    assert meshes.model("copy.obj").tags == meshes.model("part-0.obj").tags == ["first"]
    assert meshes.model(overwritten.id) == meshes.model("part-2.obj")
    assert meshes.model("part-1.obj").tags == ["second"]


def test_an_edited_file_that_is_deleted_and_brought_back_keeps_its_id(meshes, models):
    id = meshes.model("part-0.obj").id
    write(models / "part-0.obj", part(50))
    index(meshes)
    (models / "part-0.obj").unlink()
    index(meshes)
    index(meshes, write(models / "back.obj", part(50)))
    assert meshes.model("back.obj").id == id


def test_tags_change_while_a_run_holds_the_collection(veduta, meshes, cli):
    with leased(veduta.store, "index", "meshes", "meshes"):
        arguments = "tag", "part-0.obj", "--add", "M3  bolt", "--add", "x", "--json"
        said = cli(*arguments, store=veduta.store.location, timeout=100).stdout
        assert json.loads(said)["results"][0]["tags"] == ["M3 bolt", "x"]
        meshes.tag("part-0.obj", add="m3 BOLT", remove="X")
    hits = meshes.search(like="part-1.obj").results
    assert [hit.tags for hit in hits if hit.tags] == [["M3 bolt"]]
    with pytest.raises(UsageError, match="usable tag"):
        meshes.tag("part-0.obj", add=" ")


def test_concurrent_edits_are_all_kept(veduta, meshes):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda n: meshes.tag("part-0.obj", add=f"t{n}"), range(20)))
    assert len(meshes.model("part-0.obj").tags) == 20


@pytest.mark.parametrize("inbox", [False, True])
def test_a_renamed_folder_of_many_files_leaves_no_dead_path(meshes, models, inbox):
    index(meshes, write_parts(models / "old", range(10, 32)).parent, keep_missing=inbox)
    (models / "old").rename(models / "new")
    report = index(meshes)
    assert (report.items, report.kept_missing, report.computed) == (26, 0, 0)
    assert all(map(os.path.exists, ids_by_path(meshes)))


def test_a_moved_source_keeps_everything(veduta, meshes, models, tmp_path, cli):
    index(meshes, models, keep_missing=True)
    (models / "part-3.obj").unlink()
    index(meshes)
    veduta.schedules.add("nightly", models, every=timedelta(1))
    ids = sorted(ids_by_path(meshes).values())
    (tmp_path / "project").rename(tmp_path / "work")
    with pytest.raises(UnavailableError, match="veduta move"):
        index(meshes)
    with pytest.raises(NotFoundError, match="does not hold"):
        veduta.move(tmp_path / "project", tmp_path / "wrok")
    cli("move", "project", "work", store=veduta.store.location, cwd=tmp_path)
    moved = str(tmp_path / "work" / "models")
    (source,) = veduta.status().collections[0].sources
    assert (source.location, source.keep_missing) == (moved, True)
    assert veduta.schedules.list()[0].sources == [moved]
    for _ in range(2):
        assert sorted(ids_by_path(meshes).values()) == ids
        assert {os.path.dirname(path) for path in ids_by_path(meshes)} == {moved}  # noqa: PTH120
        meshes.restore(1)
        index(meshes)


def test_a_moved_source_that_is_indexed_anew_leads_with_live_paths(veduta, meshes, tmp_path):
    (tmp_path / "project").rename(tmp_path / "work")
    (edited,) = meshes.tag("part-0.obj", add="mine").results
    write(tmp_path / "work" / "models" / "part-0.obj", part(50))
    index(meshes, tmp_path / "work" / "models")
    assert sum(not Path(path).exists() for path in ids_by_path(meshes)) == 1
    (report,) = veduta.move(tmp_path / "project", tmp_path / "work")
    assert meshes.model(edited.id).tags == meshes.model("part-0.obj").tags == ["mine"]
    assert (report.items, len(veduta.status().collections[0].sources)) == (4, 1)


@pytest.mark.parametrize("option", ["verify", "reindex"])
def test_a_file_replaced_with_the_same_size_and_time_is_read_again(meshes, models, option):
    path = models / "part-0.obj"
    before = path.stat()
    path.write_text(part(0).replace("1", "2", 1))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert index(meshes, **{option: True}).changed == 1


@pytest.mark.parametrize("between", ["nothing", "a run", "a move"])
def test_an_inbox_keeps_a_file_whose_name_is_used_again(veduta, tmp_path, between):
    meshes, scan = veduta.meshes(), tmp_path / "inbox" / "scan.obj"
    index(meshes, write(scan, part(0)).parent, keep_missing=True)
    (first,) = meshes.tag(scan, add="first").results
    scan.unlink()
    if between == "a run":
        index(meshes)
    if between == "a move":
        scan = scan.parent.rename(tmp_path / "moved") / scan.name
    index(meshes, write(scan, part(1)).parent)
    if between == "a move":
        veduta.move(tmp_path / "inbox", scan.parent)
    assert (meshes.model(first.id).tags, meshes.model(scan).tags) == (["first"], [])


@pytest.mark.parametrize("left", [None, ".hidden", "stray.obj"])
def test_an_unmounted_bind_mount_removes_nothing(meshes, models, monkeypatch, left):
    """A real bind mount needs privileges, so the mount table stands in for one."""
    share, table = write_parts(models / "share", [10, 11]), psutil.disk_partitions(all=True)
    with monkeypatch.context() as patch:
        bound = table[0]._replace(mountpoint=str(share))
        patch.setattr(psutil, "disk_partitions", lambda all: [*table, bound])
        index(meshes)
    shutil.rmtree(share)
    share.mkdir()
    if left:
        write(share / left, part(12))
    for _ in range(2):
        report = index(meshes)
        assert (report.removed, "no longer mounted" in report.warnings[0]) == (0, True)
    assert (index(meshes, allow_removals=True).removed, index(meshes).warnings) == (2, [])


def test_restoring_rolls_back_nothing_that_the_user_said(veduta, meshes, tmp_path):
    inbox = write_parts(tmp_path / "inbox", [10])
    index(meshes, inbox, keep_missing=True)
    meshes.tag("part-10.obj", add="only copy")
    (inbox / "part-10.obj").unlink()
    veduta.schedules.add("nightly", every=timedelta(1))
    meshes.remove()
    assert veduta.schedules.list() == []
    meshes.restore(1)
    veduta.gc(keep_days=0)
    assert [schedule.name for schedule in veduta.schedules.list()] == ["nightly"]
    assert (meshes.models().total, index(meshes, verify=True).items) == (4, 5)
    assert meshes.model("part-10.obj").tags == ["only copy"]


def test_a_new_collection_of_a_removed_ones_name_has_only_its_own_sources(veduta, meshes, tmp_path):
    veduta.schedules.add("nightly", every=timedelta(1))
    meshes.remove()
    report = index(meshes, write_parts(tmp_path / "other", [0]))
    assert report.repaired == []
    meshes.restore(report.snapshot)
    assert (index(meshes).items, Veduta(veduta.store.location).schedules.list()) == (1, [])


@pytest.mark.parametrize("indexed_first", [False, True])
def test_an_import_finds_models_on_a_machine_with_other_paths(
    veduta, meshes, models, warm_store, tmp_path, indexed_first
):
    meshes.tag("part-0.obj", add="current")
    index(meshes, write(models / "part-0.obj", part(50)).parent)
    index(meshes, write(models / "first-version.obj", part(0)).parent)
    exported = veduta.export_annotations(tmp_path / "mine.json")
    models.rename(tmp_path / "elsewhere")
    new = Veduta(shutil.copytree(warm_store, tmp_path / "new"))
    if indexed_first:
        index(new.meshes(), tmp_path / "elsewhere")
    new.import_annotations(exported)
    new.move(models, tmp_path / "elsewhere")
    assert [Path(m.path).name for m in new.meshes().models().models if m.tags] == ["part-0.obj"]


def test_duplicates_keeps_the_librarys_copy_and_every_annotated_one(veduta, tmp_path):
    meshes, box = veduta.meshes(), trimesh.creation.box((3, 2, 1))
    for name in ("inbox/a.stl", "library/a.stl", "library/b.off", "library/c.ply"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        box.export(tmp_path / name)
    index(meshes, tmp_path / "inbox", keep_missing=True)
    index(meshes, tmp_path / "library")
    meshes.tag("b.off", "c.ply", add="mine")
    for options in ({}, {"keep": "oldest"}):
        (group,) = meshes.duplicates(**options).groups
        assert str(tmp_path / "inbox" / "a.stl") in group.spare_paths()
        assert all(path.endswith("a.stl") for path in group.spare_paths())


def test_an_emptied_inbox_cannot_be_moved_onto_another_source(veduta, meshes, models, tmp_path):
    index(meshes, write_parts(tmp_path / "inbox", [10]), keep_missing=True)
    (tmp_path / "inbox" / "part-10.obj").unlink()
    with pytest.raises(NotFoundError, match="does not hold"):
        veduta.move(tmp_path / "inbox", models)


def test_an_export_stays_a_backup(veduta, meshes, models, warm_store, tmp_path):
    meshes.tag("part-0.obj", add="mine")
    exported = veduta.export_annotations(tmp_path / "mine.json")
    veduta.move(models, models.rename(tmp_path / "moved"))
    assert (veduta.import_annotations(exported).added, index(meshes).items) == ([], 4)
    meshes.remove()
    veduta.export_annotations(exported)
    other = Veduta(shutil.copytree(warm_store, tmp_path / "other"))
    with pytest.raises(UsageError, match="--force"):
        other.export_annotations(exported)
    other.import_annotations(exported)
    index(other.meshes(), tmp_path / "moved")
    assert other.meshes().model("part-0.obj").tags == ["mine"]
