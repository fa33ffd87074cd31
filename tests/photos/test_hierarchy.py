"""The laws of the layers, on clumps, streets, rings and bursts."""

import math
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import pdist, squareform

from veduta_schemas.photos import Constraints
from veduta_workers.photos.clustering import baselines
from veduta_workers.photos.clustering.agglomeration import spanning_tree
from veduta_workers.photos.clustering.hierarchy import MAX_CHILDREN, build_hierarchy, view_space


def layout(kind, count, seed, extent):
    rng, steps = np.random.default_rng(seed), np.arange(count) / count
    if kind == "street":
        return np.outer(steps, [extent, 0, 0, 0, 0, 0])
    if kind == "ring":
        around = np.column_stack([np.cos(2 * np.pi * steps), np.sin(2 * np.pi * steps), 0 * steps])
        return np.hstack([extent * around, -around / 2])
    spots = extent * rng.normal(size=(rng.integers(1, count + 1), 6))
    spread = {"clumps": extent / 10, "bursts": 1e-3, "copies": 0}[kind]
    return rng.choice(spots, count) + spread * rng.normal(size=(count, 6))


def layouts(*kinds, fewest=3):
    kind = st.sampled_from(kinds or ("street", "ring", "clumps", "bursts", "copies"))
    return st.builds(layout, kind, st.integers(fewest, 200), st.integers(0, 99), st.floats(0.2, 30))


constraints = st.one_of(
    st.just(Constraints()),
    st.builds(Constraints, b_min=st.floats(0, 0.5), w_max=st.floats(0.5, 5)),
    st.builds(Constraints, k_min=st.integers(1, 6), k_max=st.integers(6, 40)),
)


@settings(max_examples=150)
@given(layouts(), constraints)
def test_both_constraints_hold_between_the_site_and_its_photos(points, wanted):
    found = build_hierarchy(points, wanted)
    used, gaps = found.constraints, squareform(pdist(points)) + np.diag([np.inf] * len(points))
    assert wanted.b_min in (None, used.b_min)
    assert wanted.w_max in (None, used.w_max)
    for labels in found.labels[1:-1]:
        together = labels[:, None] == labels
        assert gaps[~together].min() >= used.b_min - 1e-12
        nearest = np.where(together, gaps, np.inf).min(axis=1)
        assert (nearest[np.bincount(labels)[labels] > 1] <= used.w_max + 1e-12).all()
        assert used.k_min <= labels.max() + 1 <= min(used.k_max, wanted.k_max or math.inf)


@settings(max_examples=150)
@given(layouts(), constraints)
def test_layers_nest_and_each_representative_is_its_childrens_most_central(points, wanted):
    found = build_hierarchy(points, wanted)
    assert (found.labels[0].max(), found.labels[-1].max()) == (0, len(points) - 1)
    assert len(found.labels) <= math.ceil(math.log2(len(points))) + 1
    for (coarse, chosen), (fine, below) in pairwise(
        zip(found.labels, found.representatives, strict=True)
    ):
        assert len(set(zip(coarse, fine, strict=True))) == fine.max() + 1 > coarse.max() + 1
        for cluster, photo in enumerate(chosen):
            rivals = below[coarse[below] == cluster]
            gaps = np.linalg.norm(points - points[coarse == cluster].mean(axis=0), axis=1)
            assert photo in rivals
            assert gaps[photo] <= gaps[rivals].min() + 1e-9


@settings(max_examples=200)
@given(layouts(fewest=14))
def test_the_tree_is_shallower_than_an_unconstrained_one_and_never_wide(points):
    found = build_hierarchy(points, Constraints())
    assert len(found.labels) < baselines.depth_of(baselines.unconstrained_tree(points))
    for coarse, below in zip(found.labels, found.representatives[1:], strict=False):
        for cluster in np.flatnonzero(np.bincount(coarse[below]) > MAX_CHILDREN):
            assert pdist(points[coarse == cluster]).max() < 0.1, "only a burst may be wide"


@pytest.mark.parametrize("kind", ["street", "ring"])
def test_a_dense_even_walk_is_not_chained_into_one_burst(kind):
    found = build_hierarchy(layout(kind, 2000, 0, 1), Constraints())
    for coarse, below in zip(found.labels, found.representatives[1:], strict=False):
        assert np.bincount(coarse[below]).max() <= MAX_CHILDREN


def test_photos_from_one_spot_that_face_apart_are_different_views():
    rotations = np.array([np.eye(3), np.diag([-1.0, 1, -1])] * 4)
    centers = np.random.default_rng(0).normal(0, 0.1, (8, 3))
    labels = build_hierarchy(view_space(rotations, centers, 10), Constraints()).labels[1]
    assert set(labels[::2]).isdisjoint(labels[1::2])


@given(layouts("clumps"))
def test_the_spanning_tree_is_as_short_as_scipys(points):
    a, b = spanning_tree(points).T
    shortest = minimum_spanning_tree(squareform(pdist(points))).sum()
    assert np.linalg.norm(points[a] - points[b], axis=1).sum() == pytest.approx(shortest)


def test_each_comparison_finds_clumps_that_are_plainly_apart():
    clump = np.arange(60) % 3
    points = 10 * np.eye(6)[clump] + np.random.default_rng(0).normal(0, 0.3, (60, 6))
    for labels in (
        baselines.unconstrained(points, 3),
        baselines.k_means(points, 3),
        baselines.mean_shift(points),
    ):
        assert len(set(zip(clump, labels, strict=True))) == len(set(labels)) == 3
