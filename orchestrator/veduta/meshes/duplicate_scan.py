"""Finding all of a snapshot's duplicates in the background, for callers that page through them."""

import threading
import time
from concurrent.futures import Future

from veduta_schemas.duplicates import DuplicateGroup
from veduta_schemas.errors import BusyError
from veduta_schemas.runs import Progress
from veduta_workers.meshes.duplicates.grouping import all_duplicates
from veduta_workers.meshes.index.mesh_index import MeshIndex
from veduta_workers.storage import manifests
from veduta_workers.storage.snapshots import Snapshot

_CHECK_EVERY_S = 5


class DuplicateScan:
    """Get it with `snapshot.opened(DuplicateScan)`. It stops if a newer snapshot appears."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.progress = Progress(phase="Comparing")
        self._snapshot = snapshot
        self._checked = time.monotonic()
        self._scan: Future[list[DuplicateGroup]] | None = None
        self._lock = threading.Lock()

    def groups(self, wait_s: float) -> list[DuplicateGroup] | None:
        """Start the scan, and return its groups if it ends in time. A failed one starts again."""
        with self._lock:
            if (scan := self._scan) is None:
                self._scan = scan = Future()
                threading.Thread(target=self._run, args=(scan,), daemon=True).start()
        try:
            return scan.result(wait_s)
        except TimeoutError:
            return None
        except Exception:
            self._scan = None
            raise

    def _run(self, scan: Future[list[DuplicateGroup]]) -> None:
        try:
            scan.set_result(all_duplicates(self._snapshot.opened(MeshIndex), self._advance))
        except Exception as error:
            scan.set_exception(error)

    def _advance(self, progress: Progress) -> None:
        self.progress = progress
        if time.monotonic() > self._checked + _CHECK_EVERY_S:
            self._checked, manifest = time.monotonic(), self._snapshot.manifest
            series = manifests.series(self._snapshot.store, manifest.collection)
            if series.newest_number() != manifest.number:
                raise BusyError("the collection changed while it was compared; ask again")
