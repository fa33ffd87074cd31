"""Collection statistics for appearance search, computed in the reduce stage.

The pooled embeddings are centred and linked in a k-nearest-neighbour graph. Database-side
augmentation then blends each with its neighbours, which draws a category together. Every step
works in blocks, so memory use is a few hundred bytes a model.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import softmax

from veduta_workers.arrays import Arrays
from veduta_workers.encoders.projection import Projection
from veduta_workers.geometry.vectors import l2_normalise
from veduta_workers.meshes.appearance.neighbours import nearest_neighbours
from veduta_workers.meshes.index.columns import Columns
from veduta_workers.meshes.silhouette.zernike_summary import summary_features

QUANTISATION_STEP = 1 / 320
"""The value of one step of an int8 augmented embedding. Few components exceed 127 steps."""
SUMMARY_WEIGHT = 0.2
"""The weight of the Zernike summary, beside the embedding, in the similarity of two meshes."""

_BLOCK = 4096
_MAX_SAMPLE = 20_000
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
_NEIGHBOUR_WEIGHT = 0.7
_NOUN_WEIGHT, _NOUN_TEMPERATURE = 0.4, 0.02


def collection_statistics(columns: Columns, projection: Projection) -> Arrays:
    """Return the centre, the whitening, the k-NN graph and the augmented embeddings."""
    sample = slice(None, None, 1 + len(columns) // _MAX_SAMPLE)
    pooled = columns.take("pooled_embedding", sample).astype(np.float32)
    summaries = columns.take("zernike_summary", sample).astype(np.float32)
    prior = _PRIOR_MODELS * projection.mean_view
    centre = (pooled.sum(axis=0) + prior) / (len(pooled) + _PRIOR_MODELS)
    statistics = {
        "centre": centre,
        "whitening": _half_whitening(l2_normalise(pooled - centre)),
        "summary_mean": summaries.mean(axis=0),
        "summary_std": np.array(np.sqrt(summaries.var(axis=0).mean()) + 1e-3),
    }
    graph = _knn_graph(columns, statistics)
    embeddings = np.empty((len(columns), len(centre)), np.float16)
    for block in _blocks(len(columns)):
        embeddings[block] = l2_normalise(columns.take("pooled_embedding", block) - centre)
    return {
        **statistics,
        "augmented_embeddings": _augment(graph, embeddings, projection.nouns),
        "graph_indptr": graph.indptr.astype(np.int64),
        "graph_indices": graph.indices.astype(np.int32),
        "graph_weights": graph.data,
    }


def _half_whitening(embeddings: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return the regularised covariance to the power -1/4. For few models it is near identity."""
    variances, axes = np.linalg.eigh(embeddings.T @ embeddings)
    floor = variances.mean() + 10 * _PRIOR_MODELS / len(variances)
    return (axes * (1 + variances.clip(0) / floor) ** -0.25) @ axes.T


def _knn_graph(columns: Columns, statistics: Arrays) -> sparse.csr_array:
    """Return the transition matrix (models, models) of a random walk over nearest neighbours."""
    size = len(columns)
    self_loop = _SELF_LOOP + (_SMALL_COLLECTION / size) ** 2
    edges = sparse.eye_array(size, dtype=np.float32, format="csr") * self_loop
    if k := min(_MAX_NEIGHBOURS, size // _MODELS_PER_NEIGHBOUR):

        def features(models: slice) -> NDArray[np.float32]:
            centred = columns.take("pooled_embedding", models) - statistics["centre"]
            whitened = l2_normalise(centred @ statistics["whitening"])
            shapes = summary_features(columns.take("zernike_summary", models), statistics)
            return np.hstack([whitened * (1 - SUMMARY_WEIGHT) ** 0.5, shapes * SUMMARY_WEIGHT**0.5])

        indices, cosines = nearest_neighbours(features, size, k)
        indptr = np.arange(size + 1, dtype=np.int32) * k
        knn = sparse.csr_array((cosines.clip(0).ravel() ** 3, indices.ravel(), indptr), edges.shape)
        either, reciprocal = knn.maximum(knn.T), knn.minimum(knn.T)
        edges = edges + _ONE_WAY_WEIGHT * either + (1 - _ONE_WAY_WEIGHT) * reciprocal
    return sparse.csr_array(sparse.diags_array(1 / edges.sum(axis=1)) @ edges, dtype=np.float32)


def _augment(
    graph: sparse.csr_array, embeddings: NDArray[np.float16], nouns: NDArray[np.float32]
) -> NDArray[np.int8]:
    """Blend the embeddings with their neighbours, in place, and then with their nearest nouns.

    A noun's embedding lacks the style of a grey view, so it is closer to photos of its category.
    """
    for start in range(0, embeddings.shape[1], 32):
        own = embeddings[:, start : start + 32].astype(np.float32)
        blended = _NEIGHBOUR_WEIGHT * (graph @ own) + (1 - _NEIGHBOUR_WEIGHT) * own
        embeddings[:, start : start + 32] = blended
    quantised = np.empty(embeddings.shape, np.int8)
    for block in _blocks(len(embeddings)):
        blended = l2_normalise(embeddings[block].astype(np.float32))
        weights = softmax(blended @ nouns.T / _NOUN_TEMPERATURE, axis=1)
        augmented = l2_normalise(blended + _NOUN_WEIGHT * l2_normalise(weights @ nouns))
        quantised[block] = np.rint(augmented / QUANTISATION_STEP).clip(-127, 127)
    return quantised


def _blocks(size: int) -> Iterator[slice]:
    return (slice(start, start + _BLOCK) for start in range(0, size, _BLOCK))
