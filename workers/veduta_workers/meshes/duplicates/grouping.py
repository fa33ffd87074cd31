"""Grouping the models of a collection that have one shape.

A k-d tree of moment invariants proposes candidates. They are verified by registration, nearest
first, until several in a row have failed. Each member is compared with the first of its group, so
that small differences cannot add up along a chain.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from veduta_schemas.duplicates import Copy, DuplicateGroup, Relative
from veduta_schemas.runs import Progress
from veduta_workers.arrays import Arrays
from veduta_workers.geometry.surface import MAX_FACES, unpack_surface
from veduta_workers.meshes.duplicates.decimation import compare_decimated
from veduta_workers.meshes.duplicates.sampled_surface import SampledSurface
from veduta_workers.meshes.duplicates.shape_equality import (
    ROUNDING,
    ShapeMatch,
    compare,
    similar_face_counts,
)
from veduta_workers.meshes.index.mesh_index import MeshIndex
from veduta_workers.meshes.index.sizes import UNITS, in_millimetres, size_ratio

MAX_INVARIANT_DISTANCE = 0.02
_MAX_DECIMATED_DISTANCE, _DECIMATED_NEIGHBOURS = 0.12, 16
"""Decimation can move the invariants further, so more neighbours get its test alone."""
_ROUNDING_CHANGE, _REMESHING_CHANGE = 2e-5, 1e-3
_MAX_MISSES = 6
_SURFACES_CACHED = 8


@dataclass(frozen=True)
class _Relation:
    exact: bool = True
    deviation: float = 0.0
    scale: float = 1.0
    mirrored: bool = False
    altered: bool = False

    @property
    def same(self) -> bool:
        return self.scale == 1 and not (self.mirrored or self.altered)


Members = dict[int, _Relation]


def all_duplicates(index: MeshIndex, progress: Callable[[Progress], None]) -> list[DuplicateGroup]:
    """Return every group, in order of path. Its first model is the one with the most faces.

    Only whole files are grouped, since an object within a file cannot be deleted.
    """
    if not len(index):
        return []
    comparer = _Comparer(index)
    files = index.by_path[~index.is_object[index.by_path]]
    order = files[np.argsort(-comparer.faces[files], kind="stable")]
    # Each model enters the tree twice: at its size as written, and at its size in millimetres.
    sized = [
        np.c_[comparer.invariants, np.log(sizes)][files]
        for sizes in (comparer.sizes, comparer.sizes_mm)
    ]
    near = _Neighbours(np.vstack(sized), np.tile(files, 2))
    copies = comparer.group(order, near, progress, only_same=True)
    firsts = np.array(list(copies))
    relatives = comparer.group(firsts, _Neighbours(comparer.invariants[firsts], firsts), progress)
    groups = (_group(index, first, copies[first] | relatives.get(first, {})) for first in copies)
    return sorted(filter(None, groups), key=lambda group: group.same[0].path)


def duplicates_of(index: MeshIndex, model: int) -> list[DuplicateGroup]:
    """Return the group that has this file first, or none."""
    if index.is_object[model]:
        return []
    comparer = _Comparer(index)
    members = comparer.related(model, comparer.nearest(model, ~index.is_object))
    return list(filter(None, [_group(index, model, members)]))


def files_holding(index: MeshIndex, model: int) -> set[int]:
    """Return the other files that hold this shape as an object, or hold all of its objects."""
    if not index.is_object.any():
        return set()
    comparer = _Comparer(index)

    def holders(shape: int) -> set[int]:
        ratios = np.stack([sizes / sizes[shape] for sizes in (comparer.sizes, comparer.sizes_mm)])
        candidates = index.is_object & (np.abs(np.log(ratios)).min(axis=0) < MAX_INVARIANT_DISTANCE)
        members = comparer.related(shape, comparer.nearest(shape, candidates))
        return {index.file_of(other) for other, relation in members.items() if relation.same}

    of_all_objects: set[int] = set()
    for number, own in enumerate(index.objects_of(model)):
        of_all_objects = of_all_objects & holders(own) if number else holders(own)
        if not of_all_objects:
            break
    return (holders(model) | of_all_objects | {index.file_of(model)}) - {model}


def matches_of(index: MeshIndex, outside: Arrays) -> DuplicateGroup:
    """Compare the geometry of a mesh that is not indexed. The group does not list the mesh."""
    if not len(index):
        return DuplicateGroup(same=[], relatives=[])
    comparer, among = _Comparer(index, outside), np.append(~index.is_object, False)
    members = comparer.related(len(index), comparer.nearest(len(index), among))
    return _describe(index, sorted(members, key=index.paths.of), members)


def _group(index: MeshIndex, first: int, members: Members) -> DuplicateGroup | None:
    if not members and len(index.paths.of(first)) < 2:
        return None
    return _describe(index, [first, *sorted(members, key=index.paths.of)], members)


def _describe(index: MeshIndex, models: list[int], members: Members) -> DuplicateGroup:
    same, relatives = [], []
    for model in models:
        relation, fields = members.get(model, _Relation()), dict(index.describe(model))
        if relation.same:
            same.append(Copy(**fields, exact=relation.exact, deviation=relation.deviation))
        else:
            relatives.append(Relative(**fields, **asdict(relation)))
    return DuplicateGroup(same=same, relatives=relatives)


class _Neighbours:
    """Points in a tree, each of which belongs to a model."""

    def __init__(self, points: NDArray[np.floating], owners: NDArray[np.int64]) -> None:
        self._tree, self._owners = KDTree(points), owners
        self._order = np.argsort(owners, kind="stable")
        self._sorted = owners[self._order]

    def of(self, model: int) -> Iterator[tuple[int, float]]:
        """Yield models and their distances, nearest first, and search no farther than is asked."""
        start, stop = np.searchsorted(self._sorted, [model, model + 1])
        own, seen, count = self._tree.data[self._order[start:stop]], {model}, 16
        while True:
            distances, places = self._tree.query(
                own, count, distance_upper_bound=_MAX_DECIMATED_DISTANCE
            )
            nearest = np.argsort(distances, axis=None)[: np.isfinite(distances).sum()]
            for place in nearest:
                if (other := int(self._owners[places.flat[place]])) not in seen:
                    seen.add(other)
                    yield other, distances.flat[place]
            if np.isinf(distances[:, -1]).all():
                return
            count *= 4


class _Comparer:
    """Compares the models of one index, each pair once."""

    def __init__(self, index: MeshIndex, outside: Arrays | None = None) -> None:
        """The geometry of an `outside` mesh counts as one more model, after the index's last."""
        self._index, self._outside = index, outside or {}

        def take(name: str) -> NDArray:
            column = index.columns.take(name)
            return np.concatenate([column, outside[name][None]]) if outside else column

        self._uncleaned = take("uncleaned_invariants")
        self.invariants, self.faces, self.sizes = (
            take("shape_invariants"),
            take("faces"),
            take("gyration"),
        )
        self._radii, self._units = take("radius"), take("unit")
        self.sizes_mm = in_millimetres(self.sizes[:, None], self._units)[:, 0]
        self._surface = lru_cache(_SURFACES_CACHED)(self._read_surface)
        self._relation = cache(self._relate)
        self._decimation = cache(self._relate_decimated)

    def nearest(self, model: int, among: NDArray[np.bool_]) -> list[tuple[int, float]]:
        """Return the other models within reach, with their invariants' distances, nearest first."""
        distances = np.linalg.norm(self.invariants - self.invariants[model], axis=1)
        near = np.flatnonzero(among & (distances < _MAX_DECIMATED_DISTANCE))
        return [(m, distances[m]) for m in near[np.argsort(distances[near])].tolist() if m != model]

    def group(
        self,
        order: NDArray[np.int64],
        near: _Neighbours,
        progress: Callable[[Progress], None],
        *,
        only_same: bool = False,
    ) -> dict[int, Members]:
        """Group greedily: in `order`, each model not yet in a group starts one of its own."""
        phase = "Finding duplicates" if only_same else "Finding relatives"
        groups, taken = {}, set()
        for first in order.tolist():
            if first not in taken:
                taken.add(first)
                members = self.related(first, (m for m in near.of(first) if m[0] not in taken))
                groups[first] = {
                    m: relation for m, relation in members.items() if relation.same or not only_same
                }
                taken.update(groups[first])
                progress(Progress(phase=phase, done=len(taken), total=len(order)))
        return groups

    def related(self, first: int, others: Iterable[tuple[int, float]]) -> Members:
        """`others` are models with their invariants' distances, nearest first."""
        members, misses, further = {}, 0, []
        for other, distance in others:
            if misses < _MAX_MISSES and distance < MAX_INVARIANT_DISTANCE:
                if relation := self._relation(first, other):
                    members[other] = relation
                misses = 0 if relation and not relation.altered else misses + 1
                continue
            further.append(other)
            if len(further) == _DECIMATED_NEIGHBOURS:
                break
        for other in self._sharing_triangles(first, further):
            if self._may_be_decimated(first, other) and (
                relation := self._decimation(first, other)
            ):
                members[other] = relation
        # Subdivision hides a mesh's chordal error, so check revisions against its coarsest copy.
        copies = [model for model, relation in members.items() if relation.same and relation.exact]
        coarsest = min([first, *copies], key=self.faces.__getitem__)
        for model, relation in members.items():
            if relation.altered:
                relation = self._relation(coarsest, model) or relation
            members[model] = self._with_left_out(first, model, relation)
        return members

    def _sharing_triangles(self, first: int, others: list[int]) -> list[int]:
        if not others:
            return []
        columns, name = self._index.columns, "triangle_sketch"
        own = columns.row(name, first) if first < len(self._index) else self._outside[name]
        shared = np.isin(columns.take(name, np.array(others)), own[own > 0]).any(axis=1)
        return np.array(others)[shared].tolist()

    def _read_surface(self, model: int) -> tuple[SampledSurface, float]:
        result = self._index.result(model).arrays if model < len(self._index) else self._outside
        return SampledSurface(*unpack_surface(result)), result["surface_cell"].item()

    def _relate(self, first: int, other: int) -> _Relation | None:
        (fixed, fixed_cell), (moved, moved_cell) = self._surface(first), self._surface(other)
        simplification_error = fixed_cell + moved_cell
        match = compare(fixed, moved, simplification_error)
        relation = self._interpret(first, other, match, simplification_error) if match else None
        if (relation is None or not relation.same) and self._may_be_decimated(first, other):
            decimated = self._decimation(first, other)
            return decimated if decimated and (decimated.same or not relation) else relation
        return relation

    def _with_left_out(self, first: int, other: int, relation: _Relation) -> _Relation:
        """A model's twin with other supports or another floor is a relative, and never exact."""
        uncleaned = self._uncleaned[[first, other]]
        if not uncleaned.any():
            return relation
        differs = bool(np.linalg.norm(uncleaned[0] - uncleaned[1]) > _REMESHING_CHANGE)
        return replace(relation, exact=False, altered=relation.altered or differs)

    def _may_be_decimated(self, first: int, other: int) -> bool:
        faces = self.faces[[first, other]]
        scale = self._size_ratio(first, other, self.sizes[other] / self.sizes[first])
        comparable = faces.max() <= MAX_FACES and not similar_face_counts(*faces)
        return bool(comparable and abs(np.log(scale)) < _MAX_DECIMATED_DISTANCE)

    def _relate_decimated(self, first: int, other: int) -> _Relation | None:
        fine, coarse = sorted([first, other], key=lambda model: -self.faces[model])
        # Decimation moves the radius, so the scale comes from the files' own numbers.
        scale = self._size_ratio(fine, coarse, self._radii[coarse] / self._radii[fine])
        match = compare_decimated(self._surface(fine)[0], self._surface(coarse)[0], scale)
        if match is None:
            return None
        return _Relation(False, round(match.deviation, 5), 1.0, match.mirrored, not match.explained)

    def _interpret(
        self, first: int, other: int, match: ShapeMatch, simplification_error: float
    ) -> _Relation:
        scale = self._radii[other] / (match.scale * self._radii[first])
        slack, altered = ROUNDING + 3 * match.rms_deviation, not match.explained
        if simplification_error:
            # Simplified copies may hide a small revision, but integrals of the originals show it.
            gap = np.linalg.norm(self.invariants[first] - self.invariants[other])
            alike = similar_face_counts(self.faces[first], self.faces[other])
            altered |= bool(gap > (_ROUNDING_CHANGE if alike else _REMESHING_CHANGE))
            scale = self.sizes[other] / self.sizes[first]
            slack = ROUNDING if alike else _REMESHING_CHANGE
        same_size = abs(self._size_ratio(first, other, float(scale)) - 1) <= slack
        # Sizes that differ are compared as they are shown, in millimetres.
        sizes_mm = in_millimetres(np.array([[1.0], [scale]]), self._units[[first, other]])[:, 0]
        return _Relation(
            exact=match.deviation <= ROUNDING and not simplification_error,
            deviation=round(max(match.deviation, simplification_error / 2), 5),
            scale=1.0 if same_size else float(f"{sizes_mm[1] / sizes_mm[0]:.5g}"),
            mirrored=match.mirrored,
            altered=altered,
        )

    def _size_ratio(self, first: int, other: int, of_numbers: float) -> float:
        return size_ratio(of_numbers, UNITS[self._units[other]], UNITS[self._units[first]])
