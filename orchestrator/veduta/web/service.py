"""What the routes share: the store, the limits, and the threads that do heavy work."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, TypeVar

from fastapi import Depends, HTTPException, Request

from veduta.client import Veduta
from veduta.web.access import Access, is_same_origin
from veduta.web.plans import Plans
from veduta_schemas.errors import BusyError, DamagedError, LimitError, VedutaError
from veduta_schemas.limits import Limits
from veduta_schemas.snapshots import Manifest
from veduta_schemas.web import WebSettings
from veduta_workers.execution.machine import default_jobs
from veduta_workers.storage import keys, manifests

log = logging.getLogger(__name__)
T = TypeVar("T")
_MAX_WAITING = 64
_UPLOAD_LIMITS = {
    "max_file_bytes": ("max_upload_bytes", 1),
    "max_unpacked_bytes": ("max_upload_bytes", 8),
    "max_faces": ("max_upload_faces", 1),
    "max_pixels": ("max_upload_pixels", 1),
}
"""For each of the readers' limits, the setting that lowers it for uploads, and a multiplier."""


class Service:
    def __init__(self, veduta: Veduta, settings: WebSettings, access: Access) -> None:
        self.veduta = veduta
        self.settings = settings
        self.access = access
        self.limits = Limits(
            **{
                name: min(getattr(veduta.settings, name), multiple * getattr(settings, setting))
                for name, (setting, multiple) in _UPLOAD_LIMITS.items()
            }
        )
        """For uploads."""
        # Use a few long-lived threads, since each one's malloc arena keeps its peak memory.
        self._queries = ThreadPoolExecutor(default_jobs(), "query")
        self._pictures = ThreadPoolExecutor(default_jobs(), "picture")
        self._waiting = 0

    async def answer(self, work: Callable[[], T]) -> T:
        """Run a query in the query pool. While it waits, its upload stays spooled on disk."""
        if self._waiting >= _MAX_WAITING:
            raise BusyError("too many queries are waiting; try again, or queue them")
        self._waiting += 1
        try:
            return await asyncio.wrap_future(self._queries.submit(work))
        except LimitError as error:
            raise LimitError(self._name_upload_setting(str(error))) from error
        finally:
            self._waiting -= 1

    async def draw(self, work: Callable[[], T]) -> T:
        """Make a picture, without waiting behind queries."""
        return await asyncio.wrap_future(self._pictures.submit(work))

    def manifests(self) -> list[Manifest]:
        """Return every collection's latest manifest. `status` reports those that are damaged."""
        store, found = self.veduta.store, []
        for name in keys.collection_names(store):
            try:
                found.append(manifests.latest_manifest(store, name))
            except DamagedError:
                continue
        return [manifest for manifest in found if manifest]

    def warm_up(self) -> None:
        """Load kernels, encoders and indexes in the background, before anyone waits for them."""
        self._queries.submit(self._warm_up)

    def close(self) -> None:
        for pool in (self._queries, self._pictures):
            pool.shutdown(wait=False, cancel_futures=True)

    def _warm_up(self) -> None:
        try:
            for manifest in self.manifests():
                if manifest.kind == "photos":
                    self.veduta.photos(manifest.collection).snapshot().opened(Plans)
                    continue
                meshes = self.veduta.meshes(manifest.collection)
                for model in meshes.models(limit=1).models:
                    meshes.search(meshes.picture(model.id))
                    if manifest.recipe.get("method") == "appearance":
                        meshes.search(text="a chair")
        except VedutaError as error:
            log.warning("Not warmed up, because %s", error)

    def _name_upload_setting(self, message: str) -> str:
        for name, (setting, _) in _UPLOAD_LIMITS.items():
            if getattr(self.limits, name) < getattr(self.veduta.settings, name):
                message = message.replace(name.upper(), setting.upper())
        return message


async def _service(request: Request) -> Service:
    return request.app.state.service


async def _service_for_editor(request: Request) -> Service:
    service = await _service(request)
    if not service.access.session(request).may_edit:
        raise HTTPException(403, "this token may only look; changes need VEDUTA_EDIT_TOKEN")
    if not is_same_origin(request):
        raise HTTPException(403, "pages of other origins may not make changes")
    return service


Serving = Annotated[Service, Depends(_service)]
Editing = Annotated[Service, Depends(_service_for_editor)]
"""In place of `Serving`, for each route that changes anything. Pages read `Info.may_edit`."""
