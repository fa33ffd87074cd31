"""Agglomerative clustering: a minimum spanning tree, and Ward linkage along given edges."""

import heapq
import math

import numpy as np

from veduta_workers.photos.arrays import Floats, Ints


def spanning_tree(points: Floats) -> Ints:
    """Return the edges, shape (n - 1, 2), of the exact Euclidean tree, by Prim in linear memory."""
    axes = np.array(points.T, order="C")
    names, parents = np.arange(len(points)), np.zeros(len(points), np.int64)
    nearest = np.full(len(points), np.inf)
    edges, at = [], 0
    for left in range(len(points) - 1, 0, -1):
        name, point = names[at], axes[:, at].copy()
        # The last point still outside the tree takes the place of the one that joined it.
        axes[:, at], names[at] = axes[:, left], names[left]
        nearest[at], parents[at] = nearest[left], parents[left]
        gaps = axes[:, :left] - point[:, None]
        squares = np.einsum("ij,ij->j", gaps, gaps)
        closer = np.flatnonzero(squares < nearest[:left])
        nearest[closer], parents[closer] = squares[closer], name
        at = int(nearest[:left].argmin())
        edges.append((parents[at], names[at]))
    return np.array(edges, np.int64).reshape(-1, 2)


def centres_of(points: Floats, labels: Ints) -> Floats:
    """Return the mean of each cluster's points."""
    sums = np.stack([np.bincount(labels, axis) for axis in points.T], axis=1)
    return sums / np.bincount(labels)[:, None]


def merge_clusters(
    points: Floats, labels: Ints, edges: Ints, children: Ints, max_children: float, target: int
) -> Ints:
    """Join the closest clusters until `target` are left, and return each point's new label.

    Only clusters that one of `edges` connects are joined, and only while their `children` add
    up to `max_children` or fewer. So more than `target` may be left.
    """
    centres, sizes = centres_of(points, labels).tolist(), np.bincount(labels).tolist()
    counts, merged_into = children.tolist(), list(range(len(sizes)))
    neighbours: list[set[int]] = [set() for _ in sizes]
    for a, b in labels[edges].tolist():
        if a != b:
            neighbours[a].add(b)
            neighbours[b].add(a)

    def merge_costs(a: int) -> list[tuple[float, int, int]]:
        return [
            (math.dist(centres[a], centres[b]) ** 2 / (1 / sizes[a] + 1 / sizes[b]), a, b)
            for b in neighbours[a]
            if b < a and merged_into[b] == b and counts[a] + counts[b] <= max_children
        ]

    heap = [candidate for a in range(len(sizes)) for candidate in merge_costs(a)]
    heapq.heapify(heap)
    left = len(sizes)
    while heap and left > target:
        _, a, b = heapq.heappop(heap)
        if merged_into[a] != a or merged_into[b] != b:
            continue
        new, size, left = len(sizes), sizes[a] + sizes[b], left - 1
        both = zip(centres[a], centres[b], strict=True)
        centres.append([(sizes[a] * x + sizes[b] * y) / size for x, y in both])
        sizes.append(size)
        counts.append(counts[a] + counts[b])
        merged_into[a] = merged_into[b] = new
        merged_into.append(new)
        neighbours.append({c for c in neighbours[a] | neighbours[b] if merged_into[c] == c})
        for other in neighbours[new]:
            neighbours[other].add(new)
        for candidate in merge_costs(new):
            heapq.heappush(heap, candidate)
    for cluster in reversed(range(len(merged_into))):
        merged_into[cluster] = merged_into[merged_into[cluster]]
    return np.unique(np.array(merged_into)[labels], return_inverse=True)[1]
