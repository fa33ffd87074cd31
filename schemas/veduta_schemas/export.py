"""Write the public records' JSON Schemas: `python -m veduta_schemas.export FOLDER`."""

import json
import sys
from pathlib import Path

from veduta_schemas.annotations import AnnotationExport
from veduta_schemas.duplicates import DuplicateCheck, Duplicates
from veduta_schemas.identify import Identification
from veduta_schemas.meshes import ModelList, SearchResult
from veduta_schemas.photo_search import PhotoList
from veduta_schemas.photos import Sites
from veduta_schemas.queued import (
    IdentifyReply,
    IdentifyRequest,
    LocateReply,
    LocateRequest,
    PhotosReply,
    PhotosRequest,
    SearchReply,
    SearchRequest,
)
from veduta_schemas.record import Record
from veduta_schemas.runs import RunReport
from veduta_schemas.status import Status

_SENT: dict[str, type[Record]] = {
    "v1.search.request": SearchRequest,
    "v1.identify.request": IdentifyRequest,
    "v1.locate.request": LocateRequest,
    "v1.photos.request": PhotosRequest,
}
_RETURNED: dict[str, type[Record]] = {
    "annotations": AnnotationExport,
    "v1.search.reply": SearchReply,
    "v1.identify.reply": IdentifyReply,
    "v1.locate.reply": LocateReply,
    "v1.photos.reply": PhotosReply,
    "duplicate-check": DuplicateCheck,
    "duplicates": Duplicates,
    "identify": Identification,
    "models": ModelList,
    "photos": PhotoList,
    "run": RunReport,
    "search": SearchResult,
    "sites": Sites,
    "status": Status,
}


def json_schemas() -> dict[str, str]:
    """Return each file's text by its name."""
    schemas = {name: kind.model_json_schema() for name, kind in _SENT.items()}
    schemas |= {name: k.model_json_schema(mode="serialization") for name, k in _RETURNED.items()}
    return {f"{name}.json": json.dumps(schema, indent=2) + "\n" for name, schema in schemas.items()}


if __name__ == "__main__":
    for file_name, text in json_schemas().items():
        Path(sys.argv[1], file_name).write_text(text)
