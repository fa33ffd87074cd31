"""The match graph: every pair of photos that has been tried, and what came of it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from veduta_workers.photos.sfm.tracks import components
from veduta_workers.storage.bundle import Bundle

Edge = tuple[int, int]
"""Two places in the collection's list of photos, the lower first."""
Overlay = tuple[float, float, float]

_SURE_MATCHES = 100
_GROUP_PHOTOS = 4


class Tie(NamedTuple):
    matches: int
    moved: bool
    overlay: Overlay | None
    """Between copies: scale and shift from the first photo's working pixels to the second's."""

    @classmethod
    def of(cls, matches: int, moved: bool, overlay: Sequence[float]) -> "Tie":
        scale, x, y = overlay
        return cls(matches, moved, (scale, x, y) if scale else None)


Graph = dict[Edge, Tie]


def edge(a: int, b: int) -> Edge:
    return (a, b) if a < b else (b, a)


def graph_arrays(graph: Graph) -> dict[str, np.ndarray]:
    edges = sorted(graph)
    rows = [(*pair, graph[pair].matches, graph[pair].moved) for pair in edges]
    overlays = [graph[pair].overlay or (0, 0, 0) for pair in edges]
    return {
        "pairs": np.array(rows, np.int32).reshape(-1, 4),
        "overlays": np.array(overlays, np.float64).reshape(-1, 3),
    }


def read_graph(state: Bundle, places: Sequence[int | None]) -> Graph:
    """Read a stored graph. `places` gives each of its photos' present place, in the same order."""
    graph = {}
    rows = zip(state["pairs"].tolist(), state["overlays"].tolist(), strict=True)
    for (a, b, matches, moved), overlay in rows:
        first, second = places[a], places[b]
        if first is not None and second is not None:
            graph[first, second] = Tie.of(matches, bool(moved), overlay)
    return graph


def neighbours(graph: Graph, count: int) -> list[dict[int, int]]:
    """Return, for each photo, its number of matches with each photo taken from another spot."""
    found: list[dict[int, int]] = [{} for _ in range(count)]
    for (a, b), tie in graph.items():
        if tie.moved:
            found[a][b] = found[b][a] = tie.matches
    return found


def groups(edges: Iterable[Edge], count: int) -> list[int]:
    """Return each photo's connected component."""
    return components(np.array(list(edges), np.int64).reshape(-1, 2), count).tolist()


def without_lookalikes(matches: Mapping[Edge, int], count: int) -> dict[Edge, int]:
    """Drop the pairs between two groups of photos that only weak pairs connect.

    The two sides of a symmetric building, or two buildings of one style, share a few dozen
    matches. Those would lay one group onto the other, and every photo would seem well placed.
    """
    best = [0] * count
    for pair, number in matches.items():
        for photo in pair:
            best[photo] = max(best[photo], number)
    leader, members, total = list(range(count)), [[photo] for photo in range(count)], best[:]
    for pair in sorted(matches, key=lambda pair: -matches[pair]):
        small, large = sorted((leader[photo] for photo in pair), key=lambda g: len(members[g]))
        usual = min(total[group] / len(members[group]) for group in (small, large))
        weak = matches[pair] < min(_SURE_MATCHES, 0.2 * usual)
        if small != large and not (weak and len(members[small]) >= _GROUP_PHOTOS):
            for photo in members[small]:
                leader[photo] = large
            members[large] += members[small]
            total[large] += total[small]
    return {(a, b): number for (a, b), number in matches.items() if leader[a] == leader[b]}


def find_copies(graph: Graph, preference: Mapping[int, tuple]) -> dict[int, tuple[int, Overlay]]:
    """Return each copy's original, and the overlay from the original to it.

    Originals are chosen by highest `preference`. A copy must match its original itself, so that
    a slow walk does not chain into one photo.
    """
    overlays: dict[int, dict[int, Overlay]] = {}
    for (a, b), tie in graph.items():
        if tie.overlay:
            scale, x, y = tie.overlay
            overlays.setdefault(a, {})[b] = tie.overlay
            overlays.setdefault(b, {})[a] = (1 / scale, -x / scale, -y / scale)
    copies: dict[int, tuple[int, Overlay]] = {}
    originals = set()
    for photo in sorted(overlays, key=lambda photo: (preference[photo], photo), reverse=True):
        if photo not in copies:
            originals.add(photo)
            for other in sorted(overlays[photo].keys() - originals - copies.keys()):
                copies[other] = photo, overlays[photo][other]
    return copies
