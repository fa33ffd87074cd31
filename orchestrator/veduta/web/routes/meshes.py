"""Searching a mesh collection, and what it knows of one model."""

from fastapi import APIRouter

from veduta.web.forms import Hits, Id, IdentifyForm, SearchForm
from veduta.web.service import Editing, Serving
from veduta_schemas.annotations import AnnotationChange, Tagged
from veduta_schemas.identify import Identification
from veduta_schemas.meshes import Containment, SearchResult
from veduta_schemas.web import ModelDetail
from veduta_workers.io import files
from veduta_workers.meshes.identify import identifier
from veduta_workers.meshes.index.mesh_index import MeshIndex, viewpoint
from veduta_workers.meshes.search import searcher
from veduta_workers.meshes.search.query import Query

router = APIRouter(prefix="/meshes/{collection}", tags=["Meshes"])


@router.post("/search")
async def search(collection: str, form: SearchForm, service: Serving) -> SearchResult:
    """Find the models that pictures, words and a mesh show: any of them, or all at once."""
    meshes = service.veduta.meshes(collection)
    return await service.answer(
        lambda: searcher.search(meshes.snapshot(), form.query(), service.limits)
    )


@router.post("/identify")
async def identify(collection: str, form: IdentifyForm, service: Serving) -> Identification:
    """Say which models the pictures show, or which a mesh is. None may be `found`."""
    meshes = service.veduta.meshes(collection)
    return await service.answer(
        lambda: identifier.identify(meshes.snapshot(), form.query(), service.limits)
    )


@router.patch("/models/{id}")
def annotate_model(collection: str, id: Id, change: AnnotationChange, service: Editing) -> Tagged:
    """Edit a model's tags, note and external ids. This needs the edit token."""
    return service.veduta.meshes(collection).tag(id, **dict(change)).results[0]


@router.get("/models/{id}")
def get_model(collection: str, id: Id, service: Serving) -> ModelDetail:
    """Describe a model, with its characteristic views."""
    meshes = service.veduta.meshes(collection)
    index = meshes.snapshot().opened(MeshIndex)
    number = index.find(id)
    own = index.snapshot.annotations.of(index.id_of(number))
    return ModelDetail(
        **dict(index.describe(number)),
        viewpoint=viewpoint(index.columns.row("standard_view", number)),
        views=meshes.views(id),
        own_note=own.note,
        file_note=own.from_files.note if own.from_files else None,
        downloadable=any(map(files.stat_outer_file, index.paths.of(index.file_of(number)))),
    )


@router.get("/models/{id}/similar")
async def similar_models(collection: str, id: Id, service: Serving, k: Hits = 10) -> SearchResult:
    """Find the models most like this one."""
    meshes, query = service.veduta.meshes(collection), Query(like=id, k=k)
    return await service.answer(lambda: searcher.search(meshes.snapshot(), query, service.limits))


@router.get("/models/{id}/containment")
async def model_containment(collection: str, id: Id, service: Serving) -> Containment:
    """List the objects that a file contains, and the files in which a model is used."""
    meshes = service.veduta.meshes(collection)
    return await service.answer(lambda: meshes.containment(id))
