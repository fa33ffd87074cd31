"""The text of `veduta status`."""

from typing import TYPE_CHECKING

from veduta.cli.output import counted, duration, local_time, note, say, say_table

if TYPE_CHECKING:
    from veduta_schemas.runs import RunRecord
    from veduta_schemas.schedules import ScheduleStatus
    from veduta_schemas.status import CollectionStatus, Status

_MAX_FAILURES = 10


def say_status(status: "Status") -> None:
    say(f"Store: {status.store}")
    if not status.collections:
        say("It has no collection yet: `veduta index FOLDER` or `veduta ingest FOLDER` makes one.")
    for collection in status.collections:
        _say_collection(collection)
    if status.runs:
        say()
        say_table(
            ["RUN STARTED", "ACTION", "COLLECTION", "STATE", "TOOK", ""], map(_run_row, status.runs)
        )
    if status.schedules:
        say()
        say_schedules(status.schedules)
    if status.queues:
        say("", f"Broker: {status.broker}")
        serving = {q: [w for w in status.workers if q in w.queues] for q in status.queues}
        rows = [
            (queue, waiting, len(serving[queue]), " ".join(w.name for w in serving[queue]))
            for queue, waiting in status.queues.items()
        ]
        say_table(["QUEUE", "WAITING", "WORKERS", ""], rows)
    for problem in status.problems:
        note(f"warning: {problem}")


def say_schedules(schedules: "list[ScheduleStatus]") -> None:
    rows = [
        (
            s.name,
            s.collection,
            f"{s.cron} ({s.timezone})" if s.cron else f"every {duration(s.every_s or 0)}",
            local_time(s.next_due),
            ", ".join(s.sources) or "all",
        )
        for s in schedules
    ]
    say_table(["SCHEDULE", "COLLECTION", "WHEN", "NEXT", "SOURCES"], rows)


def _say_collection(collection: "CollectionStatus") -> None:
    method = f", method {collection.recipe['method']}" if "method" in collection.recipe else ""
    if collection.recipe.get("method") == "appearance":
        method += f", encoder {collection.recipe.get('encoder', 'siglip')}"
    say(
        "",
        f"{collection.name}: {counted(collection.items, 'file')},"
        f" {len(collection.failed):,} failed"
        f" ({collection.kind}{method}; snapshot {collection.snapshot}"
        f" of {local_time(collection.published)})",
    )
    for source in collection.sources:
        marks = " (shared)" * source.shared + " (inbox)" * source.keep_missing
        marks += f" (without {', '.join(source.exclude)})" * bool(source.exclude)
        say(f"  source: {source.location}{marks}")
    if collection.coverage < 1:
        say(
            f"  unfinished: {int(100 * collection.coverage)}% of the models are embedded;"
            f" if no run is at work, `veduta index -c {collection.name}` does the rest"
        )
    for upgrade in collection.upgrades:
        say(f"  can be updated: {upgrade}")
    for failure in collection.failed[:_MAX_FAILURES]:
        say(f"  failed: {failure.path}: {failure.reason}")
    if len(collection.failed) > _MAX_FAILURES:
        say(f"  and {len(collection.failed) - _MAX_FAILURES:,} more, which --json lists")


def _run_row(run: "RunRecord") -> tuple[str, ...]:
    detail = run.error or ""
    if run.report:
        detail = f"{run.report.added:,} added, {len(run.report.failed):,} failed"
    elif run.state == "running" and (now := run.progress):
        detail = now.phase + (f": {now.done:,} of {now.total:,}" if now.total else "")
    action = run.action + (f" ({run.schedule})" if run.schedule else "")
    took = duration((run.updated - run.started).total_seconds())
    return local_time(run.started), action, run.collection or "", run.state, took, detail
