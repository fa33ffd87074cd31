"""pycolmap's extraction, matching and incremental mapping with its defaults, on one thread."""

import json
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pycolmap

from benchmarks.pose_scores import Pose


@dataclass(frozen=True)
class PeerRun:
    sites: list[dict[str, Pose]]
    cpu_s: float


def run_peer(images: Path, cache: Path, max_side: int | None = None) -> PeerRun:
    """Reconstruct a folder, unless `cache` holds the result. `max_side` shrinks the photos."""
    if not cache.exists():
        cache.parent.mkdir(parents=True, exist_ok=True)
        cache.write_text(json.dumps(_reconstruct(images, max_side)))
    found = json.loads(cache.read_text())
    sites = [
        {name: (np.array(rotation), np.array(center)) for name, (rotation, center) in site.items()}
        for site in found["sites"]
    ]
    return PeerRun(sorted(sites, key=len, reverse=True), found["cpu_s"])


def _reconstruct(images: Path, max_side: int | None) -> dict:
    pycolmap.logging.minloglevel = pycolmap.logging.Level.FATAL.value
    pycolmap.set_random_seed(0)
    extraction = pycolmap.FeatureExtractionOptions(num_threads=1)
    extraction.max_image_size = max_side or extraction.max_image_size
    with tempfile.TemporaryDirectory() as folder:
        database, started = Path(folder) / "database.db", time.process_time()
        pycolmap.extract_features(database, images, extraction_options=extraction)
        pycolmap.match_exhaustive(database, pycolmap.FeatureMatchingOptions(num_threads=1))
        mapping = pycolmap.IncrementalPipelineOptions(num_threads=1, random_seed=0)
        models = pycolmap.incremental_mapping(database, images, folder, mapping)
        cpu_s = time.process_time() - started
    return {"cpu_s": cpu_s, "sites": [_poses(model) for model in models.values()]}


def _poses(model: pycolmap.Reconstruction) -> dict:
    return {
        image.name: (
            image.cam_from_world().rotation.matrix().tolist(),
            image.projection_center().tolist(),
        )
        for image in map(model.image, model.reg_image_ids())
    }
