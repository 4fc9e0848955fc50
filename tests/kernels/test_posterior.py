"""The E step and the statistics against the float64 equations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import mixture as reference

from bagmix import GaussianMixture, KMeans

# Rows, components and columns. The screen runs from 48 components and 12 columns.
SIZES = [(1, 1, 1), (7, 3, 2), (49, 17, 15), (193, 47, 33), (50, 48, 12), (197, 65, 17), (101, 131, 130)]
SIZES += [(13, 5, 131), (51, 19, 70)]  # so few components that the columns lie across the lanes
KINDS = ["apart", "overlapping", "narrow", "narrow columns", "unscaled", "tied", "offset", "unused", "constant column"]

both_settings = pytest.mark.parametrize("exact", [True, False], ids=["exact", "screened"])


def awkward(kind, n_rows=1000, count=67, width=19):
    rng = np.random.default_rng(0)
    weights, means, variances = reference.random_model(rng, count, width, 0.1 if kind == "overlapping" else 2)
    if kind == "narrow":
        variances[::3] *= 1e-4
    elif kind == "narrow columns":
        variances[rng.random(variances.shape) < 0.1] *= 1e-4
    elif kind == "unscaled":
        scales = np.logspace(-3, 3, width)
        means, variances = means * scales, variances * scales**2
    elif kind == "tied":
        variances[:] = variances[0]
    elif kind == "offset":
        means += 1e4
    elif kind == "constant column":
        means[:, 3], variances[:, 3] = 7, 1e-6
    X = reference.draw(rng, n_rows, weights, means, variances)
    if kind == "unused":
        weights[::2] = 0
    return X, (weights / weights.sum(), means, variances)


def assert_statistics(found, expected, tolerance):
    for mine, theirs in zip((found.counts, found.sums, found.squares), expected, strict=True):
        assert np.linalg.norm(mine - theirs) <= tolerance * np.linalg.norm(theirs)


@both_settings
@pytest.mark.parametrize(("n_rows", "count", "width"), SIZES)
def test_ragged_sizes(simd, exact, n_rows, count, width):
    rng = np.random.default_rng(1)
    model = reference.random_model(rng, count, width)
    X, weights = reference.draw(rng, n_rows, *model), rng.uniform(0, 3, n_rows)
    mixture = GaussianMixture.from_parameters(*model, exact=exact)
    slack = 1e-4 if exact else 1e-3
    assert_allclose(mixture.score_samples(X), reference.log_likelihoods(X, *model), rtol=1e-6, atol=slack)
    assert_allclose(mixture.predict_proba(X), reference.responsibilities(X, *model), atol=slack)
    assert_array_equal(mixture.predict(X), reference.log_joint(X, *model).argmax(axis=1))
    assert_statistics(mixture.statistics(X, weights), reference.statistics(X, *model, weights), 1e-5 if exact else 1e-3)


@both_settings
@pytest.mark.parametrize("kind", KINDS)
def test_awkward_models_stay_within_the_stated_error(simd, exact, kind):
    X, model = awkward(kind)
    mixture = GaussianMixture.from_parameters(*model, exact=exact)
    errors = np.abs(mixture.score_samples(X) - reference.log_likelihoods(X, *model))
    assert errors.max() < 1e-3 if exact else np.mean(errors < 0.01) >= 0.999
    assert_statistics(mixture.statistics(X), reference.statistics(X, *model), 1e-5 if exact else 1e-3)


@both_settings
@pytest.mark.parametrize("kind", ["apart", "overlapping", "unscaled", "offset", "constant column"])
def test_k_means_finds_the_nearest_centre(simd, exact, kind):
    X, (_, centres, _) = awkward(kind)
    distances, model = reference.squared_distances(X, centres), KMeans.from_parameters(centres, exact=exact)
    assert_allclose(distances[np.arange(len(X)), model.predict(X)], distances.min(axis=1), rtol=1e-5)
    assert_allclose(-model.score(X), distances.min(axis=1).sum(), rtol=1e-5)


@both_settings
def test_equal_centres_go_to_the_first(simd, exact):
    centres = np.tile(np.random.default_rng(0).normal(size=(40, 13)), (2, 1))
    assert_array_equal(KMeans.from_parameters(centres, exact=exact).predict(centres), np.tile(np.arange(40), 2))


@both_settings
@pytest.mark.parametrize("distance", [1e3, 1e6, 1e15, 1e30])
def test_a_far_row_is_finite_and_harms_no_other(simd, exact, distance):
    X, model = awkward("apart", 60)
    X[5] = distance
    mixture = GaussianMixture.from_parameters(*model, exact=exact)
    expected = np.maximum(reference.log_likelihoods(X, *model), -3e38)
    assert_allclose(mixture.score_samples(X), expected, rtol=1e-5, atol=1e-3)
    assert_allclose(mixture.predict_proba(X).sum(axis=1), 1)


@both_settings
def test_weights_repeat_and_remove_rows(simd, exact):
    X, model = awkward("apart", 200)
    weights = np.arange(200) % 4
    X[0] = 1e30
    found = GaussianMixture.from_parameters(*model, exact=exact).statistics(X, weights)
    repeated = np.repeat(X, weights, axis=0)
    assert_statistics(found, reference.statistics(repeated, *model), 1e-5 if exact else 1e-3)
    assert_allclose(found.log_likelihood, reference.log_likelihoods(repeated, *model).sum(), rtol=1e-5)


@pytest.mark.parametrize("scale", [1e-60, 1e60])
def test_weights_may_lie_outside_float32(scale):
    X, model = awkward("apart", 200)
    weights = scale * np.linspace(1, 2, 200)
    found = GaussianMixture.from_parameters(*model, exact=True).statistics(X, weights)
    assert_statistics(found, reference.statistics(X, *model, weights), 1e-5)


@both_settings
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_the_first_row_that_is_not_finite_is_named(simd, exact, value):
    X, model = awkward("apart", 500)
    X[[241, 499], -1] = value
    with pytest.raises(ValueError, match="row 241 "):
        GaussianMixture.from_parameters(*model, exact=exact).score_samples(X)


@given(
    shape=st.tuples(st.integers(1, 210), st.integers(1, 100), st.integers(1, 40)),
    layout=st.sampled_from([np.asarray, np.asfortranarray, lambda X: np.repeat(X, 2, axis=1)[::-1, ::2]]),
    dtype=st.sampled_from(["f4", "f8", ">f4", ">f8"]),
    exponent=st.integers(-12, 12),
    spread=st.sampled_from([0.01, 1, 10]),
    exact=st.booleans(),
)
def test_any_shape_layout_type_and_scale(shape, layout, dtype, exponent, spread, exact):
    rng, scale = np.random.default_rng(shape), 10.0**exponent
    weights, means, variances = reference.random_model(rng, *shape[1:], spread)
    model = weights, scale * means, scale**2 * variances
    X = layout(reference.draw(rng, shape[0], *model).astype(dtype))
    mixture = GaussianMixture.from_parameters(*model, exact=exact)
    slack = 1e-4 if exact else 1e-3
    assert_allclose(mixture.score_samples(X), reference.log_likelihoods(X, *model), rtol=1e-6, atol=slack)
    assert_statistics(mixture.statistics(X), reference.statistics(X, *model), slack)
