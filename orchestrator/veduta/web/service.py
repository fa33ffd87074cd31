"""What the routes share: the store, the limits, and what does the heavy work."""

import asyncio
import logging
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Annotated, Any, TypeVar

from fastapi import Depends, HTTPException, Request
from starlette.requests import ClientDisconnect

from veduta import scheduler
from veduta.background.runner import Runner
from veduta.client import Veduta
from veduta.web.access import Access, is_same_origin
from veduta.web.disk_reserve import DiskReserve
from veduta.web.plans import Plans
from veduta.web.request_log import RequestMetrics, client_left
from veduta.web.roots import Roots
from veduta_schemas.errors import BusyError, DamagedError, LimitError, VedutaError
from veduta_schemas.limits import Limits
from veduta_schemas.snapshots import Manifest
from veduta_schemas.web import WebSettings
from veduta_workers.execution.decoders import Decoders
from veduta_workers.execution.machine import default_jobs
from veduta_workers.io.isolation import call_elsewhere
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
    def __init__(
        self, veduta: Veduta, settings: WebSettings, access: Access, has_editors: bool
    ) -> None:
        """Without `has_editors`, who have been given a way in, it does not run schedules either."""
        self.veduta = veduta
        self.settings = settings
        self.access = access
        self.roots = Roots(settings.roots.split(os.pathsep), access.is_local)
        self.runner = Runner(veduta)
        self.disk_reserve = DiskReserve(settings.min_free_bytes)
        self.metrics = RequestMetrics()
        self._runs_schedules = has_editors and settings.run_schedules
        self._closing = threading.Event()
        self._decoders = Decoders(veduta.settings)
        self.limits = Limits(
            **{
                name: min(getattr(veduta.settings, name), multiple * getattr(settings, setting))
                for name, (setting, multiple) in _UPLOAD_LIMITS.items()
            }
        )
        """For uploads."""
        # Use a few long-lived threads, since each one's malloc arena keeps its peak memory.
        self._queries, self._pictures = (
            ThreadPoolExecutor(default_jobs(), name, call_elsewhere.set, (self._decoders.call,))
            for name in ("query", "picture")
        )
        self._waiting = 0

    async def answer(self, work: Callable[[], T]) -> T:
        """Run a query in the query pool. While it waits, its upload stays spooled on disk."""
        if self._waiting >= _MAX_WAITING:
            raise BusyError("too many queries are waiting; try again, or queue them")
        self._waiting += 1
        try:
            return await _unless_client_leaves(self._queries.submit(work))
        except LimitError as error:
            raise LimitError(self._name_upload_setting(str(error))) from error
        finally:
            self._waiting -= 1

    async def draw(self, work: Callable[[], T]) -> T:
        """Make a picture, without waiting behind queries."""
        return await _unless_client_leaves(self._pictures.submit(work))

    def manifests(self) -> list[Manifest]:
        """Return every collection's latest manifest. `status` reports those that are damaged."""
        store, found = self.veduta.store, []
        for name in keys.collection_names(store):
            try:
                found.append(manifests.latest_manifest(store, name))
            except DamagedError:
                continue
        return [manifest for manifest in found if manifest]

    def start(self) -> None:
        """Load kernels, encoders and indexes before anyone waits for them, and run schedules."""
        self._queries.submit(self._warm_up)
        if self._runs_schedules:
            threading.Thread(target=self._run_schedules, daemon=True).start()

    def close(self) -> None:
        self._closing.set()
        for pool in (self._queries, self._pictures):
            pool.shutdown(wait=False, cancel_futures=True)
        self.runner.close()
        self._decoders.close()

    def _run_schedules(self) -> None:
        while not self._closing.wait(scheduler.POLL_EVERY_S):
            try:
                scheduler.start_due(self.veduta, self.runner, only_visible=True)
            except Exception:  # Nothing would start this thread again.
                log.exception("schedules could not be started")

    def _warm_up(self) -> None:
        try:
            if self.manifests():
                self._decoders.warm_up()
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


async def _unless_client_leaves(work: Future[T]) -> T:
    """Wait for work. If its client goes away, as after a newer search, drop it from its queue."""
    result = asyncio.wrap_future(work)
    left: asyncio.Future[Any] = asyncio.ensure_future(client_left())
    try:
        await asyncio.wait([result, left], return_when=asyncio.FIRST_COMPLETED)
        # Work that has begun cannot be stopped, and goes on reading the request's files.
        if not result.done() and work.cancel():
            raise ClientDisconnect
        return await result
    finally:
        left.cancel()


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
