"""What two photos have in common."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from benchmarks.photo_watermarks import watermarked
from photos.album import features, picture, shot, turned
from veduta_workers.photos.features.vlad import Vlad
from veduta_workers.photos.matching.doppelgangers import prune_doppelganger_pairs
from veduta_workers.photos.matching.nearest_neighbours import (
    NearestNeighbourMatcher,
    match_top_scale,
)
from veduta_workers.photos.matching.retrieval import RetrievalIndex
from veduta_workers.photos.matching.verification import verify_pair


def verified(first, second):
    return verify_pair(first, second, NearestNeighbourMatcher().match(first, second))


def off_epipolar_px(first, second, a, b):
    """Return how far each of `b` lies from the true epipolar line of its match in `a`."""
    rays = [
        np.column_stack([xy - np.divide(one.size, 2), np.full(len(xy), one.focal_px)])
        @ one.rotation
        for one, xy in ((first, a), (second, b))
    ]
    normals = np.cross(rays[0], second.center - first.center)
    return np.abs((normals * rays[1]).sum(axis=1)) / np.linalg.norm(normals, axis=1)


@pytest.mark.parametrize("placing", [None, "across", "corner", "stretched"])
def test_matches_are_of_the_scene_and_not_of_a_watermark(placing):
    shots = shot(0), shot(8)
    a, b = (features(watermarked(picture(s), placing) if placing else picture(s)) for s in shots)
    pair = verified(a, b)
    gaps = off_epipolar_px(*shots, a.xy[pair.matches[:, 0]], b.xy[pair.matches[:, 1]])
    assert pair.has_baseline
    assert len(gaps) > 80
    assert np.quantile(gaps, 0.9) < 1


@pytest.mark.parametrize("placing", ["across", "corner", "stretched", "tiled"])
@pytest.mark.parametrize("size", [(560, 420), (480, 640)])
def test_a_watermark_does_not_link_two_places(placing, size):
    here, there = picture(shot(0)), picture(replace(shot(1, seed=1), size=size), seed=1)
    pair = verified(features(watermarked(here, placing)), features(watermarked(there, placing)))
    assert len(pair.matches) < 30  # The two squares' like arches give some; the mark, hundreds.


def test_a_step_forward_with_the_subject_centred_is_no_watermark():
    far = shot(0)
    roll = Rotation.from_euler("z", 0.6, degrees=True).as_matrix()
    center = far.center + 2.5 * far.rotation[2]
    near = replace(far, rotation=roll @ far.rotation, center=center, size=(580, 420))
    pair = verified(features(picture(far)), features(picture(near)))
    assert pair.has_baseline
    assert len(pair.matches) > 400


def test_a_photo_on_its_side_still_matches():
    a, b = picture(shot(0)), picture(shot(8))
    upright = verified(features(a), features(b))
    sideways = verified(features(a), features(b.rotate(90, expand=True)))
    assert len(sideways.matches) > 0.7 * len(upright.matches)


def test_turning_on_the_spot_gives_matches_but_no_depth():
    pair = verified(features(picture(shot(0))), features(picture(turned(shot(0), 12))))
    assert len(pair.matches) > 100
    assert (pair.has_baseline, pair.copy_transform) == (False, None)


def test_matches_are_nearest_neighbours_by_exact_arithmetic():
    a, b = features(picture(shot(0))), features(picture(shot(8)))
    rows, columns = match_top_scale(a, b).T
    products = a.descriptors[rows].astype(int) @ b.descriptors[:900].astype(int).T
    assert len(rows) > 100
    assert np.array_equal(products.argmax(axis=1), columns)


def test_a_global_descriptor_is_nearest_to_a_view_of_its_own_place():
    views = [(number, seed) for seed in (0, 1) for number in (0, 8, 5, 3)]
    found = np.array([Vlad().describe(None, features(picture(shot(*v), v[1]))) for v in views])
    nearest = np.argsort(-RetrievalIndex(found).similarities(found), axis=1)[:, 1]
    assert (nearest // 4).tolist() == [seed for _, seed in views]


@pytest.mark.parametrize(
    ("within", "between", "other_photos", "joined"),
    [(500, 60, 5, False), (500, 120, 5, True), (60, 30, 5, True), (500, 30, 2, True)],
)
def test_only_weak_pairs_between_two_firm_groups_are_taken_for_doppelgangers(
    within, between, other_photos, joined
):
    count = 5 + other_photos
    matches = {
        (a, b): within if (a < 5) == (b < 5) else between for a, b in combinations(range(count), 2)
    }
    firm = {pair: number for pair, number in matches.items() if number == within}
    assert prune_doppelganger_pairs(matches, count) == (matches if joined else firm)
