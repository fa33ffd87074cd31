"""The proxy and the certificate authorities that this machine's settings call for."""

import ssl
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import certifi


def proxy_for(url: str) -> str | None:
    """Return the proxy that `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`, or the system, name."""
    parts = urlsplit(url)
    proxy = getproxies().get(parts.scheme)
    if not proxy or proxy_bypass(parts.netloc):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def check_proxy_logins() -> None:
    """Raise `ValueError` where a parser would take part of a password for a port, and quote it."""
    for proxy in getproxies().values():
        if set(proxy.split("://", 1)[-1].rpartition("@")[0]) & set("/?#"):
            raise ValueError(f"the password of {without_password(proxy)} must be percent-encoded")


def without_password(url: str) -> str:
    """Return a proxy's or an endpoint's URL as a message may show it."""
    scheme, separator, rest = url.partition("://")
    return scheme + separator + rest.rpartition("@")[2] if separator else url.rpartition("@")[2]


def extra_ca_file() -> str | None:
    """Return certifi's authorities where OpenSSL has none, as in python.org's builds for macOS."""
    paths = ssl.get_default_verify_paths()
    return None if paths.cafile or paths.capath else certifi.where()
