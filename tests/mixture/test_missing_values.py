"""Rows with gaps."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import gaps
from sklearn.metrics import adjusted_rand_score

import bagmix

each_family = pytest.mark.parametrize("family", ["diag", "spherical", "tied", "full", "VEV", "VVE", "EEI"])


def drawn(n_rows=600, share=0.2, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=n_rows)
    whole = rng.normal(size=(n_rows, 4)) + rng.normal(size=(n_rows, 1)) + np.outer(labels, [9, -9, 9, -9])
    return np.where(rng.random(whole.shape) < share, np.nan, whole), whole, labels


def mixture(family="full", count=2, **options):
    return bagmix.GaussianMixture(count, covariance_type=family, allow_missing=True, random_state=0, **options)


@each_family
def test_scores_and_imputations_follow_the_equations(family, tmp_path):
    X, _, labels = drawn()
    X[0] = np.nan
    bagmix.save(mixture(family).fit(X), tmp_path / "m")
    model = bagmix.load(tmp_path / "m")
    scores, shares, filled, sums = gaps.expectations(X[:40], model.weights_, model.means_, gaps.as_matrices(model))
    assert_allclose(model.score_samples(X[:40]), scores, atol=1e-3)
    assert_allclose(model.predict_proba(X[:40]), shares, atol=1e-3)
    assert_allclose(model.impute(X[:40]), filled, atol=1e-8)
    assert_allclose(model.statistics(X[:40]).centred_sums, sums[1], atol=1e-3)
    assert adjusted_rand_score(labels, model.predict(X)) > 0.97


def test_the_fit_is_unbiased_where_dropping_or_filling_rows_is_not():
    """The second column is missing wherever the first is high."""
    X = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 20_000)
    X[X[:, 0] > 0.3, 1] = np.nan
    stream = mixture(count=1)
    for batch in np.split(X, 20):
        stream.partial_fit(batch)
    for model in mixture(count=1).fit(X), mixture(count=1).fit(da.from_array(X, (7000, 2))), stream:
        assert_allclose(model.means_[0], 0, atol=0.04)
        assert_allclose(model.covariances_[0], [[1, 0.8], [0.8, 1]], atol=0.05)


@each_family
@pytest.mark.parametrize("unit", [1e-40, 1e40])
def test_units_and_markers_spoil_nothing(family, unit):
    X = drawn()[0]
    X[:3, 1] = -9999
    plain, scaled = mixture(family).fit(X[3:]), mixture(family).fit(X * unit)
    assert scaled.noise_weight_ == pytest.approx(3 / len(X))
    assert_allclose(np.sort(scaled.means_, axis=0) / unit, np.sort(plain.means_, axis=0), atol=0.02)
    shifts = np.log(unit) * (~np.isnan(X[3:])).sum(axis=1)
    assert_allclose(scaled.score_samples(X[3:] * unit) + shifts, plain.score_samples(X[3:]), atol=0.2)


def test_allowing_gaps_changes_no_fit_without_them_and_impute_is_regression():
    whole = drawn()[1]
    plain = mixture().set_params(allow_missing=False).fit(whole)
    assert_allclose(mixture().fit(whole).means_, plain.means_, atol=1e-6)
    hidden = np.where(np.arange(4) == 3, np.nan, whole)
    assert np.std(plain.impute(hidden)[:, 3] - whole[:, 3]) < 1.2
    assert np.isnan(hidden[:, 3]).all()


@given(st.integers(0, 1000), st.integers(12, 60), st.floats(0, 0.7), st.sampled_from(["diag", "full", "EVE"]))
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_imputing_keeps_the_values_and_fills_every_gap(seed, n_rows, share, family):
    X, whole, _ = drawn(n_rows, share, seed)
    X[0] = whole[0]
    filled = mixture(family).fit(X).impute(X)
    assert np.isfinite(filled).all()
    assert_array_equal(filled[~np.isnan(X)], X[~np.isnan(X)])


@pytest.mark.parametrize("cls", [bagmix.GaussianMixture, bagmix.AutoGaussianMixture])
def test_what_cannot_be_fitted_is_named(cls):
    X = drawn()[0]
    with pytest.raises(ValueError, match="NaN"):
        cls().fit(X)
    with pytest.raises(ValueError, match="column 'c' has no values"):
        cls(allow_missing=True).fit(pd.DataFrame(X, columns=list("abcd")).assign(c=np.nan))
    model = cls(allow_missing=True).fit(X)
    X[7, 2] = np.inf
    for method in model.fit, model.predict, model.impute, model.score_samples:
        with pytest.raises(ValueError, match="row 7 holds infinity"):
            method(X)


@pytest.mark.parametrize("storage", [np.asarray, lambda X: da.from_array(X, chunks=(50_000, 4))])
def test_a_column_that_the_sample_misses(storage):
    _, X, labels = drawn(150_000)
    X[np.arange(len(X)) != 70_000, 3] = np.nan
    model = mixture("diag").fit(storage(X))
    assert adjusted_rand_score(labels, model.predict(X)) > 0.99
    assert_allclose(model.means_[:, 3], X[70_000, 3], atol=0.1)


def test_pandas_na_among_objects_is_a_gap():
    frame = pd.DataFrame(drawn()[0], columns=list("abcd"))
    marked = frame.fillna(-999).replace(-999, pd.NA)
    assert_allclose(mixture().fit(marked).impute(marked), mixture().fit(frame).impute(frame))
