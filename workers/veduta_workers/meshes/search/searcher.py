"""Answering a query: the one function behind the command, Python, HTTP and the queue."""

import numpy as np

from veduta_schemas.errors import UsageError
from veduta_schemas.limits import Limits
from veduta_schemas.meshes import Hit, Method, SearchResult
from veduta_workers.meshes.index.mesh_index import MeshIndex, viewpoint
from veduta_workers.meshes.search.query import Query
from veduta_workers.meshes.search.query_features import extract_features
from veduta_workers.meshes.search.ranking import rank
from veduta_workers.meshes.stages import STAGES
from veduta_workers.storage.snapshots import Snapshot

_MAX_KEPT_MAPPED = 100_000
"""Above this many models, pages are released after each query, or all would become resident."""


def search(snapshot: Snapshot, query: Query, limits: Limits) -> SearchResult:
    index = snapshot.opened(MeshIndex)
    for stage in STAGES:
        stage.require_comparable(snapshot.manifest)
    method = choose_method(index, query.method, query.text)
    allowed = index.select(query.under, query.size)
    if query.like:
        allowed = np.ones(len(index), bool) if allowed is None else allowed
        allowed[index.find(query.like)] = False
    hits = []
    if len(index) and (allowed is None or allowed.any()):
        ranking = rank(
            index, extract_features(index, query, method, limits), method, allowed, query.k
        )
        hits = [
            Hit(**dict(index.describe(model)), score=float(score), viewpoint=viewpoint(rotation))
            for model, score, rotation in zip(
                ranking.models, ranking.scores, ranking.cam_from_model(), strict=True
            )
        ]
    if method == "appearance" and len(index) > _MAX_KEPT_MAPPED:
        index.columns.release()
    return SearchResult(snapshot=snapshot.manifest.id, method=method, results=hits)


def choose_method(index: MeshIndex, asked: Method | None, text: str | None = None) -> Method:
    method = asked or index.recipe.method
    if index.recipe.method == "silhouette" and (text or method == "appearance"):
        name = index.snapshot.manifest.collection
        raise UsageError(
            f"the collection {name} holds silhouettes only, and words and appearance need more: "
            f"`veduta index -c {name} --method appearance --reindex` adds it"
        )
    if text and method == "silhouette":
        raise UsageError("words have no outline; search without --method silhouette")
    return method
