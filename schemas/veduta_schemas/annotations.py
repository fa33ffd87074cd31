"""What users have said about a collection. It is stored apart from snapshots, under stable ids."""

from pydantic import JsonValue

from veduta_schemas.record import FORMAT, Name, OsPath, Record
from veduta_schemas.schedules import Schedule
from veduta_schemas.sources import Kind, Source


class ItemAnnotation(Record):
    """What a user said about one model or photo."""

    tags: list[str] = []

    def merged_with(self, other: "ItemAnnotation") -> "ItemAnnotation":
        return ItemAnnotation(tags=sorted({*self.tags, *other.tags}))


class SiteAnnotation(Record):
    name: str | None = None
    photos: list[str] = []
    """The ids of some of its photos. They identify the site when it is solved from nothing."""


class Annotations(Record):
    """Nothing is dropped from here when its subject leaves the collection, as it may return."""

    format: int = FORMAT
    kind: Kind | None = None
    sources: list[Source] = []
    moves: list[tuple[OsPath, OsPath]] = []
    """The former and the present location of each source that has moved."""
    recipe: dict[str, JsonValue] | None = None
    """An imported recipe, for a collection that has no snapshot yet."""
    options: dict[str, JsonValue] = {}
    """The prior of a mesh collection, or the constraints of a photo collection."""

    items: dict[str, ItemAnnotation] = {}
    sites: dict[str, SiteAnnotation] = {}
    excluded_photos: list[str] = []
    excluded_pairs: list[tuple[str, str]] = []

    successors: dict[str, str] = {}
    """For an id that has left the collection, the id of the item or site that took its place."""
    ids_by_digest: dict[str, str] = {}
    """The ids of edited files that are not in the collection now, for when they return."""
    ids_by_path: list[tuple[OsPath, str]] = []
    """Imported ids that wait for a file at their path."""

    removed: bool = False
    """The collection was removed, so a new one of its name starts with no sources."""
    schedules: list[Schedule] = []
    """The schedules that were removed with the collection, until it is restored."""

    def tags_of(self, id: str) -> list[str]:
        return self.items[id].tags if id in self.items else []

    def lineage(self, id: str) -> list[str]:
        """Return an id, then its successor, then that one's successor, and so on."""
        ids = [id]
        while (following := self.successors.get(ids[-1], id)) not in ids:
            ids.append(following)
        return ids


class ExportedItem(ItemAnnotation):
    id: str
    path: OsPath | None = None
    digest: str | None = None


class ExportedSite(SiteAnnotation):
    id: str


class ExportedCollection(Record):
    name: Name
    kind: Kind
    recipe: dict[str, JsonValue] | None = None
    options: dict[str, JsonValue] = {}
    sources: list[Source] = []
    items: list[ExportedItem] = []
    """Every model or photo that has an annotation, or an id that its content would not give it."""
    sites: list[ExportedSite] = []
    excluded_photos: list[str] = []
    excluded_pairs: list[tuple[str, str]] = []
    successors: dict[str, str] = {}


class AnnotationExport(Record):
    """The file that `veduta annotations export` writes."""

    format: int = FORMAT
    collections: list[ExportedCollection]
    schedules: list[Schedule] = []


class ImportReport(Record):
    collections: list[str]
    matched: int
    """Models, photos and sites that were found in the store."""
    waiting: int
    """Those that were not. Their annotations apply once a run finds them."""
    schedules: int
    conflicts: list[str]
    """What the store already says otherwise, and keeps."""


class Tagged(Record):
    id: str
    path: str
    tags: list[str]


class TagReport(Record):
    results: list[Tagged]
