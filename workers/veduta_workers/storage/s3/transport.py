"""The HTTP client under the minio package: proxies, certificates, and replies that are errors."""

import contextlib
import io
import ssl
from functools import cached_property
from typing import Any
from urllib.parse import unquote, urlsplit
from xml.etree import ElementTree

import urllib3

from veduta_schemas.errors import UsageError
from veduta_workers.network import extra_ca_file, proxy_for, without_password

_BLOCK_BYTES = 2**18
_TIMEOUT = urllib3.Timeout(connect=5, read=30)
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_TRANSIENT_STATUSES = {408, 429}
_PERMANENT_STATUSES = {501, 505}
_TRANSIENT_CODES = {
    *("RequestTimeout", "IncompleteBody", "PriorRequestNotComplete", "Throttling"),  # Status 400
    *("ConditionalRequestConflict", "OperationAborted"),  # Status 409
    "IDPCommunicationError",  # Status 400, from STS
}


class ReplyError(Exception):
    """A reply other than a success. `code` is S3's, and empty if the reply has no XML body."""

    def __init__(self, method: str, url: str, reply: urllib3.BaseHTTPResponse) -> None:
        fields: dict[str, str] = {}
        with contextlib.suppress(ElementTree.ParseError):
            elements = ElementTree.fromstring(reply.data).iter()
            fields = {element.tag.rpartition("}")[2]: element.text or "" for element in elements}
        self.method, self.status = method, reply.status
        self.query = urlsplit(url).query
        self.code = fields.get("Code", "")
        self.region = reply.headers.get("x-amz-bucket-region") or fields.get("Region")
        text = f"HTTP status {reply.status} {reply.reason or ''}".rstrip()
        if self.code:
            text = f"{self.code}: {fields.get('Message') or text}".rstrip(".")
        if target := reply.get_redirect_location():
            text += f", which redirects to {urlsplit(target).netloc}"
        super().__init__(text)

    @property
    def is_transient(self) -> bool:
        return (
            (self.status >= 500 and self.status not in _PERMANENT_STATUSES)
            or self.status in _TRANSIENT_STATUSES
            or self.code in _TRANSIENT_CODES
        )


class Transport(urllib3.PoolManager):
    """Raises `ReplyError` for every failure, since the SDK's own errors may lack the status.

    It follows no redirect, because a request is signed for one host.
    """

    def __init__(self, ca_bundle: str | None = None, timeout: urllib3.Timeout = _TIMEOUT) -> None:
        super().__init__()
        self._ca_bundle = ca_bundle
        self._timeout = timeout
        self._managers: dict[str, urllib3.PoolManager] = {}

    def urlopen(self, method: str, url: str, redirect: bool = True, **options: Any) -> Any:  # type: ignore[override]
        # The connect timeout covers each whole write to a socket, so large bodies go in blocks.
        options["headers"] = urllib3.HTTPHeaderDict(options.get("headers"))
        if isinstance(body := options.get("body"), bytes) and len(body) > _BLOCK_BYTES:
            options["headers"]["Content-Length"] = str(len(body))
            options["body"] = io.BytesIO(body)
        origin = "{}://{}".format(*urlsplit(url))
        if (manager := self._managers.get(origin)) is None:
            manager = self._managers[origin] = self._connect(origin)
        try:
            reply = manager.urlopen(method, url, redirect=False, **options)
        except urllib3.exceptions.ProxyError as error:
            proxy = without_password(str(manager.proxy))
            raise ConnectionError(f"the proxy {proxy} failed: {error.original_error}") from None
        if reply.status >= 300:
            raise ReplyError(method, url, reply)
        return reply

    def clear(self) -> None:
        self._managers = {}  # A pool closes its connections when it is collected.

    def _connect(self, origin: str) -> urllib3.PoolManager:
        options: dict[str, Any] = {"timeout": self._timeout, "maxsize": 16, "retries": False}
        options["blocksize"] = _BLOCK_BYTES
        if origin.startswith("https:"):
            options["ssl_context"] = self._tls
        elif urlsplit(origin).hostname in _LOOPBACK:
            return urllib3.PoolManager(**options)
        if not (proxy := proxy_for(origin)):
            return urllib3.PoolManager(**options)
        try:
            login = urllib3.util.parse_url(proxy).auth
            headers = urllib3.make_headers(proxy_basic_auth=login and unquote(login))
            return urllib3.ProxyManager(without_password(proxy), proxy_headers=headers, **options)
        except ValueError:
            raise UsageError(
                f"the proxy {without_password(proxy)} must be http:// or https://, a host and a "
                "port, with any password percent-encoded"
            ) from None

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self._ca_bundle)
        except OSError as error:
            raise UsageError(
                f"the CA bundle {self._ca_bundle} cannot be read: {error.strerror}"
            ) from None
        if not self._ca_bundle and (extra := extra_ca_file()):
            context.load_verify_locations(extra)
        return context
