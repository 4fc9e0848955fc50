import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import mixture as reference
from sklearn import mixture as sklearn_mixture
from sklearn.exceptions import ConvergenceWarning

from bagmix import Bag, GaussianMixture

MODEL = reference.random_model(np.random.default_rng(0), 5, 7)
X = reference.draw(np.random.default_rng(1), 1500, *MODEL)


def parameters_of(mixture):
    return mixture.weights_, mixture.means_, mixture.variances_


def assert_parameters(mixture, expected):
    for found, wanted in zip(parameters_of(mixture), expected, strict=True):
        assert_allclose(found, wanted, rtol=2e-5, atol=2e-5)


@pytest.mark.parametrize("steps", [1, 6])
def test_em_follows_scikit_learn_from_the_same_start(steps):
    options = {"weights_init": MODEL[0], "means_init": MODEL[1] + 1, "max_iter": steps, "tol": 0}
    with pytest.warns(ConvergenceWarning, match=f"{steps} iterations"):
        ours = GaussianMixture(5, exact=True, variances_init=MODEL[2], **options).fit(X)
    theirs = sklearn_mixture.GaussianMixture(
        5, covariance_type="diag", reg_covar=0, precisions_init=1 / MODEL[2], init_params="random", **options
    )
    with warnings.catch_warnings(action="ignore"):
        theirs.fit(X.astype(float))
    assert_parameters(ours, (theirs.weights_, theirs.means_, theirs.covariances_))
    assert_allclose(ours.lower_bound_, theirs.lower_bound_, rtol=1e-6)
    assert (ours.n_iter_, ours.converged_) == (steps, False)


@pytest.mark.parametrize("covariance_type", ["diag", "spherical"])
def test_conversions_keep_the_scores(covariance_type):
    rows = X.astype(float)
    theirs = sklearn_mixture.GaussianMixture(3, covariance_type=covariance_type, random_state=0).fit(rows)
    ours = GaussianMixture.from_sklearn(theirs, exact=True)
    for model in (ours, ours.to_sklearn()):
        assert_allclose(model.score_samples(rows), theirs.score_samples(rows), rtol=1e-6)
        assert_allclose(model.predict_proba(rows), theirs.predict_proba(rows), atol=1e-5)
    assert_allclose([ours.bic(X), ours.aic(X)], [model.bic(rows), model.aic(rows)], rtol=1e-6)


@pytest.mark.parametrize("n_steps", [1, 3])
@pytest.mark.parametrize("parameters", ["wmv", "m", "w", "v", "mv", "wm", ""])
def test_adapt_follows_equations_25_to_30(parameters, n_steps):
    background, rows = GaussianMixture.from_parameters(*MODEL, exact=True), 1.2 * X[:150] + 0.5
    adapted = background.adapt(Bag(rows), 10, 200, parameters, n_steps=n_steps)
    assert_parameters(adapted, reference.adapt(rows, *MODEL, 10, 200, parameters, n_steps))
    assert_parameters(background, MODEL)


def test_statistics_add_and_adapt_like_their_rows():
    background = GaussianMixture.from_parameters(*MODEL, exact=True)
    total = sum(background.statistics(part) for part in (X[:100], X[:0], X[100:]))
    assert_parameters(background.adapt(total), reference.adapt(X, *MODEL))
    other = background.adapt(X)
    with pytest.raises(ValueError, match="another mixture"):
        other.adapt(total)
    with pytest.raises(ValueError, match="different models"):
        total + other.statistics(X)


@pytest.mark.parametrize("relevance", [0, 16])
def test_an_unused_component_keeps_the_backgrounds_parameters(relevance):
    background = GaussianMixture.from_parameters([0.5, 0.5], [[0], [1000]], [[1], [2]])
    adapted = background.adapt(X[:, :1], relevance)
    assert (adapted.means_[1, 0], adapted.variances_[1, 0]) == (1000, 2)
    assert_parameters(background.adapt(X[:0, :1], relevance, 0), parameters_of(background))


def test_a_bag_with_no_rows_and_no_width_adapts_nothing():
    assert_parameters(GaussianMixture.from_parameters(*MODEL).adapt(Bag([])), MODEL)


def test_a_weighted_step_is_that_of_the_repeated_rows():
    weights = np.arange(len(X)) % 3
    start = dict(zip(["weights_init", "means_init", "variances_init"], MODEL, strict=True))
    with pytest.warns(ConvergenceWarning):
        mixture = GaussianMixture(5, 1, exact=True, **start).fit(X, sample_weight=weights)
    assert_parameters(mixture, reference.em_step(np.repeat(X, weights, axis=0), *MODEL))


def test_a_warm_start_goes_on_from_the_last_fit():
    mixture = GaussianMixture.from_parameters(*MODEL, exact=True, warm_start=True, max_iter=1)
    with pytest.warns(ConvergenceWarning):
        mixture.fit(X)
    assert_parameters(mixture, reference.em_step(X, *MODEL))


def test_the_floor_is_a_share_of_each_columns_variance():
    rng = np.random.default_rng(0)
    wide, tight = rng.normal(size=(900, 2)), 3 + 1e-3 * rng.normal(size=(100, 2))
    rows = np.vstack([wide, tight]) * [1, 1000]
    mixture = GaussianMixture(2, variance_floor=0.01, random_state=0).fit(rows)
    assert_allclose(mixture.variances_.min(axis=0), 0.01 * rows.var(axis=0), rtol=1e-5)


def test_a_large_offset_only_shifts_the_model():
    far = X + np.float32(10_000)
    shifted, centred = (GaussianMixture(5, random_state=0).fit(rows) for rows in (far, far - 10_000))
    assert_allclose(shifted.means_ - 10_000, centred.means_, atol=0.01)
    assert_allclose(shifted.variances_, centred.variances_, rtol=0.01)
    assert_allclose(GaussianMixture().fit(far).variances_[0], far.var(axis=0, dtype=float), rtol=1e-4)


@pytest.mark.parametrize("scale", [1e-4, 1e4, 1e-15, 1e15])
def test_scaling_the_rows_scales_the_model(scale):
    rows = np.column_stack([X, np.ones(len(X))])
    plain, scaled = (GaussianMixture(5, random_state=0).fit(rows * factor) for factor in (1, scale))
    assert_array_equal(scaled.predict(rows * scale), plain.predict(rows))
    assert_allclose(scaled.variances_ / scale**2, plain.variances_, rtol=1e-3)


def test_samples_have_the_models_moments():
    rows, components = GaussianMixture.from_parameters(*MODEL).sample(50_000, random_state=0)
    assert_allclose(np.bincount(components) / len(rows), MODEL[0], atol=0.01)
    assert_allclose(rows[components == 2].mean(axis=0), MODEL[1][2], atol=0.08)
    assert_allclose(rows[components == 2].var(axis=0), MODEL[2][2], rtol=0.1)
