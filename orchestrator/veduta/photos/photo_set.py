"""The photos of one reduce stage: their facts, match graph, copies and exclusions."""

from collections.abc import Iterable, Mapping, Sequence, Set

import numpy as np

from veduta.photos.pairing import PairRounds
from veduta.pipeline.job import Item
from veduta.pipeline.run import Run
from veduta_schemas.mapping import PhotoFacts, PhotoState
from veduta_workers.photos import methods
from veduta_workers.photos.features.extraction import facts_of, global_descriptor_of
from veduta_workers.photos.matching.match_graph import (
    Edge,
    Graph,
    ScaleShift,
    edge,
    find_copies,
    read_graph,
    restrict,
)
from veduta_workers.photos.matching.retrieval import RetrievalIndex
from veduta_workers.photos.sites.catalogue import GLOBAL_DESCRIPTORS_SEGMENT, STATE_SEGMENT
from veduta_workers.storage.snapshots import Snapshot

Copies = dict[int, tuple[int, ScaleShift]]


class PhotoSet:
    """Photos are numbered by their index in `items`, which are sorted by origin.

    Building one runs the matching rounds. Excluded photos are matched too, to find their copies.
    """

    def __init__(
        self,
        run: Run,
        items: Sequence[Item],
        raw_files: Mapping[str, str],
        folder: str,
        previous: Snapshot | None,
        old: PhotoState,
        reuse: bool,
        rematch: bool,
    ) -> None:
        """`reuse` takes facts and pairs from `previous`. `rematch` treats every photo as new."""
        self._run, self._folder, self._previous, self._old = run, folder, previous, old
        self.items = sorted((i for i in items if i.id not in raw_files), key=lambda i: i.origin)
        self.raw_paths = {raw_files[i.id]: i.paths[0] for i in items if i.id in raw_files}
        """By a photo's id, the RAW file that it stands for."""
        self.origins = [item.origin for item in self.items]
        self.keys = [item.key for item in self.items]
        self.index = {origin: photo for photo, origin in enumerate(self.origins)}
        self.facts, self.descriptors = self._read_photos(previous if reuse else None)
        usable = [photo for photo, facts in enumerate(self.facts) if not facts.unusable]
        self.new = {p for p in usable if rematch or self.origins[p] not in old.photos}
        # Format 1 did not match excluded photos.
        again = {*old.unmatched, *(old.excluded_photos if old.format == 1 else ())}
        due = [photo for photo in usable if photo in self.new or self.origins[photo] in again]
        self.tried: Graph = {}
        if previous and reuse:
            self.tried = read_graph(
                previous.segment(STATE_SEGMENT), [*map(self.index.get, old.photos)]
            )
        known_pairs = set(self.tried)
        self.rounds = PairRounds(run, folder, self.origins, self.keys)
        self.rounds.extend(self.tried, self.facts, self.descriptors, due, usable)
        self.new.update(
            p for pair in self.tried.keys() - known_pairs for p in pair if self.origins[p] in again
        )

        self._by_id = {item.id: photo for photo, item in enumerate(self.items)}
        self._by_id |= {raw: self._by_id[id] for raw, id in raw_files.items()}
        heirs = self._copies_of_departed(reuse)
        heirs |= {raw: self._by_id[raw] for raw, _ in raw_files.items() - old.raw_files.items()}
        self._by_id |= heirs
        self.successors = {id: self.items[photo].id for id, photo in heirs.items()}
        """For a photo that left, by id, the id of a remaining copy."""
        self.excluded = set(self._find(run.annotations.excluded_photos))
        pairs = (self._find(pair) for pair in run.annotations.excluded_pairs)
        self.excluded_pairs = {edge(*pair) for pair in pairs if len(set(pair)) == 2}
        placed = {self.index.get(photo) for site in old.sites for photo in site.cameras}
        graph = restrict(self.tried, usable, self.excluded_pairs)
        self.copies = _copies(graph, self.facts, placed | self.excluded)
        self.active = set(usable) - self.copies.keys() - self.excluded
        """The photos to map: usable, not excluded, and not copies."""
        self.banned = {edge(*map(self.original, pair)) for pair in self.excluded_pairs}
        self.graph = restrict(graph, set(usable) - self.excluded, self.banned)
        self.separated: set[int] = set()
        """The photos that lost matches to `cut`."""

    def original(self, photo: int) -> int:
        return self.copies[photo][0] if photo in self.copies else photo

    def stand_in(self, id: str) -> str | None:
        """Return the origin of the photo that is mapped for this id, if there is one."""
        found = self._find([id], copies_only=False)
        photo = self.original(found[0]) if found else None
        return self.origins[photo] if photo is not None and photo in self.active else None

    def originals(self, ids: Iterable[str]) -> set[int]:
        """Return the photos that are mapped for these ids, or would be if they could be posed."""
        lineages = (self._find(self._run.annotations.lineage(id)) for id in ids)
        return {self.original(lineage[0]) for lineage in lineages if lineage} - self.excluded

    def match(self, pairs: Set[Edge]) -> None:
        """Add these pairs of active photos to the graph, unless they have been tried."""
        matched = self.rounds.match({pair for pair in pairs if pair not in self.tried})
        self.tried |= matched
        self.graph |= restrict(matched, self.active, self.banned)

    def cut(self, pairs: Iterable[Edge]) -> None:
        """Drop pairs from the graph, because a correction keeps their photos apart."""
        for pair in set(pairs):
            del self.graph[pair]
            self.separated.update(pair)

    def names(self, pairs: Iterable[Edge]) -> list[tuple[str, str]]:
        return sorted((self.origins[a], self.origins[b]) for a, b in pairs)

    def _find(self, ids: Iterable[str], copies_only: bool = True) -> list[int]:
        """Return the photos that have these ids, or that took the place of those that had them."""
        lineages = (self._run.annotations.lineage(id, copies_only) for id in ids)
        present = ([self._by_id[id] for id in ids if id in self._by_id] for ids in lineages)
        return [photos[0] for photos in present if photos]

    def _read_photos(self, previous: Snapshot | None) -> tuple[list[PhotoFacts], np.ndarray]:
        """Fetch only the results of new and edited photos. The last snapshot has the rest."""
        length = methods.global_descriptor(self._run.recipe).length
        descriptors, facts = np.empty((len(self.items), length), np.int8), {}
        if previous:
            stored = previous.segment(GLOBAL_DESCRIPTORS_SEGMENT)["signatures"]
            for row, (origin, known) in enumerate(self._old.photos.items()):
                photo = self.index.get(origin)
                is_same = photo is not None and self.keys[photo] == self._old.keys[row]
                if photo is not None and is_same and known.quality is not None:
                    descriptors[photo], facts[photo] = stored[row], known
        missing = [photo for photo in range(len(self.items)) if photo not in facts]
        results = self._run.read_all(self.keys[photo] for photo in missing)
        for photo, result in zip(missing, results, strict=True):
            descriptors[photo] = global_descriptor_of(result)
            facts[photo] = facts_of(result)
        return [facts[photo] for photo in range(len(self.items))], descriptors

    def _copies_of_departed(self, comparable: bool) -> dict[str, int]:
        """Return, by the id of each original that has left, a photo that is a copy of it."""
        old, origins = self._old, list(self._old.photos)
        gone = {row for row, origin in enumerate(origins) if old.id_of(origin) not in self._by_id}
        if not (gone and self._previous):
            return {}
        graph = read_graph(self._previous.segment(STATE_SEGMENT), range(len(origins)))
        rows = {origin: row for row, origin in enumerate(origins)}
        banned = {(rows.get(a), rows.get(b)) for a, b in old.excluded_pairs}
        preferred = {*old.excluded_photos, *(photo for site in old.sites for photo in site.cameras)}
        graph = restrict(graph, rows.values(), banned)
        copies = _copies(graph, list(old.photos.values()), set(map(rows.get, preferred)))
        heirs = {}
        for copy in sorted(copies, key=lambda row: np.prod(old.photos[origins[row]].size)):
            if copies[copy][0] in gone and copy not in gone:
                heirs[copies[copy][0]] = self._by_id[old.id_of(origins[copy])]
        if comparable:
            heirs |= self._match_departed(sorted(gone - heirs.keys() - copies.keys()))
        return {old.id_of(origins[row]): photo for row, photo in heirs.items()}

    def _match_departed(self, rows: Sequence[int]) -> dict[int, int]:
        """Find copies that arrived as their originals left, by matching each with its nearest."""
        old, origins = self._old, list(self._old.photos)
        usable = (row for row in rows if not old.photos[origins[row]].unusable)
        rows = [row for row in usable if self._run.is_done(old.keys[row])]
        arrivals = sorted(photo for photo in self.new if self.origins[photo] not in old.photos)
        if not (rows and arrivals and self._previous):
            return {}
        stored = self._previous.segment(GLOBAL_DESCRIPTORS_SEGMENT)["signatures"][rows]
        nearest = RetrievalIndex(self.descriptors).top_k(stored, arrivals, 1)
        count = len(self.items)
        rounds = PairRounds(
            self._run,
            self._folder,
            self.origins + [origins[row] for row in rows],
            self.keys + [old.keys[row] for row in rows],
        )
        graph = rounds.match({(photo, count + i) for i, (photo,) in enumerate(nearest)})
        return {rows[b - count]: a for (a, b), pair in graph.items() if pair.copy_transform}


def _copies(graph: Graph, facts: Sequence[PhotoFacts], preferred: Set[int | None]) -> Copies:
    """An original is a `preferred` photo, or else one with a focal length, or else the largest."""
    preference: Mapping[int, tuple] = {
        photo: (photo in preferred, facts[photo].focal_px is not None, np.prod(facts[photo].size))
        for pair, summary in graph.items()
        if summary.copy_transform
        for photo in pair
    }
    return find_copies(graph, preference)
