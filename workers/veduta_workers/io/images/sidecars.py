"""Tags that are kept beside a photo: XMP sidecars, and the JSON files of Google Takeout."""

import json
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from PIL import Image

from veduta_workers.io.images.tags import (
    Gps,
    Tags,
    checked_gps,
    parse_number,
    parse_time,
    read_tags,
    xmp_time,
)
from veduta_workers.io.images.xmp import read_xmp

Sidecars = Mapping[str, bytes]
"""Contents by file name, the least specific first."""


def with_sidecars(tags: Tags, sidecars: Sidecars) -> Tags:
    """A sidecar holds later edits, so it overrides the file's own tags. A bad one is ignored."""
    for name, data in sidecars.items():
        if name.lower().endswith(".xmp"):
            # Pictures of other shapes share a sidecar, so it cannot say that one is a sphere.
            stated = read_tags(Image.Exif(), xmp := read_xmp(data), (1, 1))
            taken = xmp_time(xmp, tags.taken)
            tags = replace(stated, taken=taken, equirectangular=False).over(tags)
        else:
            # Takeout's time is in UTC, so the camera's own local time comes before it.
            tags = Tags(taken=tags.taken).over(_takeout_tags(data)).over(tags)
    return tags


def _takeout_tags(data: bytes) -> Tags:
    try:
        record = json.loads(data)
    except (ValueError, RecursionError):
        return Tags()
    if not isinstance(record, dict) or record.keys().isdisjoint({"photoTakenTime", "geoData"}):
        return Tags()
    caption, people = record.get("description"), record.get("people")
    names = (_field(one, "name") for one in people) if isinstance(people, list) else ()
    return Tags(
        gps=_position(record.get("geoData")) or _position(record.get("geoDataExif")),
        taken=_time(_field(record.get("photoTakenTime"), "timestamp")),
        caption=_text(caption) or None,
        keywords=tuple(filter(None, map(_text, names))),
    )


def _field(record: Any, name: str) -> Any:
    return record.get(name) if isinstance(record, dict) else None


def _text(value: Any) -> str:
    """JSON can hold half of a surrogate pair, which no record can."""
    return " ".join(value.encode(errors="replace").decode().split()) if type(value) is str else ""


def _position(record: Any) -> Gps | None:
    """Takeout writes 0 for whatever it does not know."""
    names = ("latitude", "longitude", "altitude")
    latitude, longitude, altitude = (parse_number(_field(record, name)) for name in names)
    return checked_gps(latitude, longitude, altitude or float("nan"))


def _time(timestamp: Any) -> datetime | None:
    try:
        return parse_time(datetime.fromtimestamp(int(timestamp), UTC).isoformat())
    except (TypeError, ValueError, OverflowError, OSError):
        return None
