"""The searchable form of the augmented embeddings: an inverted file, and the k-NN graph.

A node is a position in the index. The base holds nodes cell by cell, and stays as it is through
small changes. Models added since then follow it as further nodes, and a removed model's node stays
until the base is built again. A model whose embedding is not ready has no node.
"""

from collections.abc import Iterator, Mapping

import numpy as np
from numba import njit
from numpy.typing import NDArray

from veduta_workers.arrays import top_k
from veduta_workers.meshes.index.mesh_index import MeshIndex
from veduta_workers.parallel import in_halves
from veduta_workers.storage.snapshots import Snapshot

QUANTISATION_STEP = 1 / 320
"""The value of one step of an int8 augmented embedding. Few components exceed 127 steps."""
MAX_SCANNED = 250_000
"""A query scans the cells nearest to it until it has seen this many nodes."""

Layer = Mapping[str, NDArray]
Graph = tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.float32]]
"""Rows of a CSR matrix: indptr, indices and weights."""


class EmbeddingIndex:
    def __init__(self, base: Layer, additions: Layer | None) -> None:
        """Format 1 has no `additions`: its nodes are its models, in one cell."""
        self.base = base
        self._layers = [base, *([additions] if additions and len(additions["keys"]) else [])]
        self._bounds = np.cumsum([0, *(len(one["augmented_embeddings"]) for one in self._layers)])
        self.node_of = additions["node_of_model"] if additions else np.arange(len(self))
        """Shape (models,), with -1 for a model that has no node."""
        model_of = np.full(len(self) + 1, -1, np.int32)
        model_of[self.node_of] = np.arange(len(self.node_of), dtype=np.int32)
        self.model_of = model_of[:-1]
        """Shape (nodes,), with -1 for a removed model."""
        self.unembedded = np.flatnonzero(self.node_of < 0)

    @classmethod
    def of(cls, index: MeshIndex) -> "EmbeddingIndex":
        return index.snapshot.opened(_open)

    def __len__(self) -> int:
        return int(self._bounds[-1])

    def nearest(
        self,
        query: NDArray[np.float32],
        k: int,
        allowed: NDArray[np.bool_] | None = None,
        scanned: int | None = None,
    ) -> NDArray[np.int64]:
        """Return the `k` allowed models with the largest cosines, best first.

        A filter widens the scan, so that it still sees about `scanned` allowed models.
        """
        scanned = max(scanned or MAX_SCANNED, k)
        count = len(self.node_of) if allowed is None else np.count_nonzero(allowed)
        if allowed is not None and count <= scanned:
            nodes = np.sort(self.node_of[allowed]).astype(np.int64)
            nodes = nodes[nodes >= 0]
        else:
            nodes = self._in_nearest_cells(query, scanned * len(self) / max(count, 1))
            models = self.model_of[nodes]
            nodes = nodes[models >= 0 if allowed is None else (models >= 0) & allowed[models]]
        return self.model_of[nodes[top_k(self.cosines(query, nodes), k)]].astype(np.int64)

    def cosines(self, query: NDArray[np.float32], nodes: NDArray[np.int64]) -> NDArray[np.float32]:
        """Compare a unit vector with some nodes, which must be in ascending order."""
        scaled = np.asarray(query * QUANTISATION_STEP, np.float32)

        def of_slice(chosen: slice) -> list[NDArray[np.float32]]:
            layers = self._by_layer(nodes[chosen])
            return [_inner_products(one["augmented_embeddings"], at, scaled) for one, at in layers]

        first, second = in_halves(of_slice, len(nodes))
        return np.concatenate(first + second)

    def edges(self, nodes: NDArray[np.int64]) -> Graph:
        """Return the transition matrix's rows for some nodes, which must be in ascending order."""
        gathered = []
        for layer, rows in self._by_layer(nodes):
            starts, stops = layer["graph_indptr"][rows], layer["graph_indptr"][rows + 1]
            edges = _ranges(starts, stops)
            gathered.append(
                (stops - starts, layer["graph_indices"][edges], layer["graph_weights"][edges])
            )
        degrees, indices, weights = map(np.concatenate, zip(*gathered, strict=True))
        return np.concatenate([[0], degrees.cumsum()]), indices, weights

    def _by_layer(self, nodes: NDArray[np.int64]) -> Iterator[tuple[Layer, NDArray[np.int64]]]:
        cuts = np.searchsorted(nodes, self._bounds)
        for number, layer in enumerate(self._layers):
            yield layer, nodes[cuts[number] : cuts[number + 1]] - self._bounds[number]

    def _in_nearest_cells(self, query: NDArray[np.float32], count: float) -> NDArray[np.int64]:
        """Return the nodes of the best cells, and all additions."""
        if count >= len(self) or "cell_starts" not in self.base:
            return np.arange(len(self))
        starts = self.base["cell_starts"]
        best = np.argsort(-(self.base["cell_centroids"] @ query), kind="stable")
        cells = np.sort(best[: np.searchsorted(np.diff(starts)[best].cumsum(), count) + 1])
        return _ranges(
            np.append(starts[cells], starts[-1]), np.append(starts[cells + 1], len(self))
        )


def _open(snapshot: Snapshot) -> EmbeddingIndex:
    has_additions = "appearance-additions" in snapshot.manifest.segments
    additions = snapshot.segment("appearance-additions").arrays if has_additions else None
    return EmbeddingIndex(snapshot.opened(MeshIndex).statistics("appearance").arrays, additions)


def _ranges(starts: NDArray[np.int64], stops: NDArray[np.int64]) -> NDArray[np.int64]:
    """Concatenate `range(start, stop)` for each pair."""
    sizes = stops - starts
    return np.repeat(stops - sizes.cumsum(), sizes) + np.arange(sizes.sum())


@njit(cache=True, nogil=True, fastmath=True)
def _inner_products(
    matrix: NDArray[np.int8], rows: NDArray[np.int64], vector: NDArray[np.float32]
) -> NDArray[np.float32]:
    """Return `matrix[rows] @ vector`, without the copies that NumPy would make."""
    products = np.empty(len(rows), np.float32)
    for i in range(len(rows)):
        row, total = matrix[rows[i]], np.float32(0)
        for column in range(len(vector)):
            total += np.float32(row[column]) * vector[column]
        products[i] = total
    return products
