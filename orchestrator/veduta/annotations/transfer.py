"""Exporting the user's own data as one document, and merging such a document into a store."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from veduta.annotations.ids import edited_ids
from veduta.annotations.sites import identifying_photos
from veduta.scheduling.schedules import Schedules
from veduta.scheduling.times import check_timing
from veduta.sources.moves import current_sources, relocate
from veduta.sources.request import PathLike
from veduta.workspace import Workspace
from veduta_schemas.annotations import (
    AnnotationExport,
    Annotations,
    ExportedCollection,
    ExportedItem,
    ExportedSite,
    ImportReport,
    ItemAnnotation,
    SiteAnnotation,
)
from veduta_schemas.errors import InputError, UsageError
from veduta_schemas.photos import Correction, Site
from veduta_schemas.record import first_fault, shown
from veduta_schemas.sources import Kind, SourceFile
from veduta_workers.io.text import read_text
from veduta_workers.photos.sites.catalogue import Catalogue
from veduta_workers.storage import keys, manifests
from veduta_workers.storage.annotations import AnnotationStore
from veduta_workers.storage.documents import require_format
from veduta_workers.storage.snapshots import Snapshot


def export_annotations(workspace: Workspace) -> AnnotationExport:
    """Export every collection, removed ones too, and the schedules."""
    workspace.require_store(may_be_empty=False)
    collections = []
    for name in keys.collection_names(workspace.store):
        annotations = AnnotationStore(workspace.store, name).read()
        snapshot = _snapshot(workspace, name)
        if annotations.kind:
            collections.append(_export(name, annotations.kind, annotations, snapshot))
    return AnnotationExport(collections=collections, schedules=Schedules(workspace).stored())


def import_annotations(workspace: Workspace, export: AnnotationExport) -> ImportReport:
    """Add what the store lacks. Where the two disagree, the store's own stays and is reported."""
    workspace.create_store()
    mergers = [_Merger(one, _snapshot(workspace, one.name)) for one in export.collections]
    conflicts = []
    for merger in mergers:
        AnnotationStore(workspace.store, merger.given.name).edit(merger.edit)
        conflicts += merger.conflicts
    stored = [Schedules(workspace).store(schedule) for schedule in export.schedules]
    conflicts += [
        f"another schedule is named {schedule.name}"
        for schedule, was_stored in zip(export.schedules, stored, strict=True)
        if not was_stored
    ]
    matched = sum(len(merger.local_ids) for merger in mergers)
    return ImportReport(
        collections=[one.name for one in export.collections],
        matched=matched,
        waiting=sum(len(one.items) + len(one.sites) for one in export.collections) - matched,
        schedules=sum(stored),
        conflicts=conflicts,
        added=[f"{what} to {merger.given.name}" for merger in mergers for what in merger.added],
    )


def read_export(path: PathLike) -> AnnotationExport:
    return parse_export(read_text(path), shown(os.fspath(path)))


def parse_export(text: str, name: str) -> AnnotationExport:
    try:
        export = AnnotationExport.model_validate_json(text)
    except ValidationError as error:
        raise InputError(
            f"{name}: is not an export of annotations ({first_fault(error)})"
        ) from None
    require_format(export.format, name)
    for schedule in export.schedules:
        check_timing(schedule)
    return export


def _snapshot(workspace: Workspace, name: str) -> Snapshot | None:
    manifest = manifests.latest_manifest(workspace.store, name)
    return workspace.snapshots.latest(name, manifest.kind) if manifest else None


def _sites(snapshot: Snapshot | None) -> list[Site]:
    has_sites = snapshot and snapshot.manifest.kind == "photos"
    return snapshot.opened(Catalogue).sites.sites if snapshot and has_sites else []


def _export(
    name: str, kind: Kind, annotations: Annotations, snapshot: Snapshot | None
) -> ExportedCollection:
    files = {file.id: file for file in reversed(snapshot.files())} if snapshot else {}
    digests = {id: digest for digest, id in annotations.ids_by_digest.items()}
    paths = {id: path for path, id in annotations.ids_by_path}
    sites = {id: ExportedSite(id=id, **dict(site)) for id, site in annotations.sites.items()}
    for site in _sites(snapshot):
        for id in (site.id, *site.former_ids):
            own = annotations.sites.get(id, SiteAnnotation())
            photos = identifying_photos(site)
            sites[id] = ExportedSite(id=id, **dict(own) | {"photos": photos})
    ids = {*annotations.items, *annotations.excluded_photos, *annotations.successors.values()}
    ids.update(annotations.copies.values())
    ids.update(*annotations.excluded_pairs, edited_ids(files.values()).values(), digests)
    ids.update(*(one.photos + one.others for one in annotations.corrections))
    ids.update(*annotations.accepted_duplicates)
    ids.update(site.cover for site in sites.values() if site.cover)
    items = [
        ExportedItem(
            id=id,
            path=files[id].path if id in files else paths.get(id),
            digest=files[id].digest if id in files else digests.get(id),
            **dict(annotations.items.get(id, ItemAnnotation())),
        )
        for id in ids - sites.keys()
    ]
    manifest = snapshot.manifest if snapshot else None
    return ExportedCollection(
        name=name,
        kind=kind,
        recipe=manifest.recipe if manifest else annotations.recipe,
        removed=annotations.removed and not snapshot,
        sources=list(current_sources(annotations, manifest).values()) or annotations.sources,
        items=sorted(items, key=lambda item: (item.path or "", item.id)),
        sites=list(sites.values()),
        **{field: getattr(annotations, field) for field in _COPIED},
    )


_COPIED = (
    "options",
    "accepted_duplicates",
    "excluded_photos",
    "excluded_pairs",
    "corrections",
    "successors",
    "copies",
)


@dataclass
class _Merger:
    """Merges one exported collection. Its ids may differ from those that the store has given."""

    given: ExportedCollection
    snapshot: Snapshot | None
    local_ids: dict[str, str] = field(default_factory=dict)
    conflicts: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.snapshot and self.snapshot.manifest.kind != self.given.kind:
            raise UsageError(
                f"the collection {self.given.name} holds {self.snapshot.manifest.kind} here, and "
                f"{self.given.kind} in the file; nothing was imported"
            )
        self.local_ids = _match_items(
            self.given.items, self.snapshot.files() if self.snapshot else []
        )
        self.local_ids |= _match_sites(self.given.sites, _sites(self.snapshot), self.local_ids)

    def edit(self, now: Annotations) -> dict[str, Any]:
        given, self.conflicts = self.given, []
        local = self._local
        items = dict(now.items)
        for item in given.items:
            own = ItemAnnotation.model_validate(dict(item))
            if own != ItemAnnotation():
                items[local(item.id)] = items.get(local(item.id), own).merged_with(own)
        waiting = [item for item in given.items if item.id not in self.local_ids]
        manifest = self.snapshot.manifest if self.snapshot else None
        held = current_sources(now, manifest)
        imported = [] if given.removed and held else relocate(given.sources, {}, now.moves)[0]
        sources = {source.location: source for source in imported} | held
        self.conflicts += [
            f"the source {shown(source.location)} has other settings here"
            for source in imported
            if sources[source.location].model_copy(update={"mounts": source.mounts}) != source
        ]
        if manifest and now.options != given.options:
            self.conflicts.append(f"the collection {given.name} has other options here")
        self.added = [f"the source {shown(at)}" for at in sources.keys() - held.keys()]
        paths = {item.id: shown(item.path or item.id) for item in given.items}
        self.added += [
            f"the exclusion of {' with '.join(paths.get(id, id) for id in ids)}"
            for ids in (*zip(given.excluded_photos), *given.excluded_pairs)
            if tuple(sorted(map(local, ids)))
            not in (*zip(now.excluded_photos), *now.excluded_pairs)
        ]
        pairs = (sorted(map(local, pair)) for pair in given.excluded_pairs)
        accepted = (
            {local(id): n for id, n in group.items()} for group in given.accepted_duplicates
        )
        renamed = {id: here for id, here in self.local_ids.items() if id != here}
        return {
            "kind": given.kind,
            "removed": given.removed and not held,
            "sources": [source for _, source in sorted(sources.items())],
            "recipe": None if manifest else given.recipe,
            "options": now.options if manifest else given.options,
            "items": items,
            "sites": self._merged_sites(now.sites),
            "excluded_photos": sorted({*now.excluded_photos, *map(local, given.excluded_photos)}),
            "excluded_pairs": sorted({*now.excluded_pairs, *((a, b) for a, b in pairs)}),
            "corrections": self._merged_corrections(now.corrections),
            "accepted_duplicates": now.accepted_duplicates
            + [group for group in accepted if group not in now.accepted_duplicates],
            "successors": given.successors | renamed | now.successors,
            "copies": {id: local(copy) for id, copy in given.copies.items()} | now.copies,
            "ids_by_digest": {i.digest: i.id for i in waiting if i.digest} | now.ids_by_digest,
            "ids_by_path": sorted({*now.ids_by_path, *((i.path, i.id) for i in waiting if i.path)}),
        }

    def _local(self, id: str) -> str:
        return self.local_ids.get(id, id)

    def _merged_corrections(self, held: Sequence[Correction]) -> list[Correction]:
        """The store's own come last, so that they win. `successors` translates the photos' ids."""
        known = {one.id for one in held}
        return [*(one for one in self.given.corrections if one.id not in known), *held]

    def _merged_sites(self, held: Mapping[str, SiteAnnotation]) -> dict[str, SiteAnnotation]:
        sites = dict(held)
        for site in self.given.sites:
            id = self._local(site.id)
            own, cover = sites.get(id, SiteAnnotation()), site.cover and self._local(site.cover)
            if own.name and site.name not in (None, own.name):
                self.conflicts.append(f"site {id} is named {own.name}, not {site.name}")
            if own.cover and cover not in (None, own.cover):
                self.conflicts.append(f"site {id} has the cover {own.cover}, not {cover}")
            sites[id] = SiteAnnotation(
                name=own.name or site.name,
                cover=own.cover or cover,
                photos=own.photos if own.name else list(map(self._local, site.photos)),
            )
        return sites


def _match_items(items: Sequence[ExportedItem], files: Sequence[SourceFile]) -> dict[str, str]:
    """Find each item by its content, or else its id, or else its path."""
    ids = {file.id: file.id for file in files}
    by_digest: dict[str | None, str] = {file.digest: file.id for file in files}
    by_path: dict[str | None, str] = {file.path: file.id for file in files}
    found = {i.id: by_digest.get(i.digest) or ids.get(i.id) or by_path.get(i.path) for i in items}
    return {id: local for id, local in found.items() if local}


def _match_sites(
    given: Sequence[ExportedSite], sites: Sequence[Site], photo_ids: Mapping[str, str]
) -> dict[str, str]:
    """Find each site by its id, or else as the one that holds most of its listed photos."""
    members = {site.id: {photo.id for photo in site.photos} for site in sites}
    known = {id for site in sites for id in (site.id, *site.former_ids)}
    found = {site.id: site.id for site in given if site.id in known}
    for site in (site for site in given if site.id not in known):
        photos = {photo_ids.get(id, id) for id in site.photos}
        for id, held in members.items():
            if len(held & photos) > len(photos) / 2:
                found[site.id] = id
    return found
