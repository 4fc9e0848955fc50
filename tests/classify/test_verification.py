"""Likelihood ratios against a background, and a mixture's score for each bag."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.frozen import FrozenEstimator

import bagmix


def bags_about(shifts, seed):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(30, 200, len(shifts))
    return [rng.normal(shift + 3 * rng.integers(3, size=(n, 5))) for shift, n in zip(shifts, lengths, strict=True)]


def verifier(kind="diag", **options):
    background = bagmix.GaussianMixture(12, covariance_type=kind, exact=True, random_state=0)
    return bagmix.AdaptedGMMClassifier(background=FrozenEstimator(background.fit(bags_about([0] * 30, 0))), **options)


@pytest.mark.parametrize("kind", ["diag", "full"])
def test_the_ratio_is_the_difference_of_the_mean_log_likelihoods(kind):
    model, trials = verifier(kind).fit(bags_about([-0.5, 0, 0.5], 1), list("abc")), bags_about([-0.5, 0.5, 2], 2)
    expected = [[model.class_mixture(c).score(bag) - model.background_.score(bag) for c in "abc"] for bag in trials]
    assert_allclose(model.log_likelihood_ratio(trials), expected, atol=1e-3)


def test_in_a_pyramid_the_ratio_is_the_mean_over_the_levels():
    rng = np.random.default_rng(0)
    *enrolled, trial = (bagmix.Bag(rows, rng.random((len(rows), 2))) for rows in bags_about([0, 0.5, 0.5], 1))
    model = verifier(levels=2).fit(enrolled, [0, 1])
    expected = model.row_log_likelihoods(trial).mean(axis=0) - model.background_.score(trial)
    assert_allclose(model.log_likelihood_ratio([trial])[0], expected, atol=1e-4)


def test_one_class_is_enough_and_later_ones_do_not_move_its_ratios():
    (ann, bob), trials = bags_about([0.5, -0.5], 1), [*bags_about([0.5, -0.5], 2), np.zeros((0, 5))]
    model = verifier().fit([ann], ["b"])
    alone = model.log_likelihood_ratio(trials)
    assert alone.shape == (3, 1) and alone[0] > 0 > alone[1] and alone[2] == 0
    assert_allclose(model.partial_fit([bob], ["a"]).log_likelihood_ratio(trials)[:, 1:], alone, atol=1e-3)
    assert model.log_likelihood_ratio([]).shape == (0, 2)


def test_a_mixture_scores_each_bag():
    mixture, bags = verifier().background.estimator, bags_about([0, 1, 2], 1)
    assert_allclose(mixture.score_bags([*bags, np.zeros((0, 5))]), [*map(mixture.score, bags), np.nan])
    with pytest.raises(ValueError, match="put it in a list"):
        mixture.score_bags(bags[0])
    with pytest.raises(ValueError, match="bag 1: its rows have 4 columns"):
        mixture.score_bags([bags[0], bags[1][:, :4]])
