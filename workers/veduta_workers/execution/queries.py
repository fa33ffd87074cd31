"""Answering queued queries, in a worker process that keeps its snapshots loaded."""

import base64
import logging
from typing import cast, get_args

import cv2
import numpy as np
from pydantic import ValidationError

from veduta_schemas.errors import NotFoundError, UsageError, VedutaError, prefix_errors
from veduta_schemas.meshes import MAX_HITS
from veduta_schemas.queued import (
    File,
    IdentifyReply,
    IdentifyRequest,
    ImageFile,
    LocateReply,
    LocateRequest,
    PhotosReply,
    PhotosRequest,
    SearchReply,
    SearchRequest,
)
from veduta_schemas.record import Fault, first_fault
from veduta_schemas.settings import Settings
from veduta_schemas.sources import Kind
from veduta_workers.meshes.search.query import Query, QueryImage, QueryMesh
from veduta_workers.storage import open_store, uploads
from veduta_workers.storage.snapshots import SnapshotCache

log = logging.getLogger(__name__)
_PATIENCE_S = 30


class QueryHandler:
    def __init__(self, settings: Settings) -> None:
        self._limits = settings.limits
        self._store = open_store(settings.store, min(_PATIENCE_S, settings.patience_s))
        self._snapshots = SnapshotCache(self._store, settings.cache)
        self._warm: dict[tuple[str, Kind], str] = {(kind, kind): "" for kind in get_args(Kind)}
        """The collections to keep warm, each with the snapshot that last answered."""

    def serve(self, kind: str, body: bytes) -> str:
        """Return a reply as one line of JSON. `warm` and `expire` are maintenance requests."""
        try:
            if kind == "search":
                return self._search(SearchRequest.model_validate_json(body)).model_dump_json()
            if kind == "identify":
                return self._identify(IdentifyRequest.model_validate_json(body)).model_dump_json()
            if kind == "locate":
                return self._locate(LocateRequest.model_validate_json(body)).model_dump_json()
            if kind == "photos":
                return self._photos(PhotosRequest.model_validate_json(body)).model_dump_json()
            self._warm_up() if kind == "warm" else uploads.expire(self._store)
            return "{}"
        except ValidationError as error:
            fault = Fault(code=UsageError.code, message=first_fault(error))
        except VedutaError as error:
            fault = Fault(code=error.code, message=str(error))
        except Exception as error:
            log.exception("a query failed")
            fault = Fault(code=VedutaError.code, message=f"{type(error).__name__}: {error}")
        return SearchReply(error=fault).model_dump_json()

    def _search(self, request: SearchRequest) -> SearchReply:
        from veduta_workers.meshes.search.searcher import search

        snapshot = self._snapshots.latest(request.collection, "meshes")
        result = search(snapshot, self._query(request), self._limits)
        self._warm[request.collection, "meshes"] = result.snapshot
        return SearchReply(result=result)

    def _identify(self, request: IdentifyRequest) -> IdentifyReply:
        from veduta_workers.meshes.identify.identifier import identify

        snapshot = self._snapshots.latest(request.collection, "meshes")
        result = identify(snapshot, self._query(request), self._limits, request.scene)
        return IdentifyReply(result=result)

    def _query(self, request: SearchRequest) -> Query:
        images = [
            QueryImage(self._bytes(image), image.name or f"picture {number}", image.crop, image.tap)
            for number, image in enumerate(request.images, 1)
        ]
        mesh = None
        if request.mesh:
            sides = {name: self._bytes(side) for name, side in request.mesh.side_files.items()}
            mesh = QueryMesh(self._bytes(request.mesh), request.mesh.name, sides)
        return Query(images, mesh=mesh, **request.parameters())

    def _locate(self, request: LocateRequest) -> LocateReply:
        from veduta_workers.photos.search.localization import locate

        if request.image.crop:
            raise UsageError("a photo is located whole; leave out the crop")
        snapshot = self._snapshots.latest(request.collection, "photos")
        with prefix_errors(request.image.name or "the photo"):
            result = locate(snapshot, self._bytes(request.image), self._limits)
        self._warm[request.collection, "photos"] = result.snapshot
        return LocateReply(result=result)

    def _photos(self, request: PhotosRequest) -> PhotosReply:
        from veduta_workers.photos.search.searcher import NewPicture, PhotoQuery, search_photos

        images = request.like_image, request.showing_image
        if any(image and image.crop for image in images):
            raise UsageError("give the crop beside the picture, as a field of the request")
        if request.limit is None and not (request.text or request.like or request.like_image):
            request = request.model_copy(update={"limit": MAX_HITS})
        pictures = (
            NewPicture(self._bytes(i), i.name or "the picture", i.path) if i else None
            for i in images
        )
        snapshot = self._snapshots.latest(request.collection, "photos")
        return PhotosReply(
            result=search_photos(snapshot, PhotoQuery(request, *pictures), self._limits)
        )

    def _bytes(self, file: File) -> bytes:
        if file.upload:
            return uploads.download(self._store, file.upload, self._limits)
        return cast(bytes, file.data)

    def _warm_up(self) -> None:
        """Query each new snapshot with a synthetic picture, so that no caller waits for loading."""
        for (collection, kind), answered in list(self._warm.items()):
            try:
                latest = self._snapshots.latest(collection, kind).manifest.id
            except (NotFoundError, UsageError):
                continue
            if latest != answered:
                image = ImageFile(data=_synthetic_picture())
                if kind == "meshes":
                    self._search(SearchRequest(collection=collection, images=[image]))
                else:
                    self._locate(LocateRequest(collection=collection, image=image))


def _synthetic_picture() -> bytes:
    """A speckled ellipse on white, in base64: it has both an outline and features."""
    speckle = cv2.resize(np.random.default_rng(0).integers(0, 200, (48, 64), np.uint8), (640, 480))
    inside = cv2.ellipse(np.zeros_like(speckle), (320, 240), (280, 170), 15, 0, 360, 1, -1)
    _, png = cv2.imencode(".png", np.where(inside, speckle, np.uint8(255)))
    return base64.b64encode(png.tobytes())
