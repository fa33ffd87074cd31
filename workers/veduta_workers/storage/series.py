"""A numbered series of mirrored documents. The highest number is the current one.

A writer creates the next number only if it is absent, so two writers cannot overwrite each other.
"""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Generic, NamedTuple, TypeVar

from veduta_schemas.errors import DamagedError, NotFoundError
from veduta_schemas.record import Record
from veduta_workers.storage import documents, keys
from veduta_workers.storage.base import Entry, Store

R = TypeVar("R", bound=Record)


class Revision(NamedTuple):
    number: int
    copies: tuple[Entry, ...]

    @property
    def written(self) -> float:
        return min(copy.modified for copy in self.copies)


class Series(Generic[R]):
    def __init__(self, store: Store, folder: str, kind: type[R]) -> None:
        self._store = store
        self._folder = folder
        self._kind = kind

    def revisions(self) -> list[Revision]:
        """List the series, newest first."""
        copies: dict[int, list[Entry]] = {}
        for entry in sorted(keys.own_entries(self._store, self._folder), reverse=True):
            number = int(entry.key.removeprefix(self._folder).partition(".")[0])
            copies.setdefault(number, []).append(entry)
        return [Revision(number, tuple(entries)) for number, entries in copies.items()]

    def is_followed(self, revision: Revision) -> bool:
        """Tell, without a listing, whether a revision has a successor or has itself gone."""
        following, now = self._key(revision.number + 1), self._store.stat(revision.copies[0].key)
        if now is None or now.version != revision.copies[0].version:
            return True
        return any(map(self._store.stat, (following, keys.mirror_key(following))))

    def newest_number(self) -> int:
        """Return 0 for an empty series."""
        return next((revision.number for revision in self.revisions()), 0)

    def read(self, number: int) -> R:
        return documents.read_mirrored(self._store, self._key(number), self._kind)

    def readable(self, revisions: Iterable[Revision] | None = None) -> Iterator[R]:
        """Yield the documents that have an intact copy, newest first."""
        for revision in self.revisions() if revisions is None else revisions:
            with contextlib.suppress(DamagedError, NotFoundError):
                yield self.read(revision.number)

    def create(self, number: int, record: R) -> bool:
        """Store a document unless its number is taken, and return whether it was stored."""
        return documents.create_mirrored(self._store, self._key(number), record)

    def repair(self, number: int) -> list[str]:
        return documents.repair_mirrored(self._store, self._key(number), self._kind)

    def delete(self, number: int) -> None:
        documents.delete_mirrored(self._store, self._key(number))

    def _key(self, number: int) -> str:
        return f"{self._folder}{number:010d}.json"
