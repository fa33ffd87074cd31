"""Which way is up, for cameras and points that are given in a random frame."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from photos.synthetic import arc, cloud, facing
from veduta_schemas.mapping import PhotoFacts
from veduta_schemas.photos import Position
from veduta_workers.photos.geodesy import moved
from veduta_workers.photos.georeference.vertical import estimate_vertical
from veduta_workers.photos.sfm.reconstruction import Reconstruction, Similarity

ORIGIN = Position(latitude=47, longitude=8, altitude_m=400)
GROUND = cloud(800, 60) * [1, 1, 0.003]
WALL = cloud(800, 15) * [1, 0.003, 0.5] + [0, 12, 5]


def nadir(spots, headings):
    tops = [(np.sin(heading), np.cos(heading), 0) for heading in headings]
    return [facing([*at, 60], [*at, 0], top) for at, top in zip(spots, tops, strict=True)]


STRIP = [(0, 14 * i - 35) for i in range(6)]
GRID = [(x, y) for x in (-14, 14) for y in (-24, -8, 8, 24)]
SCENES = {
    "one strip": (nadir(STRIP, [0] * 6), GROUND),
    "fixed heading": (nadir(GRID, [0] * 8), GROUND),
    "turning drone": (nadir(GRID, np.arange(8) * 0.7), GROUND),
    "along a wall": ([facing([x, 0, 1.6], [x, 12, 3]) for x in range(-9, 10, 3)], WALL),
    "round a statue": (arc(10, 200), cloud()),
    "oblique orbit": ([facing([*c.center[:2], 40], [0, 0, 0]) for c in arc(8, 360, 40)], GROUND),
}


def solved(cameras, points, seed):
    """Return the scene with a little noise in a random frame, and its true vertical there."""
    count, rng = len(cameras), np.random.default_rng(seed)
    wobble = Rotation.from_rotvec(rng.normal(0, 0.01, (count, 3))).as_matrix()
    rows = np.arange(len(points))
    model = Reconstruction(
        photos=np.arange(count),
        rotations=wobble @ np.array([camera.rotation for camera in cameras]),
        centers=np.array([camera.center for camera in cameras]) + rng.normal(0, 0.1, (count, 3)),
        intrinsics=np.ones((count, 4)),
        camera_models=np.zeros(count, int),
        uncertainties_deg=np.zeros(count),
        intrinsics_ids=np.zeros(count, int),
        points=points,
        colours=np.zeros((len(points), 3), "u1"),
        observations=np.column_stack([rows % count, rows, rows]),
        xy=np.zeros((len(points), 2)),
    )
    rotation = Rotation.random(None, seed).as_matrix()
    return model.transformed(Similarity(0.1, rotation, np.ones(3))), rotation[:, 2]


def facts_of(cameras, tags, seed):
    rng = np.random.default_rng(seed)
    return [
        PhotoFacts(
            size=(4, 3),
            scale=1,
            geotag=moved(ORIGIN, *c.center + rng.normal(0, 0.5, 3)) if "gps" in tags else None,
            pitch_deg=np.degrees(np.arcsin(c.rotation[2, 2])) if "gimbal" in tags else None,
        )
        for c in cameras
    ]


def angle_deg(a, b):
    return np.degrees(np.arccos(min(a @ b, 1)))


@pytest.mark.parametrize("tags", ["", "gps", "gimbal", "gps gimbal"])
@pytest.mark.parametrize("scene", SCENES)
def test_up_is_found_within_two_degrees(scene, tags):
    for seed in range(2):
        model, up = solved(*SCENES[scene], seed)
        assert (
            angle_deg(estimate_vertical(model, facts_of(SCENES[scene][0], tags, seed)).up, up) < 2
        )


@pytest.mark.parametrize("heading", [0, 0.6])
def test_a_drone_that_climbs_over_a_slope_with_lagging_geotags_looks_down(heading):
    steps = np.linspace(0, 1, 8)
    level = nadir([(0, 70 * step) for step in steps], [heading] * 8)
    cameras = [
        replace(c, center=np.add(c.center, [0, 0, 25 * s]))
        for c, s in zip(level, steps, strict=True)
    ]
    lagging = [
        replace(c, center=np.add(c.center, [0, 0, 13 * s**2]))
        for c, s in zip(level, steps, strict=True)
    ]
    model, up = solved(cameras, Rotation.from_euler("y", 9, True).apply(GROUND), 0)
    assert angle_deg(estimate_vertical(model, facts_of(lagging, "gps", 0)).up, up) < 10


def test_one_wrong_geotag_and_one_wrong_gimbal_tag_change_nothing():
    cameras, points = SCENES["fixed heading"]
    (model, up), facts = solved(cameras, points, 0), facts_of(cameras, "gps gimbal", 0)
    facts[2] = facts[2].model_copy(update={"geotag": moved(ORIGIN, 900, 0, 300), "pitch_deg": 0})
    assert angle_deg(estimate_vertical(model, facts).up, up) < 2


def test_a_sideways_strip_without_tags_could_be_a_wall_and_says_so():
    cameras = nadir(STRIP, [np.pi / 2] * 6)
    model, up = solved(cameras, GROUND, 0)
    assert estimate_vertical(model, facts_of(cameras, "", 0)).uncertainty_deg > 45
    with_gimbal = estimate_vertical(model, facts_of(cameras, "gimbal", 0))
    assert max(angle_deg(with_gimbal.up, up), with_gimbal.uncertainty_deg) < 3


@pytest.mark.parametrize(("tilt_deg", "wrong"), [(0, False), (2, False), (20, True), (180, True)])
def test_only_a_clearly_tilted_frame_is_contradicted(tilt_deg, wrong):
    cameras, points = SCENES["turning drone"]
    model, up = solved(cameras, points, 0)
    tilt = Rotation.from_euler("x", tilt_deg, True) * Rotation.align_vectors([0, 0, 1], up)[0]
    model = model.transformed(Similarity(1, tilt.as_matrix(), np.zeros(3)))
    assert estimate_vertical(model, facts_of(cameras, "gps", 0)).contradicts_z == wrong
