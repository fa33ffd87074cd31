"""The user's own data of every collection, as a download and as an upload."""

from datetime import date
from typing import Annotated

from fastapi import APIRouter, File, Response, UploadFile
from starlette.exceptions import HTTPException

from veduta.annotations.transfer import export_annotations, import_annotations, parse_export
from veduta.web.library import LibraryEntry
from veduta.web.service import Editing, Service, Serving
from veduta_schemas.annotations import AnnotationExport, ImportReport
from veduta_schemas.errors import NotFoundError, prefix_errors
from veduta_schemas.record import shown
from veduta_workers.io.text import decode_text

router = APIRouter(prefix="/annotations", tags=["Annotations"])


@router.get("", response_model=AnnotationExport)
def download_annotations(service: Serving) -> Response:
    """The file that `veduta annotations export` writes."""
    text = export_annotations(service.veduta).model_dump_json(indent=2) + "\n"
    disposition = f'attachment; filename="veduta-annotations-{date.today()}.json"'
    return Response(text, 200, {"Content-Disposition": disposition}, "application/json")


@router.post("")
def upload_annotations(
    file: Annotated[UploadFile, File(description="An export.")], service: Editing
) -> ImportReport:
    """Merge an export into the store.

    Sources that this service may not add are left out, with their schedules, and are named in
    `conflicts`.
    """
    name = file.filename or "the file"
    with prefix_errors(name):
        text = decode_text(file.file.read())
    export, left_out = _within_roots(parse_export(text, name), service)
    report = import_annotations(service.veduta, export)
    return report.model_copy(update={"conflicts": [*left_out, *report.conflicts]})


def _within_roots(export: AnnotationExport, service: Service) -> tuple[AnnotationExport, list[str]]:
    left_out = []

    def allowed(location: str, collection: str, what: str) -> str | None:
        if location in LibraryEntry(service, collection).sources:
            return location
        try:
            return service.roots.source(location)
        except (HTTPException, NotFoundError):
            left_out.append(f"{what}, since this service may not add {shown(location)}")
            return None

    collections, schedules = [], []
    for one in export.collections:
        sources = [
            source.model_copy(update={"location": location})
            for source in one.sources
            if (location := allowed(source.location, one.name, f"a source of {one.name}"))
        ]
        collections.append(one.model_copy(update={"sources": sources}))
    for schedule in export.schedules:
        what = f"the schedule {schedule.name}"
        if all(locations := [allowed(at, schedule.collection, what) for at in schedule.sources]):
            schedules.append(schedule.model_copy(update={"sources": locations}))
    return export.model_copy(update={"collections": collections, "schedules": schedules}), left_out
