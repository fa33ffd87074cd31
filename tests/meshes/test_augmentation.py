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
from veduta_workers.meshes.appearance.embedding_index import QUANTISATION_STEP, EmbeddingIndex
from veduta_workers.meshes.index.columns import Columns
from veduta_workers.storage.bundle import Bundle

PROJECTION = load_projection("siglip-1")


def clustered(size, groups, width, seed, noise=0.5):
    rng = np.random.default_rng(seed)
    labels = np.arange(size) % groups
    points = rng.normal(size=(groups, width))[labels] + noise * rng.normal(size=(size, width))
    return l2_normalise(points).astype(np.float32), labels


def columns_of(embeddings, rows=None):
    size = len(embeddings)
    part = {
        "key": np.zeros((size, 1)),
        "embedding_key": np.arange(2 * size).view(np.uint8).reshape(size, 16),
        "object": np.zeros(size, np.int32),
        "pooled_embedding": np.float16(embeddings / 3),
        "zernike_summary": np.ones((size, 98), np.float16),
    }
    return Columns([Bundle(part)], np.arange(size) if rows is None else rows)


def graph_of(index):
    indptr, indices, weights = index.edges(np.arange(len(index)))
    return sparse.csr_array((weights, indices, indptr), (len(index),) * 2)


def reduced(embeddings):
    layers = augmentation.build_base(columns_of(embeddings), PROJECTION)
    return layers[0], graph_of(EmbeddingIndex(*layers))


@given(st.integers(1, 120), st.integers(1, 5), st.sampled_from([0, 0.5]))
def test_any_collection_gives_unit_embeddings_and_a_stochastic_graph_with_self_loops(
    size, groups, noise
):
    statistics, graph = reduced(clustered(size, groups, 256, size, noise)[0])
    assert all(np.isfinite(array).all() for array in statistics.values())
    assert np.allclose(
        np.linalg.norm(statistics["augmented_embeddings"] * QUANTISATION_STEP, axis=1),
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
        statistics["augmented_embeddings"] * QUANTISATION_STEP,
    )
    assert (blended @ blended.T)[same].mean() > (embeddings @ embeddings.T)[same].mean() + 0.2


def test_neighbours_agree_with_comparing_every_pair():
    points = clustered(3000, 150, 35, 1)[0]
    found, cosines = neighbours.nearest_neighbours(points, 5)
    pairs = points @ points.T - 2 * np.eye(len(points))
    assert np.allclose(np.sort(cosines), np.sort(pairs)[:, -5:], atol=1e-5)
    assert np.allclose(cosines, np.take_along_axis(pairs, found, axis=1), atol=1e-5)


def test_further_partitions_find_more_of_the_true_neighbours_and_none_twice():
    points = clustered(3000, 8, 16, 1, noise=1)[0]
    true, recalls, cells = neighbours.nearest_neighbours(points, 5)[0], [], []
    for seed in range(3):
        cells += neighbours.partition(points, np.zeros(16), 200, seed)
        found = neighbours.neighbours_within(cells, points.__getitem__, len(points), 5)[0]
        recalls.append((found[:, :, None] == true[:, None]).any(axis=2).mean())
    assert recalls[0] + 0.1 < recalls[2] and recalls[2] > 0.85
    assert np.diff(np.sort(found)).all()


@given(st.integers(1, 400), st.integers(1, 4), st.sampled_from([0, 0.5]))
def test_cells_hold_every_point_once_and_are_small_even_if_points_are_equal(size, groups, noise):
    cells = list(neighbours.partition(clustered(size, groups, 8, size, noise)[0], np.zeros(8), 30))
    assert sorted(np.concatenate(cells)) == list(range(size))
    assert all(0 < len(cell) <= 30 for cell in cells)


@pytest.mark.parametrize("share_allowed", [1, 0.5, 0.02])
def test_a_search_of_the_nearest_cells_finds_what_a_full_scan_finds(monkeypatch, share_allowed):
    monkeypatch.setattr(augmentation, "_MAX_ONE_CELL", 100)
    monkeypatch.setattr(augmentation, "_MAX_CELL", 100)
    embeddings = clustered(3000, 60, 256, 2, noise=1)[0]
    base, additions = augmentation.build_base(columns_of(embeddings), PROJECTION)
    index, allowed = EmbeddingIndex(base, additions), np.random.default_rng(0).random(3000)
    allowed = allowed < share_allowed
    assert len(base["cell_centroids"]) >= 30
    stored = base["augmented_embeddings"][index.node_of]
    for query in embeddings[:20]:
        exact = np.argsort(-np.where(allowed, stored @ query, -np.inf))[:10]
        found = index.nearest(query, 10, allowed if share_allowed < 1 else None, scanned=400)
        assert len(set(found) & set(exact)) >= 9


def test_a_few_new_models_join_the_graph_and_a_new_category_stays_together():
    embeddings, labels = clustered(1000, 10, 256, 3, noise=1)
    embeddings[-15:], labels[-15:] = clustered(15, 1, 256, 4, noise=1)[0], 10
    base, additions = augmentation.build_base(columns_of(embeddings, np.arange(970)), PROJECTION)
    for rows in (np.arange(980), np.arange(5, 1000)):
        additions = augmentation.extend(columns_of(embeddings, rows), PROJECTION, base, additions)
    index = EmbeddingIndex(base, additions)
    graph = graph_of(index)
    assert np.allclose(graph.sum(axis=1), 1, atol=1e-5)
    starts, ends = graph.nonzero()
    assert (labels[starts] == labels[ends]).all()
    assert set(rows[index.nearest(embeddings[-1], 15)]) == set(range(985, 1000))
    assert sorted(index.nearest(embeddings[0], 2000)) == list(range(995))
    many_removed = columns_of(embeddings, np.arange(100, 1000))
    assert augmentation.extend(many_removed, PROJECTION, base, additions) is None


def test_an_embedding_is_drawn_towards_its_nearest_noun():
    nouns = np.eye(64, dtype=np.float32)
    projection = replace(identity_projection(64), nouns=nouns)
    embeddings = np.float32([np.ones(64), -np.ones(64)]) / 8
    embeddings[[0, 1], [0, 3]] = 0.25
    columns = columns_of(3 * embeddings)
    plain, drawn = (
        augmentation.build_base(columns, each)[0]["augmented_embeddings"].astype(float)
        for each in (identity_projection(64), projection)
    )
    assert (drawn - plain).argmax(axis=1).tolist() == [0, 3]
