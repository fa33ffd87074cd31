"""What the reduce stage learns of appearance: the collection's centre, and which models are alike.

Models of one kind are each other's neighbours. Every step works in blocks, so that memory holds
little beyond a few hundred bytes a model.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from veduta_workers.encoders.projection import DIMENSIONS, space
from veduta_workers.meshes.appearance.neighbours import nearest
from veduta_workers.meshes.appearance.vectors import FORM_SHARE, form_direction, quantised, unit
from veduta_workers.meshes.index.columns import Arrays, Columns

_BLOCK = 16_384
_SAMPLE = 20_000
_USUAL_MODELS = 30
"""The centre is that of the collection and of so many everyday things, so one mesh has one too."""
_NEIGHBOURS = 10
_MODELS_A_NEIGHBOUR = 20
"""A small collection has fewer neighbours a model, or each would be blended with most others."""
_ONE_WAY = 0.3
"""The weight of a link that only one of its ends would make."""
_SELF, _SELF_AMONG_FEW = 0.05, 100
"""A model's link to itself. In a small collection few models have others of their kind."""
_BLEND = 0.7


def reduce(columns: Columns) -> Arrays:
    """Return the centres, the graph of neighbours, and each model blended with its neighbours."""
    sample = slice(None, None, 1 + len(columns) // _SAMPLE)
    gists, forms = (columns.take(name, sample).astype(np.float32) for name in ("gist", "form"))
    centre = (gists.sum(axis=0) + _USUAL_MODELS * space().usual_view) / (len(gists) + _USUAL_MODELS)
    learnt = {
        "centre": centre,
        "whitening": _half_whitening(unit(gists - centre)),
        "form_centre": forms.mean(axis=0),
        "form_spread": np.array(np.sqrt(forms.var(axis=0).mean()) + 1e-3),
    }
    graph = _graph(columns, learnt)
    kinds = np.empty((len(columns), DIMENSIONS), np.float16)
    for block in _blocks(len(columns)):
        kinds[block] = unit(columns.take("gist", block) - centre)
    return (
        learnt
        | _blended(graph, kinds)
        | {
            "link_starts": graph.indptr.astype(np.int64),
            "link_ends": graph.indices.astype(np.int32),
            "link_weights": graph.data,
        }
    )


def _half_whitening(directions: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return a matrix that shrinks the directions in which these vary most; few shrink little."""
    variances, axes = np.linalg.eigh(directions.T @ directions)
    floor = variances.mean() + 10 * _USUAL_MODELS / DIMENSIONS
    return (axes * (1 + variances.clip(0) / floor) ** -0.25) @ axes.T


def _graph(columns: Columns, learnt: Arrays) -> sparse.csr_array:
    """Return the chance of a step from each model to each other, shape (models, models)."""
    size = len(columns)
    own = _SELF + (_SELF_AMONG_FEW / size) ** 2
    links = sparse.eye_array(size, dtype=np.float32, format="csr") * own
    if count := min(_NEIGHBOURS, size // _MODELS_A_NEIGHBOUR):

        def points(models: slice) -> NDArray[np.float32]:
            looks = unit((columns.take("gist", models) - learnt["centre"]) @ learnt["whitening"])
            forms = form_direction(columns.take("form", models), learnt)
            return np.hstack([looks * (1 - FORM_SHARE) ** 0.5, forms * FORM_SHARE**0.5])

        ends, cosines = nearest(points, size, count)
        starts = np.arange(size + 1, dtype=np.int32) * count
        made = sparse.csr_array((cosines.clip(0).ravel() ** 3, ends.ravel(), starts), links.shape)
        links = links + _ONE_WAY * made.maximum(made.T) + (1 - _ONE_WAY) * made.minimum(made.T)
    return sparse.csr_array(sparse.diags_array(1 / links.sum(axis=1)) @ links, dtype=np.float32)


def _blended(graph: sparse.csr_array, kinds: NDArray[np.float16]) -> Arrays:
    """A model that is plainly some other thing is a worse guess: `plainness` says how plainly."""
    for start in range(0, DIMENSIONS, 32):
        own = kinds[:, start : start + 32].astype(np.float32)
        kinds[:, start : start + 32] = _BLEND * (graph @ own) + (1 - _BLEND) * own
    packed, plainness = np.empty(kinds.shape, np.int8), np.empty(len(kinds), np.float32)
    for block in _blocks(len(kinds)):
        directions = unit(kinds[block].astype(np.float32))
        packed[block] = quantised(directions)
        plainness[block] = np.partition(directions @ space().nouns.T, -5)[:, -5:].mean(axis=1)
    return {"kinds": packed, "plainness": plainness}


def _blocks(size: int) -> Iterator[slice]:
    return (slice(start, start + _BLOCK) for start in range(0, size, _BLOCK))
