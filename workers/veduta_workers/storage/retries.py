"""Retrying calls to the store, the broker or the disk, with exponential backoff."""

import contextlib
import logging
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import TypeVar

from veduta_schemas.errors import UnavailableError

log = logging.getLogger(__name__)
T = TypeVar("T")
_no_retries = ContextVar("without_retries", default=False)


class TransientError(Exception):
    """A fault after which the call is worth retrying."""


def with_retries(action: Callable[[], T], service: str, patience_s: float) -> T:
    """Call `action` until it raises no `TransientError`, backing off, for up to `patience_s`."""
    deadline, pause_s = time.monotonic() + patience_s, 0.1
    while True:
        try:
            return action()
        except TransientError as error:
            if time.monotonic() >= deadline or _no_retries.get():
                raise UnavailableError(f"{service} is unavailable: {error}") from error
            if pause_s == 0.8:
                log.warning("%s is unavailable (%s); trying for %d s", service, error, patience_s)
        time.sleep(pause_s)
        pause_s = min(2 * pause_s, 2)


@contextlib.contextmanager
def without_retries() -> Iterator[None]:
    """Try each call only once, as during clean-up after a failure."""
    token = _no_retries.set(True)
    try:
        yield
    finally:
        _no_retries.reset(token)
