"""Answering `identify`: the one function behind the command, Python, HTTP and the queue."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from veduta_schemas.errors import UsageError
from veduta_schemas.identify import Candidate, Identification, Scene
from veduta_schemas.limits import Limits
from veduta_workers.meshes.identify import verdict
from veduta_workers.meshes.identify.analysis import Analysis, Models
from veduta_workers.meshes.identify.mesh_queries import identify_mesh
from veduta_workers.meshes.identify.photos import find_objects, posed_photo
from veduta_workers.meshes.identify.scenes import identify_in_scene
from veduta_workers.meshes.index.mesh_index import MeshIndex
from veduta_workers.meshes.search.query import Query, QueryImage
from veduta_workers.meshes.search.searcher import open_index, release_pages
from veduta_workers.meshes.segmentation.proposals import propose
from veduta_workers.storage.snapshots import Snapshot


def identify(
    snapshot: Snapshot, query: Query, limits: Limits, scene: Scene | None = None
) -> Identification:
    """Identify what a query's pictures show, or its mesh. `scene` has the pictures' cameras."""
    if query.text or query.like or query.method or query.by_kit:
        raise UsageError(
            "identifying takes no text, like, method or by_kit; those are for a search"
        )
    if query.mesh and query.images:
        raise UsageError("identify pictures or a mesh, not both at once")
    if scene and len(scene.cameras) != len(query.images):
        raise UsageError("a scene needs one camera for each picture")
    index = open_index(snapshot)
    allowed = index.select(query.under, query.size, query.tag)
    candidates = index.allowed_models(allowed)
    if not len(candidates):
        results: list[Candidate] = []
    elif query.mesh:
        results = identify_mesh(index, query.mesh, candidates, query.k, limits)
    elif scene:
        analyses = _analyse_posed(index, query.images, scene, limits)
        results = identify_in_scene(analyses, scene, candidates, query.k)
    else:
        results = candidates_in(analyse(index, query.images, limits), candidates, query.k)
    release_pages(index)
    # Of a model's several paths, show first the one under the folder that was asked for.
    results = [
        one.model_copy(update=dict(index.describe(index.find(one.id), query.under)))
        for one in results
    ]
    return Identification(snapshot=snapshot.manifest.id, results=results, coverage=index.coverage)


def analyse(index: MeshIndex, images: Sequence[QueryImage], limits: Limits) -> dict[int, Analysis]:
    """Return the pictures that show any object, by their numbers. A repeated one counts once."""
    models, numbers = Models(index), dict[tuple, int]()
    for number, image in enumerate(images):
        numbers.setdefault((image.data, image.crop, image.tap), number)
    analyses = {n: Analysis(models, *find_objects(images[n], limits)) for n in numbers.values()}
    return {number: analysis for number, analysis in analyses.items() if analysis.crops}


def _analyse_posed(
    index: MeshIndex, images: Sequence[QueryImage], scene: Scene, limits: Limits
) -> dict[int, Analysis]:
    models = Models(index)
    photos = (posed_photo(*pair, limits) for pair in zip(images, scene.cameras, strict=True))
    return {n: Analysis(models, photo, propose(photo.rgb)) for n, photo in enumerate(photos)}


def candidates_in(
    analyses: dict[int, Analysis], candidates: NDArray[np.int64], k: int
) -> list[Candidate]:
    if not (analyses and len(candidates)):
        return []
    models = next(iter(analyses.values())).models
    ordered = verdict.decide(models, verdict.hypotheses(analyses, candidates))
    return list(verdict.describe(models, ordered, k).values())
