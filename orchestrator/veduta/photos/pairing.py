"""The pairs round: run on workers the matching that pair selection asks for."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import reverse_cuthill_mckee

from veduta.pipeline.run import Run, Work
from veduta_schemas.mapping import PhotoFacts
from veduta_workers.photos.matching.match_graph import Edge, Graph
from veduta_workers.photos.matching.pair_selection import RETRIEVED, extend_match_graph
from veduta_workers.photos.matching.retrieval import RetrievalIndex, tag_coordinates
from veduta_workers.photos.matching.verification import VerifiedPair
from veduta_workers.photos.stages import PAIRS, SCREENS
from veduta_workers.stage import digest_of
from veduta_workers.storage.bundle import Bundle

T = TypeVar("T")


def match_new_photos(
    run: Run,
    keys: Sequence[str],
    facts: Sequence[PhotoFacts],
    descriptors: np.ndarray,
    graph: Graph,
    new: Sequence[int],
    usable: Sequence[int],
) -> None:
    """Add to `graph` the pairs of the `new` photos, which are among the `usable`."""
    if not new or len(usable) < 2:
        return
    run.progress("Finding neighbours")
    similar = RetrievalIndex(descriptors).top_k(descriptors[list(new)], usable, RETRIEVED)
    retrieved = dict(zip(new, similar, strict=True))
    extend_match_graph(graph, retrieved, tag_coordinates(facts), usable, _OnWorkers(run, keys))


def pair_work(keys: Sequence[str], edges: Iterable[Edge]) -> list[Work]:
    """Return the tasks that match these pairs. `keys` name the photos' features."""
    return [Work(keys[a] + keys[b], [keys[a], keys[b]], (keys[a], keys[b])) for a, b in edges]


class _OnWorkers:
    """A `PairMatching` whose calls are rounds of tasks. Pairs whose task failed are left out."""

    def __init__(self, run: Run, keys: Sequence[str]) -> None:
        self._run, self._keys = run, keys

    def score(self, candidates: Mapping[int, list[int]]) -> Iterator[tuple[int, int, int]]:
        rank = self._locality([(p, other) for p in candidates for other in candidates[p]])
        photos = sorted(candidates, key=rank.__getitem__)
        needs = [[self._keys[p] for p in (photo, *candidates[photo])] for photo in photos]
        work = [Work(digest_of(keys), list(keys), keys) for keys in needs]
        results = self._run.compute(SCREENS, self._run.recipe, work, "Screening pairs")
        for photo, result in self._done(photos, results):
            for other, score in zip(candidates[photo], result["votes"].tolist(), strict=True):
                yield photo, other, score

    def match(self, pairs: set[Edge]) -> Graph:
        rank = self._locality(sorted(pairs))
        edges = sorted(pairs, key=lambda pair: sorted((rank[pair[0]], rank[pair[1]])))
        work = pair_work(self._keys, edges)
        results = self._run.compute(PAIRS, self._run.recipe, work, "Matching pairs")
        return {e: VerifiedPair.from_bundle(b).summary() for e, b in self._done(edges, results)}

    def _done(self, tasks: Sequence[T], keys: Sequence[str]) -> Iterator[tuple[T, Bundle]]:
        done = {key: t for key, t in zip(keys, tasks, strict=True) if self._run.is_done(key)}
        return zip(done.values(), self._run.read_all(done), strict=True)

    def _locality(self, edges: Sequence[Edge]) -> list[int]:
        """Rank photos so that consecutive tasks need the same ones, which workers have cached."""
        count, ends = len(self._keys), np.array(edges, np.int32).reshape(-1, 2).T
        graph = coo_array((np.ones(len(edges)), tuple(ends)), shape=(count, count))
        return np.argsort(reverse_cuthill_mckee(graph.tocsr())).tolist()
