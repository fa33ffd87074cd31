"""Write `format_1/`, a store made by release 0.1.0, with the files that it was made from.

Run it with that release (commit 18a832a) installed: `python make_format_1.py FOLDER`. Sources are
named through `/proc/self/cwd`, so that the stored paths hold wherever a test copies the folder.
"""

import json
import os
import shutil
import sys
from datetime import timedelta
from pathlib import Path

import trimesh

from veduta import Veduta
from veduta.demo.scene import Scene
from veduta_schemas.meshes import Prior
from veduta_schemas.photos import Constraints

HERE = Path("/proc/self/cwd")
SHAPES = {
    "models/box.stl": trimesh.creation.box((40, 20, 10)),
    "models/cone.stl": trimesh.creation.cone(10, 40, sections=16),
    "inbox/ring.stl": trimesh.creation.annulus(8, 12, 3, sections=16),
}


def main():
    Path(sys.argv[1]).mkdir()
    os.chdir(sys.argv[1])
    for name, shape in SHAPES.items():
        Path(name).parent.mkdir(exist_ok=True)
        shape.export(name)
    veduta = Veduta("store", "")
    for method in ("appearance", "silhouette"):
        meshes = veduta.meshes(method)
        meshes.index(HERE / "models", method=method, prior=Prior(alpha=0.5), jobs=1)
        meshes.index(HERE / "inbox", keep_missing=True, jobs=1)
    scene, photos = Scene(0), veduta.photos()
    shots = [scene.shot(number, arc_deg=40, size=(400, 300)) for number in range(6)]
    scene.write(Path("photos"), shots[:5])
    scene.write(Path("photo-inbox"), shots[5:])
    photos.ingest(HERE / "photos", constraints=Constraints(k_max=3), jobs=1)
    photos.ingest(HERE / "photo-inbox", keep_missing=True, jobs=1)
    photos.name_site(None, "The square")
    photos.exclude("square0-004.jpg")
    photos.exclude("square0-001.jpg", "square0-002.jpg")
    veduta.schedules.add("nightly", HERE / "models", collection="silhouette", every=timedelta(1))
    Path("inbox/ring.stl").rename("ring.stl")
    Path("photo-inbox/square0-005.jpg").unlink()
    veduta.gc(keep_days=0)

    expected = {"photos": photos.sites().model_dump(mode="json")}
    for method in ("appearance", "silhouette"):
        expected[method] = veduta.meshes(method).search(mesh="ring.stl").model_dump(mode="json")
    Path("expected.json").write_text(json.dumps(expected))
    shutil.rmtree("store/runs")  # They name the machine.
    Path("store/create.lock").unlink(missing_ok=True)


if __name__ == "__main__":
    main()
