"""`veduta photos --showing`, against reprojection with the true cameras."""

import json
import time
from pathlib import Path

import numpy as np

from benchmarks.photo_runs import SURVEYED, ingest
from benchmarks.table import Row, main
from veduta import PhotoCollection, Veduta
from veduta_workers.photos.sites.catalogue import Catalogue

BOXES = 100
SEED = 1
_MIN_POINTS = 5


def measure(data: Path, work: Path, seed: int = SEED) -> list[Row]:
    rows = []
    for name in SURVEYED:
        if not (store := work / "poses" / name).exists():
            ingest(data / "photos" / name / "images", store)
        truth = json.loads((data / "photos" / name / "truth.json").read_text())["cameras"]
        photos = Veduta(store, "").photos()
        rows.append(Row(name, score(photos, truth, seed, one_side=False)))
        if name == "temple-ring":  # Every frame holds the whole object, its far side included.
            rows.append(Row(f"{name}, same side", score(photos, truth, seed, one_side=True)))
    return rows


def score(photos: PhotoCollection, truth: dict[str, dict], seed: int, one_side: bool) -> str:
    """A box's sides are 10% to 30% of the picture's. Its own photo does not count.

    With `one_side`, a right photo must also see the spot within 90° of how that photo does.
    """
    rng, survey = np.random.default_rng(seed), Survey(photos, truth)
    counts, overlaps, times = [], [], []
    while len(counts) < BOXES:
        camera, size = int(rng.integers(len(survey.names))), rng.uniform(0.1, 0.3, 2)
        corner = rng.uniform(0, 1 - size)
        box = np.concatenate([corner, corner + size])
        if len(points := survey.points_in(camera, box)) < _MIN_POINTS:
            continue
        started = time.process_time()
        results = photos.photos(showing=survey.ids[camera], crop=box.tolist()).results
        times.append(time.process_time() - started)
        found = {Path(p.path).name: p.box for p in results if p.id != survey.ids[camera]}
        wanted = survey.showing(points)
        wanted.pop(survey.names[camera], None)
        if one_side:
            towards = {name: one["center"] - points.mean(axis=0) for name, one in truth.items()}
            own = towards[survey.names[camera]]
            wanted = {name: at for name, at in wanted.items() if towards[name] @ own > 0}
        counts.append((len(found.keys() & wanted), len(found), len(wanted)))
        for name in found.keys() & wanted:
            low, high = np.reshape(found[name], (2, 2))
            overlaps.append(((wanted[name] >= low) & (wanted[name] <= high)).all(axis=1).mean())
    right, returned, relevant = np.sum(counts, axis=0)
    return (
        f"precision {right / returned:.3f}, recall {right / relevant:.3f}; "
        f"boxes hold {np.mean(overlaps):.3f} of the points; "
        f"CPU p95 {1000 * np.percentile(times, 95):.0f} ms, first {1000 * times[0]:.0f} ms"
    )


class Survey:
    """Only the site's tracks are used. Their points are triangulated with the true cameras."""

    def __init__(self, photos: PhotoCollection, truth: dict[str, dict]) -> None:
        catalogue = photos.snapshot().opened(Catalogue)
        site = catalogue.sites.sites[0]
        origins, model = list(catalogue.solved[site.id].cameras), catalogue.model(site.id)
        self.ids = list(map(catalogue.state.id_of, origins))
        self.names = [Path(photos.photo(id).path).name for id in self.ids]
        facts = [catalogue.state.photos[origin] for origin in origins]
        self._truth, self._size = truth, np.array(facts[0].size)
        self._cameras, _, self._tracks = model.observations.T
        xy = model.xy / np.array([one.scale for one in facts])[self._cameras, None]
        self._at = xy / self._size
        own = {
            field: np.array([truth[name][field] for name in self.names])[self._cameras]
            for field in ("R", "center", "focal_px", "principal_point_px")
        }
        local = np.column_stack([xy - own["principal_point_px"], own["focal_px"]])
        rays = np.einsum("nji,nj->ni", own["R"], local / np.linalg.norm(local, axis=1)[:, None])
        across = np.eye(3) - np.einsum("ni,nj->nij", rays, rays)
        left, right = np.zeros((len(model.points), 3, 3)), np.zeros((len(model.points), 3))
        np.add.at(left, self._tracks, across)
        np.add.at(right, self._tracks, np.einsum("nij,nj->ni", across, own["center"]))
        self._points = np.einsum("nij,nj->ni", np.linalg.pinv(left), right)

    def points_in(self, camera: int, box: np.ndarray) -> np.ndarray:
        inside = ((self._at >= box[:2]) & (self._at <= box[2:])).all(axis=1)
        return self._points[self._tracks[inside & (self._cameras == camera)]]

    def showing(self, points: np.ndarray) -> dict[str, np.ndarray]:
        """Return the photos whose frames hold half of the points, with where those points lie."""
        found = {}
        for name, camera in self._truth.items():
            local = (points - camera["center"]) @ np.transpose(camera["R"])
            xy = camera["focal_px"] * local[:, :2] / local[:, 2:] + camera["principal_point_px"]
            inside = (local[:, 2] > 0) & ((xy >= 0) & (xy <= self._size)).all(axis=1)
            if inside.mean() >= 0.5:
                found[name] = xy[inside] / self._size
        return found


if __name__ == "__main__":
    main(measure, __doc__)
