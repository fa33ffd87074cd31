"""Colour: the demo's shapes, each in several paints, and some left grey.

pyrender, which shares no code with Veduta's renderer, draws the phone-like queries.
"""

import colorsys
from pathlib import Path

import numpy as np
import trimesh

from benchmarks import phone_pictures
from benchmarks.table import Row, main
from veduta import Veduta
from veduta.demo.models import MODELS

_PAINTS = 4
_COLOURED_SHAPES = 8
_GREY_SHAPES = 10
_PICTURES_OF_GREY = 4


def painted(mesh, rng):
    """Return a colour for each face: one hue, or two in bands."""
    hues = rng.random() + np.array([0, rng.uniform(0.25, 0.75)])
    pair = np.array([colorsys.hsv_to_rgb(hue % 1, 0.85, rng.uniform(0.6, 0.9)) for hue in hues])
    along = mesh.triangles_center[:, mesh.extents.argmax()]
    return pair[
        (rng.choice([0.9, 1.9, 4.9]) * (along - along.min()) / np.ptp(along)).astype(int) % 2
    ]


def generate(folder):
    """Return the pictures of coloured files and of grey ones, each with its file's name."""
    import pyrender

    (folder / "models").mkdir(parents=True, exist_ok=True)
    renderer = pyrender.OffscreenRenderer(phone_pictures.WIDTH, phone_pictures.HEIGHT)
    rng, queries = np.random.default_rng(1), {"coloured": [], "grey": []}

    def photograph(kind, name, mesh, colours):
        seed = sum(map(len, queries.values()))
        queries[kind].append((phone_pictures.phone_picture(renderer, mesh, seed, colours), name))

    names = rng.permutation(sorted(MODELS))[: _COLOURED_SHAPES + _GREY_SHAPES]
    for number, name in enumerate(names):
        mesh = MODELS[name]()
        if number >= _COLOURED_SHAPES:
            mesh.export(folder / "models" / f"{number}.stl")
            for _ in range(_PICTURES_OF_GREY):
                photograph("grey", f"{number}.stl", mesh, painted(mesh, rng))
            continue
        mesh = mesh.subdivide_to_size(mesh.scale / 8)
        for paint in range(_PAINTS):
            colours, file = painted(mesh, rng), f"{number}-{paint}.ply"
            faces = (255 * colours).astype(np.uint8)
            trimesh.Trimesh(mesh.vertices, mesh.faces, face_colors=faces).export(
                folder / "models" / file
            )
            for _ in range(2):
                photograph("coloured", file, mesh, colours)
    renderer.delete()
    return queries


def measure(data: Path, work: Path) -> list[Row]:
    queries, veduta, rows = generate(work / "colours"), Veduta(work / "colours" / "store"), []
    default, grey = veduta.meshes("default"), veduta.meshes("grey")
    default.index(work / "colours" / "models", jobs=1)
    grey.index(work / "colours" / "models", materials=False, jobs=1)
    for kind, pictures in queries.items():
        ours, without = (
            sum(Path(meshes.search(p, k=1).results[0].path).name == name for p, name in pictures)
            for meshes in (default, grey)
        )
        work_done = f"The exact file first, from {len(pictures)} colour pictures of {kind} files"
        rows.append(Row(work_done, str(ours), f"--no-materials: {without}"))
    return rows


if __name__ == "__main__":
    main(measure, __doc__)
