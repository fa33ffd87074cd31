"""Restoring, removing and freeing."""

import json
import os
import shutil

import pytest

from pipeline.parts import index, published, write_parts
from veduta import Settings, Veduta
from veduta.pipeline.leases import leased
from veduta_schemas.errors import BusyError, NotFoundError
from veduta_workers.storage.uploads import upload


@pytest.fixture
def meshes(clean_store, tmp_path):
    return Veduta(shutil.copytree(clean_store, tmp_path / "store")).meshes()


def keys(meshes, folder=""):
    return {entry.key for entry in meshes.workspace.store.list(folder)}


def test_a_removed_collection_can_be_restored(meshes, clean, cli):
    store = meshes.workspace.store.location
    assert "--restore 1" in cli("remove", "-c", "meshes", "--all", store=store).stdout
    with pytest.raises(NotFoundError):
        meshes.snapshot()
    assert meshes.workspace.gc().objects == {}
    listed = json.loads(cli("snapshots", "--restore", 1, "--json", store=store).stdout)
    assert [snapshot["items"] for snapshot in listed["snapshots"]] == [24, 0, 24]
    assert published(meshes) == clean


def test_gc_frees_exactly_what_no_kept_snapshot_uses(meshes, clean, tmp_path):
    used = keys(meshes, "results/") | keys(meshes, "collections/meshes/segments/")
    index(meshes, write_parts(tmp_path / "more", [100]))
    meshes.remove_sources(tmp_path / "more")
    assert meshes.workspace.gc().objects == {}
    before = keys(meshes)
    rehearsal = meshes.workspace.gc(keep_days=0, dry_run=True)
    assert keys(meshes) == before
    freed = meshes.workspace.gc(keep_days=0)
    assert (freed.objects, freed.bytes) == (rehearsal.objects, rehearsal.bytes)
    assert keys(meshes, "results/") | keys(meshes, "collections/meshes/segments/") == used
    assert index(meshes, verify=True).computed == 0
    assert published(meshes) == clean


def test_results_that_another_collection_uses_outlive_their_first(meshes, source, clean):
    other = meshes.workspace.meshes("other")
    index(other, source)
    meshes.remove()
    meshes.workspace.gc(keep_days=0)
    assert keys(meshes, "collections/meshes/") == keys(meshes, "collections/meshes/annotations/")
    assert index(other, verify=True).computed == 0
    other.remove()
    meshes.workspace.gc(keep_days=0)
    assert keys(meshes, "results/") == set()


def test_gc_spares_old_results_that_a_running_job_means_to_reuse(meshes, source, clean):
    meshes.remove()
    reports = []

    def collect(progress):
        if progress.phase == "Reducing" and not reports:
            reports.append(meshes.workspace.gc(keep_days=0))

    other = meshes.workspace.meshes("other")
    assert index(other, source, progress=collect).computed == 0
    assert "at work on other" in reports[0].skipped[0]
    assert index(other, verify=True).computed == 0
    assert published(other) == clean


def test_no_run_starts_during_gc(meshes):
    store = meshes.workspace.store
    with (
        leased(store, "gc"),
        pytest.raises(BusyError),
        leased(store, "index", "meshes", "meshes", wait=False),
    ):
        pass


def test_gc_leaves_everything_while_the_latest_snapshot_is_damaged(meshes):
    for key in keys(meshes, "collections/meshes/snapshots/"):
        meshes.workspace.store.put(key, b"junk")
    report = meshes.workspace.gc(keep_days=0)
    assert (report.objects, "damaged" in report.skipped[0]) == ({}, True)


def test_uploads_expire(meshes):
    store = meshes.workspace.store
    old, new = upload(store, b"old"), upload(store, b"new")
    os.utime(store.local_path(f"uploads/{old}"), (0, 0))
    meshes.workspace.gc()
    assert keys(meshes, "uploads/") == {f"uploads/{new}"}


def test_runs_drop_their_local_copies_of_replaced_snapshots(s3_store, tmp_path):
    meshes = Veduta(s3_store, "", settings=Settings(cache=tmp_path / "cache")).meshes()
    for seed in range(2):
        index(meshes, write_parts(tmp_path / "parts", [seed]))
    for copy in tmp_path.glob("cache/segments/*/*"):
        os.utime(copy, (0, 0))
    index(meshes)
    held = {copy.name[:64] for copy in tmp_path.glob("cache/segments/*/*") if copy.is_file()}
    assert held == {segment.sha256 for segment in meshes.snapshot().manifest.every_segment()}
