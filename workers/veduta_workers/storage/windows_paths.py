"""Reading the segments that release 0.1.0 wrote on Windows, whose paths have backslashes."""

import json

import numpy as np
from pydantic import JsonValue

from veduta_schemas.locations import from_format_1
from veduta_workers.storage.bundle import Bundle
from veduta_workers.storage.paths import Paths, pack_paths


def with_current_paths(segment: Bundle) -> Bundle:
    """Respell the packed paths of a format 1 segment, and those in its record."""
    if segment.format > 1:
        return segment
    arrays = dict(segment.arrays)
    if _has_backslash(segment, "path_bytes"):
        # They are packed again because `/` and a backslash sort differently.
        paths, items = Paths(segment), range(len(segment["owned_starts"]) - 1)
        arrays |= pack_paths([set(map(from_format_1, paths.of(item))) for item in items])
    if _has_backslash(segment, "record"):
        record = _respelt(json.loads(segment["record"].tobytes()))
        arrays["record"] = np.frombuffer(json.dumps(record).encode(), np.uint8)
    return Bundle(arrays)


def _has_backslash(segment: Bundle, name: str) -> bool:
    return name in segment and ord("\\") in segment[name]


def _respelt(value: JsonValue) -> JsonValue:
    if isinstance(value, dict):
        return {name: _respelt(field) for name, field in value.items()}
    if isinstance(value, list):
        return [_respelt(item) for item in value]
    return from_format_1(value) if isinstance(value, str) else value
