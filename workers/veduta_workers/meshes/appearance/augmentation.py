"""Collection statistics for appearance search, computed in the reduce stage.

The pooled embeddings are centred and linked in a k-nearest-neighbour graph. Database-side
augmentation then blends each with its neighbours, which draws a category together. A large
collection is cut into cells of similar models, and neighbours are sought within cells, so
time grows in proportion to its size. A few new models are linked to the graph as it stands.
"""

from itertools import chain

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from veduta_workers.arrays import Arrays
from veduta_workers.encoders.projection import Projection
from veduta_workers.geometry.vectors import l2_normalise
from veduta_workers.meshes.appearance.embedding_index import (
    QUANTISATION_STEP,
    EmbeddingIndex,
    Layer,
)
from veduta_workers.meshes.appearance.neighbours import neighbours_within, partition
from veduta_workers.meshes.index.columns import Columns
from veduta_workers.meshes.silhouette.zernike_summary import SUMMARY_WEIGHT, summary_features

_BLOCK = 4096
_MAX_SAMPLE = 20_000
_MAX_ONE_CELL, _MAX_CELL = 20_000, 2048
_MAX_PARTITIONS, _MAX_PARTITIONED = 3, 3_000_000
"""Further partitions find the neighbours that one separates, within a budget of models in all."""
_MODELS_PER_CHANGE = 16
"""The base is built again once it has this few models for each one added or removed since."""
_CANDIDATES, _SCANNED = 192, 20_000
"""An added model's neighbours are chosen among this many, from an approximate search."""
_PRIOR_MODELS = 30
"""The centre is shrunk towards the mean view of everyday objects, which counts as this many models.

Without that, the only model of a collection would be centred to zero.
"""
_MAX_NEIGHBOURS = 10
_MODELS_PER_NEIGHBOUR = 20
"""Small collections get fewer neighbours, or each model would be blended with most of the rest."""
_ONE_WAY_WEIGHT = 0.3
"""The weight of an edge between models that are not reciprocal neighbours."""
_SELF_LOOP, _SMALL_COLLECTION = 0.05, 100
"""Self-loops grow in a small collection, where many models are alone in their category."""
_BY_NODE = ("keys", "augmented_embeddings", "graph_indices", "graph_weights")
_NEIGHBOUR_WEIGHT = 0.7
_NOUN_WEIGHT, _NOUN_TEMPERATURE = 0.4, 0.02


def build_base(columns: Columns, projection: Projection) -> tuple[Arrays, Arrays]:
    """Return the statistics, cells, k-NN graph and augmented embeddings; and empty additions."""
    models = columns.having("pooled_embedding")
    pooled, summaries = (columns.take(n, models) for n in ("pooled_embedding", "zernike_summary"))
    sample = slice(None, None, 1 + len(models) // _MAX_SAMPLE)
    base = _statistics(pooled[sample].astype("f4"), summaries[sample].astype("f4"), projection)
    graph, cells = _knn_graph(pooled, summaries, base)
    del summaries
    starts, order = np.cumsum([0, *map(len, cells)]), np.concatenate(cells)
    augmented, centroids = np.empty(pooled.shape, np.int8), []
    for cell, start in zip(cells, starts.tolist(), strict=False):
        edges = graph[cell]
        reached, ends = np.unique(edges.indices, return_inverse=True)  # It includes the cell.
        centred = l2_normalise(pooled[reached] - base["centre"])
        means = sparse.csr_array((edges.data, ends, edges.indptr)) @ centred
        own = _augment(centred[np.searchsorted(reached, cell)], means, projection)
        augmented[start : start + len(cell)] = own
        centroids.append(own.mean(axis=0, dtype=np.float32))
    del pooled
    graph = graph[order]
    models = models[order]
    base |= {
        "keys": _keys(columns)[models],
        "augmented_embeddings": augmented,
        "graph_indptr": graph.indptr.astype(np.int64),
        "graph_indices": np.argsort(order).astype(np.int32)[graph.indices],
        "graph_weights": graph.data,
    }
    node_of_model = np.full(len(columns), -1, np.int32)
    node_of_model[models] = np.arange(len(models))
    additions = {name: base[name][:0].copy() for name in _BY_NODE}
    additions |= {"graph_indptr": np.zeros(1, np.int64), "node_of_model": node_of_model}
    return base | {
        "cell_starts": starts,
        "cell_centroids": l2_normalise(np.stack(centroids)),
    }, additions


def extend(
    columns: Columns, projection: Projection, base: Layer, additions: Layer
) -> Arrays | None:
    """Return the additions for the models as they are now, or None if a new base is due."""
    models, keys = columns.having("pooled_embedding"), _keys(columns)
    held = np.concatenate([base["keys"], additions["keys"]])
    order = np.argsort(held)
    nodes = order[np.searchsorted(held[order], keys[models]).clip(max=len(held) - 1)]
    is_new = held[nodes] != keys[models]
    fresh, size = models[is_new], len(base["keys"])
    removed = size - np.count_nonzero(nodes[~is_new] < size)
    if _MODELS_PER_CHANGE * (len(additions["keys"]) + len(fresh) + removed) > size:
        return None
    nodes[is_new] = len(held) + np.arange(len(fresh))
    extended = dict(additions) | {"node_of_model": np.full(len(columns), -1, np.int32)}
    extended["node_of_model"][models] = nodes
    if not len(fresh):
        return extended
    centred = l2_normalise(columns.take("pooled_embedding", fresh) - base["centre"])
    # New models must find each other too, so they enter the index before they have neighbours.
    alone = _augment(centred, centred, projection)
    extended = _appended(extended, {"keys": keys[fresh], "augmented_embeddings": alone})
    index, embeddings = EmbeddingIndex(base, extended), extended["augmented_embeddings"]
    for start in range(0, len(fresh), _BLOCK // 8):
        block = slice(start, start + _BLOCK // 8)
        linked, weights, means = _link(columns, index, fresh[block], alone[block])
        embeddings[-len(fresh) :][block] = _augment(centred[block], means, projection)
        ends = extended["graph_indptr"][-1] + linked.shape[1] * np.arange(1, len(linked) + 1)
        edges = {"graph_indices": linked.ravel(), "graph_weights": weights.ravel()}
        extended = _appended(extended, edges | {"graph_indptr": ends})
    return extended


def _link(
    columns: Columns, index: EmbeddingIndex, models: NDArray[np.int64], queries: NDArray[np.int8]
) -> tuple[NDArray[np.int32], NDArray[np.float32], NDArray[np.float32]]:
    """Return new models' rows of the transition matrix, and the means of their neighbourhoods."""
    size = len(index.base["keys"])
    found = np.stack([index.nearest(q.astype("f4"), _CANDIDATES, None, _SCANNED) for q in queries])
    distinct, rows = np.unique(np.column_stack([models, found]), return_inverse=True)
    centred = l2_normalise(columns.take("pooled_embedding", distinct) - index.base["centre"])
    features = _features(centred, columns.take("zernike_summary", distinct), index.base)
    cosines = np.stack([features[others] @ features[others[0]] for others in rows])
    weights = np.where(rows == rows[:, :1], 0, _edge_weights(cosines))
    weights[:, 0] = np.inf
    best = np.argsort(-weights, axis=1, kind="stable")[:, : 1 + _neighbour_count(size)]
    rows, weights = np.take_along_axis(rows, best, 1), np.take_along_axis(weights, best, 1)
    weights[:, 0] = _self_loop(size)
    weights /= weights.sum(axis=1, keepdims=True)
    return index.node_of[distinct[rows]], weights, np.einsum("mk,mkd->md", weights, centred[rows])


def _appended(layer: Arrays, more: Arrays) -> Arrays:
    return layer | {name: np.concatenate([layer[name], array]) for name, array in more.items()}


def _keys(columns: Columns) -> NDArray[np.uint64]:
    """Name each model's embedding, by its result's key and its place in its file."""
    return columns.scan(
        lambda part: part["embedding_key"].view(np.uint64)[:, 0] + part["object"].astype(np.uint64)
    )


def _statistics(
    pooled: NDArray[np.float32], summaries: NDArray[np.float32], projection: Projection
) -> Arrays:
    prior = _PRIOR_MODELS * projection.mean_view
    centre = (pooled.sum(axis=0) + prior) / (len(pooled) + _PRIOR_MODELS)
    return {
        "centre": centre,
        "whitening": _half_whitening(l2_normalise(pooled - centre)),
        "summary_mean": summaries.mean(axis=0),
        "summary_std": np.array(np.sqrt(summaries.var(axis=0).mean()) + 1e-3),
    }


def _half_whitening(embeddings: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return the regularised covariance to the power -1/4. For few models it is near identity."""
    variances, axes = np.linalg.eigh(embeddings.T @ embeddings)
    floor = variances.mean() + 10 * _PRIOR_MODELS / len(variances)
    return (axes * (1 + variances.clip(0) / floor) ** -0.25) @ axes.T


def _features(
    centred: NDArray[np.float32], summaries: NDArray[np.float16], statistics: Layer
) -> NDArray[np.float32]:
    """Return the unit vectors by which neighbours are chosen."""
    whitened = l2_normalise(centred @ statistics["whitening"])
    shapes = summary_features(summaries, statistics)
    return np.hstack([whitened * (1 - SUMMARY_WEIGHT) ** 0.5, shapes * SUMMARY_WEIGHT**0.5])


def _knn_graph(
    pooled: NDArray[np.float16], summaries: NDArray[np.float16], statistics: Layer
) -> tuple[sparse.csr_array, list[NDArray[np.int64]]]:
    """Return the transition matrix (models, models) of a random walk, and the models' cells."""
    size, centre = len(pooled), statistics["centre"]
    is_large = size > _MAX_ONE_CELL
    count = min(max(_MAX_PARTITIONED // size, 1), _MAX_PARTITIONS) if is_large else 1
    partitions = [
        list(partition(pooled, centre, _MAX_CELL if is_large else size, seed))
        for seed in range(count)
    ]
    edges = sparse.eye_array(size, dtype=np.float32, format="csr") * _self_loop(size)
    if k := _neighbour_count(size):
        indices, cosines = neighbours_within(
            chain(*partitions),
            lambda cell: _features(
                l2_normalise(pooled[cell] - centre), summaries[cell], statistics
            ),
            size,
            k,
        )
        rows = _edge_weights(cosines).ravel(), indices.ravel(), np.arange(size + 1, dtype="i4") * k
        knn = sparse.csr_array(rows, edges.shape)
        edges = edges + _ONE_WAY_WEIGHT * knn.maximum(knn.T)
        edges = edges + (1 - _ONE_WAY_WEIGHT) * knn.minimum(knn.T)
    edges.data /= np.repeat(edges.sum(axis=1), np.diff(edges.indptr))
    return edges, partitions[0]


def _edge_weights(cosines: NDArray[np.float32]) -> NDArray[np.float32]:
    return cosines.clip(0) ** 3


def _neighbour_count(collection_size: int) -> int:
    return min(_MAX_NEIGHBOURS, collection_size // _MODELS_PER_NEIGHBOUR)


def _self_loop(collection_size: int) -> float:
    return _SELF_LOOP + (_SMALL_COLLECTION / collection_size) ** 2


def _augment(
    centred: NDArray[np.float32], neighbourhoods: NDArray[np.float32], projection: Projection
) -> NDArray[np.int8]:
    """Blend embeddings with the means of their neighbourhoods, and then with their nearest nouns.

    A noun's embedding lacks the style of a grey view, so it is closer to photos of its category.
    """
    blended = l2_normalise(_NEIGHBOUR_WEIGHT * neighbourhoods + (1 - _NEIGHBOUR_WEIGHT) * centred)
    for block in np.array_split(blended, 1 + len(blended) // _BLOCK):
        # This softmax cannot overflow, since cosines are at most 1.
        weights = (block / np.float32(_NOUN_TEMPERATURE)) @ projection.nouns.T
        nouns = np.exp(weights, out=weights) @ projection.nouns
        block += _NOUN_WEIGHT * l2_normalise(nouns / weights.sum(axis=1, keepdims=True))
    return np.rint(l2_normalise(blended) / QUANTISATION_STEP).clip(-127, 127).astype(np.int8)
