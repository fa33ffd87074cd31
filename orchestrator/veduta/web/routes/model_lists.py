"""Listing a mesh collection's models, folders and tags, and tagging a whole listing."""

from typing import Annotated

import numpy as np
from fastapi import APIRouter, Depends, Request
from fastapi import Query as InUrl

from veduta.annotations.tags import annotate
from veduta.web.forms import Filter, Paging
from veduta.web.service import Editing, Serving
from veduta_schemas.annotations import AnnotationChange, tag_key
from veduta_schemas.errors import UsageError
from veduta_schemas.meshes import ModelFilters, ModelPage
from veduta_schemas.web import Counted, Page, TagCount
from veduta_workers.meshes.index.mesh_index import MeshIndex
from veduta_workers.meshes.search import listing

router = APIRouter(prefix="/meshes/{collection}", tags=["Meshes"])


def _index(collection: str, service: Serving) -> MeshIndex:
    return service.veduta.meshes(collection).snapshot().opened(MeshIndex)


async def _filters(
    under: Filter = None,
    size: Filter = None,
    named: Filter = None,
    text: Filter = None,
    tag: Annotated[list[str] | None, InUrl(max_length=100)] = None,
    external_id: Filter = None,
) -> ModelFilters:
    return ModelFilters(
        text=text,
        tag=tag or [],
        under=under or None,
        size=size or None,
        named=named,
        external_id=external_id,
    )


LatestIndex = Annotated[MeshIndex, Depends(_index)]
_Filters = Annotated[ModelFilters, Depends(_filters)]


@router.get("/models")
def list_models(index: LatestIndex, paging: Paging, filters: _Filters) -> ModelPage:
    """List the models that pass every filter, in order of path or, with `text`, of match."""
    return listing.list_models(index, filters, paging.offset, paging.limit)


@router.patch("/models")
def tag_models(
    collection: str,
    service: Editing,
    index: LatestIndex,
    filters: _Filters,
    change: AnnotationChange,
    request: Request,
) -> TagCount:
    """Add and remove tags on every model that passes the filters, such as a whole kit."""
    if unknown := request.query_params.keys() - ModelFilters.model_fields.keys():
        raise UsageError(f"{min(unknown)} is not a filter, so nothing was tagged")
    if change.note is not None or change.add_ids or change.remove_ids:
        raise UsageError("a note or an id is for a single model")
    models = listing.filter_models(index, filters)[0].tolist()
    store = service.veduta.meshes(collection).annotation_store
    return TagCount(tagged=len(annotate(store, index.lookup, [(m, change) for m in models])))


@router.get("/folders")
def list_folders(index: LatestIndex, paging: Paging, text: Filter = None) -> Page[Counted]:
    """List the folders and archives whose names hold `text`, the shallowest first."""
    page = paging.of(index.path_filters.folders(text or ""))
    items = [
        Counted(name=index.path_filters.label(at), models=len(np.unique(index.paths.under(at))))
        for at in page.items
    ]
    return Page(total=page.total, offset=page.offset, items=items)


@router.get("/tags")
def list_tags(index: LatestIndex, paging: Paging, text: Filter = None) -> Page[Counted]:
    """List the tags that hold `text`, the commonest first."""
    wanted, counts = tag_key(text or ""), index.annotated().tag_counts
    return paging.of([Counted(name=tag, models=n) for tag, n in counts if wanted in tag_key(tag)])
