"""Add photos to a model whose cameras stay where they are."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from veduta_workers.photos.sfm.absolute_pose import resect_from
from veduta_workers.photos.sfm.bundle_adjustment import adjust
from veduta_workers.photos.sfm.crops import recentre_crops
from veduta_workers.photos.sfm.reconstruction import Mask, Matches, Reconstruction, Views
from veduta_workers.photos.sfm.triangulation import add_points
from veduta_workers.photos.sfm.validation import well_founded

_MAX_PX = 3.0


def extend(model: Reconstruction, views: Views, matches: Matches) -> Reconstruction:
    """Place those of `views` that the model lacks. Of its own, only neighbours are needed."""
    refused: set[int] = set()
    while True:
        grown = _place_all(model, views, matches, refused)
        if len(grown) == len(model):
            return model
        new = np.arange(len(grown)) >= len(model)
        photos = set(grown.photos[new].tolist())
        theirs = {pair: rows for pair, rows in matches.items() if not photos.isdisjoint(pair)}
        grown = _settle(add_points(grown, views, theirs, _MAX_PX), new)
        grown = recentre_crops(grown, views, theirs, new)
        sound = well_founded(grown, views, theirs, new)
        refused.update(grown.photos[~sound].tolist())
        model = grown.with_cameras(sound)


def _place_all(
    model: Reconstruction, views: Views, matches: Matches, refused: set[int]
) -> Reconstruction:
    row = model.rows()
    ties: dict[int, dict[int, np.ndarray]] = defaultdict(dict)
    for (a, b), rows in matches.items():
        if a in row and b not in row:
            ties[b][row[a]] = rows[:, ::-1]
        elif b in row and a not in row:
            ties[a][row[b]] = rows
    grown = model
    for photo in sorted(ties.keys() - refused):
        neighbours = {camera: views[model.photos[camera]] for camera in ties[photo]}
        if found := resect_from(model, views[photo], neighbours, ties[photo]):
            pose, lens = found
            grown = grown.with_camera(photo, pose, grown.lenses.max() + 1 if lens is None else lens)
    return grown


def _settle(model: Reconstruction, new: Mask) -> Reconstruction:
    """Adjust the `new` cameras and the points that they see."""
    cameras, _, points = model.seen.T
    touched = np.zeros(len(model.points), bool)
    touched[points[new[cameras]]] = True
    part = adjust(model.with_observations(touched[points]), 4, 1.0, fixed=~new, distortion=False)
    moved = replace(model.with_cameras_from(part, new), points=model.points.copy())
    moved.points[touched] = part.points
    return moved
