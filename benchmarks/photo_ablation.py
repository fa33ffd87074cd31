"""What each of Veduta's own mapping steps gains, by leaving it out. Matches are cached."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.photo_matches import Matched, matched
from benchmarks.photo_runs import SURVEYED, TOURIST
from benchmarks.pose_scores import auc, badly_placed, read_truth
from benchmarks.table import Row, main

_LENSES = ("digital-zoom", "gopro-wide", "all-cropped", "flat-wall-no-exif")

Groups = Mapping[str, Sequence[str]]
SMALL: Groups = {
    "surveyed": ("castle-P19", "temple-ring"),
    "tourist": ("sacre-coeur-10", "reichstag-10"),
    "unusual lenses": ("all-cropped",),
}


def _unchanged(model: object, *_: object) -> object:
    return model


Steps = dict[str, tuple[str, object]]
"""Each step's name in `veduta_workers.photos.sfm`, and what stands in for it."""

MAPPING: Steps = {
    "Several initial pairs": ("mapping.MAX_INITIAL_PAIRS", 1),
    "Restarts from other subsets": ("mapping._MAX_SUBSETS", 1),
    "The global mapper": ("mapping.map_globally", lambda *_: None),
    "Lens hypotheses": ("mapping.revise_lenses", lambda *_: None),
    "Image registration": ("mapping.register_images", _unchanged),
    "Iterating until focal lengths converge": ("refinement._MAX_ROUNDS", 1),
}
CALIBRATION: Steps = {
    "Preferring three-view points": ("refinement._prefer_three_view_tracks", _unchanged),
    "Camera validation": ("refinement._without_invalid_cameras", _unchanged),
    "Single crops": ("refinement.refine_cropped_cameras", _unchanged),
    "Sets of crops": ("refinement.refine_cropped_set", _unchanged),
    "Turned pictures": ("refinement.split_turned_pictures", _unchanged),
    "Shared intrinsics": ("calibration._share_intrinsics", _unchanged),
    "Dropping needless distortion": ("calibration._drop_needless_distortion", _unchanged),
    "Refining principal points": ("calibration._free_principal_points", _unchanged),
}


def measure(data: Path, work: Path) -> list[Row]:
    every = {"surveyed": SURVEYED, "tourist": TOURIST, "unusual lenses": _LENSES}
    return [*ablate(data, work, MAPPING, every, "lund"), *ablate(data, work, CALIBRATION, SMALL)]


def ablate(data: Path, work: Path, steps: Steps, groups: Groups, *unscored: str) -> Iterator[Row]:
    """Report each group's mean AUC@5. The `unscored` sets have no reference cameras."""
    sets, truths = {}, {}
    for name in chain(*groups.values(), unscored):
        folder = data / ("reported" if name in _LENSES else "photos") / name
        images = folder if name in _LENSES else folder / "images"
        sets[name], truths[name] = (
            matched(images, work / "matches" / f"{name}.pkl"),
            read_truth(folder),
        )
    yield Row("All steps", _scores(sets, truths, groups))
    for step, (target, stand_in) in steps.items():
        with patch(f"veduta_workers.photos.sfm.{target}", stand_in):
            scores = _scores(sets, truths, groups)
        yield Row(f"Without: {step}", scores)


def _scores(sets: dict[str, Matched], truths: dict[str, dict], groups: Groups) -> str:
    sites = {name: list(map(one.poses, one.reconstruct())) for name, one in sets.items()}
    means = {k: np.mean([auc(sites[n], truths[n]) for n in names]) for k, names in groups.items()}
    largest = sum(max(map(len, found), default=0) for found in sites.values())
    wrong = sum(len(badly_placed(sites[name], truths[name], 5)) for name in sets)
    scores = ", ".join(f"{group} {mean:.1f}" for group, mean in means.items())
    return f"{scores}; {largest} in their set's largest site, {wrong} over 5° off"


if __name__ == "__main__":
    main(measure, __doc__)
