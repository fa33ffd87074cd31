"""Every photo of a snapshot as columns, so that listing and filtering parse no site.

Rows are in timeline order: the newest photo first, and undated ones last in order of path.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from veduta_schemas.annotations import Annotations, tag_key
from veduta_schemas.mapping import PhotoFacts, PhotoState
from veduta_schemas.photo_search import ListedPhoto
from veduta_schemas.photos import Description, Photo, Site, Sites, Unplaced
from veduta_schemas.record import Record, shown
from veduta_workers.photos.geodesy import earth_centred
from veduta_workers.photos.sites.catalogue import SITES_SEGMENT, STATE_SEGMENT, names_of
from veduta_workers.storage.bundle import Bundle
from veduta_workers.storage.lookup import ItemLookup, pack_ids
from veduta_workers.storage.paths import Paths, pack_paths
from veduta_workers.storage.snapshots import Snapshot
from veduta_workers.text.annotation_index import AnnotationIndex
from veduta_workers.text.inverted_index import Field
from veduta_workers.text.names import pack_names
from veduta_workers.text.words import SourceRoots, split_words

TABLE_SEGMENT = "photos"
EMBEDDINGS_SEGMENT = "embeddings"
KEY_TYPE = "S32"
UNDATED = 0
"""In place of a day's ordinal."""


class Vocabulary(Record):
    """What the numbers in a table's columns stand for. The number -1 stands for none."""

    sites: list[list[str]]
    """Each site's id, and then its former ids."""
    cameras: list[str]
    keywords: list[str]


def pack_table(listed: Sites, state: PhotoState, sources: Sequence[str]) -> Bundle:
    keys = dict(zip(map(state.id_of, state.photos), state.keys, strict=True))
    photos = sorted(_listed_photos(listed, state), key=lambda photo: photo.path)
    photos.sort(key=lambda p: (p.taken or datetime.min).replace(tzinfo=None), reverse=True)
    sites = [[site.id, *site.former_ids] for site in listed.sites]
    return pack_photos(photos, [keys[photo.id] for photo in photos], sites, sources)


def pack_photos(
    photos: Sequence[ListedPhoto],
    keys: Sequence[str],
    sites: list[list[str]],
    sources: Sequence[str],
) -> Bundle:
    """Pack photos that are in timeline order, with the keys of their features."""
    cameras = sorted({photo.camera for photo in photos if photo.camera})
    keywords = {tag_key(word): word for photo in photos for word in photo.keywords}
    site_number = {ids[0]: number for number, ids in enumerate(sites)}
    camera_number, keyword_number = (
        {name: number for number, name in enumerate(names)} for names in (cameras, keywords)
    )
    keyworded = {
        (keyword_number[tag_key(word)], row)
        for row, photo in enumerate(photos)
        for word in photo.keywords
    }
    records = [photo.model_dump_json(exclude_defaults=True).encode() for photo in photos]
    places = [earth_centred(p.position) if p.position else (np.nan,) * 3 for p in photos]
    packed_paths = pack_paths([photo.paths for photo in photos])
    paths = Paths(Bundle(packed_paths))

    def descriptions() -> Iterator[tuple[int, Field, list[str]]]:
        for document, row in enumerate(paths.owners.tolist()):
            if (photo := photos[row]).keywords:
                yield document, Field.TAG, split_words(" ".join(photo.keywords))
            if photo.caption or photo.credit:
                yield (
                    document,
                    Field.NOTE,
                    split_words(f"{photo.caption or ''} {photo.credit or ''}"),
                )

    return Bundle.of(
        Vocabulary(sites=sites, cameras=cameras, keywords=list(keywords.values())),
        ids=pack_ids(photo.id for photo in photos),
        keys=np.array(keys, KEY_TYPE).view(np.uint8),
        day=np.array([p.taken.toordinal() if p.taken else UNDATED for p in photos], np.int32),
        site=np.array([site_number.get(p.site or "", -1) for p in photos], np.int32),
        camera=np.array([camera_number.get(p.camera or "", -1) for p in photos], np.int32),
        placed=np.array([photo.placed for photo in photos], bool),
        earth_centred_m=np.array(places, np.float32).reshape(-1, 3),
        keyworded=np.array(sorted(keyworded), np.int32).reshape(-1, 2),
        record_bytes=b"".join(records),
        record_starts=np.cumsum([0, *map(len, records)]),
        **packed_paths,
        **pack_names(paths, SourceRoots(map(shown, sources)), descriptions()),
    )


def _listed_photos(listed: Sites, state: PhotoState) -> Iterator[ListedPhoto]:
    copies: dict[str, list[Photo | Unplaced]] = defaultdict(list)
    every: list[Photo | Unplaced] = [photo for site in listed.sites for photo in site.photos]
    for photo in every + listed.unplaced:
        copies[photo.id].append(photo)
    sites = {site.id: site for site in listed.sites}
    homes = {photo.id: site for site in listed.sites for photo in site.photos}
    homes |= {photo.id: sites[photo.site] for photo in listed.unplaced if photo.site}
    for origin, facts in state.photos.items():
        id = state.id_of(origin)
        yield _listed_photo(copies[id], facts, homes.get(id))


def _listed_photo(
    copies: Sequence[Photo | Unplaced], facts: PhotoFacts, site: Site | None
) -> ListedPhoto:
    first = copies[0]
    names = (*Description.model_fields, "id", "path", "raw_path", "time_s", "copy_of", "reason")
    posed_at = first.position if isinstance(first, Photo) else None
    return ListedPhoto(
        **{name: getattr(first, name) for name in names if hasattr(first, name)},
        paths=[photo.path for photo in copies],
        width=facts.size[0],
        height=facts.size[1],
        camera=facts.camera if facts.time_s is None else None,
        quality=facts.quality,
        site=site.id if site else None,
        placed=isinstance(first, Photo),
        doubtful=isinstance(first, Photo) and first.doubtful,
        position=posed_at or first.geotag or (site.position if site else None),
    )


class PhotoTable:
    """Open it with `snapshot.opened(PhotoTable)`. Its paths are as users see them."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, segments = snapshot, snapshot.manifest.segments
        sources = [source.location for source in snapshot.manifest.sources]
        if TABLE_SEGMENT in segments:
            self.columns = snapshot.segment(TABLE_SEGMENT)
        else:  # Format 1 stored no table.
            state = snapshot.segment(STATE_SEGMENT).record(PhotoState)
            self.columns = pack_table(snapshot.segment(SITES_SEGMENT).record(Sites), state, sources)
        self.vocabulary = self.columns.record(Vocabulary)
        self.lookup = ItemLookup(snapshot, self.columns["ids"], Paths(self.columns))
        self.roots = SourceRoots(map(shown, sources))
        self._annotated: _PhotoAnnotations | None = None

    def __len__(self) -> int:
        return len(self.columns["ids"])

    @cached_property
    def embeddings(self) -> Bundle | None:
        """`codes` and `scales` for each row, and their `EmbeddingRecipe`."""
        is_stored = EMBEDDINGS_SEGMENT in self.snapshot.manifest.segments
        return self.snapshot.segment(EMBEDDINGS_SEGMENT) if is_stored else None

    @cached_property
    def embedded(self) -> NDArray[np.bool_]:
        return self.embeddings["scales"] > 0 if self.embeddings else np.zeros(len(self), bool)

    def photo(self, row: int, **fields: object) -> ListedPhoto:
        start, stop = self.columns["record_starts"][row : row + 2]
        photo = ListedPhoto.model_validate_json(self.columns["record_bytes"][start:stop].tobytes())
        if own := self.snapshot.annotations.items.get(photo.id):
            fields |= {"tags": own.shown_tags(), "note": own.shown_note()}
        if photo.id in self.snapshot.annotations.excluded_photos:
            fields["excluded"] = True
        return photo.model_copy(update=fields) if fields else photo

    def thumbnail(self, row: int) -> bytes:
        key = self.columns["keys"].view(KEY_TYPE)[row].decode()
        return self.snapshot.result(key)["thumbnail"].tobytes()

    def annotated(self) -> AnnotationIndex:
        """Return the index of the annotations as they are now."""
        held, annotations = self._annotated, self.snapshot.annotations
        if held is None or held.annotations is not annotations:
            self._annotated = held = _PhotoAnnotations(annotations, self)
        return held


class _PhotoAnnotations(AnnotationIndex):
    """A site's name also counts as a folder of each of its photos."""

    def __init__(self, annotations: Annotations, table: PhotoTable) -> None:
        super().__init__(annotations, table.lookup)
        self._table = table

    def _texts(self) -> Iterator[tuple[int, Field, list[str]]]:
        yield from super()._texts()
        site_of_path = self._table.columns["site"][self._paths.owners]
        for number, ids in enumerate(self._table.vocabulary.sites):
            if words := split_words(" ".join(names_of(ids, self.annotations))):
                for document in np.flatnonzero(site_of_path == number).tolist():
                    yield document, Field.FOLDER, words
