"""Running `veduta ingest` as a user does, and reading what it cost and found."""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.pose_scores import Pose, camera_errors_deg
from benchmarks.processes import timed
from veduta import Veduta
from veduta_schemas.photos import Site

SURVEYED = ("fountain-P11", "herz-jesu-P8", "castle-P19", "temple-ring")
TOURIST = ("sacre-coeur-10", "reichstag-10", "imc-church")


@dataclass(frozen=True)
class Ingested:
    sites: list[Site]
    unplaced: int
    cpu_s: float
    """Of the command and its workers, starting them included."""
    peak_mb: float
    """Of the largest of those processes."""

    @property
    def poses(self) -> list[dict[str, Pose]]:
        """Each site's cameras, by file name."""
        return [
            {Path(p.path).name: (np.array(p.rotation), np.array(p.center)) for p in site.photos}
            for site in self.sites
        ]

    def errors_deg(self, truth: dict[str, Pose]) -> tuple[np.ndarray, np.ndarray]:
        """Return the error of each camera that has a reference, and whether it is doubtful."""
        marked = {Path(p.path).name: p.doubtful for site in self.sites for p in site.photos}
        errors = {n: e for site in self.poses for n, e in camera_errors_deg(site, truth).items()}
        return np.array(list(errors.values())), np.array([marked[name] for name in errors], bool)


def ingest(source: Path, store: Path) -> Ingested:
    """Ingest with one worker process. The peers embed nothing, so `photo_search` times that."""
    options = "--store", store, "--broker", "", "--jobs", 1, "--no-embed"
    run = timed("-m", "veduta", "ingest", source, *options)
    found = Veduta(store).photos().sites()
    return Ingested(found.sites, len(found.unplaced), run.cpu_s, run.peak_bytes / 2**20)


def emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def copy_into(folder: Path, photos: Iterable[Path]) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for photo in photos:
        shutil.copyfile(photo, folder / photo.name)
    return folder


def photos_of(data: Path, name: str) -> list[Path]:
    return sorted((data / "photos" / name / "images").iterdir())
