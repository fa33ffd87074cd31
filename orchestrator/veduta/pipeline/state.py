"""What a run starts from: the latest state of a collection that is not damaged."""

import logging
from dataclasses import dataclass, field
from pathlib import Path

from veduta_schemas.snapshots import Manifest
from veduta_schemas.sources import SourceFile
from veduta_schemas.work import Location
from veduta_workers.storage import Store, manifests
from veduta_workers.storage.snapshots import Snapshot

log = logging.getLogger(__name__)


@dataclass
class State:
    """Each part comes from the newest snapshot in which it is sound."""

    number: int = 0
    """The highest snapshot number taken."""
    manifest: Manifest | None = None
    whole: Snapshot | None = None
    files: dict[str, SourceFile] = field(default_factory=dict)
    ledger: dict[str, Location] = field(default_factory=dict)

    @property
    def is_intact(self) -> bool:
        """Whether the snapshot that readers open is whole."""
        return self.whole is not None and self.whole.manifest.number == self.number


def read_state(store: Store, collection: str, cache: Path, verify: bool) -> State:
    entries = manifests.manifest_entries(store, collection)
    state = State(manifests.number_of(entries[0]) if entries else 0)
    has_files = False
    for manifest in manifests.readable_manifests(store, entries):
        if manifest.removed:
            break
        snapshot = Snapshot(store, manifest, cache)
        damaged = [s for s in manifest.every_segment() if not snapshot.segments.is_sound(s, verify)]
        state.manifest = state.manifest or manifest
        if not has_files and manifest.catalog not in damaged:
            has_files, state.files = True, {file.path: file for file in snapshot.files()}
        if manifest.ledger not in damaged:
            state.ledger = snapshot.ledger.to_dict() | state.ledger
        if not damaged:
            state.whole = snapshot
            snapshot.segments.forget_all_but(manifest.every_segment())
            break
    if state.manifest and not state.is_intact:
        log.warning(
            "snapshot %d of %s is damaged, and is being made again", state.number, collection
        )
    return state
