"""Packs: the results of one batch in one object, each with its own checksum.

A pack is its index, as a document, and then the results. One result can be read alone, and
damage to one leaves the others usable.
"""

import itertools
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence

from veduta_schemas.errors import DamagedError, NotFoundError
from veduta_schemas.work import Location, PackIndex, Verdict
from veduta_workers.storage import documents
from veduta_workers.storage.base import Store
from veduta_workers.storage.keys import folder_of, new_pack_name

Contents = Mapping[str, tuple[Verdict, bytes]]
_HEAD_BYTES = 2**16
_GAP_BYTES = 2**19
_CHUNK_BYTES = 2**25


def write_pack(store: Store, pack: str, contents: Contents) -> dict[str, Location]:
    """Store results by key, and return where each lies."""
    offsets = itertools.accumulate((len(data) for _, data in contents.values()), initial=0)
    index = PackIndex(
        entries={
            key: (offset, len(data), zlib.crc32(data), verdict)
            for (key, (verdict, data)), offset in zip(contents.items(), offsets, strict=False)
        }
    )
    head = documents.encode(index)
    store.put(pack, b"".join([head, *(data for _, data in contents.values())]))
    return _locations(pack, index, len(head))


def copy_results(store: Store, locations: Mapping[str, Location]) -> dict[str, Location]:
    """Copy results into new packs of the same folders, and return where the copies lie."""
    copies: dict[str, Location] = {}
    ordered = sorted(locations, key=locations.__getitem__)
    for folder, group in itertools.groupby(ordered, lambda key: folder_of(locations[key].pack)):
        keys = list(group)
        sizes = itertools.accumulate(locations[key].length for key in keys)
        chunk_of = {key: size // _CHUNK_BYTES for key, size in zip(keys, sizes, strict=True)}
        for _, chunk in itertools.groupby(keys, chunk_of.__getitem__):
            wanted = {key: locations[key] for key in chunk}
            read = zip(wanted.items(), read_all(store, wanted.values()), strict=True)
            contents = {key: (at.verdict, data) for (key, at), data in read}
            copies |= write_pack(store, folder + new_pack_name(), contents)
    return copies


def read_index(store: Store, pack: str) -> dict[str, Location]:
    """Return where a pack's results lie; nothing if it is absent or its index is damaged."""
    try:
        data = store.get(pack, 0, _HEAD_BYTES)
        if len(data) == _HEAD_BYTES and data.count(b"\n") < 2:
            data = store.get(pack)
        head = b"".join(line + b"\n" for line in data.split(b"\n", 2)[:2])
        return _locations(pack, documents.decode(head, PackIndex, pack), len(head))
    except (NotFoundError, DamagedError):
        return {}


def read_all(store: Store, locations: Iterable[Location]) -> Iterator[bytes]:
    """Yield the bytes at each location, in order. Raises `DamagedError`."""
    for location, data in read_checked(store, locations):
        if data is None:
            raise DamagedError(location.pack)
        yield data


def read_checked(
    store: Store, locations: Iterable[Location]
) -> Iterator[tuple[Location, bytes | None]]:
    """Yield each location with its bytes, or None if they are damaged, in bounded memory."""
    chunk: list[Location] = []
    size = 0
    for location in locations:
        chunk.append(location)
        size += location.length
        if size >= _CHUNK_BYTES:
            yield from _read_chunk(store, chunk)
            chunk, size = [], 0
    yield from _read_chunk(store, chunk)


def _read_chunk(store: Store, chunk: Sequence[Location]) -> Iterator[tuple[Location, bytes | None]]:
    found: dict[Location, bytes] = {}
    for span in _spans(sorted(chunk)):
        start, last = span[0].offset, span[-1]
        try:
            data = store.get(last.pack, start, last.offset + last.length - start)
        except NotFoundError:
            continue
        for location in span:
            part = data[location.offset - start : location.offset - start + location.length]
            if len(part) == location.length and zlib.crc32(part) == location.crc32:
                found[location] = part
    return ((location, found.get(location)) for location in chunk)


def _spans(ordered: Sequence[Location]) -> list[list[Location]]:
    """Group locations that lie close enough in one pack to be worth one request."""
    spans: list[list[Location]] = []
    for location in ordered:
        last = spans[-1][-1] if spans else None
        if (
            last is None
            or last.pack != location.pack
            or location.offset - last.offset - last.length > _GAP_BYTES
        ):
            spans.append([])
        spans[-1].append(location)
    return spans


def _locations(pack: str, index: PackIndex, start: int) -> dict[str, Location]:
    return {
        key: Location(pack, start + offset, length, crc32, verdict)
        for key, (offset, length, crc32, verdict) in index.entries.items()
    }
