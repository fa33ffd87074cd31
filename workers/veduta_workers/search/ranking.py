"""Joining the evidence of a query's parts into one ranking."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from veduta_schemas.limits import Limits
from veduta_schemas.meshes import Method
from veduta_workers.encoder.siglip import embed_picture, embed_text
from veduta_workers.images import flatten
from veduta_workers.search import appearance, outline_ranking
from veduta_workers.search.description import describe_mesh
from veduta_workers.search.index import MeshIndex
from veduta_workers.search.query import Query, blaming, decode
from veduta_workers.shapes.load import load_mesh
from veduta_workers.shapes.outline import find_outline


@dataclass(frozen=True)
class Ranking:
    """The best `k` allowed models, best first."""

    models: NDArray[np.int64]
    scores: NDArray[np.float64]
    cam_from_model: NDArray[np.float32]
    """Shape (models, 3, 3)."""


def rank(
    index: MeshIndex,
    query: Query,
    method: Method,
    allowed: NDArray[np.bool_] | None,
    limits: Limits,
) -> Ranking:
    total = index.statistics("silhouettes")["log_prior"].copy()
    outlines = []
    for image in query.images:
        with blaming(image.name):
            picture = decode(image, limits)
            outline = find_outline(picture.rgb, picture.alpha)
        if method == "silhouette":
            outlines.append(outline)
        else:
            square = cv2.resize(flatten(picture), (224, 224), interpolation=cv2.INTER_AREA)
            total += appearance.weigh(index, embed_picture(np.asarray(square, np.uint8)))
    if query.text:
        total += appearance.weigh(index, embed_text(query.text))
    names = outline_ranking.MESH_COLUMNS if method == "silhouette" else ("looks",)
    others = []
    if query.like:
        others.append({name: index.columns.row(name, index.find(query.like)) for name in names})
    if query.mesh:
        with blaming(query.mesh.name):
            mesh = load_mesh(query.mesh.data, query.mesh.name, limits, query.mesh.side_files)
            others.append(
                describe_mesh(mesh, index.recipe.model_copy(update={"method": method}))[0]
            )
    if method == "silhouette":
        return Ranking(*outline_ranking.rank(index, outlines, others, allowed, query.k))
    for other in others:
        mean = other[names[0]].astype(np.float32).mean(axis=0)
        means = index.columns.take(names[0]).astype(np.float32).mean(axis=1)
        total -= 50 * np.linalg.norm(means - mean, axis=1)
    candidates = np.arange(len(index)) if allowed is None else np.flatnonzero(allowed)
    odds = np.exp(total[candidates] - total[candidates].max())
    best = np.argsort(-total[candidates], kind="stable")[: query.k]
    models = candidates[best]
    return Ranking(models, odds[best] / odds.sum(), index.columns.take("standard_view", models))
