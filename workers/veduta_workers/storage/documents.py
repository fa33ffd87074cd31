"""Records in the store: a line of JSON that names its format, then a line with its CRC-32."""

import json
import zlib
from typing import TypeVar

from veduta_schemas.errors import DamagedError, NotFoundError, RefusedError
from veduta_schemas.record import FORMAT, Record
from veduta_workers.storage.base import Store
from veduta_workers.storage.keys import mirror_key

R = TypeVar("R", bound=Record)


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


def write_mirrored(store: Store, key: str, record: Record) -> None:
    """Store a record twice, so that one damaged object does not lose it."""
    data = encode(record)
    store.put(key, data)
    store.put(mirror_key(key), data)


def create_mirrored(store: Store, key: str, record: Record) -> bool:
    """Store a record twice unless the key is taken, and return whether it was stored."""
    data = encode(record)
    if created := store.create(key, data):
        store.put(mirror_key(key), data)
    return created


def read_mirrored(store: Store, key: str, kind: type[R]) -> R:
    """Read whichever copy of a record is intact."""
    try:
        return read(store, key, kind)
    except (NotFoundError, DamagedError) as error:
        try:
            return read(store, mirror_key(key), kind)
        except NotFoundError:
            raise error from None


def delete_mirrored(store: Store, key: str) -> None:
    store.delete(mirror_key(key))
    store.delete(key)


def repair_mirrored(store: Store, key: str, kind: type[R]) -> list[str]:
    """Rewrite a damaged or missing copy from the intact one, and return the keys rewritten."""
    intact, broken = None, []
    for copy in (key, mirror_key(key)):
        try:
            decode(data := store.get(copy), kind, copy)
            intact = data
        except (NotFoundError, DamagedError):
            broken.append(copy)
    if intact is None:
        return []
    for copy in broken:
        store.put(copy, intact)
    # Format 1 made no second copies, so their absence there is not damage.
    return [copy for copy in broken if copy == key or not intact.startswith(b'{"format":1,')]


def require_format(found: int, key: str) -> None:
    if found > FORMAT:
        raise RefusedError(
            f"{key} has format {found}, and this Veduta reads up to {FORMAT}; upgrade it"
        )
