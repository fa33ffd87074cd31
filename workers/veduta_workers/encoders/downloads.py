"""Downloads into Hugging Face's cache that resume, and errors that name their true cause.

The hub's own `hf_hub_download` discards an interrupted file, so a slow link might never finish.
"""

import contextlib
import errno
import logging
import math
import os
import time
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from veduta_schemas.errors import UnavailableError
from veduta_schemas.settings import Settings
from veduta_workers.network import check_proxy_logins, proxy_for, without_password

log = logging.getLogger(__name__)
_RETRIES = 3
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)
_STALL_S = 60


def download(
    repository: str, revision: str, name: str, is_right: Callable[[Path], bool], advice: str
) -> Path:
    """Return a file of the hub's cache, downloading it if need be. `revision` is a commit's hash.

    `advice` says how to do without the network.
    """
    from huggingface_hub import constants, hf_hub_url  # Slow to import, and seldom needed.

    folder = Path(constants.HF_HUB_CACHE) / f"models--{repository.replace('/', '--')}"
    if (path := folder / "snapshots" / revision / name).is_file():
        return path
    url = hf_hub_url(repository, name, revision=revision)
    partial = folder / f"{revision}-{name}.partial"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "veduta.lock"):
            if not path.is_file():
                log.warning("Downloading %s of %s", name, repository)
                check_proxy_logins()
                _complete(url, partial)
                if not is_right(partial):
                    partial.unlink()
                    raise ValueError("what arrived has the wrong checksum, and was discarded")
                partial.replace(path)
    except Exception as error:  # The client raises its own, its HTTP library's and the OS's.
        cause = _explain(error, url, folder, advice)
        raise UnavailableError(f"could not download {name} of {repository}: {cause}") from error
    return path


def seconds_since_download() -> float:
    """Return how long ago a process that shares this cache last received part of a model."""
    try:
        return max(0, time.time() - _activity_file().stat().st_mtime)
    except OSError:
        return math.inf


def _activity_file() -> Path:
    return Settings().cache / "downloading"


def _complete(url: str, partial: Path) -> None:
    """Go on after a broken connection for as long as each try gets further."""
    partial.touch()
    furthest, retries = partial.stat().st_size, 0
    while True:
        try:
            return _append_rest(url, partial)
        except Exception as error:
            if (size := partial.stat().st_size) > furthest:
                furthest, retries = size, 0
            elif _status_of(error) in _TRANSIENT_STATUSES and retries < _RETRIES:
                time.sleep(2**retries)
                retries += 1
            elif _status_of(error) == 416 and size:  # It is whole already, or too long.
                partial.write_bytes(b"")
            else:
                raise


def _append_rest(url: str, partial: Path) -> None:
    from huggingface_hub import constants, get_session
    from huggingface_hub.utils import build_hf_headers, tqdm

    # The models are public, so a saved login stays here. A private mirror may need HF_TOKEN.
    token = None if os.environ.get("HF_TOKEN") else False
    headers = build_hf_headers(token=token) | {"Accept-Encoding": "identity"}
    if start := partial.stat().st_size:
        headers["Range"] = f"bytes={start}-"
    timeout_s = max(_STALL_S, constants.HF_HUB_DOWNLOAD_TIMEOUT)
    timeouts = (constants.HF_HUB_ETAG_TIMEOUT, timeout_s, timeout_s, timeout_s)
    activity, noted_at = _activity_file(), -math.inf
    with get_session().stream("GET", url, headers=headers, timeout=timeouts) as reply:
        reply.raise_for_status()
        start = start if reply.status_code == 206 else 0
        total = start + int(reply.headers.get("Content-Length", 0))
        bar = tqdm(initial=start, total=total or None, unit="B", unit_scale=True, disable=None)
        with bar, partial.open("ab" if start else "wb") as file:
            for chunk in reply.iter_bytes():
                bar.update(file.write(chunk))
                if time.monotonic() > noted_at + 0.25:
                    noted_at = time.monotonic()
                    with contextlib.suppress(OSError):
                        activity.parent.mkdir(parents=True, exist_ok=True)
                        activity.touch()


def _status_of(error: Exception) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)


def _explain(error: Exception, url: str, folder: Path, advice: str) -> str:
    from huggingface_hub.errors import OfflineModeIsEnabled

    if isinstance(error, OfflineModeIsEnabled):
        return f"HF_HUB_OFFLINE is set. {advice}"
    if isinstance(error, OSError) and error.errno:  # The HTTP library wraps the network's own.
        remedy = "make room there" if error.errno == errno.ENOSPC else "correct that"
        return f"{folder} cannot be written ({error.strerror}); {remedy}, or set HF_HOME elsewhere"
    server = without_password("/".join(url.split("/")[:3]))
    if proxy := proxy_for(url):
        server += f", through the proxy {without_password(proxy)},"
    if status := _status_of(error):
        return f"{server} answered with HTTP status {status}. {advice}"
    cause = str(error).rstrip(".") or type(error).__name__
    if "CERTIFICATE_VERIFY_FAILED" in cause:
        remedy = "for a private authority, name its file in SSL_CERT_FILE"
        return f"{server} has a certificate that is not trusted ({cause}); {remedy}"
    return f"{server} failed: {cause}. {advice}"
