"""Finding a model or a photo by its id, an external id, its path or the end of its path."""

import fnmatch
import re
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from veduta_schemas.errors import NotFoundError, UsageError
from veduta_schemas.locations import decode_path, is_absolute
from veduta_schemas.record import ID_LENGTH, ID_PATTERN, shown
from veduta_workers.storage.paths import Paths
from veduta_workers.storage.snapshots import Snapshot


def pack_ids(ids: Iterable[str]) -> NDArray[np.uint8]:
    """Return shape (items, 8)."""
    return np.frombuffer(bytes.fromhex("".join(ids)), np.uint8).reshape(-1, ID_LENGTH // 2)


class ItemLookup:
    """An item is a row of `ids`."""

    def __init__(self, snapshot: Snapshot, ids: NDArray[np.uint8], paths: Paths) -> None:
        self._snapshot = snapshot
        self._ids = ids
        self.paths = paths

    def id_of(self, item: int) -> str:
        return self._ids[item].tobytes().hex()

    def find_id(self, id: str) -> int | None:
        """Return the item that has this id, or that took the place of the one that had it."""
        for candidate in self._snapshot.annotations.lineage(id):
            if re.fullmatch(ID_PATTERN, candidate):
                wanted = pack_ids([candidate]).view(np.uint64)
                if len(found := np.flatnonzero(self._ids.view(np.uint64) == wanted)):
                    return int(found[0])
        return None

    def having_ids(self, ids: Iterable[str]) -> NDArray[np.int64]:
        """Return the items whose present ids are among these."""
        wanted = pack_ids(id for id in ids if re.fullmatch(ID_PATTERN, id))
        return np.flatnonzero(np.isin(self._ids.view(np.uint64), wanted.view(np.uint64)))

    def with_external_id(self, external_id: str) -> NDArray[np.int64]:
        items = self._snapshot.annotations.items
        ids = [id for id, item in items.items() if external_id in item.external_ids]
        return self.having_ids(ids) if ids else np.empty(0, np.int64)

    def find(self, name: str) -> int:
        if (item := self.find_id(name)) is not None:
            return item
        found = np.unique(self.paths.under(name) if name.strip("/") else [])
        found = found if len(found) else self.with_external_id(name)
        found = found if len(found) else np.unique(self.paths.ending_with(name))
        manifest = self._snapshot.manifest
        noun = "model" if manifest.kind == "meshes" else "photo"
        if not len(found):
            raise NotFoundError(f"the collection {manifest.collection} has no {noun} {shown(name)}")
        if len(found) > 1:
            raise UsageError(
                f"{shown(name)} names {len(found)} {noun}s; give the whole path or the id of one"
            )
        return int(found[0])

    def find_all(self, name: str) -> list[int]:
        """Like `find`, but the name may also be a folder, an archive, a video or a pattern."""
        if name.strip("/") and len(below := self.paths.under(name)):
            return list(dict.fromkeys(below.tolist()))
        try:
            return [self.find(name)]
        except NotFoundError:
            start = "" if is_absolute(name) else "*/"
            ends = ("", "/*", "!/*", "#t=*")
            pattern = re.compile("|".join(fnmatch.translate(start + name + end) for end in ends))
            places = [at for at, path in enumerate(self.paths) if pattern.match(decode_path(path))]
            if not (name and places):
                raise
            return list(dict.fromkeys(self.paths.owners[places].tolist()))
