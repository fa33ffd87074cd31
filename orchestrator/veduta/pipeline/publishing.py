"""Reducing a run's contents to the next snapshot."""

from datetime import UTC, datetime
from typing import Any

from veduta.pipeline.contents import Contents
from veduta.pipeline.job import Job
from veduta.pipeline.run import Run
from veduta.pipeline.state import State
from veduta.sources.scan import Scan
from veduta_schemas.errors import DamagedError
from veduta_schemas.snapshots import Manifest
from veduta_schemas.sources import Catalog
from veduta_workers.storage.bundle import Bundle
from veduta_workers.storage.ledger import encode_ledger

_INCIDENTAL = {"number", "created", "note", "cpu_s_per_file"}


def draft_manifest(
    job: Job, run: Run, collection: str, state: State, scan: Scan, contents: Contents, redo: bool
) -> Manifest:
    """Write the next snapshot's segments, and return its manifest. `redo` forces the reduce."""
    fields: dict[str, Any] = {
        "recipe": run.recipe.model_dump(mode="json"),
        "stage_version": job.stage.version,
        "options": run.options.model_dump(mode="json"),
        "items": contents.indexed,
        "failed": contents.failed,
    }
    run.used = set(contents.keys)
    if state.whole and not redo and _has_same_input(state, contents, fields):
        run.keep(state.ledger)
        fields |= {name: getattr(state.whole.manifest, name) for name in ("segments", "summary")}
    else:
        run.progress("Reducing")
        reduced = job.reduce(run, contents.items, state.whole)
        scan.warnings += [warning for warning in reduced.warnings if warning not in scan.warnings]
        later = (run.known.get(key) for key in run.used - contents.keys)
        fields |= {
            "segments": dict(reduced.segments),
            "summary": reduced.summary.model_dump(mode="json"),
            "settled": reduced.settled
            and not any(at.verdict == "failed_for_now" for at in later if at),
        }
    if not run.verify and (pack := run.known.a_missing_pack(run.used)):
        raise DamagedError(pack)
    kept = {
        k: at for k in run.used if (at := run.known.get(k)) and at.verdict in ("done", "failed")
    }
    return Manifest(
        collection=collection,
        kind=job.kind,
        number=state.number + 1,
        created=datetime.now(UTC),
        sources=list(scan.sources.values()),
        catalog=run.write_segment(Bundle.of(Catalog(files=contents.files))),
        ledger=run.write_segment(encode_ledger(kept)),
        **fields,
    )


def is_news(draft: Manifest, state: State) -> bool:
    if not (state.is_intact and state.manifest):
        return True
    return draft.model_dump(exclude=_INCIDENTAL) != state.manifest.model_dump(exclude=_INCIDENTAL)


def _has_same_input(state: State, contents: Contents, fields: dict[str, Any]) -> bool:
    before = state.manifest
    return (
        before is not None
        and state.is_intact
        and before.settled
        and all(getattr(before, name) == value for name, value in fields.items())
        and len(contents.files) == len(state.files)
        and all(
            (old := state.files.get(file.path)) and old.digest == file.digest
            for file in contents.files
        )
    )
