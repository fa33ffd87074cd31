"""What a small change costs in the store."""

import math
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.parts import index, write_parts
from veduta import Veduta
from veduta.meshes.parts import PART_MODELS, _count_to_merge
from veduta_schemas.errors import DamagedError
from veduta_schemas.settings import Settings
from veduta_workers.storage import snapshots
from veduta_workers.storage.bundle import Bundle
from veduta_workers.storage.folder import FolderStore
from veduta_workers.storage.segments import Segments
from veduta_workers.storage.series import Series


@pytest.fixture
def segments(tmp_path):
    return Segments(FolderStore(tmp_path / "store", 0), "meshes", tmp_path / "cache")


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def test_edited_arrays_come_back_exactly_and_cost_a_fraction_of_their_size(segments):
    rng = np.random.default_rng(0)
    rows, segment, written = rng.integers(2**62, size=(1000, 4)), None, []
    for _ in range(100):
        rows = np.insert(rows, rng.integers(len(rows)), rng.integers(2**62, size=4), axis=0)
        segment = segments.write(Bundle({"rows": rows}), earlier=segment)
        np.testing.assert_array_equal(segments.read(segment)["rows"], rows)
        assert segments.write(Bundle({"rows": rows}), earlier=segment) == segment
        assert segment.base is None or segment.base.base is None
        written.append(segment.size)
    assert sum(written) < 0.1 * 100 * rows.nbytes


def test_a_delta_is_damaged_if_its_base_is_and_the_next_write_does_without_it(segments, tmp_path):
    rows = np.random.default_rng(0).integers(2**62, size=2000)
    base = segments.write(Bundle({"rows": rows}))
    delta = segments.write(Bundle({"rows": rows[1:]}), earlier=base)
    assert delta.base == base
    (tmp_path / "store" / segments.keys_of(base)[0]).unlink()
    assert not segments.is_intact(delta)
    with pytest.raises(DamagedError):
        segments.read(delta)
    assert segments.write(Bundle({"rows": rows[1:]}), earlier=delta).base is None


def rot(store, key, monkeypatch, old, new):
    """Change an object as a failing disk does, so that it still has its size and version."""
    entry, path, stat = store.stat(key), store.local_path(key), FolderStore.stat
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new))
    monkeypatch.setattr(FolderStore, "stat", lambda s, k: entry if k == key else stat(s, k))


def test_a_base_that_changed_unnoticed_gives_no_wrong_arrays(segments, tmp_path, monkeypatch):
    rows = np.random.default_rng(0).integers(2**62, size=2000)
    base = segments.write(Bundle({"rows": rows}))
    delta = segments.write(Bundle({"rows": rows[1:]}), earlier=base)
    store = FolderStore(tmp_path / "store", 0)
    rot(store, segments.keys_of(base)[0], monkeypatch, rows[999].tobytes(), bytes(8))
    with pytest.raises(DamagedError):
        segments.read(delta)


def test_gc_frees_nothing_by_a_ledger_that_changed_unnoticed(inline, tmp_path, monkeypatch):
    veduta = Veduta(tmp_path / "store", "")
    index(veduta.meshes(), write_parts(tmp_path / "parts", [0]))
    snapshot = veduta.meshes().snapshot()
    pack, key = snapshot.ledger.packs[0], snapshot.segments.keys_of(snapshot.manifest.ledger)[0]
    os.utime(veduta.store.local_path(pack), (0, 0))
    rot(veduta.store, key, monkeypatch, pack.encode(), pack.upper().encode())
    assert pack not in veduta.gc().keys


def test_gc_keeps_snapshots_for_as_long_as_the_setting_says(inline, tmp_path):
    store = Veduta(tmp_path / "store", "").store
    for seed in (0, 1):
        index(Veduta(store.location, "").meshes(), write_parts(tmp_path / "parts", [seed]))
    for entry in store.list("collections/meshes/snapshots/"):
        os.utime(store.local_path(entry.key), (entry.modified - 100 * 24 * 3600,) * 2)
    patient = Veduta(store.location, settings=Settings(keep_days=365))
    assert "snapshots" not in patient.gc().objects
    assert "snapshots" in patient.gc(keep_days=30).objects


@given(st.lists(st.integers(1, 300), min_size=1, max_size=4))
def test_parts_stay_few_and_rows_are_seldom_written_again(batches):
    sizes, written, added = [], 0, 0
    for fresh in batches * 150:
        merged = _count_to_merge(sizes, fresh)
        size = fresh + sum(sizes[len(sizes) - merged :])
        full, rest = divmod(size, PART_MODELS)
        sizes = sizes[: len(sizes) - merged] + [PART_MODELS] * full + [rest] * bool(rest)
        written, added = written + size, added + fresh
        assert len(sizes) <= 45 + 2 * math.ceil(added / PART_MODELS)
    assert written <= 5 * added


def test_a_reader_of_a_long_series_lists_it_only_when_it_changes(inline, tmp_path, monkeypatch):
    monkeypatch.setattr(snapshots, "_MIN_LONG_SERIES", 1)
    writer, reader = (Veduta(tmp_path / "store", "") for _ in range(2))
    listings, revisions = [], Series.revisions
    monkeypatch.setattr(Series, "revisions", lambda s: listings.append(s._folder) or revisions(s))
    for count in (1, 2, 3):
        index(writer.meshes(), write_parts(tmp_path / "parts", [count]))
        writer.gc(keep_days=0 if count == 3 else 30)
        listings.clear()
        assert [reader.meshes().models().total for _ in range(3)] == [count] * 3
        assert listings.count("collections/meshes/snapshots/") == 1


@pytest.mark.slow
def test_single_additions_cost_little_and_every_snapshot_survives_gc(inline, tmp_path):
    folder, store = write_parts(tmp_path / "parts", range(60)), tmp_path / "store"
    meshes = Veduta(store, "").meshes()
    index(meshes, folder)
    first = size_of(store)
    for seed in range(60, 80):
        index(meshes, write_parts(folder, [seed]))
    assert size_of(store) - first < 3 * 20 * first / 60
    assert meshes.snapshot().manifest.catalog.base
    meshes.restore(12)
    assert meshes.models().total == 71
    index(meshes)
    Veduta(store, "").gc(keep_days=0)
    report = index(meshes, verify=True)
    assert (report.items, report.computed, report.repaired) == (80, 0, [])
