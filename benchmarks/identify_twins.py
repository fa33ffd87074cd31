"""A bracket and 20 near twins of it, rendered walks round them, and rough scans of meshes."""

from pathlib import Path

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from benchmarks import rendered_photos
from benchmarks.rendered_photos import FOCAL_PX, HEIGHT, WIDTH, Body
from veduta_schemas.identify import Placement, Scene
from veduta_schemas.photos import Camera
from veduta_workers.geometry.viewpoints import look_from

_BRACKET = {"length": 60, "width": 36, "height": 34, "wall": 5, "bore": 7, "bore_y": 0, "hole": 3}
_BRACKET |= {"hole_x": 48, "rib": 16, "boss": 6}
_CHANGES = {"length": 4, "width": 3, "height": 3, "wall": 1.5, "bore": 1.5, "bore_y": 3, "hole": 1}
_CHANGES |= {"hole_x": 3, "rib": 4, "boss": 3}
TWINS = {"bracket": {}} | {
    f"{name}{sign:+}": {name: _BRACKET[name] + sign * change}
    for name, change in _CHANGES.items()
    for sign in (1, -1)
}
"""Each differs from the first in one dimension, by 1 to 4 mm in 60."""


def bracket(name: str) -> trimesh.Trimesh:
    size = _BRACKET | TWINS[name]
    half, wall = size["width"] / 2, size["wall"]

    def block(low, high):
        return trimesh.creation.box(bounds=[low, high])

    def rod(radius, start, end):
        return trimesh.creation.cylinder(radius, segment=[start, end], sections=24)

    solids = [
        block([0, -half, 0], [size["length"], half, wall]),
        block([0, -half, 0], [wall, half, size["height"]]),
        block([0, -half, 0], [size["rib"], 4 - half, size["rib"]]),
        rod(5, [30, 6, 1], [30, 6, wall + size["boss"]]),
    ]
    holes = [rod(size["bore"], [-1, size["bore_y"], 20], [9, size["bore_y"], 20])]
    holes += [rod(size["hole"], [size["hole_x"], y, -1], [size["hole_x"], y, 9]) for y in (-9, 9)]
    return trimesh.boolean.difference([trimesh.boolean.union(solids), *holes])


def write_twins(folder: Path, names=TWINS) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        bracket(name).export(folder / f"{name}.stl")


def walk_round(
    mesh: trimesh.Trimesh, seed: int, photos: int = 6
) -> tuple[list[bytes], Scene, Placement]:
    """Return photos of a mesh on a speckled table, a slightly wrong scene, and the truth."""
    random = np.random.default_rng(seed)
    turn = Rotation.from_euler("z", random.uniform(0, 7)).as_matrix()
    radius = np.linalg.norm(mesh.extents) / 2
    scale, centre = radius / random.uniform(0.5, 3), random.normal(0, 2, 3)
    vertices = (mesh.vertices - mesh.bounds.mean(axis=0)) @ turn.T / scale + centre
    colour, pictures, cameras = random.uniform(60, 255, 3), [], []
    for bearing in random.uniform(0, 7) + 2 * np.pi * np.arange(photos) / photos:
        eye = np.array([np.cos(bearing), np.sin(bearing), random.uniform(0.4, 1)]) * 2.7
        rotation = look_from(eye + random.normal(0, 0.08, 3), [0, 0, 1])
        position = centre + eye * radius / scale
        table = np.kron(
            random.uniform(130, 190, (HEIGHT // 20, WIDTH // 20, 1)), np.ones((20, 20, 3))
        )
        body = Body((vertices - position) @ rotation.T, mesh.faces, colour)
        picture, _ = rendered_photos.draw([body], table, rotation @ [0.36, 0.48, 0.8])
        pictures.append(rendered_photos.develop(picture, random))
        error = Rotation.from_rotvec(random.normal(0, 0.03, 3), degrees=True).as_matrix()
        lens = {
            "focal_px": FOCAL_PX,
            "principal_point_px": (WIDTH / 2, HEIGHT / 2),
            "distortion": 0,
        }
        size = {"width": WIDTH, "height": HEIGHT, "points": 0}
        cameras.append(
            Camera(rotation=(error @ rotation).tolist(), center=position.tolist(), **lens, **size)
        )
    points = random.choice(vertices, 40) + random.normal(0, 0.005 * radius / scale, (40, 3))
    truth = Placement(rotation=turn.tolist(), center=centre.tolist(), scale=scale, points=40)
    return pictures, Scene(cameras=cameras, points=points.tolist()), truth


def placement_errors(found: Placement, truth: Placement) -> tuple[float, float]:
    """Return the error of rotation in degrees, and that of scale as a share."""
    turn = Rotation.from_matrix(np.array(found.rotation) @ np.transpose(truth.rotation))
    return float(np.degrees(turn.magnitude())), abs(found.scale / truth.scale - 1)


def rough_scan(mesh: trimesh.Trimesh, seed: int, noise: float = 0.004) -> trimesh.Trimesh:
    """Return a mesh retriangulated and noisy, in another pose and unit. Half lack their base."""
    random, radius = np.random.default_rng(seed), np.linalg.norm(mesh.extents) / 2
    vertices, faces = trimesh.remesh.subdivide_to_size(mesh.vertices, mesh.faces, radius / 12, 20)
    cells, corner_of = np.unique(np.rint(vertices / radius * 50), axis=0, return_inverse=True)
    sums = np.zeros((len(cells), 3))
    np.add.at(sums, corner_of, vertices)
    vertices, faces = sums / np.bincount(corner_of)[:, None], corner_of[faces]
    is_seen = vertices[faces, 2].max(axis=1) > vertices[:, 2].min() + 0.01 * radius
    faces = faces[is_seen | (random.random() < 0.5)]
    vertices = vertices + random.normal(0, noise * radius, vertices.shape)
    return trimesh.Trimesh(Rotation.random(rng=random).apply(vertices) * 0.001 + 3, faces)
