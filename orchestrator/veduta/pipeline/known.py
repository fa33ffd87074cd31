"""Which results the store already holds."""

from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from veduta_schemas.work import Location
from veduta_workers.storage import Store, packs
from veduta_workers.storage.keys import folder_of, own_entries

_READERS = 8


class KnownResults:
    """Starts from the last snapshot's ledger, and reads other packs' indexes only when it must."""

    def __init__(
        self,
        store: Store,
        ledger: Mapping[str, Location],
        replicas: Mapping[str, Location],
        retry_failed: bool,
    ) -> None:
        self._store = store
        self._retry_failed = retry_failed
        self._locations = {key: at for key, at in ledger.items() if self._is_final(at)}
        self._replicas = replicas
        self._in_ledger = {at.pack for at in (*ledger.values(), *replicas.values())}
        self._packs: dict[str, set[str]] = {}
        self._indexed: set[str] = set()
        self._intact: set[Location] = set()
        self._damaged: set[Location] = set()
        self.broken_packs: set[str] = set()
        """Packs that were found to be missing or to hold a damaged result."""

    def __getitem__(self, key: str) -> Location:
        return self._locations[key]

    def get(self, key: str) -> Location | None:
        return self._locations.get(key)

    def add(self, fresh: Mapping[str, Location]) -> None:
        """Take results of this run, which are not tried again within it whatever their verdict."""
        self._locations.update(fresh)
        self._intact.update(fresh.values())
        for pack in {at.pack for at in fresh.values()}:
            self._indexed.add(pack)
            self._listed(folder_of(pack)).add(pack)

    def missing(self, folder: str, keys: Iterable[str], verify: bool) -> set[str]:
        """Return the keys, all of one stage's folder, that have no usable result."""
        missing = self.unusable(keys, verify)
        # Resumed runs and other collections leave packs that the ledger does not name. The packs
        # that it does name may hold further results, but they are many, so they need `verify`.
        if missing:
            listed = self._listed(folder)
            for unread in (listed - self._in_ledger, listed if verify else set()):
                if missing:
                    self._read_indexes(sorted(unread - self._indexed))
                    missing = self.unusable(missing, verify)
        return missing

    def unusable(self, keys: Iterable[str], verify: bool) -> set[str]:
        """Return the keys that are unknown or damaged. A replica replaces a damaged result."""
        keys = set(keys)
        for key in keys - self._usable(self._locations, keys, verify).keys():
            self._locations.pop(key, None)
        self._locations |= self._usable(self._replicas, keys - self._locations.keys(), verify)
        return keys - self._locations.keys()

    def replicas(self, keys: Iterable[str], verify: bool) -> dict[str, Location]:
        """Return the usable second copies of these results, each in another pack than the first."""
        usable = self._usable(self._replicas, keys, verify)
        return {key: at for key, at in usable.items() if at.pack != self._locations[key].pack}

    def a_missing_pack(self, keys: Iterable[str]) -> str | None:
        """Name a pack that should hold one of these results, but is not in the store."""
        needed = {at.pack for key in keys if (at := self._locations.get(key))}
        return next((pack for pack in needed if not self._exists(pack)), None)

    def _usable(
        self, locations: Mapping[str, Location], keys: Iterable[str], verify: bool
    ) -> dict[str, Location]:
        found = {key: locations[key] for key in keys if key in locations}
        absent = {pack for pack in {at.pack for at in found.values()} if not self._exists(pack)}
        self.broken_packs |= absent
        present = {key: at for key, at in found.items() if at.pack not in absent}
        if verify:
            unchecked = set(present.values()) - self._intact - self._damaged
            for at, data in packs.read_checked(self._store, sorted(unchecked)):
                (self._damaged if data is None else self._intact).add(at)
            self.broken_packs.update(at.pack for at in self._damaged)
        return {key: at for key, at in present.items() if at not in self._damaged}

    def _exists(self, pack: str) -> bool:
        return pack in self._listed(folder_of(pack))

    def _listed(self, folder: str) -> set[str]:
        if folder not in self._packs:
            self._packs[folder] = {entry.key for entry in own_entries(self._store, folder)}
        return self._packs[folder]

    def _read_indexes(self, unread: list[str]) -> None:
        with ThreadPoolExecutor(_READERS) as readers:
            for index in readers.map(partial(packs.read_index, self._store), unread):
                for key, at in index.items():
                    held = self._locations.get(key)
                    better = held is None or (held.verdict != "done" and at.verdict == "done")
                    if better and self._is_final(at) and at not in self._damaged:
                        self._locations[key] = at
        self._indexed.update(unread)

    def _is_final(self, location: Location) -> bool:
        return location.verdict in ("done", "sliced") or (
            location.verdict == "failed" and not self._retry_failed
        )
