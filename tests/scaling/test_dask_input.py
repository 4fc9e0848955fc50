"""Dask's collections give what NumPy's and pandas' give. These need no cluster."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import bagmix

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

COUNTS = np.random.default_rng(0).poisson(5, (60, 6)).astype(np.float64)
LABELS = np.arange(60) % 2
each_model = pytest.mark.parametrize(
    ("model", "method"),
    [
        (bagmix.GaussianMixture(2, random_state=0), "score_samples"),
        (bagmix.GaussianMixture(2, covariance_type="full", random_state=0), "score_samples"),
        (bagmix.BayesianGaussianMixture(2, random_state=0), "score_samples"),
        (bagmix.KMeans(2, random_state=0), "transform"),
        (bagmix.DescriptorPCA(2, max_rows=None), None),
        (bagmix.LDA(2, max_iter=3, random_state=0), "transform"),
        (bagmix.FlatClassifier(), "decision_function"),
        (bagmix.HistogramSVM(C=1), "decision_function"),
    ],
)


def result(model, method, X):
    return getattr(model, method)(X) if method else model.components_


@each_model
def test_masked_values_are_refused_with_their_place(model, method):
    masked = np.ma.array(COUNTS, mask=np.zeros(COUNTS.shape, bool))
    fitted = clone(model).fit(da.from_array(masked.copy(), (25, 3)), LABELS)
    masked[53, 4] = np.ma.masked
    array = da.from_array(masked, (25, 3))
    with pytest.raises(ValueError, match=r"masked values, the first at \(53, 4\)"):
        clone(model).fit(array, LABELS)
    if method:
        with pytest.raises(ValueError, match=r"masked values, the first at \(53, 4\)"):
            result(fitted, method, array)


def test_masked_values_in_a_bag_are_refused():
    stack = da.ma.masked_greater(da.from_array(COUNTS.reshape(6, 10, 6)), 8)
    with pytest.raises(ValueError, match=r"bag 0: .*masked values"):
        bagmix.VLAD(bagmix.KMeans(2)).fit(stack)


@each_model
def test_the_number_of_columns_may_be_unknown(model, method):
    array = da.from_array(np.c_[COUNTS, np.zeros(60)], (60, 3))
    array = array[:, array.sum(axis=0) > 0]
    assert np.isnan(array.shape[1])
    found, expected = (result(clone(model).fit(X, LABELS), method, X) for X in (array, COUNTS))
    assert_allclose(found, expected, rtol=1e-3, atol=1e-3)


def test_a_lazy_table_is_computed():
    frame = pd.DataFrame({"bag": [7, 3, 7], "x": [0.5, 2.0, 1.5]})
    for table in dask.delayed(frame), da.from_array(frame.to_numpy(), 2):
        first, second = bagmix.bags_from_table(table, by=0)
        assert_array_equal(first, [[0.5], [1.5]])
        assert_array_equal(second, [[2.0]])
