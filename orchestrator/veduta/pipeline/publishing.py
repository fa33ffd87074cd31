"""Reducing a run's contents to the next snapshot."""

from datetime import UTC, datetime
from typing import Any

from veduta.pipeline.file_round import Contents
from veduta.pipeline.job import Job, Reduced
from veduta.pipeline.run import Run
from veduta.pipeline.state import State
from veduta.sources.scan import Scan
from veduta.sources.selection import is_in_inbox
from veduta_schemas.annotations import Annotations
from veduta_schemas.errors import DamagedError
from veduta_schemas.snapshots import Manifest, Segment
from veduta_schemas.sources import Catalog
from veduta_workers.storage.bundle import Bundle
from veduta_workers.storage.ledger import encode_ledger

_INCIDENTAL = {"number", "created", "note", "cpu_s_per_file"}


def stage_versions(job: Job) -> dict[str, int]:
    return {stage.name: stage.version for stage in job.stages}


def applied_annotations(job: Job, annotations: Annotations) -> dict[str, Any]:
    return annotations.model_dump(mode="json", include=set(job.applies), exclude_defaults=True)


def draft_manifest(
    job: Job, run: Run, collection: str, state: State, scan: Scan, contents: Contents, redo: bool
) -> tuple[Manifest, Reduced | None]:
    """Write the next snapshot's segments, and return its manifest.

    The reduce stage is skipped if its input is unchanged, unless `redo` is set.
    """
    fields: dict[str, Any] = {
        "recipe": run.recipe.model_dump(mode="json"),
        "versions": stage_versions(job),
        "options": run.options.model_dump(mode="json"),
        "applied": applied_annotations(job, run.annotations),
        "items": contents.indexed,
        "failed": contents.failed,
    }
    per_file = contents.results
    run.used, reduced = set(per_file), None
    if state.whole and not redo and _has_same_input(state, contents, fields):
        run.keep(state.ledger)
        fields |= {name: getattr(state.whole.manifest, name) for name in ("segments", "summary")}
    else:
        run.progress("Reducing")
        reduced = job.reduce(run, contents.items, state.whole)
        later = (run.known.get(key) for key in run.used - per_file)
        fields |= {
            "segments": dict(reduced.segments),
            "summary": reduced.summary.model_dump(mode="json"),
            "settled": reduced.settled
            and not contents.pending
            and not any(at.verdict == "failed_for_now" for at in later if at),
        }
    if not run.verify and (pack := run.known.a_missing_pack(run.used)):
        raise DamagedError(pack)
    kept = {
        k: at
        for k in run.used
        if (at := run.known.get(k)) and at.verdict in ("done", "failed", "sliced")
    }
    catalog = Catalog(files=contents.files, archives=[a for _, a in sorted(scan.archives.items())])
    before = state.whole.manifest if state.whole else None
    ledger = encode_ledger(kept, state.whole.ledger.packs if state.whole else ())
    manifest = Manifest(
        collection=collection,
        kind=job.kind,
        number=state.number + 1,
        created=datetime.now(UTC),
        sources=list(scan.sources.values()),
        resumes=state.manifest.resumes if state.manifest and not state.resumed else None,
        catalog=run.write_segment(Bundle.of(catalog), True, before.catalog if before else None),
        ledger=run.write_segment(ledger, True, before.ledger if before else None),
        replicas=_replicate_inboxes(run, state, scan, contents, reduced),
        **fields,
    )
    return manifest, reduced


def is_change(draft: Manifest, state: State) -> bool:
    if not (state.is_intact and state.manifest):
        return True
    return draft.model_dump(exclude=_INCIDENTAL) != state.manifest.model_dump(exclude=_INCIDENTAL)


def _replicate_inboxes(
    run: Run, state: State, scan: Scan, contents: Contents, reduced: Reduced | None
) -> Segment | None:
    """An inbox file may be taken away at any time, and its results are then all that is left."""
    inboxes = {location: s for location, s in scan.sources.items() if s.keep_missing}
    if not inboxes:
        return None
    files = [file for file in contents.files if is_in_inbox(file.path, inboxes)]
    keys = {file.result for file in files}
    keys |= {item.second_key for item in contents.items if item.second_key and item.key in keys}
    if reduced:
        keys.update(*(reduced.file_results.get(file.id, ()) for file in files))
    else:
        keys |= state.replicas.keys() & run.used
    replicas = run.replicate(set(filter(run.is_done, keys)))
    earlier = state.whole.manifest.replicas if state.whole else None
    return run.write_segment(encode_ledger(replicas), True, earlier)


def _has_same_input(state: State, contents: Contents, fields: dict[str, Any]) -> bool:
    before = state.manifest
    return (
        before is not None
        and state.is_intact
        and before.settled
        and all(getattr(before, name) == value for name, value in fields.items())
        and len(contents.files) == len(state.published)
        and all(
            (old := state.published.get(file.path))
            and (old.result, old.id, old.missing) == (file.result, file.id, file.missing)
            for file in contents.files
        )
    )
