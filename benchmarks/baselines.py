"""The paper as printed, plain SigLIP, and default search under other priors, on half of PSB."""

from pathlib import Path

import cv2
import numpy as np
from scipy.special import softmax

from benchmarks.outlines import rows_of
from benchmarks.retrieval import by_kind, collection, every_other_mesh
from benchmarks.table import Row, main
from veduta.meshes.evaluation.measures import measure as measure_one
from veduta.meshes.evaluation.measures import summarise
from veduta_schemas.limits import Limits
from veduta_schemas.meshes import Prior
from veduta_workers.encoders.siglip import SIGLIP
from veduta_workers.geometry.surface import unpack_surface
from veduta_workers.geometry.viewpoints import look_from
from veduta_workers.io.images import flatten
from veduta_workers.meshes.appearance.framing import frame
from veduta_workers.meshes.search.query import Query, QueryImage, decode
from veduta_workers.meshes.search.query_features import extract_features
from veduta_workers.meshes.search.ranking import rank
from veduta_workers.meshes.segmentation.outline import find_outline
from veduta_workers.meshes.silhouette.bayes import MAGNITUDE_STEP
from veduta_workers.meshes.silhouette.zernike import both_moments
from veduta_workers.rendering.shaded import on_white, render_shaded

_PRIORS = ((0.01, 0.01), (0, 0), (0.01, 1), (1e3, 0.01), (1e4, 0.01))


def labelled_queries(data, index):
    held = {path.name for path in every_other_mesh(data)}
    labels = [row for row in rows_of(data / "meshes" / "psb-labels.csv") if row["file"] in held]
    models = {row["file"]: index.find(row["file"]) for row in labels}
    for query in rows_of(data / "queries" / "labels.csv"):
        relevant = [models[r["file"]] for r in labels if r["class"] in query["relevant"].split()]
        yield query["kind"], QueryImage((data / "queries" / query["file"]).read_bytes()), relevant


def scored(name, queries, orders):
    scores = {"plain": [], "clutter": [], "sketch": []}
    for (kind, _, relevant), order in zip(queries, orders, strict=True):
        scores[kind].append(measure_one(np.isin(order, relevant)))
    groups = [summarise(kind, each) for kind, each in scores.items()]
    figures = by_kind(groups, "mean_average_precision"), by_kind(groups, "precision_at_1")
    return Row(name, "", "mAP {}; P@1 {}".format(*figures))


def as_printed(index, queries):
    """Canny edges, and equation 9 divided by the sum over each model's own views."""
    views = index.columns.take("view_magnitudes") * np.float32(MAGNITUDE_STEP)
    represents, statistics = index.columns.take("view_represents"), index.statistics("silhouettes")
    weights = statistics["view_numerators"][represents] - statistics["view_denominators"][:, None]
    priors = np.exp(weights + index.log_prior()[:, None])
    for _, image, _ in queries:
        grey = cv2.cvtColor(flatten(decode(image, Limits())), cv2.COLOR_RGB2GRAY)
        edges = cv2.Canny(grey, 50, 150) > 0
        distances = np.linalg.norm(views - np.abs(both_moments(edges[None])[0]), axis=2)
        likelihoods = softmax(np.where(represents > 0, -distances, -np.inf), axis=1)
        yield np.argsort(-(likelihoods * priors).max(axis=1))


def plain_siglip(index, queries, cache):
    """The best cosine of 8 whole views around the file's Y axis. The graph is our int8 one."""
    if not cache.exists():
        angles = np.radians(np.arange(0, 360, 45))
        around = np.stack([look_from([np.sin(a), 0.45, np.cos(a)], [0, 1, 0]) for a in angles])
        surfaces = (unpack_surface(index.result(model).arrays) for model in range(len(index)))
        embedded = [
            list(map(SIGLIP.embed_image, on_white(render_shaded(*s, around)))) for s in surfaces
        ]
        np.save(cache, np.array(embedded, np.float16))
    views = np.load(cache).astype(np.float32)
    for kind, image, _ in queries:
        picture = decode(image, Limits())
        outline = None if kind == "clutter" else find_outline(picture.rgb, picture.alpha)
        framed = frame(flatten(picture), outline, SIGLIP.side)
        yield np.argsort(-(views @ SIGLIP.embed_image(framed)).max(axis=1))


def ablation(meshes, queries):
    asked = [Query([image]) for _, image, _ in queries]
    features = [extract_features(meshes._index(), query, "appearance", Limits()) for query in asked]
    for alpha, beta in _PRIORS:
        meshes.index(prior=Prior(alpha=alpha, beta=beta))
        index = meshes._index()
        orders = (rank(index, each, "appearance", None, len(index)).models for each in features)
        yield scored(f"Default search with alpha {alpha:g}, beta {beta:g}", queries, orders)


def measure(data: Path, work: Path) -> list[Row]:
    meshes = collection(work, "priors", *every_other_mesh(data))
    meshes.index(prior=Prior(alpha=0.01, beta=0.01))
    index = meshes._index()
    queries = list(labelled_queries(data, index))
    return [
        scored("The paper as printed", queries, as_printed(index, queries)),
        scored("Plain SigLIP", queries, plain_siglip(index, queries, work / "plain-siglip.npy")),
        *ablation(meshes, queries),
    ]


if __name__ == "__main__":
    main(measure, __doc__)
