"""A store under an S3 prefix. `s3://` sources are read through it too."""

import io
import itertools
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, TypeVar
from urllib.parse import urlsplit

import urllib3
from minio import Minio
from minio.datatypes import Object
from minio.error import InvalidResponseError, S3Error, ServerError

from veduta_schemas.errors import NotFoundError, UnavailableError, UsageError
from veduta_schemas.settings import S3Access
from veduta_workers.storage.base import Entry
from veduta_workers.storage.keys import SCRATCH, temporary_name
from veduta_workers.storage.retries import TransientError, with_retries

T = TypeVar("T")
_PAGE = 1000
_TRANSIENT_STATUSES = {408, 409, 429}
_BLOCK_BYTES = 2**18
_CONTENT_TYPE = "application/x-veduta"
"""Given the default type, SeaweedFS gzips each object, which triples its work."""


class _Http(urllib3.PoolManager):
    """The connect timeout covers each whole write to a socket, so large bodies go in blocks."""

    def urlopen(self, method: str, url: str, redirect: bool = True, **options: Any) -> Any:  # type: ignore[override]
        if isinstance(body := options.get("body"), bytes) and len(body) > _BLOCK_BYTES:
            options["headers"] = urllib3.HTTPHeaderDict(options["headers"])
            options["headers"]["Content-Length"] = str(len(body))
            options["body"] = io.BytesIO(body)
        return super().urlopen(method, url, redirect, **options)


class S3Store:
    """Without keys it is anonymous: it never looks for credentials on the network."""

    def __init__(self, url: str, access: S3Access, patience_s: float) -> None:
        self.location = url.rstrip("/")
        self._bucket, _, prefix = self.location.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix}/" if prefix else ""
        self._patience_s = patience_s
        self._service = f"{self.location} at {access.endpoint_url}"
        self._supports_conditional_put = False
        self._http = _Http(
            timeout=urllib3.Timeout(connect=5, read=30),
            maxsize=16,
            retries=False,
            blocksize=_BLOCK_BYTES,
        )
        self._client = _client(access, self._http)

    def prepare(self) -> None:
        def make() -> None:
            if not self._client.bucket_exists(bucket_name=self._bucket):
                self._client.make_bucket(bucket_name=self._bucket)

        self._with_retries(make, "")
        self._probe_conditional_put()

    def get(self, key: str, offset: int = 0, length: int | None = None) -> bytes:
        def read() -> bytes:
            try:
                response = self._client.get_object(
                    **self._object(key), offset=offset, length=length or 0
                )
            except S3Error as error:
                if error.code == "InvalidRange":
                    return b""
                raise
            try:
                return response.read()
            finally:
                response.release_conn()

        return b"" if length == 0 else self._with_retries(read, key)

    def put(self, key: str, data: bytes) -> None:
        self.put_file(key, io.BytesIO(data))

    def put_file(self, key: str, file: BinaryIO) -> None:
        def write() -> None:
            length = file.seek(0, io.SEEK_END)
            file.seek(0)
            self._client.put_object(
                bucket_name=self._bucket,
                object_name=self._prefix + key,
                data=file,
                length=length,
                content_type=_CONTENT_TYPE,
                part_size=64 * 2**20,
            )

        self._with_retries(write, key)

    def create(self, key: str, data: bytes) -> bool:
        if not self._supports_conditional_put:
            self._probe_conditional_put()
        # A retried request is refused if its first attempt succeeded, so compare the content.
        return self._put_if_absent(key, data) or self.get(key) == data

    def stat(self, key: str) -> Entry | None:
        try:
            found = self._with_retries(lambda: self._client.stat_object(**self._object(key)), key)
        except NotFoundError:
            return None
        return _entry(key, found)

    def list(self, folder: str) -> Iterator[Entry]:
        # Page by page, so that a fault costs one page and not the whole listing.
        after = None
        while page := self._with_retries(partial(self._page, folder, after), folder):
            for found in page:
                if not found.is_dir:
                    yield _entry(str(found.object_name).removeprefix(self._prefix), found)
            if len(page) < _PAGE:
                return
            after = page[-1].object_name

    def folders(self, folder: str) -> Iterator[str]:
        prefix = self._prefix + folder
        children = self._with_retries(
            lambda: tuple(self._client.list_objects(bucket_name=self._bucket, prefix=prefix)),
            folder,
        )
        return (str(c.object_name).removeprefix(prefix).rstrip("/") for c in children if c.is_dir)

    def delete(self, key: str) -> None:
        self._with_retries(lambda: self._client.remove_object(**self._object(key)), key)

    def is_behind_link(self, key: str) -> bool:
        return False

    def local_path(self, key: str) -> Path | None:
        return None

    def _object(self, key: str) -> dict:
        return {"bucket_name": self._bucket, "object_name": self._prefix + key}

    def _page(self, folder: str, after: str | None) -> tuple[Object, ...]:
        objects = self._client.list_objects(
            bucket_name=self._bucket,
            prefix=self._prefix + folder,
            recursive=True,
            start_after=after,
        )
        return tuple(itertools.islice(objects, _PAGE))

    def _put_if_absent(self, key: str, data: bytes) -> bool:
        """The SDK has no conditional PUT, but a presigned one may carry the header."""

        def write() -> bool:
            url = self._client.presigned_put_object(**self._object(key))
            reply = self._http.request("PUT", url, body=data, headers={"If-None-Match": "*"})
            if reply.status not in (200, 412):
                raise ServerError(f"writing {key} gave HTTP status {reply.status}", reply.status)
            return reply.status == 200

        return self._with_retries(write, key)

    def _probe_conditional_put(self) -> None:
        key = SCRATCH + temporary_name()
        self.put(key, b"first")
        overwrote = self._put_if_absent(key, b"second")
        self.delete(key)
        if overwrote:
            raise UnavailableError(
                f"{self._service} ignores If-None-Match, so one run could overwrite another's "
                "snapshot; use a service with conditional writes, such as Amazon S3 or SeaweedFS"
            )
        self._supports_conditional_put = True

    def _with_retries(self, action: Callable[[], T], key: str) -> T:
        def attempt() -> T:
            try:
                return action()
            except S3Error as error:
                # The SDK's frame refers to its error. That cycle would keep callers' arrays alive.
                error.with_traceback(None)
                if error.code == "NoSuchKey":
                    raise NotFoundError(f"{self.location} holds no {key}") from None
                if error.code == "NoSuchBucket":
                    absent = "the bucket does not exist (`veduta init` makes a store's)"
                    raise UnavailableError(f"{self._service}: {absent}") from None
                raise self._fault(error.response.status, f"{error.code}: {error.message}") from None
            except ServerError as error:
                raise self._fault(error.status_code, str(error)) from None
            except (urllib3.exceptions.HTTPError, InvalidResponseError, OSError) as error:
                raise TransientError(str(error.__cause__ or error)) from None
            except ValueError as error:
                raise UsageError(f"{self.location}: {error}") from None

        return with_retries(attempt, self._service, self._patience_s)

    def _fault(self, status: int, message: str) -> Exception:
        if status >= 500 or status in _TRANSIENT_STATUSES:
            return TransientError(message)
        return UnavailableError(f"{self._service}: {message}")


def _client(access: S3Access, http: urllib3.PoolManager) -> Minio:
    endpoint = urlsplit(access.endpoint_url)
    if endpoint.scheme not in ("http", "https"):
        raise UsageError(
            f"the S3 endpoint {access.endpoint_url} must start with http:// or https://"
        )
    if access.access_key_id and not access.secret_access_key:
        raise UsageError("an S3 access key id is set without its secret access key")
    secret, token = access.secret_access_key, access.session_token
    return Minio(
        endpoint=endpoint.netloc,
        secure=endpoint.scheme == "https",
        access_key=access.access_key_id,
        secret_key=secret.get_secret_value() if secret else None,
        session_token=token.get_secret_value() if token else None,
        region=access.region,
        http_client=http,
    )


def _entry(key: str, found: Object) -> Entry:
    modified = found.last_modified.timestamp() if found.last_modified else 0
    return Entry(key, found.size or 0, modified, f"{found.size}-{found.etag}")
