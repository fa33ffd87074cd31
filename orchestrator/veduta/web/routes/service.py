"""The service itself: what it offers, signing in, health and metrics."""

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from veduta import __version__
from veduta.monitoring.metrics import metrics_registry
from veduta.web.forms import Upload, image_of
from veduta.web.pictures import Jpeg, as_jpeg
from veduta.web.roots import PHOTO_SUFFIXES
from veduta.web.service import Serving
from veduta_schemas.errors import UnavailableError, VedutaError, prefix_errors
from veduta_schemas.record import shown
from veduta_schemas.web import CollectionInfo, Health, Info, Login, Session
from veduta_workers.io.suffixes import MESH_SUFFIXES
from veduta_workers.storage.annotations import AnnotationStore
from veduta_workers.storage.keys import COLLECTIONS

router = APIRouter(tags=["Service"])
sessions = APIRouter(prefix="/session", tags=["Service"])
probes = APIRouter(tags=["Service"])
_PREVIEW_SIDE = 1024


@router.get("/info")
def get_info(request: Request, service: Serving) -> Info:
    """List the collections, and what this service offers."""
    collections = [
        CollectionInfo(
            name=manifest.collection,
            kind=manifest.kind,
            snapshot=manifest.number,
            revision=AnnotationStore(service.veduta.store, manifest.collection).revision(),
            items=manifest.items,
            failed=len(manifest.failed),
            method=manifest.recipe.get("method"),
            materials=manifest.recipe.get("materials", False),
            sources=[shown(source.location) for source in manifest.sources],
        )
        for manifest in service.manifests()
    ]
    return Info(
        version=__version__,
        collections=collections,
        may_edit=(may_edit := service.access.session(request).may_edit),
        may_add_folders=may_edit and bool(service.roots),
        queue=bool(service.veduta.settings.broker),
        mesh_suffixes=sorted(MESH_SUFFIXES),
        photo_suffixes=sorted(PHOTO_SUFFIXES),
        max_original_bytes=service.settings.max_original_bytes,
        **service.settings.model_dump(include={"tiles", "tiles_credit", "max_upload_bytes"}),
    )


@router.post("/preview", response_class=Jpeg)
async def preview(image: Upload, service: Serving) -> Jpeg:
    """Return an upload as an upright JPEG, for formats that a browser cannot show."""

    def work() -> bytes:
        picture = image_of(image)
        with prefix_errors(picture.name):
            return as_jpeg(picture.data, service.limits, _PREVIEW_SIDE)

    return Jpeg(await service.answer(work))


@sessions.get("")
async def get_session(request: Request, service: Serving) -> Session:
    """Say whether this client still has to give a token, and whether it may make changes."""
    return service.access.session(request)


@sessions.post("")
async def sign_in(login: Login, request: Request, reply: Response, service: Serving) -> Session:
    """Exchange the token for a cookie, which a browser needs to load pictures."""
    if not (session := service.access.sign_in(request, reply, login.token)).signed_in:
        raise HTTPException(401, "that is not the token")
    return session


@sessions.delete("")
async def sign_out(request: Request, reply: Response, service: Serving) -> Session:
    """End the session, so that no copy of its cookie works."""
    service.access.sessions.end(request, reply)
    return Session(signed_in=False)


@probes.get("/healthz")
async def is_alive() -> Health:
    """Answers as long as the service runs."""
    return Health()


@probes.get("/readyz")
def is_ready(service: Serving) -> Health:
    """Answers 200 while the store does, and else 503."""
    try:
        service.veduta.require_store()
        list(service.veduta.store.folders(COLLECTIONS))
    except VedutaError:
        raise UnavailableError("the store does not answer") from None
    return Health()


@probes.get("/metrics", response_class=PlainTextResponse)
def metrics(service: Serving) -> Response:
    """Prometheus metrics of the store, the broker and this service's requests."""
    body = b"".join(
        map(generate_latest, (metrics_registry(service.veduta), service.metrics.registry))
    )
    return Response(body, media_type=CONTENT_TYPE_LATEST)
