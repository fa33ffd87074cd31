"""One site task: solve a group of photos or add to its site, and keep the sites' ids and frames."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from veduta_schemas.mapping import PhotoFacts, SiteTask, SolvedSite, SolvedSites
from veduta_workers.photos.georeference.frames import align_to_cameras, upright
from veduta_workers.photos.georeference.geotags import fit_geotags, to_metres
from veduta_workers.photos.georeference.twin_sides import twin_side
from veduta_workers.photos.georeference.vertical import Vertical, estimate_vertical
from veduta_workers.photos.sfm.image_registration import register_images
from veduta_workers.photos.sfm.mapping import reconstruct, reconstruct_from_parts
from veduta_workers.photos.sfm.reconstruction import (
    MIN_PHOTOS,
    Matches,
    Reconstruction,
    Views,
    among,
)
from veduta_workers.photos.sites.serialization import reconstruction_arrays, solved_cameras
from veduta_workers.storage.bundle import Bundle

_MIN_KEPT = 0.8
"""A fresh solution that keeps less than this share of a site's photos together has failed."""


@dataclass(frozen=True)
class Group:
    """A task's inputs. Photos are numbered by their index in the task's list."""

    views: Views
    facts: Mapping[int, PhotoFacts]
    matches: Matches
    stationary: frozenset[tuple[int, int]]
    earlier: Sequence[Reconstruction]
    """The models of the task's earlier sites, if they may be kept."""
    parts: Sequence[Reconstruction] = ()
    """The models of the task's parts."""


def solve_sites(key: str, task: SiteTask, group: Group) -> Bundle:
    """Return the models, with a `SolvedSites` record."""
    number = {digest: index for index, digest in enumerate(task.photos)}
    for digest in (digest for site in task.earlier for digest in site.cameras):
        number.setdefault(digest, len(number))
    solved = _solve_from_scratch(task, group, number) if task.from_scratch else None
    if solved is None:
        solved = _add_to_earlier(task, group, number)
    digests, sites = list(number), []
    for part, (model, inherited) in enumerate(solved):
        photos = [digests[photo] for photo in model.photos]
        known = {"solved_with": len(model)} | inherited
        cameras = dict(zip(photos, solved_cameras(model), strict=True))
        depth, points = model.median_depth(), len(model.points)
        facts = {"key": key, "part": part, "cameras": cameras, "points": points}
        sites.append(SolvedSite.model_validate(known | facts | {"viewing_distance": depth}))
    return Bundle.of(
        SolvedSites(sites=sites), **reconstruction_arrays([model for model, _ in solved])
    )


_Site = tuple[Reconstruction, dict[str, object]]
"""A model, and the fields of `SolvedSite` that do not follow from it."""
_Solved = list[_Site]


def _solve_from_scratch(task: SiteTask, group: Group, number: Mapping[str, int]) -> _Solved | None:
    """Return None if the earlier sites are better than what comes out."""
    models = _reconstruct(group.views, group.matches, group, group.parts)
    predecessors: dict[int, list[SolvedSite]] = {}
    for site in task.earlier:
        photos = [number[digest] for digest in site.cameras if digest not in task.gone]
        shared = [np.isin(model.photos, photos).sum() for model in models]
        if task.may_keep and max(shared, default=0) < _MIN_KEPT * len(photos):
            return None
        if any(shared):
            predecessors.setdefault(int(np.argmax(shared)), []).append(site)
    solved: _Solved = []
    for index, model in enumerate(models):
        if index not in predecessors:
            solved.append(_in_new_frame(model, group))
            continue
        first, *merged = predecessors[index]
        former = [*first.former_ids, *(i for site in merged for i in (site.id, *site.former_ids))]
        model, frame = _mended(_in_frame_of(first, model, number), group)
        solved.append((model, frame | {"id": first.id, "former_ids": former}))
    return solved


def _add_to_earlier(task: SiteTask, group: Group, number: Mapping[str, int]) -> _Solved:
    """Leave the old cameras in place. What cannot join them may form sites of its own."""
    remaining = set(group.views) - {
        number[digest] for site in task.earlier for digest in site.cameras
    }
    solved: _Solved = []
    for site, old in zip(task.earlier, group.earlier, strict=True):
        model = replace(old, photos=np.array([number[digest] for digest in site.cameras]))
        model = model.with_cameras(np.array([digest not in task.gone for digest in site.cameras]))
        stayed = len(model)
        model = register_images(
            model, group.views, among(group.matches, remaining | set(model.photos.tolist()))
        )
        if len(model) >= MIN_PHOTOS:
            remaining -= set(model.photos.tolist())
            changes = site.changes + (len(old) - stayed) + (len(model) - stayed)
            inherited = site.model_dump(
                include={"id", "former_ids", "solved_with", "up_uncertainty_deg"}
            )
            solved.append((model, inherited | {"changes": changes}))
    views = {photo: group.views[photo] for photo in sorted(remaining)}
    others = _reconstruct(views, among(group.matches, remaining), group)
    return solved + [_in_new_frame(model, group) for model in others]


def _reconstruct(
    views: Views, matches: Matches, group: Group, parts: Sequence[Reconstruction] = ()
) -> list[Reconstruction]:
    """Map the photos, and map them again if geotags show that two sides were taken for one."""
    if parts:
        models = reconstruct_from_parts(parts, views, matches, group.stationary)
    else:
        models = reconstruct(views, matches, group.stationary)
    twins = set[int]().union(*(twin_side(model, group.facts, matches) for model in models))
    if not twins:
        return models
    apart = {(a, b): rows for (a, b), rows in matches.items() if (a in twins) == (b in twins)}
    return reconstruct(views, apart, group.stationary)


def _in_new_frame(model: Reconstruction, group: Group) -> _Site:
    vertical = _vertical(model, group)
    model = model.transformed(upright(model, vertical.up))
    fit = fit_geotags(model.centers, [group.facts[photo].geotag for photo in model.photos])
    model = model.transformed(to_metres(fit)) if fit else model
    return model, {"up_uncertainty_deg": vertical.uncertainty_deg}


def _mended(model: Reconstruction, group: Group) -> _Site:
    """Keep the model's frame, unless the evidence now shows that its z axis is not up."""
    vertical = _vertical(model, group)
    tilt_deg = float(np.degrees(np.arccos(vertical.up[2].clip(-1, 1))))
    if not vertical.contradicts_z:
        return model, {"up_uncertainty_deg": max(vertical.uncertainty_deg, tilt_deg)}
    model, frame = _in_new_frame(model, group)
    return model, frame | {"tilt_mended_deg": tilt_deg}


def _vertical(model: Reconstruction, group: Group) -> Vertical:
    return estimate_vertical(model, [group.facts[photo] for photo in model.photos])


def _in_frame_of(
    site: SolvedSite, model: Reconstruction, number: Mapping[str, int]
) -> Reconstruction:
    row = model.rows()
    old = {row[number[d]]: camera for d, camera in site.cameras.items() if number[d] in row}
    similarity = align_to_cameras(
        model.rotations[list(old)],
        model.centers[list(old)],
        np.array([camera.rotation for camera in old.values()]),
        np.array([camera.center for camera in old.values()]),
        site.viewing_distance / model.median_depth(),
    )
    return model.transformed(similarity)
