"""The evidence of appearance: is a model of the right kind, and is it the very one?"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from veduta_workers.meshes.appearance.vectors import (
    FORM_SHARE,
    STEP,
    form_direction,
    greatest,
    unit,
)
from veduta_workers.meshes.index.mesh_index import MeshIndex
from veduta_workers.meshes.search.query_features import QueryFeatures
from veduta_workers.meshes.silhouette.zernike_summary import form_of
from veduta_workers.parallel import in_halves

SHORTLIST = 8192
"""How many models share their likelihood with their neighbours."""
COMPARED = 256
"""How many are compared view by view."""
_QUERY_CENTRING = 0.4
"""A query is no grey view, so only this share of the views' centre is taken from it."""
_PLAINNESS = 0.2
_SPREAD_TEMPERATURE = 0.12
_PASSED_ON, _STEPS = 0.95, 15
_RIVAL = 5
"""A view stands out by as much as it beats that of the model in this place."""
_STANDING_OUT = 3.0
_SAME_MESH = 0.1
"""Times the logarithm of two meshes' difference, so that a copy beats any other of its kind."""
_NATS = 50.0
"""The log-likelihood that a cosine of 1 is worth."""


class Likeness:
    """How a clue's look compares with the collection."""

    def __init__(self, index: MeshIndex, clue: QueryFeatures) -> None:
        self._index, self._mesh = index, clue.mesh
        self._learnt = learnt = index.statistics("appearance")
        if clue.mesh:
            self._look = unit(clue.mesh["gist"] - learnt["centre"])
        else:
            self._look = unit(clue.look - _QUERY_CENTRING * learnt["centre"])
        kinds, steps = learnt["kinds"], self._look * np.float32(STEP)
        self.rough = np.concatenate(
            in_halves(lambda some: _products(kinds[some], steps), len(kinds))
        )
        """Shape (all models,): the cosine with each model's kind."""
        if not clue.mesh:
            self.rough -= _PLAINNESS * learnt["plainness"]
        self._is_words = not (clue.mesh or clue.is_picture)

    def log_likelihood(self, models: NDArray[np.int64]) -> NDArray[np.float32]:
        """Return a value for each of some models, up to a constant."""
        score = self._of_kind(models)
        if self._is_words:  # They may name a small kind that lies beside a large one.
            return _NATS * (score + self.rough[models])
        close = greatest(self.rough[models], COMPARED)
        looks = unit(self._index.columns.take("looks", models[close]) - self._learnt["centre"])
        score[close] += self._of_mesh(models[close], looks) if self._mesh else self._of_view(looks)
        return _NATS * score

    def _of_kind(self, models: NDArray[np.int64]) -> NDArray[np.float32]:
        """A model is as likely as those that a walk over the neighbours reaches from it."""
        walked = np.union1d(models, greatest(self.rough, SHORTLIST))
        starts, ends, weights = (self._learnt[f"link_{n}"] for n in ("starts", "ends", "weights"))
        spread = _spread(self.rough, walked, starts, ends, weights)
        return spread[np.searchsorted(walked, models)]

    def _of_view(self, looks: NDArray[np.float32]) -> NDArray[np.float32]:
        """Spreading buries the very model. It is raised again if one of its views stands out."""
        best = (looks @ self._look).max(axis=1)
        return _STANDING_OUT * np.maximum(best - best[greatest(best, _RIVAL)[-1]], 0) ** 2

    def _of_mesh(
        self, models: NDArray[np.int64], looks: NDArray[np.float32]
    ) -> NDArray[np.float32]:
        """Each view is paired with the other mesh's nearest, and the forms are compared."""
        assert self._mesh
        cosines = looks @ unit(self._mesh["looks"] - self._learnt["centre"]).T
        paired = (cosines.max(axis=1) + cosines.max(axis=2)).mean(axis=1) / 2
        forms = form_direction(self._index.columns.take("form", models), self._learnt)
        formed = forms @ form_direction(form_of(self._mesh), self._learnt)
        unlike = np.maximum(1 - (1 - FORM_SHARE) * paired - FORM_SHARE * formed, 0)
        extra = -_SAME_MESH * np.log(unlike + 0.002)
        return extra - extra.min()


@njit(cache=True, nogil=True, fastmath=True)
def _products(rows: NDArray[np.int8], vector: NDArray[np.float32]) -> NDArray[np.float32]:
    products = np.empty(len(rows), np.float32)
    for row in range(len(rows)):
        total = np.float32(0)
        for column in range(len(vector)):
            total += np.float32(rows[row, column]) * vector[column]
        products[row] = total
    return products


@njit(cache=True, nogil=True, fastmath=True)
def _spread(
    cosines: NDArray[np.float32],
    walked: NDArray[np.int64],
    starts: NDArray[np.int64],
    ends: NDArray[np.int32],
    weights: NDArray[np.float32],
) -> NDArray[np.float32]:
    """Return a soft maximum of the cosines around each walked model. Walks end outside those."""
    odds = np.zeros(len(cosines), np.float32)
    for model in walked:
        for link in range(starts[model], starts[model + 1]):
            odds[ends[link]] = np.exp(cosines[ends[link]] / _SPREAD_TEMPERATURE)
    own = odds[walked]  # Every model links to itself.
    after = own.copy()
    for _ in range(_STEPS):
        for place, model in enumerate(walked):
            around = 0.0
            for link in range(starts[model], starts[model + 1]):
                around += weights[link] * odds[ends[link]]
            after[place] = _PASSED_ON * around + (1 - _PASSED_ON) * own[place]
        for place, model in enumerate(walked):
            odds[model] = after[place]
    return np.log(after) * np.float32(_SPREAD_TEMPERATURE)
