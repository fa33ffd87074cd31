"""What collections are made from: folders on the service's machine, and uploaded files."""

import tempfile
from typing import Annotated, BinaryIO, cast

from fastapi import APIRouter, Query, Request
from starlette.concurrency import run_in_threadpool

from veduta.uploads import Uploads
from veduta.web import library
from veduta.web.forms import Filter, Paging
from veduta.web.guard import allow_body, declared_size
from veduta.web.library import LibraryEntry
from veduta.web.service import Editing, Serving
from veduta_schemas.errors import NotFoundError, UnavailableError, UsageError
from veduta_schemas.library import FolderListing, LibraryCollection, RunRequest, RunStatus, Uploaded
from veduta_schemas.sources import Kind
from veduta_schemas.web import Page

router = APIRouter(tags=["Library"])
_FILE_AS_BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}


@router.get("/collections")
def list_collections(paging: Paging, service: Serving) -> Page[LibraryCollection]:
    """List the collections with their sources, including those that have no snapshot yet."""
    return paging.of(library.list_collections(service))


@router.delete("/collections/{collection}", status_code=202)
def remove_collection(collection: str, service: Editing) -> RunStatus:
    """Remove a collection and its schedules. No file is deleted, so its uploads must go first."""
    entry = LibraryEntry(service, collection)
    if entry.uploads:
        raise UsageError(f"{collection} still has uploads; delete them first")
    if not entry.manifest:
        raise NotFoundError(f"there is no collection named {collection}")
    return entry.edit("remove")


@router.get("/folders")
def list_folder(service: Editing, path: Filter = None) -> FolderListing:
    """List the folders in one that can be added or, without `path`, the roots."""
    return service.roots.listing(path)


@router.delete("/collections/{collection}/sources", status_code=202)
def remove_source(collection: str, location: str, service: Editing) -> RunStatus | None:
    """Take a source's files out of the collection. The files themselves stay."""
    entry = LibraryEntry(service, collection)
    if (source := entry.source(location)) is None or source == entry.uploads.location:
        raise NotFoundError(f"{location} is not a source of {collection}")
    return entry.remove_source(source)


@router.get("/collections/{collection}/uploads")
def list_uploads(
    collection: str, paging: Paging, service: Serving, under: Filter = None
) -> Page[Uploaded]:
    """List the uploaded files and folders at the top, or directly in the folder `under`."""
    return paging.of(Uploads(service.veduta, collection).list(under or ""))


@router.put(
    "/collections/{collection}/uploads/{path:path}", status_code=201, openapi_extra=_FILE_AS_BODY
)
async def upload_file(
    collection: str,
    path: str,
    request: Request,
    service: Editing,
    kind: Kind | None = None,
    run: Annotated[bool, Query(description="Of many files, start a run for only the last.")] = True,
) -> RunStatus | None:
    """Keep the body as a file of the collection, and start a run. An archive stays packed."""
    entry = await run_in_threadpool(LibraryEntry, service, collection, kind)
    await run_in_threadpool(entry.uploads.has, path)  # Refuses a bad name before the transfer.
    await run_in_threadpool(service.veduta.create_store)
    allow_body(request, service.settings.max_original_bytes, "VEDUTA_MAX_ORIGINAL_BYTES")
    cache = service.veduta.settings.cache  # The system's temporary folder may be in memory.
    try:
        cache.mkdir(parents=True, exist_ok=True)
        service.disk_reserve.check(cache, declared_size(request))
        with tempfile.TemporaryFile(dir=cache) as spool:
            async for chunk in request.stream():
                service.disk_reserve.check(cache, len(chunk))
                await run_in_threadpool(spool.write, chunk)
            await run_in_threadpool(entry.add_upload, path, cast(BinaryIO, spool))
    except OSError as error:
        raise UnavailableError(f"{path} could not be received: {error.strerror}") from error
    if not run:
        return None
    scan = RunRequest(kind=entry.kind, uploads=True)
    return await run_in_threadpool(library.start_run, service, collection, scan)


@router.delete("/collections/{collection}/uploads/{path:path}", status_code=202)
def delete_upload(collection: str, path: str, service: Editing) -> RunStatus | None:
    """Delete an uploaded file or folder for good. A run then takes it out of the collection."""
    return LibraryEntry(service, collection).delete_upload(path)
