"""Gathering the state of a store and its broker."""

from typing import Any, get_args

from veduta.monitoring import history
from veduta.scheduling.schedules import Schedules
from veduta.sources.moves import current_sources
from veduta.workspace import Workspace
from veduta_schemas.annotations import Annotations
from veduta_schemas.errors import DamagedError, NotFoundError, UnavailableError
from veduta_schemas.meshes import MeshRecipe, MeshSummary
from veduta_schemas.record import shown
from veduta_schemas.snapshots import Manifest
from veduta_schemas.status import CollectionStatus, SourceStatus, Status
from veduta_schemas.work import Queue
from veduta_workers.meshes import stages as mesh_stages
from veduta_workers.photos import stages as photo_stages
from veduta_workers.storage import keys, manifests
from veduta_workers.storage.annotations import AnnotationStore
from veduta_workers.storage.snapshots import COMMANDS

_SEARCHED_RUNS = 200


def read_status(workspace: Workspace, only: str | None, runs: int) -> Status:
    workspace.require_store()
    store = workspace.store
    collections: list[CollectionStatus] = []
    problems: list[str] = []
    for name in [only] if only else keys.collection_names(store):
        try:
            if manifest := manifests.latest_manifest(store, name):
                annotations = AnnotationStore(store, name).read(manifest)
                collections.append(_describe(manifest, annotations))
            elif waiting := current_sources(AnnotationStore(store, name).read(), None):
                problems.append(
                    f"{name} has no finished run; its sources are {', '.join(map(shown, waiting))}"
                )
        except DamagedError as error:
            problems.append(str(error))
    recent = history.recent_runs(store, _SEARCHED_RUNS if only else runs)
    recent = [run for run in recent if only in (None, run.collection)]
    schedules = [s for s in Schedules(workspace).list() if only in (None, s.collection)]
    if only and not (collections or problems or recent or schedules):
        raise NotFoundError(f"there is no collection named {only} in {store.location}")
    return Status(
        store=shown(store.location),
        items=sum(collection.items for collection in collections),
        failed=[failure for collection in collections for failure in collection.failed],
        collections=collections,
        runs=[run for i, run in enumerate(recent) if i < runs or run.state == "running"],
        schedules=schedules,
        **_ask_broker(workspace.settings.broker, problems),
        problems=problems,
    )


def _describe(manifest: Manifest, annotations: Annotations) -> CollectionStatus:
    is_meshes = manifest.kind == "meshes"
    return CollectionStatus(
        name=manifest.collection,
        kind=manifest.kind,
        snapshot=manifest.number,
        published=manifest.created,
        items=manifest.items,
        failed=manifest.failed,
        sources=list(map(SourceStatus.of, current_sources(annotations, manifest).values())),
        recipe=dict(manifest.recipe),
        coverage=MeshSummary.model_validate(manifest.summary).coverage if is_meshes else 1,
        upgrades=_upgrades(manifest),
    )


def _upgrades(manifest: Manifest) -> list[str]:
    command = f"veduta {COMMANDS[manifest.kind]} -c {manifest.collection}"
    stages = mesh_stages.STAGES if manifest.kind == "meshes" else photo_stages.STAGES
    found = [
        f"`{command}` brings {stage.name} from version {version} to {stage.version}"
        for stage in stages
        if (version := manifest.versions.get(stage.name, stage.version)) < stage.version
    ]
    if manifest.kind == "meshes":
        gains = mesh_stages.recipe_upgrades(MeshRecipe.model_validate(manifest.recipe))
        found += [f"`{command} --reindex` brings {gain}" for gain in gains]
    return found


def _ask_broker(url: str | None, problems: list[str]) -> dict[str, Any]:
    if not url:
        return {}
    from veduta_workers.execution.broker import Broker

    broker = Broker(url)
    fields: dict[str, Any] = {"broker": broker.address}
    try:
        fields["queues"] = {queue: broker.queue_length(queue) for queue in get_args(Queue)}
        fields["workers"] = broker.workers()
    except UnavailableError as error:
        problems.append(str(error))
    return fields
