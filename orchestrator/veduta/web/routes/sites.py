"""A photo collection's sites and photos, and locating a new photo."""

from typing import Annotated, Literal

from fastapi import APIRouter, Response
from fastapi import Query as InUrl
from fastapi.responses import StreamingResponse

from veduta.photos.exports import ExportFormat
from veduta.site_search import identify_site, representative_photos, search_site
from veduta.web.forms import Filter, Hits, Id, Paging, Upload, image_of
from veduta.web.pictures import MAX_SIDE, STORED_SIDE, Binary, Jpeg, photo_jpeg
from veduta.web.plans import Plans, on_plan, pack_points
from veduta.web.service import Serving
from veduta.web.share import page_download
from veduta.web.wording import worded
from veduta_schemas.errors import prefix_errors
from veduta_schemas.identify import Identification
from veduta_schemas.photos import Site, Unplaced
from veduta_schemas.web import (
    LocatedOnPlan,
    Page,
    PhotoOverview,
    Plan,
    SiteSearchResult,
    SiteSummary,
    WrongGeotag,
)
from veduta_workers.photos.search.table import PhotoTable
from veduta_workers.photos.sites.catalogue import Catalogue
from veduta_workers.photos.sites.titles import sites_holding

router = APIRouter(prefix="/photos/{collection}", tags=["Photos"])


@router.post("/locate")
async def locate(collection: str, image: Upload, service: Serving) -> LocatedOnPlan:
    """Find the site, pose and cluster of a new photo. The collection does not change."""

    def work() -> LocatedOnPlan:
        snapshot, photo = service.veduta.photos(collection).snapshot(), image_of(image)
        with prefix_errors(photo.name):
            from veduta_workers.photos.search import localization  # It needs pycolmap.

            found = localization.locate(snapshot, photo.data, service.limits)
        camera = found.camera and on_plan(
            snapshot.opened(Catalogue).site(found.site), found.camera, photo.name
        )
        return LocatedOnPlan(**dict(found), on_plan=camera)

    return await service.answer(work)


@router.get("/overview")
def photo_overview(collection: str, service: Serving) -> PhotoOverview:
    """Count the photos, the sites, and what needs or has had a user's attention."""
    snapshot = service.veduta.photos(collection).snapshot()
    sites, placed = snapshot.opened(Catalogue).sites, snapshot.opened(PhotoTable).columns["placed"]
    return PhotoOverview(
        photos=len(placed),
        sites=len(sites.sites),
        unplaced=len(placed) - int(placed.sum()),
        wrong_geotags=len(snapshot.opened(Plans).wrong_geotags),
        corrections=len(sites.corrections) + len(sites.exclusions),
    )


@router.get("/sites")
def list_sites(
    collection: str, paging: Paging, service: Serving, text: Filter = None
) -> Page[SiteSummary]:
    """List the sites, the largest first. With `text`, only those whose titles hold it."""
    snapshot = service.veduta.photos(collection).snapshot()
    sites = snapshot.opened(Catalogue).sites.sites
    page = paging.of(sites_holding(text, sites) if text else sites)
    summaries = list(map(snapshot.opened(Plans).summary, page.items))
    return Page(total=page.total, offset=page.offset, items=summaries)


@router.get("/sites/{site}")
def get_site(collection: str, site: str, service: Serving) -> Site:
    """A site with all its cameras and layers, as `veduta sites --json` gives it."""
    return service.veduta.photos(collection).site(site)


@router.get("/sites/{site}/summary")
def site_summary(collection: str, site: str, service: Serving) -> SiteSummary:
    """A site as the list of sites gives it."""
    return service.veduta.photos(collection).snapshot().opened(Plans).summary(site)


@router.get("/sites/{site}/export/{format}", response_class=Binary)
def export_site(
    collection: str,
    site: str,
    format: ExportFormat | Literal["html"],
    service: Serving,
    coordinates: Annotated[bool, InUrl(description="Put positions in an `html` page.")] = False,
    file_names: Annotated[bool, InUrl(description="Put file names in an `html` page.")] = False,
) -> StreamingResponse:
    """Download what `veduta export` writes. A folder comes as a zip file."""
    photos = service.veduta.photos(collection)
    if format == "html":
        found = page_download(photos, site, coordinates=coordinates, file_names=file_names)
    else:
        found = photos.download(site, format)
    headers = {"Content-Disposition": f'attachment; filename="{found.name}"'}
    return StreamingResponse(found.chunks, 200, headers, found.media_type)


@router.get("/sites/{site}/representatives")
def site_representatives(
    collection: str, site: str, service: Serving, layer: int = 0, cluster: int = 0
) -> list[str]:
    """The ids of up to six photos that stand for a site, or for a `layer`'s `cluster`."""
    found = service.veduta.photos(collection).site(site)
    return [photo.id for photo in representative_photos(found, (layer, cluster))]


@router.get("/sites/{site}/plan", response_model=Plan)
def site_plan(collection: str, site: str, service: Serving) -> Response:
    """The site in a compact form, turned north up and in metres if it has geotags."""
    plans = service.veduta.photos(collection).snapshot().opened(Plans)
    return Response(plans.json(site), media_type="application/json")


@router.get("/sites/{site}/points", response_class=Binary)
def site_points(collection: str, site: str, service: Serving) -> Binary:
    """Up to 60,000 points in the plan's frame: three float32 each, then three bytes each."""
    photos = service.veduta.photos(collection)
    return Binary(pack_points(photos.site(site), photos.points(site)))


@router.get("/sites/{site}/models")
async def search_with_site(
    collection: str,
    site: str,
    service: Serving,
    meshes: Annotated[str, InUrl(description="The mesh collection to search.")] = "meshes",
    layer: int = 0,
    cluster: int = 0,
    k: Hits = 10,
) -> SiteSearchResult:
    """Find this object's model: search with the representative photos of a site or cluster."""
    photos, models = service.veduta.photos(collection), service.veduta.meshes(meshes)

    def work() -> SiteSearchResult:
        found = search_site(models, photos, site, (layer, cluster), k=k)
        used = representative_photos(photos.site(site), (layer, cluster))
        return SiteSearchResult(**dict(found), photos=[photo.id for photo in used])

    return await service.answer(work)


@router.get("/sites/{site}/identify")
async def identify_with_site(
    collection: str,
    site: str,
    service: Serving,
    meshes: Annotated[str, InUrl(description="The mesh collection.")] = "meshes",
    k: Hits = 10,
) -> Identification:
    """Identify the object that this site's photos go round, and place its model in the site."""
    photos, models = service.veduta.photos(collection), service.veduta.meshes(meshes)
    return await service.answer(lambda: identify_site(models, photos, site, k=k))


@router.get("/unplaced")
def list_unplaced(collection: str, paging: Paging, service: Serving) -> Page[Unplaced]:
    """List the photos that are in no site, each with the reason."""
    return worded(paging.of(service.veduta.photos(collection).sites().unplaced))


@router.get("/wrong-geotags")
def list_wrong_geotags(collection: str, paging: Paging, service: Serving) -> Page[WrongGeotag]:
    """List the placed photos whose geotags their sites contradict."""
    return paging.of(service.veduta.photos(collection).snapshot().opened(Plans).wrong_geotags)


@router.get("/pictures/{id}", response_class=Jpeg)
async def photo_picture(
    collection: str,
    id: Id,
    service: Serving,
    side: Annotated[int, InUrl(ge=16, le=MAX_SIDE)] = STORED_SIDE,
) -> Jpeg:
    """A photo, upright and without tags. Above 480 pixels it needs its source to be reachable."""
    photos = service.veduta.photos(collection)
    return Jpeg(await service.draw(lambda: photo_jpeg(photos, id, side)))
