"""Reviewing duplicates. No route deletes a file."""

from typing import Annotated

from fastapi import APIRouter
from fastapi import Query as InUrl

from veduta.annotations.accepted import AcceptedGroups
from veduta.meshes.duplicate_scan import DuplicateScan
from veduta.meshes.duplicates import keep_rule, review_groups
from veduta.web.forms import Filter, Id, Paging
from veduta.web.routes.model_lists import LatestIndex
from veduta.web.service import Editing, Serving
from veduta_schemas.duplicates import Acceptance, Duplicates, Keep
from veduta_schemas.web import DuplicatePage

router = APIRouter(prefix="/meshes/{collection}", tags=["Duplicates"])
_WAIT_S = 1


@router.get("/duplicates")
def list_duplicates(
    index: LatestIndex,
    paging: Paging,
    service: Serving,
    keep: Keep | None = None,
    prefer: Filter = None,
    accepted: Annotated[bool, InUrl(description="List the accepted groups instead.")] = False,
) -> DuplicatePage:
    """List the groups of one shape, each with the file to keep first.

    The first request on a snapshot starts comparing its shapes. `progress` is set until that ends.
    """
    rule, scan = keep_rule(index, keep, prefer), index.snapshot.opened(DuplicateScan)
    if (found := scan.groups(_WAIT_S)) is None:
        return DuplicatePage(snapshot=index.snapshot.manifest.id, groups=[], progress=scan.progress)
    known = AcceptedGroups(index.snapshot.annotations)
    page = paging.of([group for group in found if (group in known) == accepted])
    reviewed = review_groups(index, page.items, rule, True, service.veduta.settings.limits)
    counts = {"total": page.total, "accepted": page.total if accepted else len(found) - page.total}
    return DuplicatePage(**dict(reviewed) | counts, offset=page.offset)


@router.get("/models/{id}/duplicates")
async def model_duplicates(collection: str, id: Id, service: Serving) -> Duplicates:
    """Find other files of this shape: no group, or one in which this model comes first."""
    meshes = service.veduta.meshes(collection)
    return await service.answer(lambda: meshes.duplicates(id, include_accepted=True))


@router.put("/models/{id}/duplicates/accepted")
async def accept_duplicates(collection: str, id: Id, service: Editing) -> Acceptance:
    """Say that the files of this model's group may all stay. It returns when it gains a file."""
    meshes = service.veduta.meshes(collection)
    return await service.answer(lambda: meshes.accept_duplicates(id))


@router.delete("/models/{id}/duplicates/accepted")
async def withdraw_acceptance(collection: str, id: Id, service: Editing) -> Acceptance:
    """List this model's group for review again."""
    meshes = service.veduta.meshes(collection)
    return await service.answer(lambda: meshes.accept_duplicates(id, undo=True))
