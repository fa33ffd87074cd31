"""Zernike moments, held to mahotas and to their invariances."""

import cv2
import mahotas
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from veduta_workers.meshes.silhouette.zernike import REPETITIONS, both_moments, zernike_moments

seeds = st.integers(0, 2**32)


def blot(seed, degrees=0.0, scale=1.0, shift=(0, 0), stretch=1.0, side=400):
    """Return a random polygon with a hole, drawn afresh in each pose."""
    random = np.random.default_rng(seed)
    corners = random.uniform(40, 100, 9) * np.exp(2j * np.pi * np.arange(9) / 9)
    mask = np.zeros((side, side), np.uint8)
    for ring, value in ((corners, 1), (corners / 5 + 8, 0)):
        ring = (stretch * ring.real + 1j * ring.imag) * scale * np.exp(1j * np.radians(degrees))
        points = np.c_[ring.real, ring.imag] + side / 2 + shift
        cv2.fillPoly(mask, [np.rint(16 * points).astype(np.int32)], value, shift=4)
    return mask > 0


def moments(mask):
    return zernike_moments(mask[None])[0]


@given(seeds)
def test_the_49_magnitudes_are_those_of_mahotas(seed):
    mask = blot(seed, scale=0.4, side=100)
    pixels = np.argwhere(mask)
    radius = np.linalg.norm(pixels - pixels.mean(axis=0), axis=1).max() + 0.5
    expected = mahotas.features.zernike_moments(mask, radius, degree=12)
    assert len(expected) == 49
    np.testing.assert_allclose(np.abs(moments(mask)), expected, atol=1e-7)


@given(seeds, st.floats(0, 360), st.floats(0.8, 1.5), st.tuples(*[st.integers(-40, 40)] * 2))
def test_moving_and_scaling_change_nothing_and_turning_only_the_phases(seed, degrees, scale, shift):
    still, moved = both_moments(np.stack([blot(seed), blot(seed, degrees, scale, shift)])).swapaxes(
        0, 1
    )
    turned = still * np.exp(-1j * REPETITIONS * np.radians(degrees))
    assert np.linalg.norm(moved - turned) < 0.12 * np.linalg.norm(still)


@given(seeds)
def test_mirroring_conjugates_the_moments(seed):
    plain, mirrored = both_moments(np.stack([blot(seed), blot(seed)[::-1]])).swapaxes(0, 1)
    np.testing.assert_allclose(mirrored, plain.conj(), atol=1e-7)


def test_the_half_whitened_moments_are_those_of_a_mask_with_the_root_of_its_elongation():
    def ellipse(long, short):
        mask = np.zeros((500, 500), np.uint8)
        return cv2.ellipse(mask, (250, 250), (long, short), 30, 0, 360, 1, -1) > 0

    plain, half_whitened = both_moments(ellipse(240, 120)[None])[:, 0]
    expected = moments(ellipse(240, 171))
    assert np.abs(half_whitened - expected).max() < 0.02 < 0.15 < np.abs(plain - expected).max()


def test_a_line_and_an_empty_image_have_finite_moments():
    masks = np.zeros((2, 9, 70), bool)
    masks[0, 4, 3:60] = True
    found = both_moments(masks)
    assert np.abs(found[:, 0]).max() < 13 / np.pi
    assert not found[:, 1].any()
