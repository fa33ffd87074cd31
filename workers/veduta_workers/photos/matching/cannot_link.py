"""Cutting the match graph so that photos which a user has split stay apart."""

from collections import defaultdict
from collections.abc import Iterable, Sequence, Set

from scipy.cluster.hierarchy import DisjointSet

from veduta_workers.photos.matching.match_graph import Edge


def cut_edges(edges: Sequence[Edge], splits: Iterable[tuple[Set[int], Set[int]]]) -> set[Edge]:
    """Return the edges to drop, so that no path leads from one side of a split to its other.

    This is Kruskal's algorithm with cannot-link constraints. `edges` come strongest first, so a
    photo that is on neither side goes with the one that it matches best.
    """
    sides: dict[int, set[tuple[int, bool]]] = defaultdict(set)
    for number, (first, second) in enumerate(splits):
        for photo in first ^ second:
            sides[photo].add((number, photo in first))
    groups, cut = DisjointSet(photo for pair in edges for photo in pair), set()
    for a, b in edges:
        ours, theirs = sides[groups[a]], sides[groups[b]]
        if any((number, not side) in theirs for number, side in ours):
            cut.add((a, b))
        elif groups.merge(a, b):
            sides[groups[a]] = ours | theirs
    return cut
