"""The evidence of outlines: the Bayesian ranking of Filali Ansary et al. (2006)."""

import numpy as np
from numpy.typing import NDArray

from veduta_schemas.meshes import Prior
from veduta_workers.search.columns import Arrays, Columns
from veduta_workers.search.index import MeshIndex
from veduta_workers.shapes.normalise import Shape
from veduta_workers.shapes.rasterise import silhouettes
from veduta_workers.shapes.viewpoints import view_rotations
from veduta_workers.shapes.xmeans import MOST_CLUSTERS, characteristic_views
from veduta_workers.shapes.zernike import zernike_moments
from veduta_workers.store.bundle import Bundle

_NOISE = 0.003


def describe(shape: Shape) -> Arrays:
    """Return the characteristic views, padded to 40 with views that represent none."""
    magnitudes = np.abs(zernike_moments(silhouettes(shape, view_rotations()).masks))
    views, sizes = characteristic_views(magnitudes, _NOISE)
    views = np.resize(views, MOST_CLUSTERS)
    return {
        "view_numbers": views.astype(np.uint8),
        "view_represents": np.pad(2 * sizes, (0, MOST_CLUSTERS - len(sizes))).astype(np.uint16),
        "view_magnitudes": magnitudes[views].astype(np.float16),
    }


def reduce(columns: Columns, prior: Prior) -> Arrays:
    """Return the logarithms of equations 7 and 8."""
    represents = columns.take("view_represents")
    counts = np.count_nonzero(represents, axis=1)
    models = np.exp(-prior.alpha * counts / counts.sum())
    views = (1 - prior.beta * np.exp(-prior.beta * represents / 320)) * (represents > 0)
    with np.errstate(divide="ignore"):
        weights = np.log(views / views.sum(axis=1, keepdims=True)).astype(np.float32)
    return {"log_prior": np.log(models / models.sum()), "log_view_weights": weights}


def weigh(index: MeshIndex, masks: NDArray[np.bool_]) -> tuple[NDArray, NDArray]:
    """Return each model's log-likelihood of showing one of the masks, and its likeliest view."""
    wanted = np.abs(zernike_moments(masks)).astype(np.float32)

    def distances(part: Bundle) -> NDArray:
        views = part["view_magnitudes"].astype(np.float32)
        return np.min([np.linalg.norm(views - one, axis=2) for one in wanted], axis=0)

    statistics = index.statistics("silhouettes")
    terms = statistics["log_view_weights"] - index.columns.scan(distances) / 0.02
    return terms.max(axis=1), terms.argmax(axis=1)


def characteristic(index: MeshIndex, model: int) -> tuple[NDArray[np.float32], NDArray]:
    """Return a model's characteristic views' `cam_from_model`, and how many each stands for."""
    represents = index.columns.row("view_represents", model)
    numbers = index.columns.row("view_numbers", model)[represents > 0]
    return view_rotations()[numbers], represents[represents > 0]
