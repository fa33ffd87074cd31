"""Which results the store already holds."""

from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from veduta_schemas.work import Location
from veduta_workers.storage import Store, packs

_READERS = 8


class KnownResults:
    """Starts from the last snapshot's ledger, and reads other packs' indexes only when it must."""

    def __init__(self, store: Store, ledger: dict[str, Location], retry_failed: bool) -> None:
        self._store = store
        self._retry_failed = retry_failed
        self._locations = {key: at for key, at in ledger.items() if self._stands(at)}
        self._in_ledger = {at.pack for at in ledger.values()}
        self._packs: dict[str, set[str]] = {}
        self._indexed: set[str] = set()
        self._sound: set[Location] = set()
        self._damaged: set[Location] = set()

    def __getitem__(self, key: str) -> Location:
        return self._locations[key]

    def get(self, key: str) -> Location | None:
        return self._locations.get(key)

    def add(self, fresh: Mapping[str, Location]) -> None:
        """Take results of this run, which stand for its length whatever their verdict."""
        self._locations.update(fresh)
        self._sound.update(fresh.values())
        for pack in {at.pack for at in fresh.values()}:
            self._indexed.add(pack)
            self._listed(_folder_of(pack)).add(pack)

    def missing(self, folder: str, keys: Iterable[str], verify: bool) -> set[str]:
        """Return the keys, all of one stage's folder, that have no result to rely on."""
        keys = list(keys)
        listed = self._listed(folder)
        missing = self._unusable(keys, listed, verify)
        # Runs resumed and other collections leave packs that the ledger does not name. The packs
        # it does name may hold more than it says, but they are many, so they come second.
        for unread in (listed - self._in_ledger, listed if verify else set()):
            if missing:
                self._read_indexes(sorted(unread - self._indexed))
                missing = self._unusable(missing, listed, verify)
        return missing

    def a_missing_pack(self, keys: Iterable[str]) -> str | None:
        """Name a pack that should hold one of these results, but is not in the store."""
        needed = {at.pack for key in keys if (at := self._locations.get(key))}
        return next((pack for pack in needed if pack not in self._listed(_folder_of(pack))), None)

    def _listed(self, folder: str) -> set[str]:
        if folder not in self._packs:
            self._packs[folder] = {entry.key for entry in self._store.list(folder)}
        return self._packs[folder]

    def _unusable(self, keys: Iterable[str], listed: set[str], verify: bool) -> set[str]:
        found = {key: self._locations.get(key) for key in keys}
        present = {at for at in found.values() if at and at.pack in listed}
        if verify:
            for at, data in packs.read_checked(self._store, sorted(present - self._sound)):
                (self._damaged if data is None else self._sound).add(at)
        unusable = {key for key, at in found.items() if at not in present or at in self._damaged}
        for key in unusable:
            self._locations.pop(key, None)
        return unusable

    def _read_indexes(self, unread: list[str]) -> None:
        with ThreadPoolExecutor(_READERS) as readers:
            for index in readers.map(partial(packs.read_index, self._store), unread):
                for key, at in index.items():
                    held = self._locations.get(key)
                    better = held is None or (held.verdict != "done" and at.verdict == "done")
                    if better and self._stands(at) and at not in self._damaged:
                        self._locations[key] = at
        self._indexed.update(unread)

    def _stands(self, location: Location) -> bool:
        return location.verdict == "done" or (
            location.verdict == "failed" and not self._retry_failed
        )


def _folder_of(pack: str) -> str:
    return pack.rpartition("/")[0] + "/"
