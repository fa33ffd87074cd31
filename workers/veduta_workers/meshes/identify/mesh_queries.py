"""Identifying a mesh: exactly, as duplicates are found, or else as a scan."""

import numpy as np
from numpy.typing import NDArray

from veduta_schemas.errors import prefix_errors
from veduta_schemas.identify import Candidate, MeshMatch
from veduta_schemas.limits import Limits
from veduta_workers.arrays import top_k
from veduta_workers.geometry.normalise import Shape, normalise
from veduta_workers.geometry.surface import pack_surface, shape_invariants, unpack_surface
from veduta_workers.io.meshes.load import load_mesh
from veduta_workers.meshes.duplicates.grouping import MAX_INVARIANT_DISTANCE
from veduta_workers.meshes.duplicates.sampled_surface import SampledSurface
from veduta_workers.meshes.duplicates.shape_equality import compare
from veduta_workers.meshes.identify.scans import fit_scan, looks_scanned
from veduta_workers.meshes.identify.verdict import probability
from veduta_workers.meshes.index.mesh_index import MeshIndex
from veduta_workers.meshes.index.sizes import UNITS, size_ratio
from veduta_workers.meshes.search.query import QueryMesh
from veduta_workers.meshes.silhouette import descriptors
from veduta_workers.meshes.silhouette.scoring import MeshSilhouetteScorer
from veduta_workers.parallel import map_threads

_COMPARED, _BY_INVARIANTS, _BY_SILHOUETTES, _SHORTLIST = 24, 5, 8, 2048
_PROBABILITIES = {"same": 1.0, "scaled": 0.95, "revised": 0.1, "mirrored": 0.05}
"""These relations are measured, not inferred, so the numbers only rank them by convention."""
_SAME_SCALE, _TIE = 1e-3, 1.05


def identify_mesh(
    index: MeshIndex, file: QueryMesh, candidates: NDArray[np.int64], k: int, limits: Limits
) -> list[Candidate]:
    with prefix_errors(file.name):
        mesh = load_mesh(file.data, file.name, limits, file.side_files)
        comparer = _Comparer(index, normalise(mesh), mesh.unit)
        gaps = index.columns.take("shape_invariants", candidates) - shape_invariants(comparer.shape)
        distances = np.linalg.norm(gaps, axis=1)
        near = [i for i in top_k(-distances, _COMPARED) if distances[i] < MAX_INVARIANT_DISTANCE]
        results = {m: one for m in candidates[near].tolist() if (one := comparer.exactly(m))}
        if all(one.probability < 0.5 for one in results.values()):
            # The last invariant is the area, which a scan's noise inflates.
            alike = candidates[top_k(-np.linalg.norm(gaps[:, :-1], axis=1), _SHORTLIST)]
            models = [m for m in comparer.shortlist(alike) if comparer.is_scan or m not in results]
            for model, one in zip(models, map_threads(comparer.roughly, models), strict=True):
                results[model] = max(results.get(model, one), one, key=lambda c: c.probability)
    ordered = sorted(results.values(), key=lambda one: (-one.probability, _deviation(one)))

    def is_found(one: Candidate) -> bool:
        tied = one.probability == ordered[0].probability or _is_tied_scan(one, ordered[0])
        return one.probability >= 0.5 and tied

    decided = [one.model_copy(update={"found": is_found(one)}) for one in ordered]
    return [one for place, one in enumerate(decided) if place < k or one.found]


def _deviation(one: Candidate) -> float:
    return one.match.deviation if one.match else 0


def _is_tied_scan(one: Candidate, best: Candidate) -> bool:
    is_scan = one.match and one.match.relation == "scan"
    return bool(is_scan and _deviation(one) < _TIE * _deviation(best))


class _Comparer:
    """Compares one mesh with models, after storing it as they were stored."""

    def __init__(self, index: MeshIndex, shape: Shape, unit: str | None) -> None:
        self._unit = unit
        self._index, self.shape, packed = index, shape, pack_surface(shape)
        self._surface, self._cell = (
            SampledSurface(*unpack_surface(packed)),
            packed["surface_cell"].item(),
        )
        self.is_scan = looks_scanned(self._surface)

    def shortlist(self, by_invariants: NDArray[np.int64]) -> list[int]:
        scorer = MeshSilhouetteScorer(self._index, descriptors.describe(self.shape), by_invariants)
        by_silhouettes = by_invariants[top_k(scorer.log_likelihood(by_invariants), _BY_SILHOUETTES)]
        return np.union1d(by_invariants[:_BY_INVARIANTS], by_silhouettes).tolist()

    def exactly(self, model: int) -> Candidate | None:
        stored = self._index.result(model)
        surface = SampledSurface(*unpack_surface(stored.arrays))
        match = compare(surface, self._surface, self._cell + stored["surface_cell"].item())
        if match is None:
            return None
        scale = self._scale(model, match.scale)
        sizes = size_ratio(scale, self._unit, UNITS[self._index.columns.row("unit", model)])
        relation = "same" if abs(sizes - 1) < _SAME_SCALE + match.deviation else "scaled"
        relation = "mirrored" if match.mirrored else relation if match.explained else "revised"
        return self._candidate(model, _PROBABILITIES[relation], relation, match.deviation, scale)

    def roughly(self, model: int) -> Candidate:
        surface = SampledSurface(*unpack_surface(self._index.result(model).arrays))
        fit = fit_scan(surface, self._surface)
        likely = probability(fit.log_odds) if self.is_scan else 0.0
        relation = "scan" if likely >= 0.5 else "different"
        return self._candidate(
            model, likely, relation, fit.deviation, self._scale(model, fit.scale)
        )

    def _scale(self, model: int, in_unit_balls: float) -> float:
        return self.shape.radius / in_unit_balls / float(self._index.columns.row("radius", model))

    def _candidate(
        self, model: int, likely: float, relation: str, deviation: float, scale: float
    ) -> Candidate:
        match = MeshMatch(
            relation=relation, deviation=round(deviation, 6), scale=float(f"{scale:.5g}")
        )
        return Candidate(
            **dict(self._index.describe(model)), probability=likely, found=False, match=match
        )
