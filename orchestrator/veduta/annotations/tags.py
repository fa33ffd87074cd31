"""Adding and removing tags."""

import unicodedata
from collections.abc import Collection, Iterable
from typing import Any

from veduta_schemas.annotations import Annotations, ItemAnnotation
from veduta_schemas.errors import UsageError
from veduta_workers.storage.annotations import AnnotationStore

_MAX_LENGTH = 200


def edit_tags(
    store: AnnotationStore,
    ids: Collection[str],
    add: str | Iterable[str],
    remove: str | Iterable[str],
) -> Annotations:
    """Tags that differ only in letter case are one tag, which keeps its first spelling."""
    added, removed = _by_key(add), _by_key(remove)
    if both := added.keys() & removed.keys():
        raise UsageError(f"the tag {added[both.pop()]} is both added and removed")

    def change(now: Annotations) -> dict[str, Any]:
        items = dict(now.items)
        for id in ids:
            old = items.pop(id, ItemAnnotation())
            tags = sorted(t for key, t in (added | _by_key(old.tags)).items() if key not in removed)
            if (new := old.model_copy(update={"tags": tags})) != ItemAnnotation():
                items[id] = new
        return {"items": items}

    return store.edit(change) if added or removed else store.read()


def _by_key(tags: str | Iterable[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for given in [tags] if isinstance(tags, str) else tags:
        tag = unicodedata.normalize("NFC", " ".join(given.split()))
        if not 0 < len(tag) <= _MAX_LENGTH or any(
            unicodedata.category(c) in ("Cc", "Cs") for c in tag
        ):
            raise UsageError(
                f"{given!a} is not a usable tag: give 1 to {_MAX_LENGTH} characters of text"
            )
        found.setdefault(tag.casefold(), tag)
    return found
