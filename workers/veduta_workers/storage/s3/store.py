"""A store under an S3 prefix. `s3://` sources are read through it too.

No request needs a right outside the prefix, except that `prepare` may make the bucket.
"""

import contextlib
import io
import itertools
import ssl
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO, TypeVar
from xml.etree.ElementTree import ParseError

import urllib3
from minio import Minio
from minio.datatypes import Object
from minio.error import MinioException

from veduta_schemas.errors import NotFoundError, UnavailableError, UsageError
from veduta_schemas.settings import S3Access
from veduta_workers.storage.base import DeniedError, Entry
from veduta_workers.storage.keys import SCRATCH, temporary_name
from veduta_workers.storage.retries import TransientError, with_retries
from veduta_workers.storage.s3.credentials import InstanceRole, find_credentials
from veduta_workers.storage.s3.profiles import find_service
from veduta_workers.storage.s3.transport import ReplyError, Transport

T = TypeVar("T")
_PAGE = 1000
_CONTENT_TYPE = "application/x-veduta"
"""Given the default type, SeaweedFS gzips each object, which triples its work."""
_DEFAULT_REGION = "us-east-1"
_EXPIRED_CODES = ("ExpiredToken", "TokenRefreshRequired")


class _NoBucketError(UnavailableError):
    pass


class S3Store:
    def __init__(self, url: str, access: S3Access, patience_s: float) -> None:
        self.location = url.rstrip("/")
        self._bucket, _, prefix = self.location.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix}/" if prefix else ""
        self._patience_s = patience_s
        service = find_service(access)
        self._endpoint_url = service.endpoint_url
        self._name = f"{self.location} at {service.endpoint_url}"
        self._supports_conditional_put = False
        self._http = Transport(service.ca_bundle)
        self._credentials = find_credentials(access, service)
        self._use_region(service.region)

    def prepare(self) -> None:
        def make() -> None:
            try:
                self._client.make_bucket(bucket_name=self._bucket)
            except ReplyError as error:
                if error.code != "BucketAlreadyOwnedByYou":
                    raise

        try:
            self._first_listed(SCRATCH)  # HeadBucket would need the right to list all of it.
        except _NoBucketError:
            self._with_retries(make, "")
        self._probe_conditional_put()

    def get(self, key: str, offset: int = 0, length: int | None = None) -> bytes:
        def read() -> bytes:
            try:
                response = self._client.get_object(
                    **self._object(key), offset=offset, length=length or 0
                )
            except ReplyError as error:
                if error.status == 416:  # The range starts past the end.
                    return b""
                raise
            try:
                return response.read()
            finally:
                response.release_conn()

        try:
            return b"" if length == 0 else self._with_retries(read, key)
        except DeniedError:
            # Amazon answers 403 for an absent key unless the caller may list the bucket.
            with contextlib.suppress(DeniedError):
                if self._stat_by_listing(key) is None:
                    raise self._not_found(key) from None
            raise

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
        except DeniedError:  # A reply to HEAD has no body to give the cause, but a listing's has.
            return self._stat_by_listing(key)
        return _entry(key, found)

    def list(self, folder: str) -> Iterator[Entry]:
        # Page by page, so that a fault costs one page and not the whole listing.
        after = None
        while page := self._with_retries(partial(self._page, folder, after, _PAGE), folder):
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
        with contextlib.suppress(NotFoundError):
            self._with_retries(lambda: self._client.remove_object(**self._object(key)), key)

    def is_behind_link(self, key: str) -> bool:
        return False

    def local_path(self, key: str) -> Path | None:
        return None

    def _use_region(self, region: str | None) -> None:
        """Without a region the SDK takes the endpoint's, or else asks for the bucket's."""
        scheme, _, server = self._endpoint_url.partition("://")
        try:
            self._client = Minio(
                endpoint=server,
                secure=scheme == "https",
                credentials=self._credentials,
                region=region,
                http_client=self._http,
            )
        except ValueError as error:
            raise UsageError(f"{self._name}: {error}") from None
        self._region = region

    def _object(self, key: str) -> dict:
        return {"bucket_name": self._bucket, "object_name": self._prefix + key}

    def _page(self, folder: str, after: str | None, size: int) -> tuple[Object, ...]:
        objects = self._client.list_objects(
            bucket_name=self._bucket,
            prefix=self._prefix + folder,
            recursive=True,
            start_after=after,
        )
        return tuple(itertools.islice(objects, size))

    def _first_listed(self, start: str) -> Object | None:
        return next(iter(self._with_retries(partial(self._page, start, None, 1), start)), None)

    def _stat_by_listing(self, key: str) -> Entry | None:
        """A key sorts before every longer one that starts with it."""
        found = self._first_listed(key)
        return _entry(key, found) if found and found.object_name == self._prefix + key else None

    def _put_if_absent(self, key: str, data: bytes) -> bool:
        """The SDK has no conditional PUT, but a presigned one may carry the header."""

        def write() -> bool:
            url = self._client.presigned_put_object(**self._object(key))
            try:
                self._http.request("PUT", url, body=data, headers={"If-None-Match": "*"})
            except ReplyError as error:
                if error.status == 501 or error.code == "NotImplemented":
                    raise self._no_conditional_put("does not implement") from None
                if error.status == 409:  # Another write of this key is under way.
                    raise TransientError(str(error)) from None
                if error.status != 412:
                    raise
                return False
            return True

        return self._with_retries(write, key)

    def _probe_conditional_put(self) -> None:
        key = SCRATCH + temporary_name()
        self.put(key, b"first")
        try:
            if self._put_if_absent(key, b"second"):
                raise self._no_conditional_put("ignores")
        finally:
            self.delete(key)
        self._supports_conditional_put = True

    def _no_conditional_put(self, verb: str) -> UnavailableError:
        return UnavailableError(
            f"{self._name} {verb} If-None-Match, so one run could overwrite another's snapshot. "
            "It can hold sources, but a store needs conditional writes, which Amazon S3 has"
        )

    def _not_found(self, key: str) -> NotFoundError:
        return NotFoundError(f"{self.location} holds no {key}")

    def _with_retries(self, action: Callable[[], T], key: str) -> T:
        def attempt() -> T:
            try:
                return self._in_right_region(action)
            except ReplyError as error:
                raise self._fault(error, key) from None
            except (urllib3.exceptions.HTTPError, MinioException, OSError) as error:
                if error.args and isinstance(cause := error.args[0], ssl.SSLCertVerificationError):
                    raise UnavailableError(
                        f"{self._name}: its certificate is not trusted ({cause.verify_message}); "
                        "for a private authority, name its file in AWS_CA_BUNDLE"
                    ) from None
                raise TransientError(str(error.__cause__ or error)) from None
            except ParseError:
                raise UnavailableError(f"{self._name} does not answer as S3 does") from None
            except ValueError as error:
                raise UsageError(f"{self.location}: {error}") from None

        return with_retries(attempt, self._name, self._patience_s)

    def _in_right_region(self, action: Callable[[], T]) -> T:
        """Follow a region redirect, and do without GetBucketLocation where it is refused."""
        tried = {self._region}
        while True:
            try:
                return action()
            except ReplyError as error:
                region = error.region if error.status in (301, 302, 307, 400) else None
                if error.query == "location=" and not error.is_transient:
                    region = error.region or _DEFAULT_REGION
                if region is None or region in tried or len(tried) > 2:
                    raise
            tried.add(region)
            self._use_region(region)

    def _fault(self, error: ReplyError, key: str) -> Exception:
        source, is_head = self._credentials, error.method == "HEAD"
        if error.code == "NoSuchKey" or (is_head and error.status == 404):
            return self._not_found(key)
        if error.code == "NoSuchBucket":
            absent = "the bucket does not exist (`veduta init` makes a store's)"
            return _NoBucketError(f"{self._name}: {absent}")
        if error.is_transient:
            return TransientError(str(error))
        if source and source.renewable and error.code in _EXPIRED_CODES:
            source.forget()
            return TransientError(f"{error} (using {source.name})")
        where = f"s3://{self._bucket}/{self._prefix}{key} at {self._endpoint_url}"
        if error.code == "InvalidObjectState":
            return DeniedError(where, "it is archived; restore it, or change its storage class")
        reason = f"{error} (using {source.name if source else 'no credentials'})"
        if isinstance(source, InstanceRole):
            source.ask_again_if_absent()
        # InvalidRequest is the answer for an object that is encrypted with a customer's key.
        if error.code.startswith(("AccessDenied", "KMS.", "InvalidRequest")) or (
            is_head and error.status in (400, 403)
        ):
            return DeniedError(where, reason)
        return UnavailableError(f"{where}: {reason}")


def _entry(key: str, found: Object) -> Entry:
    modified = found.last_modified.timestamp() if found.last_modified else 0
    return Entry(key, found.size or 0, modified, f"{found.size}-{found.etag}")
