"""Access control: the allowed host names and origins, and the two tokens with their roles."""

import hmac
import ipaddress
import secrets
import socket
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection
from starlette.responses import Response

from veduta.web.sessions import Sessions
from veduta_schemas.errors import UsageError
from veduta_schemas.settings import Settings
from veduta_schemas.web import Session, WebSettings

_MIN_TOKEN_LENGTH = 16


class Access:
    """Every client needs a token: one lets it look, and the other also lets it make changes.

    A token that is not configured is generated. Nobody can use it unless it is handed out.
    """

    def __init__(self, settings: WebSettings, host: str, store: Settings | None = None) -> None:
        """`host` is the address that the server listens on, and `store` says what it serves."""
        self._allowed = {name.strip().lower() for name in settings.allowed_hosts.split(",")} - {""}
        self._is_public = not _is_loopback(host)
        self._own_names = {host.lower(), socket.gethostname().lower()} if self._is_public else set()
        public = [name for name in (host, *sorted(self._allowed)) if not _is_loopback(name)]
        if public and not settings.token:
            raise UsageError(
                f"other machines can reach {public[0] or 'every address'}, so set VEDUTA_TOKEN, "
                "for instance to the output of `openssl rand -hex 16`"
            )
        self.is_local = not public
        """Whether only this machine can reach the service."""
        self.token, self.edit_token = (
            given.get_secret_value() if given else _new_token()
            for given in (settings.token, settings.edit_token)
        )
        for name, token in (("VEDUTA_TOKEN", self.token), ("VEDUTA_EDIT_TOKEN", self.edit_token)):
            if len(token) < _MIN_TOKEN_LENGTH:
                raise UsageError(f"{name} must have at least {_MIN_TOKEN_LENGTH} characters")
        if self.token == self.edit_token:
            raise UsageError("VEDUTA_EDIT_TOKEN must differ from VEDUTA_TOKEN")
        store = store or Settings()
        name = f"{store.store} {self.token if settings.token else ''}"
        self.sessions = Sessions(store.cache, name, (self.edit_token, self.token))
        self._single_use: str | None = None

    def single_use_token(self) -> str:
        """Return a token that signs one browser in to edit, and so is worthless in its history."""
        self._single_use = _new_token()
        return self._single_use

    def sign_in(self, request: HTTPConnection, reply: Response, given: str) -> Session:
        """Exchange a token for a cookie. A wrong token changes nothing."""
        if self._single_use and _equal(given, self._single_use):
            self._single_use, given = None, self.edit_token
        if token := self._known(given):
            self.sessions.start(request, reply, token)
        return self._describe(request, token)

    def session(self, request: HTTPConnection) -> Session:
        """Say what the request's bearer token, or else its cookie, allows."""
        given = _bearer_token(request)
        token = self.sessions.token_of(request) if given is None else self._known(given)
        return self._describe(request, token)

    def _known(self, given: str) -> str | None:
        return next((one for one in (self.edit_token, self.token) if _equal(given, one)), None)

    def _describe(self, request: HTTPConnection, token: str | None) -> Session:
        return Session(
            signed_in=token is not None,
            may_edit=token == self.edit_token,
            sign_out_cookie=self.sessions.sign_out_cookie(request),
        )

    def allows_host(self, host: str) -> bool:
        """Check a Host header. DNS rebinding reaches a private service under a foreign name."""
        name = _host_name(f"//{host}")
        if _is_loopback(name) or name in self._allowed | self._own_names:
            return True
        return self._is_public and _ip_address(name) is not None

    def allows_origin(self, origin: str, host: str) -> bool:
        """Allow the service's own origin, and any port of a name that the user allowed."""
        own = (f"http://{host}", f"https://{host}")
        return origin in own or _host_name(origin) in self._allowed


def is_same_origin(request: HTTPConnection) -> bool:
    """Say that no page of another origin sent this, not even one on another port of this host."""
    if site := request.headers.get("sec-fetch-site"):
        return site == "same-origin"
    origin, host = request.headers.get("origin"), request.headers.get("host")
    return origin in (None, f"http://{host}", f"https://{host}")


def _bearer_token(request: HTTPConnection) -> str | None:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    return given.strip() if scheme.lower() == "bearer" else None


def _new_token() -> str:
    return secrets.token_hex(24)


def _equal(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())


def _host_name(url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError:
        return ""
    return "" if "@" in parts.netloc or parts.path else parts.hostname or ""


def _ip_address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    address = _ip_address(name)
    return address.is_loopback if address else name == "localhost"
