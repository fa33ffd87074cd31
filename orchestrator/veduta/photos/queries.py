"""Making a photo query from what a caller names: photos of the collection, files or pictures."""

import os
from collections.abc import Callable, Sequence
from datetime import date
from pathlib import Path
from typing import Any, TypedDict, Unpack

from veduta.inputs import PictureLike, name_of, picture_bytes
from veduta.sources.listing import as_indexed
from veduta_schemas.archive_paths import outer_file
from veduta_schemas.limits import Limits
from veduta_schemas.photo_search import PhotoParameters
from veduta_schemas.record import checked, shown
from veduta_workers.photos.search.searcher import NewPicture, PhotoQuery


class FilterOptions(TypedDict, total=False):
    """The fields of `PhotoFilters`, as keywords."""

    site: str | None
    placed: bool | None
    since: date | str | int | None
    until: date | str | int | None
    near: Sequence[float] | None
    radius_m: float | None
    camera: str | None
    tag: str | Sequence[str] | None


class PhotoSearchOptions(FilterOptions, total=False):
    """The fields of `PhotoParameters`, as keywords. `like` and `showing` also take pictures."""

    text: str | None
    like: PictureLike | None
    showing: PictureLike | None
    crop: Sequence[float] | None
    best: int | None
    offset: int
    limit: int | None


def make_photo_query(
    limits: Limits, is_indexed: Callable[[str], bool], **options: Unpack[PhotoSearchOptions]
) -> PhotoQuery:
    """Read `like` and `showing` if they are files outside the collection, and check the rest."""
    fields: dict[str, Any] = {name: one for name, one in options.items() if one is not None}
    pictures = {}
    for role in {"like", "showing"} & fields.keys():
        given, source = fields.pop(role), None
        if isinstance(given, str | os.PathLike):
            path = as_indexed(given)
            is_file = Path(path).is_absolute() and Path(outer_file(path)).is_file()
            if not is_file or is_indexed(shown(path)):
                fields[role] = shown(path)
                continue
            source = shown(path)
        name = name_of(given, "the picture")
        pictures[role] = NewPicture(picture_bytes(given, limits, name), name, source)
    return PhotoQuery(checked(PhotoParameters, fields), **pictures)
