"""The algorithms behind photo search, on arrays."""

from datetime import datetime
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from veduta_schemas.photos import Camera, Constraints
from veduta_workers.arrays import top_k
from veduta_workers.geometry.viewpoints import look_from
from veduta_workers.photos.clustering.hierarchy import build_hierarchy
from veduta_workers.photos.features.embedding import quantised
from veduta_workers.photos.features.quality import picture_quality
from veduta_workers.photos.search.coverage import cover_site
from veduta_workers.photos.search.covisibility import SiteVisibility
from veduta_workers.photos.search.similarity import cosines
from veduta_workers.photos.sfm.reconstruction import Reconstruction
from veduta_workers.photos.sites.titles import site_titles, sites_called

SEEDS = st.integers(0, 2**32 - 1)


@given(SEEDS, st.integers(1, 40))
def test_int8_cosines_are_those_of_the_floats(seed, count):
    vectors = np.random.default_rng(seed).standard_t(3, (count + 1, 768))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    found = cosines(*quantised(vectors[1:]), vectors[0])
    assert found == pytest.approx(vectors[1:] @ vectors[0], abs=0.01)


@given(SEEDS)
def test_blur_shake_bad_exposure_and_a_small_size_each_lower_quality(seed):
    blocks = np.random.default_rng(seed).integers(20, 235, (60, 80), np.uint8)
    grey, size = blocks.repeat(6, 0).repeat(6, 1), (4000, 3000)
    spoilt = [cv2.GaussianBlur(grey, (0, 0), 2), cv2.blur(grey, (1, 7)), grey // 5]
    spoilt.append(cv2.add(grey, 150))
    good = picture_quality(grey, size)
    assert max(picture_quality(one, size) for one in spoilt) < 0.7 * good
    assert picture_quality(grey, (480, 360)) < good <= 1


@given(SEEDS)
def test_merit_changes_representatives_and_no_cluster(seed):
    rng = np.random.default_rng(seed)
    points, merits = rng.normal(size=(40, 6)), np.ones(40)
    before = build_hierarchy(points, Constraints())
    merits[blurred := before.representatives[0][0]] = 0.2
    after = build_hierarchy(points, Constraints(), merits)
    assert np.array_equal(before.labels, after.labels)
    assert after.representatives[0][0] != blurred


def wall(x, y, z=(-1, 1)):
    """A grid of points on the plane at `y`."""
    across, up = np.meshgrid(np.linspace(*x, 41), np.linspace(*z, 21))
    return np.column_stack([across.ravel(), np.full(across.size, y), up.ravel()])


def site_of(views):
    """Each view is a camera's centre, where it looks, and the points that it observes."""
    points = np.unique(np.vstack([seen for *_, seen in views]), axis=0)
    rows = {tuple(point): row for row, point in enumerate(points)}
    observed = [(n, 0, rows[tuple(p)]) for n, (*_, seen) in enumerate(views) for p in seen]
    lens = {"focal_px": 800, "principal_point_px": (400, 300), "distortion": -0.1}
    cameras = [
        Camera(
            rotation=look_from(np.subtract(center, target, dtype=float), [0, 0, 1]).tolist(),
            center=center,
            **lens | {"width": 800, "height": 600, "points": 0},
        )
        for center, target, _ in views
    ]
    unused = dict.fromkeys(Reconstruction.__dataclass_fields__)
    used = {
        "photos": np.arange(len(views)),
        "centers": np.array([camera.center for camera in cameras]),
        "points": points,
        "observations": np.array(observed),
    }
    return Reconstruction(**unused | used), cameras


def test_a_spot_is_seen_without_a_track_but_not_from_behind_or_through_a_wall():
    front, back, screen = wall((-2, 2), 0), wall((-2, 2), 0.1), wall((1, 3), -2)
    middle, aside = (0, 0, 0), front[front[:, 0] < -1.5]
    model, cameras = site_of(
        [
            ((0, -4, 0), middle, front),
            ((-4, -2, 0), middle, aside),
            ((0, 4, 0), middle, back),
            ((4, -4, 0), middle, screen),
            ((0, -4, 0), (10, -1, 0), screen),  # Its distortion folds the spot into its frame.
        ]
    )
    site = SiteVisibility(model)
    spot = site.lift(cameras[0], 0, (0.45, 0.45, 0.55, 0.55))
    seen = [site.sighting(spot, camera, row) for row, camera in enumerate(cameras)]
    assert [one is not None for one in seen] == [True, True, False, False, False]
    assert np.reshape(seen[1].box, (2, 2)).mean(axis=0) == pytest.approx(0.5, abs=0.005)
    assert seen[0].clarity > seen[1].clarity
    assert site.lift(cameras[1], 1, (0.9, 0.9, 1, 1)) is None


def test_the_best_photos_cover_both_walls_with_the_better_photo_of_each():
    left, right = wall((-9, -5), 0), wall((5, 9), 0)
    views = [((-7, -4, 0), (-7, 0, 0), left)] * 3 + [((7, -4, 0), (7, 0, 0), right)] * 2
    quality = np.array([0.9, 1, 0.95, 0.3, 0.6])
    assert cover_site(site_of(views)[0], np.arange(5), quality, 2) == [1, 4]


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["/p/Trip", "/p/trip/100CANON", "/p/Café/images", "/DCIM"]),
            st.sampled_from([None, datetime(2019, 5, 4), datetime(2020, 1, 1)]),
        ),
        max_size=8,
    )
)
def test_titles_are_distinct_and_each_finds_its_site(homes):
    sites = [
        SimpleNamespace(
            id=f"{n // 2:04x}{n:08x}",
            name="trip" if n == 3 else None,
            photos=[SimpleNamespace(path=f"{folder}/a.jpg", taken=taken)],
        )
        for n, (folder, taken) in enumerate(homes)
    ]
    for site, title in zip(sites, site_titles(sites), strict=True):
        site.title = title
    assert all(sites_called(site.title.upper(), sites) == [site] for site in sites)
    assert sites_called("afe", sites) == [site for site in sites if "Café" in site.title]
    # A folder that several sites share must not pick one of them.
    in_cafe = [site for site in sites if not site.name and "Café" in site.photos[0].path]
    assert sites_called("cafe", sites) == in_cafe


@given(st.lists(st.sampled_from([-np.inf, 0, 0.5, 1]), max_size=60), st.integers(0, 70))
def test_the_top_k_are_the_start_of_a_stable_sort(values, k):
    values = np.array(values, np.float32)
    assert top_k(values, k).tolist() == np.argsort(-values, stable=True)[:k].tolist()
