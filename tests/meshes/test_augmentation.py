"""The reduce stage's statistics, on synthetic embeddings."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from veduta_workers.encoders.projection import identity_projection, load_projection
from veduta_workers.geometry.vectors import l2_normalise
from veduta_workers.meshes.appearance import augmentation, neighbours
from veduta_workers.meshes.index.columns import Columns
from veduta_workers.storage.bundle import Bundle


def clustered(size, groups, width, seed, noise=0.5):
    rng = np.random.default_rng(seed)
    labels = np.arange(size) % groups
    points = rng.normal(size=(groups, width))[labels] + noise * rng.normal(size=(size, width))
    return l2_normalise(points).astype(np.float32), labels


def reduced(embeddings):
    size = len(embeddings)
    arrays = {
        "key": np.zeros((size, 1)),
        "pooled_embedding": embeddings / 3,
        "zernike_summary": np.ones((size, 98)),
    }
    part = Bundle({name: array.astype(np.float16) for name, array in arrays.items()})
    statistics = augmentation.collection_statistics(
        Columns([part], np.arange(size)), load_projection("siglip-1")
    )
    links = tuple(statistics[f"graph_{name}"] for name in ("weights", "indices", "indptr"))
    return statistics, sparse.csr_array(links, (size, size))


@given(st.integers(1, 120), st.integers(1, 5), st.sampled_from([0, 0.5]))
def test_any_collection_gives_unit_embeddings_and_a_stochastic_graph_with_self_loops(
    size, groups, noise
):
    statistics, graph = reduced(clustered(size, groups, 256, size, noise)[0])
    assert all(np.isfinite(array).all() for array in statistics.values())
    assert np.allclose(
        np.linalg.norm(statistics["augmented_embeddings"] * augmentation.QUANTISATION_STEP, axis=1),
        1,
        atol=0.02,
    )
    assert np.allclose(graph.sum(axis=1), 1, atol=1e-5)
    assert graph.diagonal().min() > 0


def test_neighbours_share_a_category_and_augmentation_draws_them_together():
    embeddings, labels = clustered(300, 12, 256, 0, noise=1)
    statistics, graph = reduced(embeddings)
    starts, ends = graph.nonzero()
    assert (labels[starts] == labels[ends]).all()
    same, blended = (
        labels[:, None] == labels,
        statistics["augmented_embeddings"] * augmentation.QUANTISATION_STEP,
    )
    assert (blended @ blended.T)[same].mean() > (embeddings @ embeddings.T)[same].mean() + 0.2


@pytest.mark.parametrize(("most_exact", "recall"), [(10_000, 1), (100, 0.95)])
def test_neighbours_agree_with_comparing_every_pair(monkeypatch, most_exact, recall):
    monkeypatch.setattr(neighbours, "_MAX_EXACT", most_exact)
    monkeypatch.setattr(neighbours, "_BLOCK", 700)
    points = clustered(3000, 150, 35, 1)[0]
    found, cosines = neighbours.nearest_neighbours(lambda some: points[some], len(points), 5)
    pairs = points @ points.T - 2 * np.eye(len(points))
    truly = np.take_along_axis(pairs, found, axis=1)
    assert np.mean(truly >= np.sort(pairs)[:, [-5]] - 1e-6) >= recall
    assert np.allclose(cosines, truly, atol=0.02)


def test_an_embedding_is_drawn_towards_its_nearest_noun():
    nouns = np.eye(64, dtype=np.float32)
    projection = replace(identity_projection(64), nouns=nouns)
    embeddings = np.float32([np.ones(64), -np.ones(64)]) / 8
    embeddings[[0, 1], [0, 3]] = 0.25
    arrays = {"key": np.zeros((2, 1)), "pooled_embedding": embeddings}
    columns = Columns([Bundle(arrays | {"zernike_summary": np.ones((2, 98))})], np.arange(2))
    plain, drawn = (
        augmentation.collection_statistics(columns, each)["augmented_embeddings"].astype(float)
        for each in (identity_projection(64), projection)
    )
    assert (drawn - plain).argmax(axis=1).tolist() == [0, 3]
