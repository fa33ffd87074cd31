"""Sending queries to workers, and awaiting their answers."""

import base64
import logging
import re
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, Unpack

from kombu.exceptions import KombuError

from veduta.arguments import checks_arguments
from veduta.meshes.queries import (
    IdentifyOptions,
    Image,
    SearchOptions,
    make_identify_query,
    make_query,
)
from veduta.photos.queries import PhotoSearchOptions, make_photo_query
from veduta.workspace import Workspace
from veduta_schemas.errors import NotFoundError, UnavailableError, UsageError, error_with_code
from veduta_schemas.identify import Identification, Scene
from veduta_schemas.meshes import SearchResult
from veduta_schemas.photo_search import PhotoList
from veduta_schemas.photos import Located
from veduta_schemas.queued import (
    TASKS,
    IdentifyReply,
    LocateReply,
    PhotosReply,
    QueryKind,
    SearchReply,
)
from veduta_schemas.record import Record, shown
from veduta_workers.execution.broker import Broker, queue_name
from veduta_workers.execution.celery_app import celery_app
from veduta_workers.meshes.search.query import Query
from veduta_workers.photos.search.searcher import PhotoQuery
from veduta_workers.storage import uploads
from veduta_workers.storage.keys import checked_name

log = logging.getLogger(__name__)
T = TypeVar("T", covariant=True)
_MAX_INLINE_BYTES = 2**20
"""More than this goes through the store, which keeps Redis small."""
_CHECK_EVERY_S = 2
_SENT = "SENT"
_REPLIES: dict[str, type[Record]] = {
    "search": SearchReply,
    "identify": IdentifyReply,
    "locate": LocateReply,
    "photos": PhotosReply,
}


@dataclass(frozen=True)
class Ticket(Generic[T]):
    """A submitted query. Its answer is kept for a day, and `QueryQueue.ticket(id)` finds it."""

    id: str
    _queue: "QueryQueue"
    _request: dict[str, Any] | None = None

    def ready(self) -> bool:
        """Say whether `result` would return, or raise, at once."""
        return self._queue.state(self.id)["status"] != _SENT

    def result(self, timeout_s: float | None = None) -> T:
        """Wait for the answer, or raise the query's error. Raises `TimeoutError` past the time."""
        state = self._queue.wait(self.id, self._request, timeout_s)
        if state["status"] != "SUCCESS":
            raise UnavailableError(f"no worker answered {self.id}: {state['result']!r}")
        reply: Any = _REPLIES[self.id.partition("-")[0]].model_validate(state["result"])
        if reply.error:
            raise error_with_code(reply.error.code, reply.error.message)
        return reply.result


@checks_arguments
class QueryQueue:
    """Threads may share one."""

    def __init__(self, workspace: Workspace) -> None:
        if not workspace.settings.broker:
            raise UsageError("queued queries need a broker: set VEDUTA_BROKER to a Redis URL")
        self._workspace = workspace
        self._broker = Broker(workspace.settings.broker)
        self._results = celery_app(workspace.settings.broker)
        self._results.conf.result_backend_transport_options = {"retry_policy": {"max_retries": 1}}
        # An application with a backend would subscribe to every answer, read or not.
        self._sender = celery_app(workspace.settings.broker, results=False)

    def search(
        self, *images: Image, collection: str = "meshes", **options: Unpack[SearchOptions]
    ) -> Ticket[SearchResult]:
        """Queue what `MeshCollection.search` would do. Files are read here, not by the worker."""
        return self.send(make_query(images, self._workspace.settings.limits, **options), collection)

    def send(self, query: Query, collection: str = "meshes") -> Ticket[SearchResult]:
        """Queue a `Query` as it is, without opening any path in it."""
        return self._submit("search", collection, self._request(query))

    def identify(
        self, *images: Image, collection: str = "meshes", **options: Unpack[IdentifyOptions]
    ) -> Ticket[Identification]:
        """Queue what `MeshCollection.identify` would do."""
        query, scene = make_identify_query(images, self._workspace.settings.limits, **options)
        return self.send_identify(query, collection, scene)

    def send_identify(
        self, query: Query, collection: str = "meshes", scene: Scene | None = None
    ) -> Ticket[Identification]:
        request = self._request(query) | {"scene": scene and scene.model_dump(mode="json")}
        return self._submit("identify", collection, request)

    def _request(self, query: Query) -> dict[str, Any]:
        encode = self._file_encoder()
        request = {
            name: shown(value) if isinstance(value, str) else value
            for name, value in query.parameters().items()
        }
        request["images"] = [
            encode(i.data) | {"name": i.name, "crop": i.crop} | ({"tap": i.tap} if i.tap else {})
            for i in query.images
        ]
        if mesh := query.mesh:
            sides = {shown(name): encode(data) for name, data in mesh.side_files.items()}
            request["mesh"] = encode(mesh.data) | {"name": mesh.name, "side_files": sides}
        return request

    def locate(self, image: Image, collection: str = "photos") -> Ticket[Located]:
        """Queue what `PhotoCollection.locate` would do."""
        (photo,) = make_query([image], self._workspace.settings.limits).images
        request = {"image": self._file_encoder()(photo.data) | {"name": photo.name}}
        return self._submit("locate", collection, request)

    def photos(
        self, collection: str = "photos", **options: Unpack[PhotoSearchOptions]
    ) -> Ticket[PhotoList]:
        """Queue what `PhotoCollection.photos` would do. Only a worker knows what is indexed."""
        query = make_photo_query(self._workspace.settings.limits, lambda path: False, **options)
        return self.send_photos(query, collection)

    def send_photos(self, query: PhotoQuery, collection: str = "photos") -> Ticket[PhotoList]:
        encode = self._file_encoder()
        request = query.parameters.model_dump(mode="json", exclude_defaults=True)
        for field, picture in (("like_image", query.like), ("showing_image", query.showing)):
            if picture:
                request[field] = encode(picture.data) | {"name": picture.name, "path": picture.path}
        return self._submit("photos", collection, request)

    def upload(self, data: bytes) -> str:
        """Store a file for a day, and return the key by which a JSON task can name it."""
        self._workspace.require_store()
        return uploads.upload(self._workspace.store, data)

    def ticket(self, id: str) -> Ticket[SearchResult | Identification | Located | PhotoList]:
        """Return the ticket of a query that was sent earlier, perhaps by another process."""
        if not re.fullmatch(rf"({'|'.join(TASKS)})-[0-9a-f]{{32}}", id):
            raise UsageError(f"{id} is not a ticket; `--no-wait` prints one")
        return Ticket(id, self)

    def state(self, ticket: str) -> dict[str, Any]:
        """Return Celery's record of a task."""
        with self._broker.reached():
            return self._results.backend.get_task_meta(ticket, cache=False)

    def wait(
        self, ticket: str, request: dict[str, Any] | None, timeout_s: float | None
    ) -> dict[str, Any]:
        """Poll until a task ends. Resend `request` if two checks in a row find it lost."""
        started = checked = worker_seen = time.monotonic()
        was_lost = warned = False
        while True:
            now = time.monotonic()
            try:
                state = self.state(ticket)
                if state["status"] not in (_SENT, "PENDING"):
                    return state
                if state["status"] == "PENDING" and request is None:
                    raise NotFoundError(f"there is no query {ticket}; answers are kept for a day")
                if now > checked + _CHECK_EVERY_S:
                    checked, lost = now, request is not None and self._is_lost(ticket)
                    if request and lost and was_lost:
                        self._send(ticket, request)
                    was_lost = lost and not was_lost
                    if not any("query" in worker.queues for worker in self._broker.workers()):
                        raise UnavailableError("no worker serves queries; start `veduta worker`")
                    worker_seen = now
            except UnavailableError as error:
                if now > worker_seen + self._workspace.settings.patience_s:
                    raise
                if not warned:
                    log.warning("Waiting, because %s", error)
                warned = True
            if timeout_s is not None and now >= started + timeout_s:
                raise TimeoutError(f"{ticket} has not been answered yet")
            time.sleep(min(0.003 + (now - started) / 30, 0.25))

    def _submit(self, kind: QueryKind, collection: str, request: dict[str, Any]) -> Ticket[Any]:
        ticket = f"{kind}-{secrets.token_hex(16)}"
        request = request | {"collection": checked_name(collection)}
        self._send(ticket, request)
        return Ticket(ticket, self, request)

    def _send(self, ticket: str, request: dict[str, Any]) -> None:
        task = next(name for kind, name in TASKS.items() if ticket.startswith(kind))
        self._broker.queue_length("query")  # Fails at once, where Celery would try for a while.
        with self._broker.reached(KombuError):
            # Celery reports unknown tasks as PENDING too, so mark this one as sent.
            self._results.backend.store_result(ticket, None, _SENT)
            self._sender.send_task(
                task,
                [request],
                task_id=ticket,
                queue=queue_name("query"),
                expires=uploads.KEEP_S,
                argsrepr="(request)",
            )

    def _is_lost(self, ticket: str) -> bool:
        return ticket not in self._broker.waiting("query") and not self._broker.leased([ticket])

    def _file_encoder(self) -> Callable[[bytes], dict[str, Any]]:
        inline_bytes_left = _MAX_INLINE_BYTES

        def encode(data: bytes) -> dict[str, Any]:
            nonlocal inline_bytes_left
            if len(data) > inline_bytes_left:
                return {"upload": self.upload(data)}
            inline_bytes_left -= len(data)
            return {"data": base64.b64encode(data).decode()}

        return encode
