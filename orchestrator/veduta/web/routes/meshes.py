"""Searching and browsing a mesh collection."""

from pathlib import PurePosixPath
from typing import Annotated
from urllib.parse import quote

import numpy as np
from fastapi import APIRouter
from fastapi import Query as InUrl

from veduta.web.forms import Filter, Hits, Id, IdentifyForm, Paging, SearchForm
from veduta.web.pictures import Binary, Png
from veduta.web.service import Editing, Serving
from veduta_schemas.annotations import AnnotationChange, Tagged
from veduta_schemas.duplicates import Duplicates
from veduta_schemas.identify import Identification
from veduta_schemas.meshes import Containment, ModelFilters, ModelPage, SearchResult
from veduta_schemas.web import ModelDetail
from veduta_workers.io import files
from veduta_workers.meshes.identify import identifier
from veduta_workers.meshes.index.mesh_index import MeshIndex, viewpoint
from veduta_workers.meshes.search import listing, searcher
from veduta_workers.meshes.search.query import Query

router = APIRouter(prefix="/meshes/{collection}", tags=["Meshes"])
_NUMBER = r"-?\d(\.\d{1,20})?(e-\d{1,3})?"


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


@router.get("/models")
def list_models(
    collection: str,
    paging: Paging,
    service: Serving,
    under: Filter = None,
    size: Filter = None,
    named: Filter = None,
    text: Filter = None,
    tag: Annotated[list[str] | None, InUrl(max_length=100)] = None,
    external_id: Filter = None,
) -> ModelPage:
    """List the models that pass every filter, in order of path or, with `text`, of match."""
    index = service.veduta.meshes(collection).snapshot().opened(MeshIndex)
    filters = ModelFilters(
        text=text,
        tag=tag or [],
        under=under or None,
        size=size or None,
        named=named,
        external_id=external_id,
    )
    return listing.list_models(index, filters, paging.offset, paging.limit)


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
    return ModelDetail(
        **dict(index.describe(number)),
        viewpoint=viewpoint(index.columns.row("standard_view", number)),
        views=meshes.views(id),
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


@router.get("/models/{id}/duplicates")
async def model_duplicates(collection: str, id: Id, service: Serving) -> Duplicates:
    """Find other files of this shape: no group, or one in which this model comes first."""
    meshes = service.veduta.meshes(collection)
    return await service.answer(lambda: meshes.duplicates(id, include_accepted=True))


@router.get("/models/{id}/thumbnail", response_class=Png)
def model_thumbnail(collection: str, id: Id, service: Serving) -> Png:
    """The stored standard view, in the model's materials if the collection keeps them."""
    return Png(service.veduta.meshes(collection).thumbnail(id))


@router.get("/models/{id}/picture", response_class=Png)
async def model_picture(
    collection: str,
    id: Id,
    service: Serving,
    rotation: Annotated[
        str | None,
        InUrl(
            pattern=rf"^{_NUMBER}(,{_NUMBER}){{8}}$",
            description="A viewpoint's `rotation`, row by row, with commas.",
        ),
    ] = None,
    side: Annotated[int, InUrl(ge=16, le=1024)] = 256,
) -> Png:
    """A grey view from any viewpoint, such as a hit's, on a transparent background."""
    meshes = service.veduta.meshes(collection)
    cam_from_model = np.array(rotation.split(","), float).reshape(3, 3) if rotation else None
    return Png(await service.draw(lambda: meshes.picture(id, cam_from_model, side)))


@router.get("/models/{id}/surface", response_class=Binary)
def model_surface(collection: str, id: Id, service: Serving) -> Binary:
    """A small copy in the unit ball, little-endian.

    The number of vertices as uint32, then three float32 a vertex, then three uint32 a face.
    """
    vertices, faces = service.veduta.meshes(collection).preview(id)
    parts = np.array(len(vertices), "<u4"), vertices.astype("<f4"), faces.astype("<u4")
    return Binary(b"".join(part.tobytes() for part in parts))


@router.get("/models/{id}/file", response_class=Binary)
async def download_model(collection: str, id: Id, service: Serving) -> Binary:
    """The file that was indexed, if the service can reach it and it has not changed."""
    meshes = service.veduta.meshes(collection)
    data, model = await service.answer(
        lambda: (meshes.source(id), meshes.model(meshes.model(id).part_of or id))
    )
    name = quote(PurePosixPath(model.path).name, safe="")
    return Binary(data, headers={"Content-Disposition": f"attachment; filename*=UTF-8''{name}"})
