"""What each of Veduta's own mapping steps gains, by leaving it out. Matches are cached."""

import time
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.photo_matches import Matched, matched
from benchmarks.photo_runs import SURVEYED, TOURIST
from benchmarks.pose_scores import auc, badly_placed, read_truth
from benchmarks.table import Row, main

_LENSES = ("digital-zoom", "gopro-wide", "all-cropped", "flat-wall-no-exif")


def _unchanged(model: object, *_: object) -> object:
    return model


WITHOUT: dict[str, tuple[str, object]] = {
    "Several initial pairs": ("mapping.MAX_INITIAL_PAIRS", 1),
    "Restarts from other subsets": ("mapping._MAX_SUBSETS", 1),
    "The global mapper": ("mapping.map_globally", lambda *_: None),
    "Lens hypotheses": ("mapping.revise_lenses", lambda *_: None),
    "Image registration": ("mapping.register_images", _unchanged),
    "Iterating until focal lengths converge": ("refinement._MAX_ROUNDS", 1),
    "Preferring three-view points": ("refinement._prefer_three_view_tracks", _unchanged),
    "Camera validation": ("refinement._without_invalid_cameras", _unchanged),
    "Single crops": ("refinement.refine_cropped_cameras", _unchanged),
    "Sets of crops": ("refinement.refine_cropped_set", _unchanged),
    "Turned pictures": ("refinement.split_turned_pictures", _unchanged),
    "Shared intrinsics": ("calibration._share_intrinsics", _unchanged),
    "Dropping needless distortion": ("calibration._drop_needless_distortion", _unchanged),
    "Refining principal points": ("calibration._free_principal_points", _unchanged),
}
"""Each step's name in `veduta_workers.photos.sfm`, and what stands in for it."""


def measure(data: Path, work: Path) -> list[Row]:
    folders = {name: data / "photos" / name / "images" for name in (*SURVEYED, *TOURIST, "lund")}
    folders |= {name: data / "reported" / name for name in _LENSES}
    sets = {name: matched(path, work / "matches" / f"{name}.pkl") for name, path in folders.items()}
    truths = {name: read_truth(path) or read_truth(path.parent) for name, path in folders.items()}
    rows = []
    for step in (None, *WITHOUT):
        target, stand_in = WITHOUT.get(step, (None, None))
        with patch(f"veduta_workers.photos.sfm.{target}", stand_in) if step else nullcontext():
            rows.append(Row(f"Without: {step}" if step else "All steps", _scores(sets, truths)))
        print(rows[-1].work, rows[-1].ours, flush=True)
    return rows


def _scores(sets: dict[str, Matched], truths: dict[str, dict]) -> str:
    started = time.process_time()
    sites = {name: list(map(one.poses, one.reconstruct())) for name, one in sets.items()}
    cpu_s = time.process_time() - started
    groups = {"surveyed": SURVEYED, "tourist": TOURIST, "unusual lenses": _LENSES}
    means = {k: np.mean([auc(sites[n], truths[n]) for n in names]) for k, names in groups.items()}
    largest = sum(max(map(len, found), default=0) for found in sites.values())
    wrong = sum(len(badly_placed(sites[name], truths[name], 5)) for name in sets)
    scores = ", ".join(f"{group} {mean:.1f}" for group, mean in means.items())
    return f"{scores}; {largest} in their set's largest site, {wrong} over 5° off; {cpu_s:.0f} s"


if __name__ == "__main__":
    main(measure, __doc__)
