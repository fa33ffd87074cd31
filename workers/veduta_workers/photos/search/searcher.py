"""Answering `veduta photos`: filter the table, order what passes, and describe one page.

Ranking and geometry are imported late, so that a plain listing loads neither numba nor pycolmap.
"""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from veduta_schemas.errors import UsageError, prefix_errors
from veduta_schemas.limits import Limits
from veduta_schemas.photo_search import DEFAULT_RANKED, PhotoList, PhotoParameters
from veduta_schemas.record import shown
from veduta_workers.arrays import top_k
from veduta_workers.photos.arrays import Ints, Mask
from veduta_workers.photos.search.filters import distances_m, select
from veduta_workers.photos.search.table import PhotoTable
from veduta_workers.photos.sites.catalogue import Catalogue
from veduta_workers.storage.snapshots import Snapshot

_WHOLE = (0.0, 0.0, 1.0, 1.0)
_LIKE_SIDE = 480
_NO_POINTS = "the site has no points in or near that box; draw it round something with detail"


class NewPicture(NamedTuple):
    data: bytes
    name: str
    """For messages."""
    path: str | None = None
    """Where its file is, if the sender could not tell whether the collection holds it."""


@dataclass(frozen=True)
class PhotoQuery:
    """A picture from outside the collection takes the place of the parameter of its name."""

    parameters: PhotoParameters
    like: NewPicture | None = None
    showing: NewPicture | None = None

    def __post_init__(self) -> None:
        given = self.parameters
        if (given.like and self.like) or (given.showing and self.showing):
            raise UsageError("give a photo of the collection or a file, not both")
        like, showing = given.like or self.like, given.showing or self.showing
        orders = {"showing": showing, "best": given.best, "like": like, "text": given.text}
        asked = [name for name, value in orders.items() if value]
        if len(asked) > 1 and asked != ["like", "text"]:
            raise UsageError(f"{asked[0]} cannot be combined with {asked[1]}; add only filters")
        if given.crop and not (like or showing):
            raise UsageError("a crop needs a picture: give it with like or showing")

    def resolved(self, table: PhotoTable) -> "PhotoQuery":
        """Replace each picture that is a file of the collection by its photo's path."""
        paths = {
            role: picture.path
            for role, picture in (("like", self.like), ("showing", self.showing))
            if picture and picture.path and len(table.lookup.paths.under(picture.path))
        }
        return replace(
            self, parameters=self.parameters.model_copy(update=paths), **dict.fromkeys(paths)
        )


@dataclass
class _Found:
    rows: Ints
    """In order. Of a ranking, only those up to the end of the page."""
    total: int
    fields: dict[int, dict[str, Any]] = field(default_factory=dict)
    """By row, what the query adds to a photo's record."""
    warnings: list[str] = field(default_factory=list)


def search_photos(snapshot: Snapshot, query: PhotoQuery, limits: Limits) -> PhotoList:
    table = snapshot.opened(PhotoTable)
    query = query.resolved(table)
    given = query.parameters
    allowed, is_ranked = select(table, given), bool(given.text or given.like or query.like)
    limit = (DEFAULT_RANKED if is_ranked else len(table)) if given.limit is None else given.limit
    distances = distances_m(table, given.near) if given.near else None
    if is_ranked:
        found = _ranked(table, query, allowed, given.offset + limit, limits)
    elif given.showing or query.showing:
        found = _showing(table, query, allowed, limits)
    elif given.best:
        found = _best(table, given.site, allowed, given.best)
    else:
        rows = np.flatnonzero(allowed)
        order = slice(None) if distances is None else np.argsort(distances[rows], stable=True)
        found = _Found(rows[order], len(rows))
    page, fields = found.rows[given.offset :][:limit].tolist(), defaultdict(dict, found.fields)
    if distances is not None:
        for row in page:
            fields[row]["distance_m"] = round(float(distances[row]))
    return PhotoList(
        snapshot=snapshot.manifest.id,
        total=found.total,
        offset=given.offset,
        results=[table.photo(row, **fields[row]) for row in page],
        warnings=found.warnings,
    )


def _ranked(table: PhotoTable, query: PhotoQuery, allowed: Mask, k: int, limits: Limits) -> _Found:
    from veduta_workers.io.images import flatten, read_cropped
    from veduta_workers.photos.search.ranking import score_photos

    given, picture = query.parameters, query.like
    like: int | np.ndarray | None = None
    if given.like:
        like = table.lookup.find(shown(given.like))
        allowed[like] = False
        picture = NewPicture(table.thumbnail(like), given.like) if given.crop else None
    if picture:
        with prefix_errors(picture.name):
            like = flatten(read_cropped(picture.data, limits, given.crop, _LIKE_SIDE))
    scores = score_photos(table, allowed, given.text, like)
    total = int(np.count_nonzero(scores.values > -np.inf))
    rows = top_k(scores.values, min(k, total))
    fields = {row: {"score": float(scores.values[row])} for row in rows[given.offset :].tolist()}
    return _Found(rows, total, fields, scores.warnings)


def _showing(table: PhotoTable, query: PhotoQuery, allowed: Mask, limits: Limits) -> _Found:
    from veduta_workers.photos.search.site_views import SiteViews

    views, box = table.snapshot.opened(SiteViews), query.parameters.crop or _WHOLE
    if query.showing:
        from veduta_workers.photos.search.localization import register

        with prefix_errors(query.showing.name):
            located, grown = register(table.snapshot, query.showing.data, limits)
        if not (located.site and located.camera and grown):
            return _nothing(f"{query.showing.name} could not be placed: {located.reason}")
        seen = views.showing_new(located.site, grown, located.camera, box)
    else:
        photo = table.photo(table.lookup.find(shown(query.parameters.showing or "")))
        if not (photo.placed and photo.site):
            return _nothing(f"{photo.path} has no pose: {photo.reason}")
        seen = views.showing(photo.site, photo.id, box)
    if seen is None:
        return _nothing(_NO_POINTS)
    fields: dict[int, dict[str, Any]] = {
        row: {"box": one.box, "score": one.clarity}
        for row in table.lookup.having_ids(seen).tolist()
        if allowed[row]
        for one in [seen[table.lookup.id_of(row)]]
    }
    rows = sorted(fields, key=lambda row: -fields[row]["score"])
    return _Found(np.array(rows, np.int64), len(rows), fields)


def _best(table: PhotoTable, site: str | None, allowed: Mask, count: int) -> _Found:
    from veduta_workers.photos.search.site_views import SiteViews

    rows = {table.lookup.id_of(row): row for row in np.flatnonzero(allowed).tolist()}
    site_id = table.snapshot.opened(Catalogue).site(site).id
    chosen = table.snapshot.opened(SiteViews).best(site_id, rows, count)
    return _Found(np.array([rows[id] for id in chosen], np.int64), len(chosen))


def _nothing(reason: str) -> _Found:
    return _Found(np.empty(0, np.int64), 0, warnings=[reason])
