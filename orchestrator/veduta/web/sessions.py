"""Browser sessions: a random cookie, which is valid while the cache holds an empty file for it.

The file's name is an HMAC of the cookie under the token that was exchanged for it. So a session has
that token's role, outlasts a restart, and ends with the token, with the file or after 30 days.
"""

import contextlib
import hashlib
import hmac
import secrets
import time
from collections.abc import Iterable
from pathlib import Path

from starlette.requests import HTTPConnection
from starlette.responses import Response

from veduta_schemas.errors import UnavailableError

_LIFETIME_S = 30 * 24 * 3600


class Sessions:
    def __init__(self, cache: Path, service_name: str, tokens: Iterable[str]) -> None:
        """`service_name` tells this service from others that a proxy offers under one host name."""
        self._folder = cache / "sessions"
        self._service_name = service_name
        self._tokens = list(tokens)

    def token_of(self, request: HTTPConnection) -> str | None:
        """Return the token for which the request's cookie was given, if that is still valid."""
        if self.sign_out_cookie(request) in request.cookies:
            self._revoke(request)
            return None
        return next((t for t, file in self._files(request).items() if _is_current(file)), None)

    def start(self, request: HTTPConnection, reply: Response, token: str) -> None:
        self._revoke(request)
        cookie = secrets.token_urlsafe(32)
        try:
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            for file in self._folder.glob("*.session"):
                if not _is_current(file):
                    file.unlink(missing_ok=True)
            self._file(token, cookie).touch()
        except OSError as error:
            raise UnavailableError(f"the cache cannot hold a session: {error.strerror}") from error
        secure = request.headers.get("origin", request.url.scheme).startswith("https")
        name = self._cookie_name(request)
        reply.set_cookie(name, cookie, _LIFETIME_S, secure=secure, httponly=True, samesite="strict")
        if (marker := self.sign_out_cookie(request)) in request.cookies:
            reply.delete_cookie(marker)

    def end(self, request: HTTPConnection, reply: Response) -> None:
        self._revoke(request)
        reply.delete_cookie(self._cookie_name(request))

    def sign_out_cookie(self, request: HTTPConnection) -> str:
        """A page cannot delete the session's cookie, so it sets this one to sign out offline."""
        return f"{self._cookie_name(request)}_out"

    def _revoke(self, request: HTTPConnection) -> None:
        for file in self._files(request).values():
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                file.unlink()

    def _files(self, request: HTTPConnection) -> dict[str, Path]:
        cookie = request.cookies.get(self._cookie_name(request))
        return {token: self._file(token, cookie) for token in self._tokens} if cookie else {}

    def _file(self, token: str, cookie: str) -> Path:
        name = hmac.new(token.encode(), cookie.encode(errors="replace"), hashlib.sha256)
        return self._folder / f"{name.hexdigest()}.session"

    def _cookie_name(self, request: HTTPConnection) -> str:
        """Browsers share cookies between ports and paths, so each service needs its own name."""
        service = f"{request.headers.get('host')} {self._service_name}".encode(errors="replace")
        return f"veduta_session_{hashlib.sha256(service).hexdigest()[:8]}"


def _is_current(file: Path) -> bool:
    try:
        return time.time() - file.stat().st_mtime < _LIFETIME_S
    except OSError:
        return False
