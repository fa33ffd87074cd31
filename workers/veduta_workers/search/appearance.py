"""The evidence of appearance: shaded views and queries in SigLIP's space."""

import numpy as np
from numpy.typing import NDArray

from veduta_workers.encoder.space import space
from veduta_workers.search.columns import Arrays, Columns
from veduta_workers.search.index import MeshIndex


def reduce(columns: Columns) -> Arrays:
    return {}


def weigh(index: MeshIndex, embedding: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return each model's log-likelihood of looking so."""
    gists = index.columns.take("gist") - space().usual_view
    look = embedding @ space().basis - space().usual_view / 3
    return 30 * gists @ look / np.linalg.norm(gists, axis=1) / np.linalg.norm(look)
