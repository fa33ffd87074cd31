"""Veduta makes a store only in an empty place, and deletes only what it wrote."""

import errno
import os
import secrets
from datetime import timedelta

import pytest
from typer.testing import CliRunner

from ownership.library import contents
from pipeline.parts import index, write, write_parts
from veduta import Veduta, VedutaError
from veduta.cli import app
from veduta_schemas.errors import NotFoundError, UsageError
from veduta_workers.storage.folder import FolderStore

FOLDERS = [
    *("staging/job", "uploads", "runs", "scratch", "results/meshes", "active", "schedules"),
    *("collections/meshes/segments", "collections/meshes/snapshots", "collections/@eaDir"),
]


def write_own_files(folder):
    for place in FOLDERS:
        for name in ("desktop.ini", "1.json", secrets.token_hex(12), secrets.token_hex(16)):
            os.utime(write(folder / place / name, "{}"), (0, 0))
    return {path: digest for path, digest in contents(folder).items() if path.read_bytes() == b"{}"}


def test_a_folder_in_use_does_not_become_a_store(models, tmp_path):
    before = write_own_files(tmp_path / "proj")
    veduta = Veduta(tmp_path / "proj")
    for action in (
        lambda: veduta.gc(keep_days=0),
        lambda: index(veduta.meshes(), models),
        lambda: veduta.schedules.add("a", models, every=timedelta(1)),
        veduta.init,
        veduta.status,
    ):
        with pytest.raises(UsageError, match="not a Veduta store"):
            action()
    assert contents(tmp_path / "proj") == before


def test_a_file_managers_files_do_not_make_a_folder_used(inline, models, tmp_path):
    write(tmp_path / "new" / ".DS_Store", "")
    assert index(Veduta(tmp_path / "new").meshes(), models).items == 4


def test_a_store_that_shares_its_folder_works_and_leaves_the_rest(veduta, meshes, models, tmp_path):
    before = write_own_files(tmp_path / "store")
    index(meshes, write_parts(models, [4]))
    assert veduta.gc(keep_days=0).objects["snapshots"]
    assert [collection.items for collection in veduta.status().collections] == [5]
    assert (veduta.schedules.list(), index(meshes, verify=True).repaired) == ([], [])
    with pytest.raises(NotFoundError):
        veduta.schedules.remove("1")
    assert before.items() <= contents(tmp_path / "store").items()


@pytest.mark.parametrize("linked", ["results", "results/photos", "collections/meshes", "runs"])
def test_gc_follows_no_link(veduta, meshes, models, tmp_path, linked):
    index(meshes, write_parts(models, [4]))
    (tmp_path / "store" / linked).rename(tmp_path / "outside")
    (tmp_path / "store" / linked).symlink_to(tmp_path / "outside")
    for path in (before := contents(tmp_path / "outside")):
        os.utime(path, (0, 0))
    veduta.gc(keep_days=0)
    assert before.items() <= contents(tmp_path / "outside").items()
    assert index(meshes, verify=True).computed == 0


def test_a_dry_run_names_what_gc_then_deletes(veduta, meshes, models, tmp_path):
    index(meshes, write_parts(models, [4]))
    store, before = tmp_path / "store", contents(tmp_path / "store")
    said = CliRunner().invoke(app, ["gc", "--keep-days", "0", "--dry-run", "--store", str(store)])
    veduta.gc(keep_days=0)
    gone = {str(path.relative_to(store)) for path in before.keys() - contents(store).keys()}
    assert gone
    assert set(said.stdout.splitlines()[:-1]) == gone


@pytest.mark.parametrize(
    "command",
    [
        *("status", "gc", "gc --dry-run", "snapshots", "schedule list", "sites", "duplicates"),
        *("serve", "search --text a", "index", "retry", "tag a", "move a b"),
        "annotations export a.json",
    ],
)
def test_a_mistyped_store_is_an_error(command, tmp_path):
    done = CliRunner().invoke(app, [*command.split(), "--store", str(tmp_path / "stoer")])
    assert isinstance(done.exception, VedutaError)
    assert "there is no store" in str(done.exception)
    assert list(tmp_path.iterdir()) == []


def test_a_mistyped_prefix_is_an_error(s3_store):
    with pytest.raises(NotFoundError, match="there is no store"):
        Veduta(s3_store).status()


@pytest.mark.parametrize("room_after", [2, 1000])
def test_gc_runs_on_a_full_disk(veduta, meshes, models, monkeypatch, room_after):
    index(meshes, write_parts(models, [4]))
    garbage, deleted = veduta.gc(keep_days=0, dry_run=True).keys, []
    write_object, delete = FolderStore._write, FolderStore.delete

    def write_if_room(*arguments):
        if len(deleted) < room_after:
            raise OSError(errno.ENOSPC, "No space left on device")
        write_object(*arguments)

    monkeypatch.setattr(FolderStore, "_write", write_if_room)
    monkeypatch.setattr(FolderStore, "delete", lambda *a: (deleted.append(a), delete(*a)))
    assert sorted(veduta.gc(keep_days=0).keys) == sorted(garbage)
    assert len(meshes.search(mesh=models / "part-4.obj").results) == 5
