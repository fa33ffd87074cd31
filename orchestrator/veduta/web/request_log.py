"""Middleware that gives each request an id, logs it, and counts it for Prometheus."""

import logging
import re
import secrets
import time
from contextvars import ContextVar
from http import HTTPMethod

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from veduta.web.errors import STATUSES, failure

log = logging.getLogger("veduta.requests")
_GIVEN_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
_receive: ContextVar[Receive] = ContextVar("receive")


async def client_left() -> None:
    """Return when the client of the current request goes away. Its body must have been read."""
    receive = _receive.get()
    while (await receive())["type"] != "http.disconnect":
        pass


class RequestMetrics:
    """Labelled by the route's name, so that no client can add labels."""

    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        labels = ["method", "route"]
        self.requests = Counter(
            "veduta_http_requests", "Requests answered.", [*labels, "status"], registry=registry
        )
        self.errors = Counter(
            "veduta_http_errors", "Replies with a status from 500 up.", labels, registry=registry
        )
        self.seconds = Histogram(
            "veduta_http_request_duration_seconds", "Time to answer.", labels, registry=registry
        )
        self.active = Gauge("veduta_http_requests_active", "Being answered.", registry=registry)


class RequestLog:
    def __init__(self, app: ASGIApp, metrics: RequestMetrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        given = Headers(scope=scope).get("x-request-id", "")
        request_id = given if _GIVEN_ID.fullmatch(given) else secrets.token_hex(8)
        started, status, fault = time.perf_counter(), None, None

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message)["X-Request-ID"] = request_id
            await send(message)

        _receive.set(receive)
        try:
            with self._metrics.active.track_inprogress():
                await self._app(scope, receive, send_with_id)
        except ClientDisconnect:
            await failure("client_left", "the client went away")(scope, receive, send_with_id)
        except Exception as error:
            fault = error
            if status is not None:  # The server must now break the connection.
                status = 500
                raise
            message = f"the service failed; its log has the cause, under the id {request_id}"
            await failure("error", message)(scope, receive, send_with_id)
        finally:
            seconds = time.perf_counter() - started
            self._record(scope, request_id, status or STATUSES["client_left"], seconds, fault)

    def _record(
        self, scope: Scope, request_id: str, status: int, seconds: float, fault: Exception | None
    ) -> None:
        method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
        route = getattr(scope.get("route"), "name", None) or "other"
        self._metrics.requests.labels(method, route, status).inc()
        self._metrics.errors.labels(method, route).inc(status >= 500)
        self._metrics.seconds.labels(method, route).observe(seconds)
        # The query string is left out, since it may hold a token.
        fields = {"request_id": request_id, "method": method, "path": scope["path"], "route": route}
        fields |= {"status": status, "duration_ms": round(1000 * seconds, 1)}
        level = logging.ERROR if status >= 500 else logging.INFO
        log.log(level, "request", exc_info=fault, extra=fields)
