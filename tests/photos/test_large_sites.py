"""Dividing a site, merging its parts, and finding pairs without comparing all photos."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from photos.album import errors_deg as site_errors_deg
from photos.album import write
from photos.synthetic import errors_deg, facing, observe
from veduta.photos import site_rounds
from veduta_workers.photos.matching.partition import partition
from veduta_workers.photos.matching.retrieval import RetrievalIndex
from veduta_workers.photos.sfm import normal_equations
from veduta_workers.photos.sfm.mapping import reconstruct, reconstruct_from_parts
from veduta_workers.photos.sfm.merging import merge_parts
from veduta_workers.photos.sfm.reconstruction import Similarity, among


@pytest.mark.parametrize("seed", range(5))
def test_parts_are_bounded_cover_every_photo_and_overlap_their_neighbours(seed):
    rng = np.random.default_rng(seed)
    walk, alone = np.split(rng.permutation(500), [490])
    steps = ((walk[i], walk[i + step]) for step in (1, 2, 3) for i in range(len(walk) - step))
    matches = {(min(pair), max(pair)): int(rng.integers(50, 500)) for pair in steps}
    parts = [set(part) for part in partition(matches, 500, 60)]
    assert set().union(*parts) == {*walk, *alone}
    assert max(map(len, parts)) <= 72 and len(parts) <= 18
    assert all(any(part.issuperset(walk[i : i + 4]) for part in parts) for i in range(487))


def test_a_cut_falls_where_the_graph_is_weakest():
    halves = range(40), range(40, 100)
    matches = {(a, b): 100 for half in halves for a in half for b in half if a < b} | {(0, 99): 30}
    parts = sorted(partition(matches, 100, 60), key=len)
    assert all(set(half) <= set(part) for half, part in zip(halves, parts, strict=True))


@pytest.fixture(scope="module")
def ring():
    """A walk round a courtyard, facing its walls, so that only neighbours share points."""
    rng = np.random.default_rng(0)

    def on_circle(bearings, radii, heights):
        return np.column_stack([radii * np.cos(bearings), radii * np.sin(bearings), heights])

    points = on_circle(*rng.uniform((0, 15, -3), (2 * np.pi, 21, 3), (2500, 3)).T)
    spots = on_circle(np.arange(48) * np.pi / 24, 10, np.zeros(48)) + rng.normal(0, 0.3, (48, 3))
    cameras = [facing(spot, 2 * spot + rng.normal(0, 1, 3)) for spot in spots]
    views, matches = observe(cameras, points)
    views = {photo: replace(view, focal_px=700, camera="A") for photo, view in views.items()}
    members = partition({pair: len(rows) for pair, rows in matches.items()}, 48, 14)
    solved = [reconstruct({p: views[p] for p in own}, among(matches, own)) for own in members]
    return cameras, views, matches, [model for models in solved for model in models]


@pytest.mark.slow
@pytest.mark.parametrize("max_dense", [0, 1600])
def test_merged_parts_close_the_loop(ring, monkeypatch, max_dense):
    monkeypatch.setattr(normal_equations, "_MAX_DENSE", max_dense)
    cameras, views, matches, parts = ring
    (model,) = reconstruct_from_parts(parts, views, matches)
    assert len(parts) >= 4 and len(model) == 48
    assert errors_deg(model, cameras).max() < 0.2


@pytest.mark.slow
def test_merging_does_not_depend_on_the_parts_frames(ring):
    cameras, _, _, parts = ring
    rotations = Rotation.random(len(parts), rng=0).as_matrix()
    frames = [Similarity(3.0**i, turn, np.full(3, 50.0 * i)) for i, turn in enumerate(rotations)]
    (first,), (second,) = (
        merge_parts(own)
        for own in (parts, [p.transformed(f) for p, f in zip(parts, frames, strict=True)])
    )
    assert errors_deg(second, cameras) == pytest.approx(errors_deg(first, cameras), abs=0.01)
    assert errors_deg(first, cameras).max() < 1


@pytest.mark.slow
def test_a_part_that_is_wrong_is_left_out_and_its_photos_are_registered(ring):
    cameras, views, matches, (first, *rest) = ring
    turns = Rotation.random(len(first), rng=0).as_matrix()
    (model,) = reconstruct_from_parts([replace(first, rotations=turns), *rest], views, matches)
    assert len(model) > 40
    assert errors_deg(model, cameras).max() < 1


@pytest.mark.slow
def test_photos_whose_merge_is_rejected_are_mapped_as_one_group(ring, monkeypatch):
    monkeypatch.setattr("veduta_workers.photos.sfm.mapping.refine_merged", lambda *_: None)
    cameras, views, matches, parts = ring
    (model,) = reconstruct_from_parts(parts, views, matches)
    assert len(model) == 48 and errors_deg(model, cameras).max() < 1


@pytest.mark.slow
def test_a_site_solved_in_parts_is_one_site_with_true_poses(photos, inline, tmp_path, monkeypatch):
    monkeypatch.setattr(site_rounds, "MAX_WHOLE_PHOTOS", 12)
    monkeypatch.setattr(site_rounds, "MAX_PART_PHOTOS", 12)
    truth, phases = write(tmp_path, range(20)), set()
    photos.ingest(tmp_path, embed=False, progress=lambda now: phases.add(now.phase))
    site = photos.site()
    assert "Merging large sites" in phases and len(site.photos) == 20 and site.georeference
    assert max(site_errors_deg(site, truth).values()) < 0.3
    photos.ingest(rebuild=True)
    assert photos.site().id == site.id


def test_the_inverted_file_finds_the_other_photos_of_small_sites():
    """A photo has a cosine of 0.2 with the two others of its site, and chance gives 0.02."""
    rng = np.random.default_rng(0)
    sites = rng.standard_normal((500, 2048), "f4").repeat(3, axis=0)
    descriptors = (8 * sites + 16 * rng.standard_normal(sites.shape, "f4")).astype(np.int8)
    found = RetrievalIndex(descriptors).top_k(descriptors, range(1500), 24)
    hits = [sum(other // 3 == photo // 3 for other in row[1:3]) for photo, row in enumerate(found)]
    assert np.mean(hits) / 2 > 0.9
