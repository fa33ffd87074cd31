"""Runs, schedules and failures."""

from datetime import timedelta
from typing import Annotated

from fastapi import APIRouter, Path

from veduta.background.tasks import LoadDemo
from veduta.monitoring import history
from veduta.web import library
from veduta.web.forms import Paging
from veduta.web.service import Editing, Service, Serving
from veduta.web.wording import worded
from veduta_schemas.errors import NotFoundError, UsageError
from veduta_schemas.library import DemoRequest, RunRequest, RunStatus, ScheduleRequest
from veduta_schemas.runs import RunRecord
from veduta_schemas.schedules import ScheduleStatus
from veduta_schemas.sources import FailedFile
from veduta_schemas.status import Status
from veduta_schemas.web import Page

router = APIRouter(tags=["Runs"])
RunId = Annotated[str, Path(pattern=r"^[\w.-]{1,64}$")]
_DEMO_COLLECTIONS = {"meshes": "demo-models", "photos": "demo-photos"}


@router.get("/status")
def get_status(service: Serving, failures: bool = True) -> Status:
    """What `veduta status --json` prints. With `failures=false` its lists of files are empty."""
    status = service.veduta.status()
    if not failures:
        none: dict[str, list[FailedFile]] = {"failed": []}
        collections = [collection.model_copy(update=none) for collection in status.collections]
        status = status.model_copy(update=none | {"collections": collections})
    return worded(status)


@router.get("/runs")
def list_runs(paging: Paging, service: Serving) -> Page[RunStatus]:
    """List the runs: those under way with their progress, and then the past ones, newest first."""
    store, end, pending = service.veduta.store, paging.offset + paging.limit, _pending(service)
    stored = {run.id: run for run in history.recent_runs(store, end)}
    runs = [library.run_status(run, id in pending) for id, run in (pending | stored).items()]
    runs.sort(key=lambda run: (run.state == "running", run.id), reverse=True)
    total = history.count_runs(store) + len(pending.keys() - stored.keys())
    return Page(total=total, offset=paging.offset, items=runs[paging.offset : end])


@router.get("/runs/{id}")
def get_run(id: RunId, service: Serving) -> RunStatus:
    """Describe a run. It has ended when its `state` is no longer `running`."""
    pending = _pending(service)  # Asked first, since a run leaves it only once it is stored.
    if (run := history.find_run(service.veduta.store, id) or pending.get(id)) is None:
        raise NotFoundError(f"there is no run {id}")
    return library.run_status(run, id in pending)


@router.post("/runs/{id}/cancel", status_code=202)
def cancel_run(id: RunId, service: Editing) -> RunStatus:
    """Stop a run. What it has finished is kept, and the next run goes on from there."""
    run = get_run(id, service)
    if not service.runner.cancel(id) and get_run(id, service).state == "running":
        host = run.process.host.split()[0]
        raise UsageError(
            f"another program started this run; stop process {run.process.pid} on {host}"
        )
    return run


@router.post("/collections/{collection}/runs", status_code=202)
def start_run(collection: str, request: RunRequest, service: Editing) -> RunStatus:
    """Add folders, scan the sources again, or retry failures. A new name makes a collection."""
    return library.start_run(service, collection, request)


@router.post("/demo", status_code=202)
def load_demo(service: Editing, request: DemoRequest = DemoRequest()) -> list[RunStatus]:  # noqa: B008
    """Generate meshes and photos, as uploads of the collections `demo-models` and `demo-photos`."""
    service.veduta.create_store()
    runs, embed = [], request.method and request.method == "appearance"
    for kind in dict.fromkeys(request.kinds):
        name = _DEMO_COLLECTIONS[kind]
        task = LoadDemo(
            name, kind, {"method": request.method} if kind == "meshes" else {"embed": embed}
        )
        runs.append(service.runner.submit(name, kind, task, phase="Generating the demo's files"))
    return [library.run_status(run.record, True) for run in runs]


@router.get("/schedules")
def list_schedules(paging: Paging, service: Serving) -> Page[ScheduleStatus]:
    """List the schedules, with when each is next due."""
    return paging.of(service.veduta.schedules.list())


@router.post("/schedules", status_code=201)
def add_schedule(request: ScheduleRequest, service: Editing) -> ScheduleStatus:
    """Scan a collection's sources on a timetable, for as long as a service or a scheduler runs."""
    return service.veduta.schedules.add(
        request.name,
        collection=service.veduta.collection(request.collection).name,
        cron=request.cron,
        every=None if request.every_s is None else timedelta(seconds=request.every_s),
        timezone=request.timezone,
    )


@router.delete("/schedules/{name}", status_code=204)
def remove_schedule(name: str, service: Editing) -> None:
    """Remove a schedule. Its collection stays."""
    service.veduta.schedules.remove(name)


@router.get("/collections/{collection}/failures")
def list_failures(collection: str, paging: Paging, service: Serving) -> Page[FailedFile]:
    """List the files that are not in a collection, each with the cause."""
    return worded(paging.of(service.veduta.collection(collection).snapshot().manifest.failed))


def _pending(service: Service) -> dict[str, RunRecord]:
    return {run.id: run for run in service.runner.pending()}
