"""The schedules kept in a store."""

import builtins
import logging
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TypeVar

from veduta.pipeline.request import PathLike
from veduta.scheduling import times
from veduta.workspace import Workspace
from veduta_schemas.errors import DamagedError, NotFoundError, UsageError
from veduta_schemas.record import Record, shown
from veduta_schemas.schedules import Schedule, ScheduleStatus, Tick
from veduta_schemas.snapshots import Manifest
from veduta_schemas.sources import Kind
from veduta_workers.io.files import is_s3
from veduta_workers.storage import documents, manifests

log = logging.getLogger(__name__)
R = TypeVar("R", bound=Record)
_SCHEDULES, _TICKS = "schedules/", "ticks/"


class Schedules:
    """`veduta scheduler` runs them."""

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
        from tzlocal import get_localzone_name

        from veduta.sources.listing import normal_location

        collection = manifests.checked_name(collection or kind or "meshes")
        existing = manifests.latest_manifest(self._store, collection)
        if existing is None and not sources:
            raise UsageError(f"there is no collection named {collection} yet, so name its sources")
        recipe = {"method": method, "materials": materials}
        schedule = Schedule(
            name=manifests.checked_name(name),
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
        self._check_fit(schedule, existing)
        if not self._store.create(_key(_SCHEDULES, name), documents.encode(schedule)):
            raise UsageError(f"there is a schedule named {name} already; remove it first")
        for source in schedule.sources:
            if not is_s3(source) and not Path(source).exists():
                log.warning("warning: %s is not here; the scheduler must see it", shown(source))
        return self._describe(schedule)

    def list(self) -> builtins.list[ScheduleStatus]:
        keys = sorted(entry.key for entry in self._store.list(_SCHEDULES))
        schedules = (self._read(key, Schedule) for key in keys)
        return [self._describe(schedule) for schedule in schedules if schedule]

    def remove(self, name: str) -> None:
        if self._store.stat(_key(_SCHEDULES, name)) is None:
            raise NotFoundError(f"there is no schedule named {name}")
        self._store.delete(_key(_SCHEDULES, name))
        self._store.delete(_key(_TICKS, name))

    def find(self, name: str) -> Schedule | None:
        return self._read(_key(_SCHEDULES, name), Schedule)

    def last_tick(self, name: str) -> Tick | None:
        return self._read(_key(_TICKS, name), Tick)

    def record_tick(self, name: str, tick: Tick) -> None:
        self._workspace.run_store.put(_key(_TICKS, name), documents.encode(tick))

    def _check_fit(self, schedule: Schedule, existing: Manifest | None) -> None:
        from veduta_workers.storage.snapshots import require_kind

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

    def _read(self, key: str, kind: type[R]) -> R | None:
        try:
            return documents.read(self._store, key, kind)
        except NotFoundError:
            return None
        except DamagedError:
            log.error("%s is damaged and is passed over", key)
            return None


def _key(folder: str, name: str) -> str:
    return f"{folder}{manifests.checked_name(name)}.json"
