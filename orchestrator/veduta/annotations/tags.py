"""Editing tags, notes and external ids."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

from veduta_schemas.annotations import (
    AnnotationChange,
    Annotations,
    FileMetadata,
    ItemAnnotation,
    Tagged,
    distinct_tags,
    tag_key,
    tidied,
)
from veduta_schemas.errors import UsageError
from veduta_schemas.record import shown
from veduta_workers.storage.annotations import AnnotationStore
from veduta_workers.storage.lookup import ItemLookup

MAX_TAG_LENGTH = 200
MAX_NOTE_LENGTH = 10_000
_MAX_FILE_TAGS, _MAX_FILE_NOTE_LENGTH = 100, 2000
_NOT_TEXT = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def annotate(
    store: AnnotationStore, lookup: ItemLookup, changes: Sequence[tuple[int, AnnotationChange]]
) -> list[Tagged]:
    """Apply each change to its item, all in one edit, and return what those items now have."""
    by_id = [(lookup.id_of(item), normalised(change)) for item, change in changes]

    def edit(now: Annotations) -> dict[str, Any]:
        items = dict(now.items)
        for id, change in by_id:
            new = _changed(items.pop(id, ItemAnnotation()), change)
            if new != ItemAnnotation():
                items[id] = new
        _require_unique(items, {name for _, change in by_id for name in change.add_ids}, lookup)
        return {"items": items}

    is_edit = any(change != AnnotationChange() for _, change in by_id)
    now = store.edit(edit) if is_edit else store.read()
    return [
        Tagged(
            id=id,
            path=shown(lookup.paths.of(item)[0]),
            tags=now.tags_of(id),
            note=now.of(id).shown_note(),
            external_ids=now.of(id).external_ids,
        )
        for item, id in {item: lookup.id_of(item) for item, _ in changes}.items()
    ]


def normalised(change: AnnotationChange) -> AnnotationChange:
    """Tidy a change's spacing, or raise `UsageError` if it cannot be applied."""
    add, remove = _labels(change.add, "tag"), _labels(change.remove, "tag")
    removed = set(map(tag_key, remove))
    if both := [tag for tag in add if tag_key(tag) in removed]:
        raise UsageError(f"the tag {both[0]} is both added and removed")
    note = change.note and "\n".join(change.note.strip().splitlines())
    if note and (len(note) > MAX_NOTE_LENGTH or _NOT_TEXT.search(note)):
        raise UsageError(f"a note is at most {MAX_NOTE_LENGTH:,} characters, and no control codes")
    add_ids, remove_ids = _labels(change.add_ids, "id"), _labels(change.remove_ids, "id")
    return AnnotationChange(
        add=add, remove=remove, note=note, add_ids=add_ids, remove_ids=remove_ids
    )


def split_tags(text: str) -> list[str]:
    """Split a list of tags that is written as one cell or field."""
    return [tag for part in re.split(r"[,;|\n]", text) if (tag := tidied(part))]


def file_metadata(tags: Iterable[str], paragraphs: Iterable[str | None]) -> FileMetadata:
    """Make what a file says fit the limits on tags and notes, since nobody is there to ask."""

    def text(given: str) -> str:
        return unicodedata.normalize("NFC", _NOT_TEXT.sub("", given)).strip()

    usable = (text(tag)[:MAX_TAG_LENGTH] for tag in tags)
    note = "\n\n".join(dict.fromkeys(filter(None, map(text, filter(None, paragraphs)))))
    return FileMetadata(
        tags=distinct_tags(usable)[:_MAX_FILE_TAGS],
        note=note[:_MAX_FILE_NOTE_LENGTH] or None,
    )


def _labels(given: Iterable[str], noun: str) -> list[str]:
    labels = list(map(tidied, given))
    for label in labels:
        if not 0 < len(label) <= MAX_TAG_LENGTH or _NOT_TEXT.search(label):
            raise UsageError(
                f"{label[:50]!a} is not a usable {noun}: "
                f"give 1 to {MAX_TAG_LENGTH} characters of text"
            )
    return labels


def _changed(old: ItemAnnotation, change: AnnotationChange) -> ItemAnnotation:
    added, removed = set(map(tag_key, change.add)), set(map(tag_key, change.remove))
    from_files = old.from_files.tags if old.from_files else []
    hidden = [*old.hidden_tags, *(tag for tag in from_files if tag_key(tag) in removed)]
    return ItemAnnotation(
        tags=distinct_tags(t for t in [*old.tags, *change.add] if tag_key(t) not in removed),
        hidden_tags=distinct_tags(tag for tag in hidden if tag_key(tag) not in added),
        note=old.note if change.note is None else change.note or None,
        external_ids=sorted({*old.external_ids, *change.add_ids} - {*change.remove_ids}),
        from_files=old.from_files,
    )


def _require_unique(items: dict[str, ItemAnnotation], added: set[str], lookup: ItemLookup) -> None:
    """Items that have left the collection do not count."""
    holders: dict[str, list[str]] = {}
    for id, item in items.items():
        for name in added.intersection(item.external_ids):
            holders.setdefault(name, []).append(id)
    for name, ids in holders.items():
        if len(ids) > 1 and len(present := lookup.having_ids(ids)) > 1:
            paths = " and ".join(shown(lookup.paths.of(item)[0]) for item in present[:2])
            raise UsageError(f"the id {name} would name both {paths}; nothing was changed")
