"""Filtering the photo table, and counting what passes."""

from collections import defaultdict
from datetime import date

import numpy as np
from numpy.typing import NDArray

from veduta_schemas.annotations import tag_key
from veduta_schemas.photo_search import (
    DEFAULT_RADIUS_M,
    DayCount,
    NameCount,
    PhotoFilters,
    Timeline,
)
from veduta_schemas.photos import Position
from veduta_workers.photos.arrays import Mask
from veduta_workers.photos.geodesy import EQUATOR_M, earth_centred
from veduta_workers.photos.search.table import UNDATED, PhotoTable
from veduta_workers.photos.sites.catalogue import Catalogue

_MAX_TAGS = 100


def select(table: PhotoTable, filters: PhotoFilters) -> Mask:
    """Return which rows pass. A photo without a date or a position passes no filter on it."""
    columns, chosen = table.columns, np.ones(len(table), bool)
    if filters.site is not None:
        chosen &= columns["site"] == _site_number(table, filters.site)
    if filters.placed is not None:
        chosen &= columns["placed"] == filters.placed
    if filters.since or filters.until:
        chosen &= columns["day"] >= (filters.since or date.min).toordinal()
        chosen &= columns["day"] <= (filters.until or date.max).toordinal()
    if filters.near:
        chosen &= distances_m(table, filters.near) <= (filters.radius_m or DEFAULT_RADIUS_M)
    if filters.camera:
        wanted, cameras = tag_key(filters.camera), table.vocabulary.cameras
        chosen &= np.array([*(wanted in tag_key(name) for name in cameras), False])[
            columns["camera"]
        ]
    for tag in filters.tag:
        keyword = [
            n for n, word in enumerate(table.vocabulary.keywords) if tag_key(word) == tag_key(tag)
        ]
        numbers, rows = columns["keyworded"].T
        tagged = np.zeros(len(table), bool)
        tagged[rows[np.isin(numbers, keyword)]] = tagged[table.annotated().tagged(tag)] = True
        chosen &= tagged
    return chosen


def distances_m(table: PhotoTable, place: tuple[float, float]) -> NDArray[np.float32]:
    """Return each photo's great-circle distance from a latitude and longitude, or NaN."""
    centre = np.array(earth_centred(Position(latitude=place[0], longitude=place[1])), np.float32)
    chords = np.linalg.norm(table.columns["earth_centred_m"] - centre, axis=1)
    return 2 * EQUATOR_M * np.arcsin(np.minimum(chords / (2 * EQUATOR_M), 1))


def timeline(table: PhotoTable, filters: PhotoFilters) -> Timeline:
    chosen = select(table, filters)
    days = dict(zip(*np.unique(table.columns["day"][chosen], return_counts=True), strict=True))
    undated, names = days.pop(UNDATED, 0), table.vocabulary.cameras
    cameras = np.bincount(table.columns["camera"][chosen] + 1, minlength=len(names) + 1)[1:]
    return Timeline(
        snapshot=table.snapshot.manifest.id,
        total=int(chosen.sum()),
        days=[DayCount(day=date.fromordinal(d), photos=int(days[d])) for d in reversed(days)],
        undated=int(undated),
        cameras=_commonest_first(dict(zip(names, cameras.tolist(), strict=True))),
        tags=_commonest_first(_tag_counts(table, chosen))[:_MAX_TAGS],
        embedded=int(table.embedded[chosen].sum()),
    )


def _site_number(table: PhotoTable, site: str) -> int:
    """A present id needs no catalogue, which is slow to open for a large collection."""
    ids = [id for id, *_ in table.vocabulary.sites]
    return ids.index(site if site in ids else table.snapshot.opened(Catalogue).site(site).id)


def _tag_counts(table: PhotoTable, chosen: Mask) -> dict[str, int]:
    """A photo that has one word both as a keyword and as a tag counts once."""
    keywords, annotations = table.vocabulary.keywords, table.snapshot.annotations
    spellings = {tag_key(word): word for word in keywords}
    keys, rows = list(spellings), defaultdict(set)
    for number, row in table.columns["keyworded"][
        chosen[table.columns["keyworded"][:, 1]]
    ].tolist():
        rows[keys[number]].add(row)
    for row in table.lookup.having_ids(annotations.items).tolist():
        for tag in annotations.tags_of(table.lookup.id_of(row)) if chosen[row] else ():
            spellings[tag_key(tag)] = tag
            rows[tag_key(tag)].add(row)
    return {spellings[key]: len(having) for key, having in rows.items()}


def _commonest_first(counts: dict[str, int]) -> list[NameCount]:
    ordered = sorted(counts.items(), key=lambda entry: (-entry[1], entry[0]))
    return [NameCount(name=name, photos=count) for name, count in ordered if count]
