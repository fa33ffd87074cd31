"""The pairs round: run on workers the matching that pair selection asks for."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import reverse_cuthill_mckee

from veduta.pipeline.run import Run, Work
from veduta_schemas.mapping import PhotoFacts
from veduta_workers.photos.matching.match_graph import Edge, Graph
from veduta_workers.photos.matching.pair_selection import RETRIEVED, extend_match_graph
from veduta_workers.photos.matching.retrieval import RetrievalIndex, tag_coordinates
from veduta_workers.photos.matching.verification import VerifiedPair
from veduta_workers.photos.stages import PAIRS, PREEMPTIVE_MATCHES
from veduta_workers.stage import Stage
from veduta_workers.storage.keys import digest_of, result_key

T = TypeVar("T", bound=tuple[int, ...])


class PairRounds:
    """A `PairMatching` whose calls are rounds of tasks. Pairs whose task failed are left out."""

    def __init__(self, run: Run, folder: str, origins: Sequence[str], keys: Sequence[str]) -> None:
        """`folder` is the feature stage's, and `keys` are those of the photos' features."""
        self._run, self._keys = run, keys
        # A task is identified by the photos' origins, so that it is not repeated after a tag edit.
        self._identities = [result_key(folder, origin) for origin in origins]
        self.failed: set[int] = set()
        """The photos of the tasks that failed."""

    def extend(
        self,
        graph: Graph,
        facts: Sequence[PhotoFacts],
        descriptors: np.ndarray,
        new: Sequence[int],
        usable: Sequence[int],
    ) -> None:
        """Add to `graph` the pairs of the `new` photos, which are among the `usable`."""
        if new and len(usable) > 1:
            self._run.progress("Finding neighbours")
            similar = RetrievalIndex(descriptors).top_k(descriptors[list(new)], usable, RETRIEVED)
            retrieved = dict(zip(new, similar, strict=True))
            extend_match_graph(graph, retrieved, tag_coordinates(facts), usable, self)

    def score(self, candidates: Mapping[int, list[int]]) -> Iterator[tuple[int, int, int]]:
        rank = self._locality([(p, other) for p in candidates for other in candidates[p]])
        lists = [(p, *candidates[p]) for p in sorted(candidates, key=rank.__getitem__)]
        keys = self._compute(PREEMPTIVE_MATCHES, lists, digest_of, "Preemptive matching")
        for (photo, *others), result in zip(keys, self._run.read_all(keys.values()), strict=True):
            for other, score in zip(others, result["votes"].tolist(), strict=True):
                yield photo, other, score

    def match(self, pairs: set[Edge]) -> Graph:
        rank = self._locality(sorted(pairs))
        keys = self.match_keys(sorted(pairs, key=lambda e: sorted((rank[e[0]], rank[e[1]]))))
        results = map(VerifiedPair.from_bundle, self._run.read_all(keys.values()))
        return {pair: result.summary() for pair, result in zip(keys, results, strict=True)}

    def match_keys(self, pairs: Sequence[Edge]) -> dict[Edge, str]:
        """Have the pairs matched unless they are already, and return their results' keys."""
        return self._compute(PAIRS, pairs, "".join, "Matching pairs")

    def _compute(
        self, stage: Stage[Any], tasks: Sequence[T], name: Callable[[list[str]], str], phase: str
    ) -> dict[T, str]:
        work = []
        for photos in tasks:
            needs = [self._keys[photo] for photo in photos]
            work.append(Work(name([self._identities[p] for p in photos]), list(needs), needs))
        keys = zip(tasks, self._run.compute(stage, self._run.recipe, work, phase), strict=True)
        done = {photos: key for photos, key in keys if self._run.is_done(key)}
        self.failed.update(photo for photos in tasks if photos not in done for photo in photos)
        return done

    def _locality(self, edges: Sequence[Edge]) -> list[int]:
        """Rank photos so that consecutive tasks need the same ones, which workers have cached."""
        count, ends = len(self._keys), np.array(edges, np.int32).reshape(-1, 2).T
        graph = coo_array((np.ones(len(edges)), tuple(ends)), shape=(count, count))
        return np.argsort(reverse_cuthill_mckee(graph.tocsr())).tolist()
