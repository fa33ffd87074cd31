"""Records in the store: a line of JSON that names its format, then a line with its CRC-32."""

import json
import secrets
import zlib
from typing import TypeVar

from veduta_schemas.errors import DamagedError, NotFoundError, RefusedError
from veduta_schemas.record import FORMAT, Record
from veduta_schemas.snapshots import StoreIdentity
from veduta_workers.storage.base import Store

R = TypeVar("R", bound=Record)
_IDENTITY = "store.json"


def encode(record: Record) -> bytes:
    body = record.model_dump_json().encode()
    return b"%s\n%d\n" % (body, zlib.crc32(body))


def decode(data: bytes, kind: type[R], key: str) -> R:
    body, _, checksum = data.partition(b"\n")
    if checksum != b"%d\n" % zlib.crc32(body):
        raise DamagedError(key)
    require_format(json.loads(body)["format"], key)
    return kind.model_validate_json(body)


def read(store: Store, key: str, kind: type[R]) -> R:
    return decode(store.get(key), kind, key)


def require_format(found: int, key: str) -> None:
    if found > FORMAT:
        raise RefusedError(
            f"{key} has format {found}, and this Veduta reads up to {FORMAT}; upgrade it"
        )


def store_id(store: Store) -> str | None:
    """Return the store's identity, if it has one."""
    try:
        return read(store, _IDENTITY, StoreIdentity).id
    except (NotFoundError, DamagedError):
        return None


def ensure_store_id(store: Store) -> str:
    """Return the store's identity, giving it one if it is new or has lost its own."""
    while (found := store_id(store)) is None:
        identity = encode(StoreIdentity(id=secrets.token_hex(8)))
        if not store.create(_IDENTITY, identity) and store_id(store) is None:
            store.put(_IDENTITY, identity)
    return found
