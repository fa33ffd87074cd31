"""Queries that workers answer."""

from fastapi import APIRouter

from veduta.web.forms import IdentifyForm, SearchForm, Upload, image_of
from veduta.web.routes.photos import PhotosForm
from veduta.web.service import Serving
from veduta.web.wording import plain
from veduta_schemas.errors import NotFoundError, VedutaError
from veduta_schemas.record import Fault
from veduta_schemas.web import QueuedQuery

router = APIRouter(prefix="/queue", tags=["Queued queries"])


@router.post("/meshes/{collection}/search", status_code=202)
async def queue_search(collection: str, form: SearchForm, service: Serving) -> QueuedQuery:
    """Queue a search, and return its ticket."""
    queue = service.veduta.queue
    ticket = await service.answer(lambda: queue.send(form.query(), collection))
    return QueuedQuery(id=ticket.id, state="waiting")


@router.post("/meshes/{collection}/identify", status_code=202)
async def queue_identify(collection: str, form: IdentifyForm, service: Serving) -> QueuedQuery:
    """Queue an identification, and return its ticket."""
    queue = service.veduta.queue
    ticket = await service.answer(lambda: queue.send_identify(form.query(), collection))
    return QueuedQuery(id=ticket.id, state="waiting")


@router.post("/photos/{collection}/locate", status_code=202)
async def queue_locate(collection: str, image: Upload, service: Serving) -> QueuedQuery:
    """Queue the locating of a photo, and return its ticket."""
    queue = service.veduta.queue
    ticket = await service.answer(lambda: queue.locate(image_of(image), collection))
    return QueuedQuery(id=ticket.id, state="waiting")


@router.post("/photos/{collection}/search", status_code=202)
async def queue_photo_search(collection: str, form: PhotosForm, service: Serving) -> QueuedQuery:
    """Queue a search for photos, and return its ticket."""
    queue = service.veduta.queue
    ticket = await service.answer(lambda: queue.send_photos(form.query(), collection))
    return QueuedQuery(id=ticket.id, state="waiting")


@router.get("/{id}")
def get_queued(id: str, service: Serving) -> QueuedQuery:
    """Return a query's state. Its answer is kept for a day."""
    queue = service.veduta.queue
    ticket = queue.ticket(id)
    if queue.state(id)["status"] == "PENDING":
        raise NotFoundError(f"there is no query {id}; answers are kept for a day")
    if not ticket.ready():
        return QueuedQuery(id=id, state="waiting")
    try:
        return QueuedQuery(id=id, state="done", result=ticket.result())
    except VedutaError as error:
        return QueuedQuery(
            id=id, state="failed", error=Fault(code=error.code, message=plain(str(error)))
        )
