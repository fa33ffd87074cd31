"""Answering a query: the one function behind the command, Python, HTTP and the queue."""

import threading

import numpy as np
from numpy.typing import NDArray

from veduta_schemas.errors import UsageError
from veduta_schemas.limits import Limits
from veduta_schemas.meshes import MAX_HITS, Hit, Method, SearchResult
from veduta_workers.meshes.index.mesh_index import MeshIndex, viewpoint
from veduta_workers.meshes.search.kits import KitGrouping
from veduta_workers.meshes.search.query import Query
from veduta_workers.meshes.search.query_features import extract_features
from veduta_workers.meshes.search.ranking import rank
from veduta_workers.meshes.stages import STAGES
from veduta_workers.storage.snapshots import Snapshot

_MAX_KEPT_MAPPED = 100_000
"""A larger collection's pages are released after half this many rows have been read."""


def open_index(snapshot: Snapshot) -> MeshIndex:
    """Return the index, if this release can compare queries with what it holds."""
    index = snapshot.opened(MeshIndex)
    for stage in STAGES:
        stage.require_comparable(snapshot.manifest)
    return index


def release_pages(index: MeshIndex) -> None:
    if min(len(index), 2 * index.columns.rows_read) > _MAX_KEPT_MAPPED:
        threading.Thread(target=index.columns.release, daemon=True).start()


def search(snapshot: Snapshot, query: Query, limits: Limits) -> SearchResult:
    index = open_index(snapshot)
    method = choose_method(index, query.method)
    allowed = index.select(query.under, query.size, query.tag)
    if query.like:
        allowed = np.ones(len(index), bool) if allowed is None else allowed
        allowed[index.find(query.like)] = False
    hits = []
    if len(index) and (allowed is None or allowed.any()):
        hits = _hits(index, query, method, allowed, limits)
    if method == "appearance":
        release_pages(index)
    return SearchResult(
        snapshot=snapshot.manifest.id, method=method, results=hits, coverage=index.coverage
    )


def _hits(
    index: MeshIndex,
    query: Query,
    method: Method,
    allowed: NDArray[np.bool_] | None,
    limits: Limits,
) -> list[Hit]:
    parts = extract_features(index, query, method, limits)
    kits = KitGrouping(index, query.under, query.k) if query.by_kit else None
    depth, choose = (MAX_HITS, kits.best_of_each) if kits else (query.k, None)
    ranking = rank(index, parts, method, allowed, depth, choose)
    return [
        Hit(
            **dict(index.describe(model, query.under, ranking.matches)),
            score=float(score),
            viewpoint=viewpoint(rotation),
            others_in_kit=kits.others(model) if kits else [],
        )
        for model, score, rotation in zip(
            ranking.models, ranking.scores, ranking.cam_from_model(), strict=True
        )
    ]


def choose_method(index: MeshIndex, asked: Method | None) -> Method:
    method = asked or index.recipe.method
    if index.recipe.method == "silhouette" and method == "appearance":
        name = index.snapshot.manifest.collection
        raise UsageError(
            f"the collection {name} holds silhouettes only, and appearance needs more: "
            f"`veduta index -c {name} --method appearance --reindex` adds it"
        )
    return method if index.coverage else index.method
