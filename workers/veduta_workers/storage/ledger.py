"""A snapshot's ledger: where each of its results lies, as arrays sorted by key."""

from collections.abc import Mapping, Sequence
from typing import get_args

import numpy as np

from veduta_schemas.record import Record
from veduta_schemas.work import Location, Verdict
from veduta_workers.storage.bundle import Bundle

_VERDICTS = get_args(Verdict)
_KEY = "S32"


class _Packs(Record):
    keys: list[str]


def encode_ledger(locations: Mapping[str, Location], earlier_packs: Sequence[str] = ()) -> Bundle:
    """Packs keep their order in `earlier_packs`, so that the ledger's delta stays small."""
    keys, used = sorted(locations), {at.pack for at in locations.values()}
    ordered = dict.fromkeys([*filter(used.__contains__, earlier_packs), *sorted(used)])
    packs = {pack: i for i, pack in enumerate(ordered)}
    rows = [
        (packs[at.pack], at.offset, at.length, at.crc32, _VERDICTS.index(at.verdict))
        for at in map(locations.__getitem__, keys)
    ]
    return Bundle.of(
        _Packs(keys=list(packs)),
        keys="".join(keys).encode(),
        rows=np.array(rows, np.int64).reshape(-1, 5),
    )


class Ledger:
    """Looks keys up in place, so that opening a large snapshot costs nothing per result."""

    def __init__(self, bundle: Bundle) -> None:
        self.packs = bundle.record(_Packs).keys
        self._keys = bundle["keys"].view(_KEY)
        self._rows = bundle["rows"]

    def find(self, key: str) -> Location | None:
        row = int(np.searchsorted(self._keys, key.encode()))
        if row == len(self._keys) or self._keys[row] != key.encode():
            return None
        return self._location(self._rows[row].tolist())

    def to_dict(self) -> dict[str, Location]:
        keys = self._keys.astype(str).tolist()
        return dict(zip(keys, map(self._location, self._rows.tolist()), strict=True))

    def _location(self, row: list[int]) -> Location:
        pack, offset, length, crc32, verdict = row
        return Location(self.packs[pack], offset, length, crc32, _VERDICTS[verdict])
