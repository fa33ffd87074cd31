"""The match graph: every pair of photos that has been matched, and the outcome."""

from collections.abc import Container, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from veduta_workers.photos.arrays import components
from veduta_workers.storage.bundle import Bundle

Edge = tuple[int, int]
"""Two indices into the collection's list of photos, the lower first."""
ScaleShift = tuple[float, float, float]
"""(scale, x shift, y shift) from one photo's working pixels to another's."""


class PairSummary(NamedTuple):
    """What the graph keeps of a `VerifiedPair`."""

    matches: int
    has_baseline: bool
    copy_transform: ScaleShift | None

    @classmethod
    def of(cls, matches: int, has_baseline: bool, transform: Sequence[float]) -> "PairSummary":
        scale, x, y = transform
        return cls(matches, has_baseline, (scale, x, y) if scale else None)


Graph = dict[Edge, PairSummary]


def edge(a: int, b: int) -> Edge:
    return (a, b) if a < b else (b, a)


def graph_arrays(graph: Graph) -> dict[str, np.ndarray]:
    edges = sorted(graph)
    rows = [(*pair, graph[pair].matches, graph[pair].has_baseline) for pair in edges]
    transforms = [graph[pair].copy_transform or (0, 0, 0) for pair in edges]
    return {
        "pairs": np.array(rows, np.int32).reshape(-1, 4),
        "overlays": np.array(transforms, np.float64).reshape(-1, 3),
    }


def read_graph(state: Bundle, indices: Sequence[int | None]) -> Graph:
    """Read a stored graph. `indices` gives each stored photo's index now, or None."""
    graph = {}
    rows = zip(state["pairs"].tolist(), state["overlays"].tolist(), strict=True)
    for (a, b, matches, has_baseline), transform in rows:
        first, second = indices[a], indices[b]
        if first is not None and second is not None:
            graph[first, second] = PairSummary.of(matches, bool(has_baseline), transform)
    return graph


def restrict(graph: Graph, photos: Iterable[int], banned: Container[object] = ()) -> Graph:
    """Return the pairs among `photos` that have matches and are not `banned`, in order."""
    kept = set(photos)
    return {
        pair: summary
        for pair, summary in sorted(graph.items())
        if summary.matches and kept.issuperset(pair) and pair not in banned
    }


def neighbours(graph: Graph, count: int) -> list[dict[int, int]]:
    """Return, for each photo, its number of matches with each photo taken from another spot."""
    found: list[dict[int, int]] = [{} for _ in range(count)]
    for (a, b), summary in graph.items():
        if summary.has_baseline:
            found[a][b] = found[b][a] = summary.matches
    return found


def component_labels(edges: Iterable[Edge], count: int) -> list[int]:
    """Return each photo's connected component."""
    return components(np.array(list(edges), np.int64).reshape(-1, 2), count).tolist()


def find_copies(graph: Graph, preference: Mapping[int, tuple]) -> dict[int, tuple[int, ScaleShift]]:
    """Return each copy's original, and the transform from the original to it.

    Originals are chosen by highest `preference`. A copy must match its original itself, so that
    a slow walk does not chain into one photo.
    """
    transforms: dict[int, dict[int, ScaleShift]] = {}
    for (a, b), summary in graph.items():
        if summary.copy_transform:
            scale, x, y = summary.copy_transform
            transforms.setdefault(a, {})[b] = summary.copy_transform
            transforms.setdefault(b, {})[a] = (1 / scale, -x / scale, -y / scale)
    copies: dict[int, tuple[int, ScaleShift]] = {}
    originals = set()
    for photo in sorted(transforms, key=lambda photo: (preference[photo], photo), reverse=True):
        if photo not in copies:
            originals.add(photo)
            for other in sorted(transforms[photo].keys() - originals - copies.keys()):
                copies[other] = photo, transforms[photo][other]
    return copies
