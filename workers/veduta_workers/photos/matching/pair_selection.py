"""Pair selection: which pairs of photos are worth matching, a bounded number for each photo.

Retrieval and tags give each photo a shortlist, preemptive matching reranks it, and the best pairs
are matched. Further rounds use the match graph: query expansion to neighbours of neighbours,
a longer list for photos with few strong pairs, and pairs that leave a connected component.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

from veduta_workers.photos.arrays import Floats
from veduta_workers.photos.matching.match_graph import (
    Edge,
    Graph,
    component_labels,
    edge,
    neighbours,
)
from veduta_workers.photos.matching.retrieval import nearest_by_tag

RETRIEVED = 97
"""How many similar photos to retrieve for each query, itself included."""

_SHORTLIST = 24
_NEAREST_BY_TAG = 7
_PAIRS_PER_PHOTO = 7
"""Each photo asks for this many pairs, and is in about as many again that others ask for."""
_MIN_STRONG_PAIRS = 4
_MIN_SCORE = 6
_MIN_BRIDGE_SCORE = 9
_STRONG_MATCHES = 30
_COMPONENT_MATCHES = 50
"""Pairs with this many matches form the connected components."""
_BRIDGE_CANDIDATES = 250
"""How many candidates outside itself a component scores in each round."""
_EXPANSION_ROUNDS = 2
_EXPANSION_CANDIDATES = 8

_Neighbours = Sequence[Mapping[int, int]]


class PairMatching(Protocol):
    """Does the matching that selection asks for, in this process or on workers."""

    def score(self, candidates: Mapping[int, list[int]]) -> Iterable[tuple[int, int, int]]:
        """Yield (photo, candidate, preemptive score)."""

    def match(self, pairs: set[Edge]) -> Graph:
        """Match and verify the pairs."""


def extend_match_graph(
    graph: Graph,
    retrieved: Mapping[int, list[int]],
    tags: Sequence[Floats],
    usable: Sequence[int],
    matching: PairMatching,
) -> None:
    """Add to `graph` the pairs of the photos in `retrieved`, which lists each one's similar photos.

    Each of `tags` holds coordinates for `nearest_by_tag`, such as positions or capture times.
    """
    new, count = list(retrieved), len(tags[0])
    near = [nearest_by_tag(tag, new, usable, _NEAREST_BY_TAG) for tag in tags]
    scores = _Scores(graph, matching)
    scores.add({p: sum((n.get(p, []) for n in near), retrieved[p][:_SHORTLIST]) for p in new})
    graph |= matching.match({e for p in new for e in scores.untried(p)[:_PAIRS_PER_PHOTO]})
    for _ in range(_EXPANSION_ROUNDS):
        links = neighbours(graph, count)
        firm = (pair for pair, summary in graph.items() if summary.matches >= _COMPONENT_MATCHES)
        component = component_labels(firm, count)
        sizes = Counter(component)
        scores.add({p: _candidates(p, retrieved[p], scores, links, component, sizes) for p in new})
        graph |= matching.match({e for p in new for e in _pairs(p, scores, links, component)})


class _Scores:
    """The preemptive scores so far. No pair is scored twice."""

    def __init__(self, graph: Graph, matching: PairMatching) -> None:
        self.graph, self._matching = graph, matching
        self.of: dict[int, dict[int, int]] = defaultdict(dict)

    def add(self, candidates: Mapping[int, list[int]]) -> None:
        unscored = {}
        for photo, others in candidates.items():
            if fresh := sorted(set(others) - self.of[photo].keys() - {photo}):
                unscored[photo] = fresh
                for other in fresh:
                    self.of[photo][other] = self.of[other][photo] = 0
        for photo, other, score in self._matching.score(unscored):
            self.of[photo][other] = self.of[other][photo] = score

    def untried(self, photo: int, min_score: int = _MIN_SCORE) -> list[Edge]:
        """Return a photo's unmatched pairs that score well enough, the best first."""
        scores = self.of[photo]
        ranked = sorted(scores, key=lambda other: (-scores[other], other))
        pairs = (edge(photo, other) for other in ranked if scores[other] >= min_score)
        return [pair for pair in pairs if pair not in self.graph]


def _candidates(
    photo: int,
    similar: list[int],
    scores: _Scores,
    links: _Neighbours,
    component: list[int],
    sizes: Counter[int],
) -> list[int]:
    """Return more photos to score against this one, now that some of its pairs are known."""
    if _has_few_pairs(photo, links):
        return _query_expansion(photo, links) + similar
    unscored = (other for other in similar if other not in scores.of[photo])
    outside = [other for other in unscored if component[other] != component[photo]]
    share = 1 + _BRIDGE_CANDIDATES // sizes[component[photo]]
    return _query_expansion(photo, links) + outside[:share]


def _pairs(photo: int, scores: _Scores, links: _Neighbours, component: list[int]) -> list[Edge]:
    """Return pairs that promise to beat a photo's present ones, and one out of its component."""
    present = sorted((scores.of[photo].get(other, 0) for other in links[photo]), reverse=True)
    to_beat = present[_MIN_STRONG_PAIRS - 1] if len(present) >= _MIN_STRONG_PAIRS else 0
    better = scores.untried(photo, max(to_beat + 1, _MIN_SCORE))
    likely = scores.untried(photo, _MIN_BRIDGE_SCORE)
    bridges = [(a, b) for a, b in likely if component[a] != component[b]]
    # Preemptive matching misses views that are mostly foliage, or much closer to the subject.
    expanded = _query_expansion(photo, links) if _has_few_pairs(photo, links) else []
    unscored = [pair for other in expanded if (pair := edge(photo, other)) not in scores.graph]
    return better[:_MIN_STRONG_PAIRS] + bridges[:1] + unscored[:_MIN_STRONG_PAIRS]


def _has_few_pairs(photo: int, links: _Neighbours) -> bool:
    strong = sum(matches >= _STRONG_MATCHES for matches in links[photo].values())
    return strong < _MIN_STRONG_PAIRS


def _query_expansion(photo: int, links: _Neighbours) -> list[int]:
    """Return the photos that best match this one's neighbours."""
    strength: dict[int, int] = defaultdict(int)
    for near, first in links[photo].items():
        for far, second in links[near].items():
            if far != photo and far not in links[photo]:
                strength[far] += min(first, second)
    return sorted(strength, key=lambda far: (-strength[far], far))[:_EXPANSION_CANDIDATES]
