"""How `veduta duplicates` labels known copies and near misses of real meshes, beside trimesh."""

import tempfile
import time
from collections import Counter
from pathlib import Path

import fast_simplification
import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from benchmarks.table import Row, main
from veduta import Veduta
from veduta_workers.io.meshes.load import load_mesh

_EACH = 40
_FACES = range(500, 20_000)
_SUFFIXES = (".stl", ".obj", ".ply", ".glb", ".3mf", ".off")


def dented(vertices, faces):
    """Move the vertices around one of them by a 500th of the diagonal."""
    diagonal = np.linalg.norm(np.ptp(vertices, axis=0))
    near = np.linalg.norm(vertices - vertices[len(vertices) // 2], axis=1) < diagonal / 20
    return vertices + near[:, None] * diagonal / 500 / np.sqrt(3), faces


def stretched(vertices, faces):
    return vertices * (1 + 0.01 * np.eye(3)[np.ptp(vertices, axis=0).argmax()]), faces


def halved(vertices, faces):
    return fast_simplification.simplify(vertices, faces, 0.5)


CHANGES = {
    "in another format": lambda vertices, faces: (vertices, faces),
    "subdivided": trimesh.remesh.subdivide,
    "decimated to half": halved,
    "scaled by 1.002": lambda vertices, faces: (vertices * 1.002, faces),
    "mirrored": lambda vertices, faces: (vertices * [-1, 1, 1], faces),
    "dented by 0.2%": dented,
    "stretched by 1%": stretched,
    "stretched by 1% and decimated": lambda *mesh: halved(*stretched(*mesh)),
}


def originals(data):
    for folder, step in ((data / "meshes" / "psb", 29), (data / "printed" / "meshes", 2)):
        meshes = (load_mesh(p.read_bytes(), p.name) for p in sorted(folder.iterdir())[::step])
        yield from [mesh for mesh in meshes if len(mesh.faces) in _FACES][:_EACH]


def write_families(data, folder):
    """Write each original, and each change of it turned at random; yield the paths."""
    for number, mesh in enumerate(originals(data)):
        paths = [folder / f"{number}.ply"]
        trimesh.Trimesh(mesh.vertices, mesh.faces, process=False).export(paths[0])
        for kind, change in enumerate(CHANGES.values()):
            vertices, faces = change(mesh.vertices, mesh.faces)
            vertices = Rotation.random(rng=[number, kind]).apply(vertices)
            paths.append(folder / f"{number}-{kind}{_SUFFIXES[(number + kind) % len(_SUFFIXES)]}")
            trimesh.Trimesh(vertices, faces, process=False).export(paths[-1])
        yield paths


def label(groups, path):
    for group in groups:
        if any(str(path) in copy.paths for copy in group.same):
            return "same"
        for one in (one for one in group.relatives if str(path) in one.paths):
            return "altered" if one.altered else "mirrored" if one.mirrored else "scaled"
    return "not listed"


def measure(data: Path, work: Path) -> list[Row]:
    ours, theirs = {name: Counter() for name in CHANGES}, Counter()
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        (folder := Path(scratch).resolve() / "meshes").mkdir()
        families = list(write_families(data, folder))
        meshes = Veduta(str(Path(scratch) / "store")).meshes()
        meshes.index(folder, method="silhouette")
        for paths in families:
            groups = meshes.duplicates(paths[0]).groups
            first, *hashes = (trimesh.load_mesh(path).identifier_hash for path in paths)
            for name, path, digest in zip(CHANGES, paths[1:], hashes, strict=True):
                ours[name][label(groups, path)] += 1
                theirs[name] += digest == first
    rows = [
        Row(
            f"Duplicates: {len(families)} meshes, turned and {name}",
            ", ".join(f"{count} {said}" for said, count in ours[name].most_common()),
            f"trimesh's identifier_hash: {theirs[name]} same",
        )
        for name in CHANGES
    ]
    psb = Veduta(str(work / "silhouettes")).meshes("psb")
    psb.index(data / "meshes" / "psb", method="silhouette")
    return [*rows, _time(psb, data / "meshes" / "psb")]


def _time(psb, folder):
    started = time.process_time()
    psb.duplicates()
    ours, started = time.process_time() - started, time.process_time()
    for path in sorted(folder.iterdir())[::10]:
        _ = trimesh.load_mesh(path).identifier_hash
    theirs = 10 * (time.process_time() - started)
    peer = f"trimesh, opening and hashing a tenth, times ten: {theirs:.0f} s"
    return Row("Duplicates in indexed PSB, CPU", f"{ours:.1f} s", peer, f"{theirs / ours:.0f}x")


if __name__ == "__main__":
    main(measure, __doc__)
