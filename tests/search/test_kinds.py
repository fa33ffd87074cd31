"""The reduce stage's statistics, on made-up looks."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from veduta_workers.meshes.appearance import augmentation, neighbours
from veduta_workers.meshes.appearance.vectors import STEP, unit
from veduta_workers.meshes.index.columns import Columns
from veduta_workers.storage.bundle import Bundle


def clustered(size, groups, width, seed, noise=0.5):
    rng = np.random.default_rng(seed)
    labels = np.arange(size) % groups
    points = rng.normal(size=(groups, width))[labels] + noise * rng.normal(size=(size, width))
    return unit(points).astype(np.float32), labels


def reduced(gists):
    size = len(gists)
    arrays = {"key": np.zeros((size, 1)), "gist": gists / 3, "form": np.ones((size, 98))}
    part = Bundle({name: array.astype(np.float16) for name, array in arrays.items()})
    learnt = augmentation.reduce(Columns([part], np.arange(size)))
    links = tuple(learnt[f"link_{name}"] for name in ("weights", "ends", "starts"))
    return learnt, sparse.csr_array(links, (size, size))


@given(st.integers(1, 120), st.integers(1, 5), st.sampled_from([0, 0.5]))
def test_any_collection_gives_unit_kinds_and_a_walk_that_can_stay(size, groups, noise):
    learnt, graph = reduced(clustered(size, groups, 256, size, noise)[0])
    assert all(np.isfinite(array).all() for array in learnt.values())
    assert np.allclose(np.linalg.norm(learnt["kinds"] * STEP, axis=1), 1, atol=0.02)
    assert np.allclose(graph.sum(axis=1), 1, atol=1e-5)
    assert graph.diagonal().min() > 0


def test_neighbours_are_of_one_kind_and_blending_draws_them_together():
    gists, labels = clustered(300, 12, 256, 0, noise=1)
    learnt, graph = reduced(gists)
    starts, ends = graph.nonzero()
    assert (labels[starts] == labels[ends]).all()
    same, blended = labels[:, None] == labels, learnt["kinds"] * STEP
    assert (blended @ blended.T)[same].mean() > (gists @ gists.T)[same].mean() + 0.2


@pytest.mark.parametrize(("most_exact", "recall"), [(10_000, 1), (100, 0.95)])
def test_neighbours_agree_with_comparing_every_pair(monkeypatch, most_exact, recall):
    monkeypatch.setattr(neighbours, "_MAX_EXACT", most_exact)
    monkeypatch.setattr(neighbours, "_BLOCK", 700)
    points = clustered(3000, 150, 35, 1)[0]
    found, cosines = neighbours.nearest(lambda some: points[some], len(points), 5)
    pairs = points @ points.T - 2 * np.eye(len(points))
    truly = np.take_along_axis(pairs, found, axis=1)
    assert np.mean(truly >= np.sort(pairs)[:, [-5]] - 1e-6) >= recall
    assert np.allclose(cosines, truly, atol=0.02)
