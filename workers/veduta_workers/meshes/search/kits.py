"""Collapsing a ranking to the best model of each kit."""

import numpy as np
from numpy.typing import NDArray

from veduta_schemas.meshes import KitMember
from veduta_schemas.record import shown
from veduta_workers.meshes.index.mesh_index import MeshIndex
from veduta_workers.meshes.kits import kit_of
from veduta_workers.text.names import Matches


class KitGrouping:
    """Reads down a ranking until it has met `count` kits and is about to meet another."""

    def __init__(self, index: MeshIndex, under: str | None, count: int) -> None:
        self._index, self._under, self._count = index, under, count
        self._others: dict[int, list[KitMember]] = {}

    def best_of_each(self, ranked: NDArray[np.int64], matches: Matches | None) -> list[int]:
        """Return the position of each kit's first model."""
        index = self._index
        firsts: dict[str, int] = {}
        for position, model in enumerate(ranked):
            path = index.paths_of(model, self._under, matches)[0]
            kit = kit_of(path, index.roots)
            if kit in firsts:
                member = KitMember(id=index.id_of(model), path=shown(path))
                self._others.setdefault(ranked[firsts[kit]], []).append(member)
            elif len(firsts) < self._count:
                firsts[kit] = position
            else:
                break
        return list(firsts.values())

    def others(self, model: int) -> list[KitMember]:
        return self._others.get(model, [])
