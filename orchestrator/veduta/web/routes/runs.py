"""Runs, schedules and failures."""

from fastapi import APIRouter

from veduta.monitoring import history
from veduta.web.forms import Paging
from veduta.web.service import Serving
from veduta_schemas.runs import RunRecord
from veduta_schemas.schedules import ScheduleStatus
from veduta_schemas.sources import FailedFile
from veduta_schemas.status import Status
from veduta_schemas.web import Page

router = APIRouter(tags=["Runs"])


@router.get("/status")
def get_status(service: Serving, failures: bool = True) -> Status:
    """What `veduta status --json` prints. With `failures=false` its lists of files are empty."""
    status = service.veduta.status()
    if failures:
        return status
    none: dict[str, list[FailedFile]] = {"failed": []}
    collections = [collection.model_copy(update=none) for collection in status.collections]
    return status.model_copy(update=none | {"collections": collections})


@router.get("/runs")
def list_runs(paging: Paging, service: Serving) -> Page[RunRecord]:
    """List the runs, newest first. Those under way have their progress."""
    store, end = service.veduta.store, paging.offset + paging.limit
    runs = history.recent_runs(store, end)[paging.offset : end]
    return Page(total=history.count_runs(store), offset=paging.offset, items=runs)


@router.get("/schedules")
def list_schedules(paging: Paging, service: Serving) -> Page[ScheduleStatus]:
    """List the schedules, with when each is next due."""
    return paging.of(service.veduta.schedules.list())


@router.get("/collections/{collection}/failures")
def list_failures(collection: str, paging: Paging, service: Serving) -> Page[FailedFile]:
    """List the files that are not in a collection, each with the cause."""
    return paging.of(service.veduta.collection(collection).snapshot().manifest.failed)
