"""What a run starts from: the collection's annotations, and its newest intact snapshot."""

from dataclasses import dataclass, field
from pathlib import Path

from veduta.scheduling.schedules import Schedules
from veduta.sources.moves import current_sources, follow_case_changes, relocate
from veduta.workspace import Workspace
from veduta_schemas.annotations import Annotations
from veduta_schemas.snapshots import Manifest
from veduta_schemas.sources import ScannedArchive, Source, SourceFile
from veduta_schemas.work import Location
from veduta_workers.storage import Store, manifests
from veduta_workers.storage.annotations import AnnotationStore
from veduta_workers.storage.snapshots import Snapshot


@dataclass
class State:
    """Each part comes from the newest snapshot in which it is intact."""

    annotations: Annotations
    number: int = 0
    """The highest snapshot number taken."""
    manifest: Manifest | None = None
    whole: Snapshot | None = None
    """The newest snapshot in which every segment is intact."""
    resumed: Snapshot | None = None
    """After a restore, the snapshot that it replaced."""
    sources: dict[str, Source] = field(default_factory=dict)
    published: dict[str, SourceFile] = field(default_factory=dict)
    """The catalog as readers see it."""
    files: dict[str, SourceFile] = field(default_factory=dict)
    """The catalog with sources' moves applied, and with the files that a restore set aside."""
    archives: dict[str, ScannedArchive] = field(default_factory=dict)
    ledger: dict[str, Location] = field(default_factory=dict)
    replicas: dict[str, Location] = field(default_factory=dict)
    damage: list[str] = field(default_factory=list)
    """What could not be read, and what stands in for it."""

    @property
    def is_intact(self) -> bool:
        """Whether the snapshot that readers open is whole."""
        return self.whole is not None and self.whole.manifest.number == self.number


def read_state(store: Store, collection: str, cache: Path, verify: bool, resume: bool) -> State:
    """With `resume`, a restored collection gets back the files that were added after it."""
    series = manifests.series(store, collection)
    state = State(AnnotationStore(store, collection).read(), series.newest_number())
    catalog: Snapshot | None = None
    is_removed = False
    for manifest in series.readable():
        if manifest.removed:
            is_removed = manifest.number == state.number
            break
        snapshot = Snapshot(store, manifest, cache)
        damaged = [
            s for s in manifest.every_segment() if not snapshot.segments.is_intact(s, verify)
        ]
        state.manifest = state.manifest or manifest
        if catalog is None and manifest.catalog not in damaged:
            catalog = snapshot
        _add_ledgers(state, snapshot)
        if not damaged:
            state.whole = snapshot
            snapshot.segments.evict_all_but(manifest.every_segment())
            break
    remembered = current_sources(state.annotations, state.manifest)
    state.sources, _ = follow_case_changes(remembered.values(), {})
    if catalog:
        listed = catalog.catalog()
        state.published = {file.path: file for file in listed.files}
        state.archives = {archive.path: archive for archive in listed.archives}
        state.files = _relocated(state, catalog, state.published)
    if resume and state.manifest and state.manifest.resumes:
        _resume(state, store, cache)
    state.damage = [] if is_removed else _describe_damage(state, catalog)
    return state


def repair_mirrors(workspace: Workspace, collection: str, state: State, verify: bool) -> list[str]:
    """Rewrite each damaged object that has an intact second copy, and describe the repairs."""
    store = workspace.run_store
    rewritten = AnnotationStore(store, collection).repair()
    rewritten += Schedules(workspace).repair(collection)
    rewritten += manifests.series(store, collection).repair(state.number)
    if state.whole:
        for segment in state.whole.manifest.every_segment():
            rewritten += state.whole.segments.repair(segment, verify)
    return [f"{key} was damaged or missing, and was restored from its copy" for key in rewritten]


def _resume(state: State, store: Store, cache: Path) -> None:
    assert state.manifest
    series = manifests.series(store, state.manifest.collection)
    for manifest in series.readable(
        r for r in series.revisions() if r[0] == state.manifest.resumes
    ):
        snapshot = Snapshot(store, manifest, cache)
        if snapshot.segments.is_intact(manifest.catalog):
            state.resumed = snapshot
            later = _relocated(state, snapshot, {file.path: file for file in snapshot.files()})
            ids = {file.id for file in later.values()}
            state.files = {path: f for path, f in state.files.items() if f.id not in ids} | later
            _add_ledgers(state, snapshot)


def _relocated(
    state: State, snapshot: Snapshot, files: dict[str, SourceFile]
) -> dict[str, SourceFile]:
    sources, files = relocate(snapshot.manifest.sources, files, state.annotations.moves)
    return follow_case_changes(sources, files)[1]


def _add_ledgers(state: State, snapshot: Snapshot) -> None:
    manifest = snapshot.manifest
    if snapshot.segments.is_intact(manifest.ledger):
        state.ledger = snapshot.ledger.to_dict() | state.ledger
    if manifest.replicas and snapshot.segments.is_intact(manifest.replicas):
        state.replicas = snapshot.replicas() | state.replicas


def _describe_damage(state: State, catalog: Snapshot | None) -> list[str]:
    if state.is_intact or not state.number:
        return []
    damaged = f"snapshot {state.number} was damaged"
    if catalog and catalog.manifest.number == state.number:
        return [f"the index of {damaged}, and was built again from the stored results"]
    start = f"snapshot {catalog.manifest.number}" if catalog else "nothing"
    return [
        f"the file list of {damaged} and had no intact copy, so this run started from {start}. "
        "Inbox files added since then are lost. If release 0.1.0 wrote that snapshot, so are later "
        "sources, site names and exclusions: check `veduta status` and `veduta sites`"
    ]
