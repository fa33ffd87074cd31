"""Colours and textures as evidence that is kept apart from shape.

Every model's views are embedded in grey. A coloured model also stores how far its colours move the
embedding of those views. That offset decides among coloured models, and leaves grey ones alone.
"""

import numpy as np
from numpy.typing import NDArray

from veduta_workers.arrays import log_softmax, top_k
from veduta_workers.geometry.vectors import l2_normalise
from veduta_workers.meshes.appearance.scoring import MAX_RERANKED
from veduta_workers.meshes.index.mesh_index import MeshIndex

_LOGIT_SCALE = 50.0
_OTHER_COLOUR_SHARE = 0.2
"""The prior that an object's colours are not its file's, as with most prints."""
_MAX_GROUP_LOG_ODDS = 0.3
"""What coloured models together may gain on grey ones: enough to break a tie between shapes."""


def with_colour(
    index: MeshIndex,
    query: NDArray[np.floating],
    models: NDArray[np.int64],
    log_probabilities: NDArray[np.float64],
) -> NDArray[np.float64]:
    """Share out the leading coloured models' probability by how well their colours fit a query.

    `query` is a centred unit embedding.
    """
    if "colour_offset" not in index.columns:
        return log_probabilities
    leaders = top_k(log_probabilities, MAX_RERANKED)
    offsets = index.columns.take("colour_offset", models[leaders])
    if not (is_coloured := offsets.any(axis=1)).any():
        return log_probabilities
    rows, offsets = leaders[is_coloured], offsets[is_coloured]
    grey = index.columns.take("pooled_embedding", models[rows])
    grey = grey - index.statistics("appearance")["centre"]
    gains = _LOGIT_SCALE * (l2_normalise(grey + offsets) - l2_normalise(grey)) @ query
    group_gain = np.logaddexp.reduce(log_softmax(log_probabilities[rows]) + gains)
    ratios = _OTHER_COLOUR_SHARE + (1 - _OTHER_COLOUR_SHARE) * np.exp(gains - group_gain)
    updated = log_probabilities.copy()
    updated[rows] += np.log(ratios) + np.clip(group_gain, -_MAX_GROUP_LOG_ODDS, _MAX_GROUP_LOG_ODDS)
    return log_softmax(updated)
