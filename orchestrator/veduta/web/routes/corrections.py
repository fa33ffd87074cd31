"""Correcting sites: names, merges, splits, pins and exclusions, and undoing them."""

from fastapi import APIRouter

from veduta.background.tasks import Call
from veduta.photos import PhotoCollection
from veduta.web.plans import Plans
from veduta.web.service import Editing, Service, Serving
from veduta.web.wording import worded
from veduta_schemas.errors import UsageError, VedutaError
from veduta_schemas.photos import CorrectionReport
from veduta_schemas.runs import RunReport
from veduta_schemas.site_edits import (
    Attach,
    CorrectionRequest,
    Distance,
    EditReply,
    EditRequest,
    ExclusionRequest,
    Merge,
    Pin,
    SiteEdits,
    SiteName,
    Split,
)
from veduta_schemas.web import SiteSummary

router = APIRouter(prefix="/photos/{collection}", tags=["Photos"])


class _BackgroundPhotos(PhotoCollection):
    """Records an edit in this process, and leaves its run to the service's runner."""

    def __init__(self, service: Service, name: str, request: EditRequest) -> None:
        super().__init__(service.veduta, name)
        self._runner, self._wait_s, self._run = service.runner, request.wait_s, ""

    def apply_edits(self) -> RunReport:
        task = Call(self.name, self.kind, "apply_edits")
        run = self._runner.submit(self.name, self.kind, task, is_edit=True)
        self._run, warnings = run.record.id, []
        try:
            return RunReport.model_validate(run.outcome.result(self._wait_s))
        except TimeoutError:
            pass
        except VedutaError as error:
            warnings = [f"its run did not finish, so the next one applies it: {error}"]
        manifest = self.snapshot().manifest
        return RunReport(
            collection=self.name,
            snapshot=manifest.number,
            items=manifest.items,
            incomplete=True,
            warnings=warnings,
        )

    def reply(self, report: RunReport) -> EditReply:
        return worded(
            EditReply(
                run=self._run,
                applied=not report.incomplete,
                warnings=report.warnings,
                correction=report.correction if isinstance(report, CorrectionReport) else None,
            )
        )


@router.patch("/sites/{site}")
def name_site(collection: str, site: str, change: SiteName, service: Editing) -> SiteSummary:
    """Name a site. This takes effect at once."""
    photos = service.veduta.photos(collection)
    id = photos.site(site).id
    photos.name_site(id, change.name)
    return photos.snapshot().opened(Plans).summary(id)


@router.get("/corrections")
def list_corrections(collection: str, service: Serving) -> SiteEdits:
    """List the corrections and exclusions, each with whether a run has applied it."""
    sites = service.veduta.photos(collection).sites()
    return SiteEdits(corrections=sites.corrections, exclusions=sites.exclusions)


@router.post("/corrections", status_code=202)
def correct_sites(collection: str, request: CorrectionRequest, service: Editing) -> EditReply:
    """Split, merge, attach, pin or give a distance, and start the run that applies it."""
    photos = _BackgroundPhotos(service, collection, request)
    match request:
        case Split():
            report = photos.split_site(*request.photos)
        case Merge():
            report = photos.merge_sites(request.site, request.other)
        case Attach():
            report = photos.attach(*request.photos, site=request.site)
        case Pin():
            report = photos.pin(**request.model_dump(exclude={"kind", "wait_s"}))
        case Distance():
            report = photos.set_distance(*request.photos, request.metres)
    return photos.reply(report)


@router.post("/corrections/{id}/undo", status_code=202)
def undo_correction(
    collection: str, id: str, service: Editing, request: EditRequest | None = None
) -> EditReply:
    """Take a correction back, and start the run that follows from that."""
    photos = _BackgroundPhotos(service, collection, request or EditRequest())
    return photos.reply(photos.undo_correction(id))


@router.post("/exclusions", status_code=202)
def exclude_photos(collection: str, request: ExclusionRequest, service: Editing) -> EditReply:
    """Keep photos out of every site, or with `undo` let them in again. Their files stay."""
    photos = _BackgroundPhotos(service, collection, request)
    if not request.pair:
        return photos.reply(photos.exclude_photos(*request.photos, undo=request.undo))
    if len(request.photos) != 2:
        raise UsageError("a pair is two photos")
    return photos.reply(photos.exclude(*request.photos, undo=request.undo))
