"""The layout of a store: how keys are made, and which keys are Veduta's own.

A store's folder may hold other files, such as a file manager's or those of a user who pointed
release 0.1.0 at a folder in use. Listings go through `own_entries`, so these are never read,
counted or deleted.
"""

import hashlib
import json
import re
import secrets
from collections.abc import Iterator, Mapping
from typing import Any

from veduta_schemas.errors import UsageError
from veduta_schemas.record import NAME_PATTERN
from veduta_workers.storage.base import Entry, Store

IDENTITY = "store.json"
LOCK = "create.lock"
COLLECTIONS = "collections/"
RESULTS = "results/"
ACTIVE_RUNS = "active/"
PAST_RUNS = "runs/"
SCHEDULES = "schedules/"
TICKS = "ticks/"
STAGING = "staging/"
UPLOADS = "uploads/"
SCRATCH = "scratch/"
MIRROR_SUFFIX = ".copy"

_NAME = NAME_PATTERN.strip("^$")
_RUN = r"\d{8}T\d{6}\.\d{6}-[0-9a-f]{4}"
_PACK = "[0-9a-f]{24}"
_OWN = re.compile(
    "|".join(
        [
            rf"{COLLECTIONS}{_NAME}/(snapshots|annotations)/\d{{10}}\.(json|copy)",
            rf"{COLLECTIONS}{_NAME}/segments/[0-9a-f]{{64}}(\.copy)?",
            rf"{RESULTS}(meshes|photos)/[a-z_]+-[0-9a-f]{{12}}/{_PACK}",
            rf"({ACTIVE_RUNS}|{PAST_RUNS}){_RUN}\.json",
            rf"{STAGING}{_RUN}/{_PACK}",
            rf"({UPLOADS}|{SCRATCH})veduta-[0-9a-f]{{32}}",
        ]
    )
)


def is_own(key: str) -> bool:
    """Return whether a key has a form that only Veduta gives."""
    return _OWN.fullmatch(key) is not None


def own_entries(store: Store, folder: str) -> Iterator[Entry]:
    return (entry for entry in store.list(folder) if is_own(entry.key))


def collection_names(store: Store) -> list[str]:
    return sorted(name for name in store.folders(COLLECTIONS) if re.fullmatch(_NAME, name))


def checked_name(name: str) -> str:
    """Return the name of a collection or schedule, which becomes part of a key."""
    if not re.fullmatch(NAME_PATTERN, name):
        raise UsageError(
            f"{name!r} is not a usable name: take up to 64 letters, digits, dots, hyphens "
            "and underscores, starting with a letter or digit"
        )
    return name


def collection_folder(collection: str, part: str) -> str:
    return f"{COLLECTIONS}{checked_name(collection)}/{part}/"


def mirror_key(key: str) -> str:
    """Return the key of an object's second copy."""
    return key.removesuffix(".json") + MIRROR_SUFFIX


def temporary_name() -> str:
    """Return a new name for an upload or an unfinished write."""
    return f"veduta-{secrets.token_hex(16)}"


def new_pack_name() -> str:
    return secrets.token_hex(12)


def result_folder(stage: str, version: int, recipe: Mapping[str, Any]) -> str:
    """Return where a stage's packs are kept, given the identity of its recipe."""
    return f"{RESULTS}{stage.replace('.', '/')}-{digest_of(version, recipe)[:12]}/"


def folder_of(key: str) -> str:
    return key.rpartition("/")[0] + "/"


def result_key(folder: str, identity: str) -> str:
    """Return the key of the result that a stage's folder holds for one input."""
    return hashlib.sha256(f"{folder}{identity}".encode()).hexdigest()[:32]


def digest_of(*parts: Any) -> str:
    """Hash JSON values to 32 hexadecimal digits."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]
