"""Ingesting 200 and 2,000 rendered photos, a night's 50 more, and a large hierarchy."""

from pathlib import Path

from benchmarks.photo_runs import Ingested, emptied, ingest
from benchmarks.pose_scores import Pose, auc
from benchmarks.processes import timed
from benchmarks.table import Row, main
from veduta.demo.scene import Scene

_SMALL = [50, 50, 50, 50]
_LARGE = [500, *[50] * 30]
"""The photos in each site."""
_SIZE = (640, 480)
_NEW_PLACE = 99
_HIERARCHY = """
import numpy as np
from veduta_schemas.photos import Constraints
from veduta_workers.photos.clustering.hierarchy import build_hierarchy
points = np.random.default_rng(0).normal(size=(20_000, 6)) * [3, 3, 0.1, 0.3, 0.3, 0.05]
print(len(build_hierarchy(points, Constraints()).labels))
"""


def measure(data: Path, work: Path) -> list[Row]:
    (small, small_night, _), (large, large_night, truth) = (
        _run(work / "photo-scale", sites) for sites in (_SMALL, _LARGE)
    )
    each_small, each_large = small.cpu_s / sum(_SMALL), large.cpu_s / sum(_LARGE)
    tree = timed("-c", _HIERARCHY)
    return [
        Row(
            f"{sum(_LARGE):,} rendered photos of {len(_LARGE)} places, {_LARGE[0]} of one",
            f"{1000 * each_large:.0f} ms a photo; {large.peak_mb:.0f} MB; {_found(large)}; "
            f"AUC@5 of the largest {auc(large.poses, truth):.1f}",
            f"{sum(_SMALL)} photos: {1000 * each_small:.0f} ms a photo; {_found(small)}",
            f"{each_large / each_small:.2f}x the time",
        ),
        Row(
            "A night's 50 more: 25 of the largest site, 25 of a new place",
            f"{large_night.cpu_s:.1f} s; {_found(large_night)}",
            f"on {sum(_SMALL)} photos: {small_night.cpu_s:.1f} s; {_found(small_night)}",
            f"{large_night.cpu_s / small_night.cpu_s:.2f}x the time",
        ),
        Row(
            "A hierarchy of 20,000 cameras",
            f"{tree.cpu_s:.1f} s; {tree.peak_bytes / 2**20:.0f} MB; {tree.output} layers",
        ),
    ]


def _run(work: Path, sites: list[int]) -> tuple[Ingested, Ingested, dict[str, Pose]]:
    """Return the first run, the night's, and the true cameras of the first site."""
    folder, store = work / f"{sum(sites)}-photos", emptied(work / f"{sum(sites)}-store")
    truth = _render(emptied(folder / "first"), 0, range(sites[0]))
    for seed, count in enumerate(sites[1:], 1):
        _render(folder / "first", seed, range(count))
    first = ingest(folder / "first", store)
    _render(emptied(folder / "night"), 0, range(sites[0], sites[0] + 25))
    _render(folder / "night", _NEW_PLACE, range(25), arc_deg=240)
    return first, ingest(folder / "night", store), truth


def _render(folder: Path, seed: int, numbers: range, arc_deg: float = 360) -> dict[str, Pose]:
    """No photo has tags, so nothing but its pixels says where it belongs."""
    scene = Scene(seed)
    shots = scene.write(folder, (scene.shot(n, arc_deg, _SIZE) for n in numbers), exif=False)
    return {path.name: (shot.rotation, shot.center) for path, shot in shots.items()}


def _found(run: Ingested) -> str:
    places = [{name.partition("-")[0] for name in site} for site in run.poses]
    mixed = sum(len(names) > 1 for names in places)
    return f"{sum(map(len, run.poses)):,} placed in {len(places)} sites, {mixed} mixed"


if __name__ == "__main__":
    main(measure, __doc__)
