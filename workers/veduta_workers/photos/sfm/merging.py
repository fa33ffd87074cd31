"""Merging the overlapping parts of a large site into one set of cameras.

The photos that two parts share give the similarity between them. A spanning tree of those places
the parts, and least squares over all of them then spreads the drift around each loop.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree
from scipy.spatial.transform import Rotation

from veduta_workers.photos.arrays import Floats, Ints, components
from veduta_workers.photos.sfm.reconstruction import (
    CAMERA_FIELDS,
    MIN_PHOTOS,
    MIN_POINTS,
    Reconstruction,
    Similarity,
)
from veduta_workers.photos.sfm.tracks import FEATURE_SPAN

_MAX_ROTATION = np.radians(3)
_MAX_SHIFT = 0.1
"""In viewing distances. Within these two, both parts agree on a shared photo's pose."""
_MAX_DRIFT = 0.25
"""In radians, log scale and the site's extent. A loop that is further from closing is false."""


class _Link(NamedTuple):
    first_from_second: Similarity
    photos: int
    middle: Floats
    """Of the shared cameras, in the second part's frame."""


_Links = Mapping[tuple[int, int], _Link]


def merge_parts(parts: Sequence[Reconstruction]) -> list[Reconstruction]:
    """Return the cameras of each connected set of parts, without points, the largest set first.

    A photo may be in several.
    """
    holders = defaultdict(list)
    for index, part in enumerate(parts):
        for photo in part.photos.tolist():
            holders[photo].append(index)
    shared = Counter(pair for own in holders.values() for pair in combinations(own, 2))
    tried = ((pair, _link(parts[pair[0]], parts[pair[1]])) for pair in sorted(shared))
    links = {pair: link for pair, link in tried if link}
    labels = components(np.array(list(links), np.int64).reshape(-1, 2), len(parts))
    merged = []
    for members in (np.flatnonzero(labels == label).tolist() for label in np.unique(labels)):
        local = {part: index for index, part in enumerate(members)}
        own = {(local[a], local[b]): link for (a, b), link in links.items() if a in local}
        merged.append(_joined([parts[part] for part in members], own))
    return sorted(merged, key=len, reverse=True)


def rotation_between(rotations: Floats, others: Floats) -> tuple[Rotation, Floats]:
    """Return each camera's rotation of the world from `rotations`' frame to `others`'.

    Also return the angle by which each differs from the most typical.
    """
    changes = Rotation.from_matrix(others.transpose(0, 2, 1) @ rotations)
    quaternions = changes.as_quat()
    typical = np.abs(quaternions @ quaternions[:200].T).sum(axis=0).argmax()
    return changes, (changes * changes[typical].inv()).magnitude()


def _link(first: Reconstruction, second: Reconstruction) -> _Link | None:
    """The scale comes from the depths of shared keypoints, since the cameras may stand close."""
    _, a, b = np.intersect1d(first.photos, second.photos, return_indices=True)
    if len(a) < MIN_PHOTOS:
        return None
    (keypoints, depths), (others, other_depths) = _depths(first, a), _depths(second, b)
    _, own, theirs = np.intersect1d(keypoints, others, return_indices=True)
    if len(own) < MIN_POINTS:
        return None
    scale = float(np.median(depths[own] / other_depths[theirs]))
    changes, angles = rotation_between(second.rotations[b], first.rotations[a])
    agree = angles < _MAX_ROTATION
    rotation = changes[agree].mean().as_matrix()
    shifts = first.centers[a] - scale * second.centers[b] @ rotation.T
    shift = np.median(shifts[agree], axis=0)
    agree &= np.linalg.norm(shifts - shift, axis=1) < _MAX_SHIFT * np.median(depths)
    if agree.sum() < max(MIN_PHOTOS, len(a) / 2):
        return None
    middle = second.centers[b[agree]].mean(axis=0)
    return _Link(Similarity(scale, rotation, shift), int(agree.sum()), middle)


def _depths(model: Reconstruction, rows: Ints) -> tuple[Ints, Floats]:
    """Return the keypoints of these cameras that see a point, and how far away it is."""
    cameras, features, points = model.observations[np.isin(model.observations[:, 0], rows)].T
    depths = np.linalg.norm(model.points[points] - model.centers[cameras], axis=1)
    return model.photos[cameras] * FEATURE_SPAN + features, depths


def _joined(parts: Sequence[Reconstruction], links: _Links) -> Reconstruction:
    """Each photo takes its camera from the part in which it sees the most points."""
    frames = _close_loops(parts, links, _along_tree(len(parts), links))
    moved = [part.without_points().transformed(f) for part, f in zip(parts, frames, strict=True)]
    firsts = np.cumsum([0, *(part.intrinsics_ids.max() + 1 for part in parts)])
    fields = {name: np.concatenate([getattr(p, name) for p in moved]) for name in CAMERA_FIELDS}
    fields["intrinsics_ids"] += firsts[:-1].repeat([len(part) for part in parts])
    order = np.argsort(-np.concatenate([p.observation_counts() for p in parts]), kind="stable")
    best = order[np.unique(fields["photos"][order], return_index=True)[1]]
    return replace(moved[0], **{name: array[best] for name, array in fields.items()})


def _along_tree(count: int, links: _Links) -> list[Similarity]:
    """Return each part's similarity to the first's frame, through the best-supported links."""
    costs = np.zeros((count, count))
    for pair, link in links.items():
        costs[pair] = 1 / link.photos
    order, parents = breadth_first_order(minimum_spanning_tree(costs), 0, directed=False)
    frames = [Similarity(1.0, np.eye(3), np.zeros(3))] * count
    for part, parent in zip(order[1:], parents[order[1:]], strict=True):
        step = links[min(part, parent), max(part, parent)].first_from_second
        frames[part] = frames[parent].after(step if parent < part else step.inverse())
    return frames


def _close_loops(
    parts: Sequence[Reconstruction], links: _Links, frames: list[Similarity]
) -> list[Similarity]:
    """Average the rotations and scales, and then the translations."""
    if len(links) < len(parts):
        return frames
    middles = np.array([f(p.centers.mean(axis=0)) for p, f in zip(parts, frames, strict=True)])
    extent = np.linalg.norm(np.ptp(middles, axis=0)) + parts[0].median_depth()
    drifts = np.abs(list(_gaps(links, frames))) / [1, 1, 1, 1, extent, extent, extent]
    links = dict(
        link for link, d in zip(links.items(), drifts, strict=True) if d.max() < _MAX_DRIFT
    )
    weights = np.sqrt([[link.photos] for link in links.values()])
    signs = (weights * [-1, 1]).ravel(), np.ravel(list(links)), 2 * np.arange(len(links) + 1)
    solver = np.linalg.pinv(sparse.csr_array(signs, (len(links), len(parts))).toarray())
    turns = solver @ (weights * np.array(list(_gaps(links, frames)))[:, :4])
    for part, (turn, middle) in enumerate(zip(turns, middles, strict=True)):
        scale, rotation = float(np.exp(turn[3])), Rotation.from_rotvec(turn[:3]).as_matrix()
        about_middle = Similarity(scale, rotation, middle - scale * rotation @ middle)
        frames[part] = about_middle.after(frames[part])
    shifts = solver @ (weights * np.array(list(_gaps(links, frames)))[:, 4:])
    return [replace(f, shift=f.shift + shift) for f, shift in zip(frames, shifts, strict=True)]


def _gaps(links: _Links, frames: Sequence[Similarity]) -> Iterator[Floats]:
    """Yield how each link's second part would have to move: rotation vector, log scale, shift."""
    for (first, second), link in links.items():
        wanted, present = frames[first].after(link.first_from_second), frames[second]
        turn = Rotation.from_matrix(wanted.rotation @ present.rotation.T).as_rotvec()
        shift = wanted(link.middle) - present(link.middle)
        yield np.array([*turn, np.log(wanted.scale / present.scale), *shift])
