"""Equations 7 to 9, held to values worked by hand."""

import numpy as np
import pytest

from veduta_workers.meshes.silhouette import bayes, matching


def posterior(distances, represents, alpha, beta, temperature=1.0):
    """Return P(model | picture) for models whose views lie at these distances from the picture."""
    represents = np.array(represents, np.uint16)
    magnitudes = np.zeros((*represents.shape, 49), np.uint16)
    magnitudes[..., 7] = np.rint(np.array(distances) / bayes.MAGNITUDE_STEP)
    numerators, denominators = bayes.log_view_weights(represents, beta)
    picture = np.zeros((1, 49), np.float32)
    best = bayes.best_views(
        picture, magnitudes, represents, np.arange(len(represents)), numerators, temperature
    )[:, 0]
    odds = np.exp(best - denominators + bayes.log_model_prior((represents > 0).sum(axis=1), alpha))
    return odds / odds.sum()


def test_equation_7_has_its_worked_values():
    # exp(-0.2), exp(-0.6) and exp(-1.2) are 0.81873, 0.54881 and 0.30119, which sum to 1.66873.
    prior = np.exp(bayes.log_model_prior(np.array([1, 3, 6]), alpha=2))
    assert prior == pytest.approx([0.49063, 0.32888, 0.18049], abs=1e-5)


def test_equation_8_has_its_worked_values():
    # 1 - exp(-3/4) and 1 - exp(-1/4) are 0.52763 and 0.22120, which sum to 0.74883.
    represents = np.array([[240, 80, 0]])
    numerators, denominators = bayes.log_view_weights(represents, beta=1)
    weights = np.exp(numerators[represents] - denominators)[0]
    assert weights == pytest.approx([0.70461, 0.29539, 0], abs=1e-5)


def test_alpha_lets_a_simple_model_overtake_a_closer_one():
    # exp(-1) against exp(0) / 2; alpha = 3 multiplies them by exp(-1) and exp(-2).
    models = [[1, 0], [0, 2]], [[320, 0], [160, 160]]
    assert posterior(*models, alpha=0.01, beta=0.01)[0] == pytest.approx(0.42470, abs=1e-4)
    assert posterior(*models, alpha=3, beta=0.01)[0] == pytest.approx(2 / 3, abs=1e-4)


def test_beta_lets_a_common_view_overtake_a_closer_rare_one():
    # With beta = 1 the odds are 0.70461 exp(-0.5) = 0.42737 against 0.29539.
    models = [[0.5, 4], [4, 0]], [[240, 80], [240, 80]]
    assert posterior(*models, alpha=0, beta=0.01)[0] == pytest.approx(0.37755, abs=1e-4)
    assert posterior(*models, alpha=0, beta=1)[0] == pytest.approx(0.59130, abs=1e-4)


def test_a_low_temperature_lets_distance_outweigh_the_number_of_views():
    models = [[0.3, 0, 0, 0], [0.1, 1, 1, 1]], [[320, 0, 0, 0], [80] * 4]
    assert posterior(*models, 0.01, 0.01, temperature=1).argmax() == 0
    assert posterior(*models, 0.01, 0.01, temperature=0.02).argmax() == 1


def test_the_temperature_follows_the_gap_between_views_and_is_never_zero():
    magnitudes = np.zeros((1, 3, 49), np.uint16)
    magnitudes[0, 1, 5] = 0.4 / bayes.MAGNITUDE_STEP
    assert bayes.temperature(magnitudes, np.array([[200, 120, 0]])) == pytest.approx(0.04)
    assert bayes.temperature(magnitudes, np.array([[320, 0, 0]])) == bayes.NOISE


def test_a_models_own_view_is_likeliest_under_that_model(demo):
    index = demo._index()
    views = index.columns.take("view_magnitudes")[:, 0] * bayes.MAGNITUDE_STEP
    assert matching.zernike_log_likelihood(index, views).argmax(axis=0).tolist() == list(
        range(len(index))
    )
