"""The scene that a converter's process hands back. It imports little, to start quickly."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


class RefusedFileError(Exception):
    """The file is not damaged, but cannot be read. The message is the whole cause."""


class ConvertedScene:
    """A graph of nodes, of which the first is the root, and the meshes that they show."""

    def __init__(self, metres: float | None) -> None:
        self._metres = metres
        self._nodes: list[tuple[str, Any, Sequence[int], list[int]]] = []
        self._materials: list[tuple[Sequence[float] | None, str | None]] = []
        self._arrays: dict[str, Any] = {}

    def add_node(
        self, name: str, parent_from_node: ArrayLike, meshes: Sequence[int], children: list[int]
    ) -> int:
        """Return the node's number. `children` may be filled in later."""
        self._nodes.append((name, np.asarray(parent_from_node).tolist(), meshes, children))
        return len(self._nodes) - 1

    def add_mesh(
        self, color: Sequence[float] | None, texture: str | None, **arrays: ArrayLike | None
    ) -> int:
        """Return the mesh's number.

        The arrays are `vertices`, `corners`, polygons' `sizes`, and the corners' `colors` and `uv`.
        A point cloud has no corners, and a colour for each vertex.
        """
        number = len(self._materials)
        self._materials.append((color, texture))
        self._arrays |= {f"{n}{number}": array for n, array in arrays.items() if array is not None}
        return number

    def save(self, target: Path) -> None:
        graph = json.dumps([self._nodes, self._materials, self._metres])
        with target.open("wb") as file:
            np.savez(file, graph=graph, **self._arrays)
