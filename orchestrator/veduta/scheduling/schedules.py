"""The schedules kept in a store."""

import builtins
import logging
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tzlocal import get_localzone_name

from veduta.arguments import checks_arguments
from veduta.scheduling import times
from veduta.sources.listing import in_present_case, normal_location
from veduta.sources.moves import moved_path
from veduta.sources.request import PathLike
from veduta.workspace import Workspace
from veduta_schemas.errors import DamagedError, NotFoundError, UsageError
from veduta_schemas.record import FORMAT, NAME_PATTERN, shown
from veduta_schemas.schedules import Schedule, ScheduleStatus, Tick
from veduta_schemas.snapshots import Manifest
from veduta_schemas.sources import Kind
from veduta_workers.io.folders import is_s3
from veduta_workers.storage import documents, manifests
from veduta_workers.storage.keys import SCHEDULES, TICKS, checked_name, mirror_key
from veduta_workers.storage.snapshots import require_kind

log = logging.getLogger(__name__)
_KEY_PATTERN = rf"{SCHEDULES}({NAME_PATTERN.strip('^$')})\.(json|copy)"


@checks_arguments
class Schedules:
    """Adds, lists and removes the schedules that `veduta scheduler` and `veduta serve` run."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._store = workspace.store

    def add(
        self,
        name: str,
        *sources: PathLike,
        collection: str | None = None,
        kind: Kind | None = None,
        cron: str | None = None,
        every: timedelta | None = None,
        timezone: str | None = None,
        shared: bool | None = None,
        keep_missing: bool | None = None,
        method: str | None = None,
        materials: bool | None = None,
    ) -> ScheduleStatus:
        """Add a schedule. `kind` defaults to the collection's, and for a new one to meshes."""
        collection = checked_name(collection or kind or "meshes")
        existing = manifests.latest_manifest(self._store, collection)
        if existing is None and not sources:
            raise UsageError(f"there is no collection named {collection} yet, so name its sources")
        recipe = {"method": method, "materials": materials}
        schedule = Schedule(
            name=checked_name(name),
            collection=collection,
            kind=kind
            or (existing.kind if existing else "photos" if collection == "photos" else "meshes"),
            sources=[normal_location(source) for source in sources],
            shared=shared,
            keep_missing=keep_missing,
            recipe={key: value for key, value in recipe.items() if value is not None},
            cron=cron,
            every_s=None if every is None else every.total_seconds(),
            timezone=timezone or get_localzone_name() or "UTC",
            created=datetime.now(UTC),
        )
        times.check_timing(schedule)
        self._check_against_collection(schedule, existing)
        self._workspace.create_store()
        if not self.store(schedule):
            raise UsageError(f"there is a schedule named {name} already; remove it first")
        for source in schedule.sources:
            if not is_s3(source) and not Path(source).exists():
                log.warning("warning: %s is not here; the scheduler must see it", shown(source))
        return self._describe(schedule)

    def list(self) -> builtins.list[ScheduleStatus]:
        return [self._describe(schedule) for schedule in self.stored()]

    def remove(self, name: str) -> None:
        self._workspace.require_store()
        if not (self.find(name) or self._is_damaged(name)):
            raise NotFoundError(f"there is no schedule named {name}")
        documents.delete_mirrored(self._store, _key(SCHEDULES, name))
        if self.last_tick(name):
            self._store.delete(_key(TICKS, name))

    def stored(self) -> builtins.list[Schedule]:
        self._workspace.require_store()
        listed = (re.fullmatch(_KEY_PATTERN, entry.key) for entry in self._store.list(SCHEDULES))
        return [*filter(None, map(self.find, sorted({key[1] for key in listed if key})))]

    def find(self, name: str) -> Schedule | None:
        key = _key(SCHEDULES, name)
        try:
            return documents.read_mirrored(self._store, key, Schedule)
        except (NotFoundError, DamagedError):
            if self._is_damaged(name):
                log.error("%s is damaged, so it does not run; remove it and add it again", key)
            return None

    def store(self, schedule: Schedule) -> bool:
        """Store a schedule, and return False if another has its name."""
        key = _key(SCHEDULES, schedule.name)
        if (held := self.find(schedule.name)) is not None:
            return held == schedule
        return documents.create_mirrored(self._store, key, schedule)

    def move_sources(self, old: str, new: str) -> bool:
        """Point the schedules' sources at or below `old` to `new`, and return whether any were."""
        moved = False
        for schedule in self.stored():
            present = list(map(in_present_case, schedule.sources))
            sources = [moved_path(source, [(old, new)]) for source in present]
            if sources != present:
                changed = schedule.model_copy(update={"sources": sources, "format": FORMAT})
                documents.write_mirrored(self._store, _key(SCHEDULES, schedule.name), changed)
                moved = True
        return moved

    def repair(self, collection: str) -> builtins.list[str]:
        """Rewrite damaged copies of a collection's schedules, and return their keys."""
        keys = [_key(SCHEDULES, s.name) for s in self.stored() if s.collection == collection]
        return [k for key in keys for k in documents.repair_mirrored(self._store, key, Schedule)]

    def last_tick(self, name: str) -> Tick | None:
        try:
            return documents.read(self._store, _key(TICKS, name), Tick)
        except (NotFoundError, DamagedError):  # The schedule then falls due at once.
            return None

    def record_tick(self, name: str, tick: Tick) -> None:
        self._workspace.run_store.put(_key(TICKS, name), documents.encode(tick))

    def skip_tick(self, name: str, run: str) -> None:
        """Count the due tick as served, since its run was cancelled or cannot start."""
        last = self.last_tick(name)
        fields = {"due": datetime.now(UTC), "run": run, "tries": 1, "served": True}
        self.record_tick(name, Tick.model_validate(dict(last or {}) | fields))

    def _is_damaged(self, name: str) -> bool:
        """Tell an unreadable schedule from a user's own JSON file in a shared folder."""
        key = _key(SCHEDULES, name)
        if self._store.stat(mirror_key(key)):
            return True
        return bool(self._store.stat(key)) and b'"every_s":' in self._store.get(key)

    def _check_against_collection(self, schedule: Schedule, existing: Manifest | None) -> None:
        if schedule.recipe and schedule.kind == "photos":
            raise UsageError("a method and materials are settings of mesh collections")
        if existing:
            require_kind(existing, schedule.kind)
            if any(existing.recipe.get(key) != value for key, value in schedule.recipe.items()):
                raise UsageError(
                    f"the collection {schedule.collection} has another recipe; change it with "
                    "`veduta index --reindex`, and the schedule follows"
                )

    def _describe(self, schedule: Schedule) -> ScheduleStatus:
        last = self.last_tick(schedule.name)
        return ScheduleStatus(
            **schedule.model_dump(
                include={"name", "collection", "kind", "cron", "every_s", "timezone"}
            ),
            sources=[shown(source) for source in schedule.sources],
            next_due=times.next_due(schedule, last),
            last_run=last.run if last else None,
        )


def _key(folder: str, name: str) -> str:
    return f"{folder}{checked_name(name)}.json"
