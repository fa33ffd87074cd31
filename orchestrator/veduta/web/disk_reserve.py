"""Keeps uploads from filling a disk, on which runs and other programs must still write."""

import contextlib
import shutil
import threading
from collections.abc import Iterator
from pathlib import Path

from starlette.exceptions import HTTPException


class DiskReserve:
    """Any thread may use it."""

    def __init__(self, min_free_bytes: int) -> None:
        self._min_free_bytes = min_free_bytes
        self._claimed_bytes = 0
        self._lock = threading.Lock()

    def check(self, folder: Path, size: int) -> None:
        """Refuse to write `size` more bytes if less than the reserve would stay free."""
        if shutil.disk_usage(folder).free - self._claimed_bytes - size < self._min_free_bytes:
            raise HTTPException(
                413,
                f"the upload would leave less than {self._min_free_bytes:,} bytes free on the "
                "service's disk; make room there, or lower VEDUTA_MIN_FREE_BYTES",
            )

    @contextlib.contextmanager
    def claimed(self, folder: Path, size: int) -> Iterator[None]:
        """Hold room while it is written, so that parallel uploads cannot count on the same."""
        with self._lock:
            self.check(folder, size)
            self._claimed_bytes += size
        try:
            yield
        finally:
            with self._lock:
                self._claimed_bytes -= size
