"""Carrying sites, with their ids and frames, from one snapshot's photos to the next's.

A site follows its photos, whichever copies or edits of them remain.
"""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence, Set

from veduta_schemas.annotations import SiteAnnotation
from veduta_schemas.mapping import PhotoState, SolvedSite
from veduta_schemas.record import SITE_ID_LENGTH
from veduta_workers.photos.sfm.reconstruction import MIN_PHOTOS
from veduta_workers.storage.keys import digest_of

_MAX_REPLACED = 0.15
"""A site is solved from scratch once copies have replaced more than this share of its photos."""


class SiteHistory:
    """The sites that a collection has or had."""

    def __init__(self, states: Sequence[PhotoState], stand_in: Callable[[str], str | None]) -> None:
        """`states` are the previous one and then any that a restore replaced.

        `stand_in` takes a photo's id, and returns the origin of the photo now mapped in its place.
        """
        self._states = states
        self._stand_in = stand_in
        self._live = states[0].sites
        self._retired: list[SolvedSite] = []
        known = _ids_of(self._live)
        for site in (site for state in states for site in (*state.sites, *state.retired)):
            if site.id not in known:
                self._retired.append(site)
                known.add(site.id)
        self.photo_ids = {k: id for state in reversed(states) for k, id in state.ids.items()}

    def carry_over(self, changed: Set[str]) -> tuple[list[SolvedSite], set[str], set[str]]:
        """Return the sites to build on, the ids of those to solve from scratch, and the stand-ins.

        A retired site comes back if enough of its photos have, and some of them are `changed`.
        """
        sites, invalidated, stand_ins = [], set[str](), set[str]()
        taken = {photo for site in self._live for photo in site.cameras}
        for site in self._live:
            replaced = self._replacements(site, taken)
            taken.update(replaced.values())
            stand_ins.update(replaced.values())
            if len(replaced) > _MAX_REPLACED * len(site.cameras):
                cameras = {replaced.get(photo, photo): c for photo, c in site.cameras.items()}
                site = site.model_copy(update={"cameras": cameras})
                invalidated.add(site.id)
            sites.append(site)
        for site in self._retired:
            returned = self._replacements(site, taken)
            if len(returned) >= MIN_PHOTOS and not changed.isdisjoint(returned.values()):
                taken.update(returned.values())
                cameras = {now: site.cameras[photo] for photo, now in returned.items()}
                sites.append(site.model_copy(update={"cameras": cameras}))
                invalidated.add(site.id)
        return sites, invalidated, stand_ins

    def name(
        self, solved: Sequence[SolvedSite], annotated: Mapping[str, SiteAnnotation]
    ) -> tuple[list[SolvedSite], list[SolvedSite]]:
        """Give each solved site a unique id, and return them and the sites that are now retired.

        A site that holds most of the remaining photos of an earlier or annotated one gets its id.
        """
        earlier = [*self._live, *self._retired]
        ids = [[id for id in (site.id, *site.former_ids) if id] for site in solved]
        site_of = {photo: index for index, site in enumerate(solved) for photo in site.cameras}
        candidates = [([s.id, *s.former_ids], [*map(self._id_of, s.cameras)]) for s in earlier]
        candidates += [([id], site.photos) for id, site in annotated.items()]
        used = _ids_of(solved)
        for inherited, photos in candidates:
            present = [] if inherited[0] in used else set(filter(None, map(self._stand_in, photos)))
            for index, count in Counter(map(site_of.get, present)).most_common(1):
                if index is not None and count > max(len(present) / 2, 1):
                    ids[index] += inherited
                    used.update(inherited)
        reserved, given, named = used | _ids_of(earlier) | annotated.keys(), set[str](), []
        for site, own in sorted(zip(solved, ids, strict=True), key=lambda p: -len(p[0].cameras)):
            unique = [id for id in dict.fromkeys(own) if id not in given]
            first, *former = unique or [_new_id(site, reserved | given)]
            given.update([first, *former])
            named.append(site.model_copy(update={"id": first, "former_ids": former}))
        return sorted(named, key=lambda site: site.id), [s for s in earlier if s.id not in given]

    def _id_of(self, origin: str) -> str:
        return self.photo_ids.get(origin) or self._states[0].id_of(origin)

    def _replacements(self, site: SolvedSite, taken: Set[str]) -> dict[str, str]:
        """Map a site's photos to their stand-ins, as far as no other camera has `taken` those."""
        found: dict[str, str] = {}
        for photo in site.cameras:
            if (now := self._stand_in(self._id_of(photo))) and now not in taken:
                found.setdefault(now, photo)
        return {photo: now for now, photo in found.items()}


def _ids_of(sites: Iterable[SolvedSite]) -> set[str]:
    return {id for site in sites for id in (site.id, *site.former_ids)}


def _new_id(site: SolvedSite, reserved: Set[str]) -> str:
    ids = (digest_of(sorted(site.cameras), n)[:SITE_ID_LENGTH] for n in itertools.count())
    return next(id for id in ids if id not in reserved)
