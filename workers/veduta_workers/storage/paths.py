"""The paths of a collection's items, packed so that opening a million of them costs nothing."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from veduta_schemas.archive_paths import is_archive
from veduta_schemas.locations import decode_path, encode_path
from veduta_workers.storage.bundle import Bundle


def pack_paths(paths_of_items: Sequence[Iterable[str]]) -> dict[str, NDArray]:
    pairs = sorted(
        (encode_path(path), item) for item, paths in enumerate(paths_of_items) for path in paths
    )
    owners = np.array([item for _, item in pairs], np.int64)
    counts = np.bincount(owners, minlength=len(paths_of_items))
    return {
        "path_bytes": np.frombuffer(b"".join(path for path, _ in pairs), np.uint8),
        "path_starts": np.cumsum([0, *(len(path) for path, _ in pairs)]),
        "path_owners": owners,
        "owned_paths": np.argsort(owners, kind="stable"),
        "owned_starts": np.concatenate([[0], np.cumsum(counts)]),
    }


class Paths:
    """A sorted sequence of paths, as bytes."""

    def __init__(self, packed: Bundle) -> None:
        self._packed = packed
        self.owners: NDArray[np.int64] = packed["path_owners"]

    def __len__(self) -> int:
        return len(self.owners)

    def __getitem__(self, place: int) -> bytes:
        start, stop = self._packed["path_starts"][place : place + 2]
        return self._packed["path_bytes"][start:stop].tobytes()

    def __iter__(self) -> Iterator[bytes]:
        data, starts = self._packed["path_bytes"].tobytes(), self._packed["path_starts"].tolist()
        return (data[start:stop] for start, stop in pairwise(starts))

    def of(self, item: int) -> list[str]:
        return [decode_path(self[place]) for place in self.places_of(item)]

    def places_of(self, item: int) -> NDArray[np.int64]:
        """Return the positions of an item's paths in this sequence."""
        start, stop = self._packed["owned_starts"][item : item + 2]
        return self._packed["owned_paths"][start:stop]

    def under(self, location: str) -> NDArray[np.int64]:
        """Return the items at a path or in a folder or archive, in order of path."""
        return self.owners[self.places_under(location)]

    def places_under(self, location: str) -> NDArray[np.int64]:
        exact = encode_path(location).rstrip(b"/")
        members = (b"!/", b"!0") if is_archive(location.rstrip("/")) else (b"", b"")
        ends = (b"", b"\0", *members, b"/", b"0")  # "0" follows "/".
        a, b, c, d, e, f = (bisect_left(self, exact + end) for end in ends)
        return np.r_[a:b, c:d, e:f]

    def containing(self, word: str) -> NDArray[np.int64]:
        """Return the items that have this word in a path, in either case if it is ASCII."""
        wanted, starts = encode_path(word), self._packed["path_starts"]
        found = re.finditer(b"(?=%s)" % re.escape(wanted), self._packed["path_bytes"].data, re.I)
        at = np.fromiter((match.start() for match in found), np.int64)
        places = np.searchsorted(starts, at, "right") - 1
        return self.owners[places[at + len(wanted) <= starts[places + 1]]]

    def ending_with(self, tail: str) -> NDArray[np.int64]:
        """Return the items that have a path whose last components are these."""
        wanted = b"/" + encode_path(tail)
        stops, data = self._packed["path_starts"][1:], self._packed["path_bytes"]
        places = np.flatnonzero(np.diff(self._packed["path_starts"]) >= len(wanted))
        for back, byte in enumerate(reversed(wanted), 1):
            places = places[data[stops[places] - back] == byte]
        return self.owners[places]
