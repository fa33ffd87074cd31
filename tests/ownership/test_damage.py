"""One damaged object loses nothing that cannot be computed again, and upgrades are noticed."""

import dataclasses
import shutil
from datetime import timedelta

import pytest

from ownership.library import damage, ids_by_path
from pipeline.parts import index, part, write, write_parts
from veduta import Veduta
from veduta.meshes.job import MeshJob
from veduta.photos import job as photo_job
from veduta.photos import site_rounds
from veduta_schemas.errors import RefusedError
from veduta_schemas.meshes import MeshRecipe
from veduta_workers.meshes import stages as mesh_stages
from veduta_workers.photos import stages as photo_stages


@pytest.mark.parametrize("how", ["overwrite", "delete"])
def test_any_one_object_can_be_lost(veduta, meshes, models, tmp_path, how):
    inbox = write_parts(tmp_path / "inbox", [10])
    write(models / "part-0.obj", part(50))
    index(meshes, models)
    index(meshes, inbox, keep_missing=True)
    meshes.tag("part-10.obj", "part-0.obj", add="mine")
    veduta.schedules.add("nightly", every=timedelta(1))
    (inbox / "part-10.obj").unlink()
    index(meshes)
    veduta.gc(keep_days=0)
    expected = meshes.models().models, veduta.status().collections[0].sources
    for number, entry in enumerate(veduta.store.list("")):
        copy = Veduta(shutil.copytree(tmp_path / "store", tmp_path / f"copy-{number}"))
        damage(copy.store, entry.key, how)
        report = index(copy.meshes(), verify=True)
        assert (copy.meshes().models().models, copy.status().collections[0].sources) == expected
        assert copy.meshes().thumbnail("part-10.obj") == meshes.thumbnail("part-10.obj")
        assert [schedule.name for schedule in copy.schedules.list()] == ["nightly"]
        if entry.key.startswith(("results", "schedules")) or "/s" in entry.key:
            assert report.repaired, entry.key
        assert index(copy.meshes(), verify=True).repaired == [], entry.key


def test_a_damaged_result_does_not_lose_a_sites_id(veduta, photos):
    site, ids = photos.site(), ids_by_path(photos)
    for entry in veduta.store.list("results/photos/"):
        if "/sites-" in entry.key:
            damage(veduta.store, entry.key, "delete")
    assert photos.ingest(verify=True).repaired
    assert (photos.site("Square").id, ids_by_path(photos)) == (site.id, ids)


def raise_version(monkeypatch, module, job, name):
    old = getattr(module, name)
    new = dataclasses.replace(old, version=old.version + 1, comparable_since=None)
    stages = tuple(new if stage is old else stage for stage in module.STAGES)
    for owner, attribute, value in ((module, name, new), (module, "STAGES", stages)):
        monkeypatch.setattr(owner, attribute, value)
    monkeypatch.setattr(job, "stages", stages)
    return new


def test_a_new_version_of_the_sites_stage_solves_again(veduta, photos, monkeypatch):
    site = photos.site()
    new = raise_version(monkeypatch, photo_stages, photo_job.PhotoJob, "SITES")
    for user in (photo_job, site_rounds):
        monkeypatch.setattr(user, "SITES", new)
    (upgrade,) = veduta.status().collections[0].upgrades
    assert "veduta ingest -c photos" in upgrade
    photos.ingest()
    assert photos.snapshot().manifest.versions["photos.sites"] == new.version
    assert (photos.site("Square").id, veduta.status().collections[0].upgrades) == (site.id, [])
    assert any(
        f"/{new.folder(photo_job.PhotoRecipe())}" in f"/{p}" for p in photos.snapshot().ledger.packs
    )


def test_an_inbox_outlives_a_new_version_of_the_per_file_stage(meshes, models, monkeypatch):
    index(meshes, models, keep_missing=True)
    (models / "part-0.obj").unlink()
    new = raise_version(monkeypatch, mesh_stages, MeshJob, "DESCRIBE")
    with pytest.raises(RefusedError, match="`veduta index -c meshes` updates it"):
        new.require_comparable(meshes.snapshot().manifest)
    report = index(meshes)
    assert (report.computed, report.items, report.failed) == (3, 4, [])
    assert meshes.thumbnail("part-0.obj")


def test_a_new_recipe_field_changes_keys_only_when_it_is_used():
    class Later(MeshRecipe):
        smoothing: int = 0

    folder = mesh_stages.DESCRIBE.folder
    assert folder(Later()) == folder(MeshRecipe()) != folder(Later(smoothing=1))
