"""Access control: the allowed host names, the token and the session cookie."""

import hashlib
import hmac
import ipaddress
import secrets
import socket
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection
from starlette.responses import Response

from veduta_schemas.errors import UsageError
from veduta_schemas.web import WebSettings

_MIN_TOKEN_LENGTH = 16
_SESSION_S = 30 * 24 * 3600


class Access:
    """Every client needs the token. On loopback, one is generated if none is configured."""

    def __init__(self, settings: WebSettings, host: str) -> None:
        """`host` is the address that the server listens on."""
        self._allowed = {name.strip().lower() for name in settings.allowed_hosts.split(",")} - {""}
        self._is_public = not _is_loopback(host)
        self._own_names = {host.lower(), socket.gethostname().lower()} if self._is_public else set()
        public = [name for name in (host, *sorted(self._allowed)) if not _is_loopback(name)]
        if public and not settings.token:
            raise UsageError(
                f"other machines can reach {public[0] or 'every address'}, so set VEDUTA_TOKEN, "
                "for instance to the output of `openssl rand -hex 16`"
            )
        self.token = settings.token.get_secret_value() if settings.token else _new_token()
        self._edit_token = settings.edit_token and settings.edit_token.get_secret_value()
        for name, token in (("VEDUTA_TOKEN", self.token), ("VEDUTA_EDIT_TOKEN", self._edit_token)):
            if token and len(token) < _MIN_TOKEN_LENGTH:
                raise UsageError(f"{name} must have at least {_MIN_TOKEN_LENGTH} characters")
        self._cookie = hmac.new(self.token.encode(), b"session", hashlib.sha256).hexdigest()
        self._single_use: str | None = None

    def single_use_token(self) -> str:
        """Return a token that signs one browser in, and so is worthless in its history."""
        self._single_use = _new_token()
        return self._single_use

    def redeem(self, given: str) -> bool:
        """Check a token that a browser offers in exchange for a cookie."""
        if self._single_use and _equal(given, self._single_use):
            self._single_use = None
            return True
        return _equal(given, self.token)

    def is_authenticated(self, request: HTTPConnection) -> bool:
        if (given := _bearer_token(request)) is not None:
            return _equal(given, self.token) or self.may_edit(request)
        return _equal(request.cookies.get(_cookie_name(request), ""), self._cookie)

    def may_edit(self, request: HTTPConnection) -> bool:
        return bool(self._edit_token) and _equal(
            _bearer_token(request) or "", str(self._edit_token)
        )

    def start_session(self, request: HTTPConnection, reply: Response) -> None:
        secure = request.headers.get("origin", request.url.scheme).startswith("https")
        name = _cookie_name(request)
        reply.set_cookie(
            name, self._cookie, _SESSION_S, secure=secure, httponly=True, samesite="strict"
        )

    def end_session(self, request: HTTPConnection, reply: Response) -> None:
        reply.delete_cookie(_cookie_name(request))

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


def _bearer_token(request: HTTPConnection) -> str | None:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    return given.strip() if scheme.lower() == "bearer" else None


def _new_token() -> str:
    return secrets.token_hex(24)


def _cookie_name(request: HTTPConnection) -> str:
    """Browsers share cookies between ports, so two services on one host need different names."""
    port = request.headers.get("host", "").rpartition(":")[2]
    return f"veduta_session_{port}" if port.isdecimal() else "veduta_session"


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
