"""CPU time of indexing PSB by silhouettes, beside three ways of doing less with other libraries."""

import json
import os
import tempfile
import time
from functools import cache
from math import factorial
from pathlib import Path

import numpy as np
import trimesh

from benchmarks import perspective
from benchmarks.processes import timed
from benchmarks.table import Row, main
from veduta_workers.geometry.mesh import Mesh
from veduta_workers.geometry.viewpoints import VIEWS, view_rotations
from veduta_workers.meshes.silhouette.zernike import MAX_ORDER, ORDERS, REPETITIONS
from veduta_workers.rendering.rasterise import SIZE

_ACROSS = 16
_VERTEX_SHADER = """#version 330
uniform mat3 cam_from_model;
in vec3 point;
void main() { gl_Position = vec4(cam_from_model * point, 1); }"""
_FRAGMENT_SHADER = """#version 330
out float covered;
void main() { covered = 1; }"""


def opened(path):
    """Without merging vertices, which is trimesh's quickest way."""
    return trimesh.load_mesh(path, process=False)


def pyrender_and_mahotas(path):
    import mahotas

    mesh = opened(path)
    scene, camera = perspective.scene_of(Mesh(mesh.vertices, mesh.faces), both_sides=False)
    for rotation in view_rotations():
        for side in ([1, -1, -1], [-1, -1, 1]):
            mask = perspective.silhouette(_pyrender(), scene, camera, rotation.T * side, 3)
            mahotas.features.zernike_moments(mask, SIZE / 2, degree=MAX_ORDER)


def moderngl_and_a_product(path):
    """All views go into one frame buffer, which is read once."""
    context, program, atlas = _moderngl()
    mesh = opened(path)
    points = mesh.vertices - mesh.bounds.mean(axis=0)
    points = context.buffer((points / np.linalg.norm(points, axis=1).max()).astype("f4"))
    faces = context.buffer(np.array(mesh.faces, "i4"))
    triangles = context.vertex_array(program, [(points, "3f", "point")], faces)
    atlas.clear()
    for view, rotation in enumerate(view_rotations()):
        atlas.viewport = (view % _ACROSS * SIZE, view // _ACROSS * SIZE, SIZE, SIZE)
        program["cam_from_model"].write(rotation.T.copy())
        triangles.render()
    pixels = np.frombuffer(atlas.read((0, 0, *atlas.size), components=1), np.uint8)
    for held in (triangles, points, faces):
        held.release()
    masks = pixels.reshape(-1, SIZE, _ACROSS, SIZE).swapaxes(1, 2).reshape(VIEWS, -1)
    assert masks.any()
    return np.abs((masks.astype(np.float32) @ _basis()).view(np.complex64))


@cache
def _pyrender():
    import pyrender

    return pyrender.OffscreenRenderer(SIZE, SIZE)


@cache
def _moderngl():
    import moderngl

    context = moderngl.create_context(standalone=True, backend="egl")
    atlas = context.simple_framebuffer((_ACROSS * SIZE, VIEWS // _ACROSS * SIZE), components=1)
    atlas.use()
    return context, context.program(_VERTEX_SHADER, _FRAGMENT_SHADER), atlas


@cache
def _basis():
    y, x = np.mgrid[-1 : 1 : SIZE * 1j, -1 : 1 : SIZE * 1j].reshape(2, -1)
    radius, angle, columns = np.hypot(x, y), np.arctan2(y, x), []
    for n, m in zip(ORDERS.tolist(), REPETITIONS.tolist(), strict=True):
        k = (n - m) // 2
        radial = sum(
            (-1) ** s
            * radius ** (n - 2 * s)
            * (factorial(n - s) / (factorial(s) * factorial(k + m - s) * factorial(k - s)))
            for s in range(k + 1)
        )
        columns.append((radius <= 1) * radial * np.exp(-1j * m * angle))
    return np.stack(columns, axis=1).astype(np.complex64).view(np.float32)


PEERS = {
    "trimesh, only opening the files": (opened, 300),
    "moderngl, 160 views, moments as one product": (moderngl_and_a_product, 45),
    "pyrender and mahotas, 320 views": (pyrender_and_mahotas, 12),
}


def peer_seconds(name, folder):
    """Return a peer's CPU time for a mesh, over a sample that is spread evenly by file size."""
    work, count = PEERS[name]
    paths = sorted(Path(folder).iterdir(), key=lambda path: path.stat().st_size)
    sample = [paths[int((i + 0.5) * len(paths) / count)] for i in range(count)]
    work(sample[0])
    started = time.process_time()
    for path in sample:
        work(path)
    return (time.process_time() - started) / count


def measure(data: Path, work: Path) -> list[Row]:
    psb = data / "meshes" / "psb"
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        command = "-m", "veduta", "index", "--method", "silhouette", "--json"
        timed(*command, psb / "m0.off", VEDUTA_STORE=Path(scratch, "kernels"))
        run = timed(*command, psb, VEDUTA_STORE=Path(scratch, "store"))
    ours = run.cpu_s / json.loads(run.output)["computed"]
    # Threads that wait by spinning would only add to the peers' CPU time.
    alone = {"OPENBLAS_NUM_THREADS": 1, "LP_NUM_THREADS": 0}
    rows = []
    for name in PEERS:
        script = f"import sys, {__spec__.name} as b; print(b.peer_seconds(*sys.argv[1:]))"
        theirs = float(timed("-c", script, name, os.fspath(psb), **alone).output)
        figures = f"{ours * 1e3:.1f} ms", f"{name}: {theirs * 1e3:,.0f} ms", f"{theirs / ours:.1f}x"
        rows.append(Row("Silhouette indexing, CPU a PSB mesh", *figures))
    return [*rows, Row("Silhouette indexing, largest process", f"{run.peak_bytes / 1e6:.0f} MB")]


if __name__ == "__main__":
    main(measure, __doc__)
