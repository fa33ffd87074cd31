"""The pairs round: choose a bounded number of pairs for each new photo, and have them matched."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.spatial import KDTree

from veduta.pipeline.run import Run, Work
from veduta_schemas.mapping import PhotoFacts
from veduta_workers.photos.features.vlad import SignatureIndex
from veduta_workers.photos.matching.match_graph import Edge, Graph, Tie, edge, groups, neighbours
from veduta_workers.photos.stages import PAIRS, SCREENS
from veduta_workers.stage import digest_of

_SHORTLIST = 24
_LONG_LIST = 96
_NEAR_BY_TAGS = 6
_LINKS = 7
"""Each photo asks for this many pairs, and is in about as many again that others ask for."""
_FEW_LINKS = 4
_MIN_VOTES = 6
_STRONG = 30
_FIRM = 50
"""Pairs with this many matches make the components, from which ways out are sought."""
_WAYS_OUT = 250
"""How many candidates outside itself a component screens in each wave."""


def pair_work(keys: Sequence[str], edges: Iterable[Edge]) -> list[Work]:
    return [Work(keys[a] + keys[b], [keys[a], keys[b]], (keys[a], keys[b])) for a, b in edges]


class Pairing:
    """Signatures and tags give a shortlist, coarse matches sort it, and the best are verified.

    Two further waves follow the graph: to neighbours' neighbours, further down the list for
    photos with few links, and out of each component, so that no burst or cluster stays shut in.
    """

    def __init__(
        self, run: Run, keys: Sequence[str], facts: Sequence[PhotoFacts], signatures: np.ndarray
    ) -> None:
        self._run = run
        self._keys = keys
        self._facts = facts
        self._signatures = signatures
        self._votes: dict[int, dict[int, int]] = defaultdict(dict)

    def link(self, graph: Graph, new: Sequence[int], usable: Sequence[int]) -> None:
        """Add to `graph` the pairs of the `new` photos, which are among the `usable`."""
        if not new or len(usable) < 2:
            return
        similar, near = self._most_similar(new, usable), self._near_by_tags(new, usable)
        self._screen({photo: [*similar[photo][:_SHORTLIST], *near[photo]] for photo in new})
        self._match(graph, {e for photo in new for e in self._best(graph, photo)[:_LINKS]})
        for _ in range(2):
            links = neighbours(graph, len(self._keys))
            group = groups((e for e, tie in graph.items() if tie.matches >= _FIRM), len(links))
            sizes = Counter(group)
            self._screen({p: self._further(p, similar[p], links, group, sizes) for p in new})
            self._match(graph, {e for p in new for e in self._wanted(graph, p, links, group)})

    def _most_similar(self, new: Sequence[int], usable: Sequence[int]) -> dict[int, list[int]]:
        index, others = SignatureIndex(self._signatures), np.array(usable)
        found: dict[int, list[int]] = {}
        for block in np.array_split(np.array(new), len(new) // 512 + 1):
            self._run.progress("Finding neighbours", len(found), len(new))
            rows = index.similarities(self._signatures[block])[:, others]
            for photo, row in zip(block.tolist(), rows, strict=True):
                top = np.argpartition(-row, min(_LONG_LIST, len(row) - 1))[: _LONG_LIST + 1]
                found[photo] = others[top[np.argsort(-row[top])]].tolist()
        return found

    def _near_by_tags(self, new: Sequence[int], usable: Sequence[int]) -> dict[int, list[int]]:
        """Return the photos taken nearest in place, and those nearest in time."""
        places, times, near = {}, {}, defaultdict[int, list[int]](list)
        for photo in usable:
            if tag := self._facts[photo].geotag:
                places[photo] = (tag.latitude, tag.longitude * np.cos(np.radians(tag.latitude)))
            if taken := self._facts[photo].taken:
                times[photo] = ((taken - taken.min).total_seconds(),)
        for known in (places, times):
            if asked := [photo for photo in new if photo in known]:
                count, photos = min(_NEAR_BY_TAGS + 1, len(known)), np.array(list(known))
                tree = KDTree(list(known.values()))
                rows = tree.query([known[photo] for photo in asked], list(range(1, count + 1)))[1]
                for photo, row in zip(asked, rows, strict=True):
                    near[photo] += photos[row].tolist()
        return near

    def _best(self, graph: Graph, photo: int) -> list[Edge]:
        """Return a photo's untried pairs that have a chance, the likeliest first."""
        votes = self._votes[photo]
        ranked = sorted(votes, key=lambda other: (-votes[other], other))
        pairs = (edge(photo, other) for other in ranked if votes[other] >= _MIN_VOTES)
        return [pair for pair in pairs if pair not in graph]

    def _further(
        self,
        photo: int,
        similar: list[int],
        links: list[dict[int, int]],
        group: list[int],
        sizes: Counter[int],
    ) -> list[int]:
        """Return more candidates for a photo, now that some of its links are known."""
        if _is_lonely(photo, links):
            return _second_hand(photo, links) + similar
        unseen = (other for other in similar if other not in self._votes[photo])
        outside = [other for other in unseen if group[other] != group[photo]]
        return _second_hand(photo, links) + outside[: 1 + _WAYS_OUT // sizes[group[photo]]]

    def _wanted(
        self, graph: Graph, photo: int, links: list[dict[int, int]], group: list[int]
    ) -> list[Edge]:
        best, votes = self._best(graph, photo), self._votes[photo]
        outward = [(a, b) for a, b in best if group[a] != group[b] and votes[a + b - photo] > 8]
        tried = sorted((votes.get(other, 0) for other in links[photo]), reverse=True)
        bar = tried[_FEW_LINKS - 1] if len(tried) >= _FEW_LINKS else 0
        better = [(a, b) for a, b in best if votes[a + b - photo] > bar]
        # Coarse matches miss a view whose features are mostly foliage, or far closer up.
        hopeful = _second_hand(photo, links) if _is_lonely(photo, links) else []
        untried = [pair for other in hopeful if (pair := edge(photo, other)) not in graph]
        return better[:_FEW_LINKS] + outward[:1] + untried[:_FEW_LINKS]

    def _screen(self, candidates: dict[int, list[int]]) -> None:
        lists = {}
        for photo, others in candidates.items():
            if fresh := sorted(set(others) - self._votes[photo].keys() - {photo}):
                lists[photo] = fresh
                for other in fresh:
                    self._votes[photo][other] = self._votes[other][photo] = 0
        rank = self._locality([(photo, other) for photo in lists for other in lists[photo]])
        order = sorted(lists, key=rank.__getitem__)
        needs = [[self._keys[p] for p in (photo, *lists[photo])] for photo in order]
        work = [Work(digest_of(keys), list(keys), keys) for keys in needs]
        results = self._run.compute(SCREENS, self._run.recipe, work, "Screening pairs")
        done = {key: p for key, p in zip(results, order, strict=True) if self._run.is_done(key)}
        for photo, result in zip(done.values(), self._run.read_all(done), strict=True):
            for other, votes in zip(lists[photo], result["votes"].tolist(), strict=True):
                self._votes[photo][other] = self._votes[other][photo] = votes

    def _match(self, graph: Graph, wanted: set[Edge]) -> None:
        rank = self._locality(sorted(wanted))
        edges = sorted(wanted, key=lambda pair: sorted((rank[pair[0]], rank[pair[1]])))
        work = pair_work(self._keys, edges)
        results = self._run.compute(PAIRS, self._run.recipe, work, "Matching pairs")
        done = {key: e for key, e in zip(results, edges, strict=True) if self._run.is_done(key)}
        for pair, found in zip(done.values(), self._run.read_all(done), strict=True):
            moved, overlay = bool(found["moved"][0]), found["overlay"].tolist()
            graph[pair] = Tie.of(len(found["matches"]), moved, overlay)

    def _locality(self, edges: Sequence[Edge]) -> list[int]:
        """Rank photos so that tasks in a row need the same ones, which workers have at hand."""
        count, ends = len(self._keys), np.array(edges, np.int32).reshape(-1, 2).T
        graph = coo_array((np.ones(len(edges)), tuple(ends)), shape=(count, count))
        return np.argsort(reverse_cuthill_mckee(graph.tocsr())).tolist()


def _is_lonely(photo: int, links: list[dict[int, int]]) -> bool:
    return sum(matches >= _STRONG for matches in links[photo].values()) < _FEW_LINKS


def _second_hand(photo: int, links: list[dict[int, int]]) -> list[int]:
    """Return the photos best tied to this one's neighbours."""
    strength: dict[int, int] = defaultdict(int)
    for near, first in links[photo].items():
        for far, second in links[near].items():
            if far != photo and far not in links[photo]:
                strength[far] += min(first, second)
    return sorted(strength, key=lambda far: (-strength[far], far))[:8]
