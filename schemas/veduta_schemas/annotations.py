"""What users have said about a collection. It is stored apart from snapshots, under stable ids."""

import unicodedata
from collections import ChainMap
from collections.abc import Iterable

from pydantic import ConfigDict, JsonValue

from veduta_schemas.meshes import Tags
from veduta_schemas.photos import Correction
from veduta_schemas.record import FORMAT, Name, OsPath, Record
from veduta_schemas.schedules import Schedule
from veduta_schemas.sources import Kind, Source


def tidied(label: str) -> str:
    """Return a tag or id with single spaces and composed accents."""
    return unicodedata.normalize("NFC", " ".join(label.split()))


def tag_key(tag: str) -> str:
    """Tags that differ only in letter case, spacing, Unicode form or a full stop are one tag."""
    return tidied(unicodedata.normalize("NFKC", tag).casefold()).removesuffix(".")


def distinct_tags(tags: Iterable[str]) -> list[str]:
    """Return the first spelling of each tag, sorted."""
    return sorted(
        {tag_key(tag): tidied(tag) for tag in reversed(list(tags)) if tag.strip()}.values()
    )


class FileMetadata(Record):
    """What a model's own files say: a 3MF's metadata, or a `datapackage.json` beside it."""

    tags: list[str] = []
    note: str | None = None
    stamp: str = ""
    """Identifies the files as they were read. A run reads them again when it differs."""


class ItemAnnotation(Record):
    """What a user said about one model or photo."""

    tags: list[str] = []
    note: str | None = None
    external_ids: list[str] = []
    from_files: FileMetadata | None = None
    """Kept apart from the user's own words, so that reading the files again changes none."""
    hidden_tags: list[str] = []
    """Tags from the files that the user has removed."""

    def shown_tags(self) -> list[str]:
        if not self.from_files:
            return self.tags
        hidden = set(map(tag_key, self.hidden_tags))
        inherited = (tag for tag in self.from_files.tags if tag_key(tag) not in hidden)
        return distinct_tags([*self.tags, *inherited])

    def shown_note(self) -> str | None:
        return _joined_notes(self.note, self.from_files.note if self.from_files else None)

    def merged_with(self, other: "ItemAnnotation") -> "ItemAnnotation":
        return ItemAnnotation(
            tags=distinct_tags([*self.tags, *other.tags]),
            note=_joined_notes(self.note, other.note),
            external_ids=sorted(set(map(tidied, self.external_ids + other.external_ids))),
            from_files=self.from_files or other.from_files,
            hidden_tags=distinct_tags([*self.hidden_tags, *other.hidden_tags]),
        )


def _joined_notes(*notes: str | None) -> str | None:
    """Keep every distinct paragraph."""
    paragraphs = (paragraph for note in notes if note for paragraph in note.split("\n\n"))
    return "\n\n".join(dict.fromkeys(paragraphs)) or None


class AnnotationChange(Record):
    """An edit of one model's or photo's annotations. What it leaves out stays as it is."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    add: Tags = []
    remove: Tags = []
    note: str | None = None
    """Replaces the user's note. An empty one removes it."""
    add_ids: Tags = []
    """External ids, such as stock numbers. Each may name only one item."""
    remove_ids: Tags = []


class SiteAnnotation(Record):
    name: str | None = None
    cover: str | None = None
    """The id of the photo that the user chose to represent it."""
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
    corrections: list[Correction] = []
    accepted_duplicates: list[dict[str, int]] = []
    """Groups that may stay as they are: the id of each model, with its number of files."""

    successors: dict[str, str] = {}
    """For an id that has left the collection, the id of the item or site that took its place."""
    copies: dict[str, str] = {}
    """For a photo that has left, the id of a remaining copy, to which its exclusions apply too."""
    ids_by_digest: dict[str, str] = {}
    """The ids of edited files that are not in the collection now, for when they return."""
    ids_by_path: list[tuple[OsPath, str]] = []
    """Imported ids that wait for a file at their path."""

    removed: bool = False
    """The collection was removed, so a new one of its name starts with no sources."""
    schedules: list[Schedule] = []
    """The schedules that were removed with the collection, until it is restored."""

    def of(self, id: str) -> ItemAnnotation:
        return self.items.get(id) or ItemAnnotation()

    def tags_of(self, id: str) -> list[str]:
        return self.items[id].shown_tags() if id in self.items else []

    def lineage(self, id: str, copies_only: bool = False) -> list[str]:
        """Return an id, then the id that took its place, and so on."""
        ids, successors = [id], ChainMap(self.copies, {} if copies_only else self.successors)
        while (following := successors.get(ids[-1], id)) not in ids:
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
    removed: bool = False
    """Its annotations wait for a new collection of this name."""
    recipe: dict[str, JsonValue] | None = None
    options: dict[str, JsonValue] = {}
    sources: list[Source] = []
    items: list[ExportedItem] = []
    """Every model or photo that has an annotation, or an id that its content would not give it."""
    sites: list[ExportedSite] = []
    excluded_photos: list[str] = []
    excluded_pairs: list[tuple[str, str]] = []
    corrections: list[Correction] = []
    accepted_duplicates: list[dict[str, int]] = []
    successors: dict[str, str] = {}
    copies: dict[str, str] = {}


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
    added: list[str]
    """The sources and exclusions that the store did not have."""


class Tagged(Record):
    id: str
    path: str
    tags: list[str]
    note: str | None = None
    external_ids: list[str] = []


class TagReport(Record):
    results: list[Tagged]
    skipped: list[str] = []
    """The rows of a table that were not applied, each with its cause."""
