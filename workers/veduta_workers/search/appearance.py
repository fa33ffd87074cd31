"""The evidence of appearance: shaded views and queries in SigLIP's space."""

import numpy as np
from numpy.typing import NDArray

from veduta_workers.encoder.siglip import embed_view
from veduta_workers.search.columns import Arrays, Columns
from veduta_workers.search.index import MeshIndex
from veduta_workers.shapes.clay import look_from, on_white, render_clay
from veduta_workers.shapes.normalise import Shape

_EYES = ([1, 0.5, 1], [-1, 0.5, 1], [-1, 0.5, -1], [1, 0.5, -1])


def describe(shape: Shape) -> Arrays:
    rotations = np.stack([look_from(eye, [0, 1, 0]) for eye in _EYES])
    views = on_white(render_clay(shape.vertices, shape.faces, rotations))
    return {"embeddings": np.stack([embed_view(view) for view in views]).astype(np.float16)}


def reduce(columns: Columns) -> Arrays:
    return {}


def weigh(index: MeshIndex, embedding: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return each model's log-likelihood of looking so."""
    return 100 * index.columns.scan(lambda part: (part["embeddings"] @ embedding).max(axis=1))
