"""Reading a photo collection's snapshot."""

from functools import lru_cache

from veduta_schemas.errors import NotFoundError, UsageError
from veduta_schemas.mapping import PhotoState, SolvedSite
from veduta_schemas.photos import Site, Sites
from veduta_workers.photos.sfm.reconstruction import Reconstruction
from veduta_workers.photos.sites.serialization import read_reconstruction
from veduta_workers.storage.snapshots import Snapshot

SITES_SEGMENT = "sites"
STATE_SEGMENT = "state"
SIGNATURES_SEGMENT = "signatures"
ID_LENGTH = 16
"""A photo's id is this much of its digest."""


class Catalogue:
    """Open it with `snapshot.opened(Catalogue)`."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        sites = snapshot.segment(SITES_SEGMENT).record(Sites)
        self.sites = sites.model_copy(update={"snapshot": snapshot.manifest.id})
        self.state = snapshot.segment(STATE_SEGMENT).record(PhotoState)
        self.solved: dict[str, SolvedSite] = {site.id: site for site in self.state.sites}
        self.digests = {digest[:ID_LENGTH]: digest for digest in self.state.photos}
        self.keys = dict(zip(self.state.photos, self.state.keys, strict=True))
        self.model = lru_cache(8)(self._model)

    def site(self, wanted: str | None) -> Site:
        """Find a site by its id, a former id or its name. None means the only site."""
        sites = self.sites.sites
        if wanted is None and len(sites) == 1:
            return sites[0]
        if wanted is None and sites:
            raise UsageError(
                f"there are {len(sites)} sites, so name one; `veduta sites` lists them"
            )
        found = [site for site in sites if wanted in (site.id, *site.former_ids)]
        found += [site for site in sites if site.name == wanted]
        if not found:
            raise NotFoundError(f"there is no site {wanted or 'yet'}; see `veduta sites`")
        return found[0]

    def key_of(self, photo_id: str) -> str:
        if photo_id not in self.digests:
            raise NotFoundError(f"there is no photo with the id {photo_id}")
        return self.keys[self.digests[photo_id]]

    def _model(self, site_id: str) -> Reconstruction:
        """Rows follow the solved site's `cameras`."""
        site = self.solved[site_id]
        return read_reconstruction(self._snapshot.result(site.key), site.part)
