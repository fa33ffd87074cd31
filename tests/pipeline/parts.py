"""Small distinct meshes, and ways to compare what was published."""

import os
import time

import numpy as np

_FACES = "f 1 2 3\nf 1 2 4\nf 1 3 4\nf 2 3 4\nf 2 3 5\nf 2 4 5\nf 3 4 5\n"


def part(seed):
    """An OBJ file's text: two random tetrahedra that share a face."""
    corners = np.random.default_rng(seed).normal(size=(5, 3))
    return "".join(f"v {x:.4f} {y:.4f} {z:.4f}\n" for x, y, z in corners) + _FACES


def write(path, text):
    """Write a file that looks long finished, so that no scan waits for it to settle."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    an_hour_ago = time.time() - 3600
    os.utime(path, (an_hour_ago, an_hour_ago))
    return path


def write_parts(folder, seeds):
    for seed in seeds:
        write(folder / f"part-{seed}.obj", part(seed))
    return folder


def index(collection, *sources, **options):
    return collection.index(*sources, **{"method": "silhouette", "jobs": 1} | options)


def names(collection):
    """The names of the files in the latest snapshot's catalog."""
    return sorted(file.path.rpartition("/")[2] for file in collection.snapshot().files())


def published(collection):
    """All that readers can see of the latest snapshot. Segments are named by their content."""
    snapshot = collection.snapshot()
    for name in snapshot.manifest.segments:
        snapshot.segment(name)
    return snapshot.manifest.model_dump(include={"segments", "summary", "items", "failed"})


def wait_until(condition, timeout_s=120):
    deadline = time.monotonic() + timeout_s
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found
