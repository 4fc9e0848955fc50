"""A few extreme rows, and a far origin, must not spoil the result for the other rows."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline

from bagmix import (
    AdaptedGMMClassifier,
    BayesianGaussianMixture,
    DescriptorPCA,
    GaussianMixture,
    GMMClassifier,
    HistogramSVM,
    KMeans,
    recipe,
)

KINDS = {
    "centres": KMeans,
    **{
        f"{kind.__name__}-{family}": partial(kind, covariance_type=family)
        for kind in (GaussianMixture, BayesianGaussianMixture)
        for family in ("diag", "spherical", "tied", "full")
    },
}
every_kind = pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@pytest.mark.parametrize("far", [1e4, 1e10, 1e18, -1e36])
@pytest.mark.parametrize(("count", "exact"), [(16, True), (64, False), (300, True)])
def test_rows_get_their_nearest_centre_wherever_the_others_lie(far, count, exact):
    X = normal(8000, 32).astype(np.float32)
    X[0] = far
    model = KMeans(count, exact=exact, random_state=0).fit(X)
    distances = cdist(X, model.cluster_centers_, "sqeuclidean")
    assert (model.labels_ == distances.argmin(axis=1)).mean() > 0.999
    assert model.inertia_ == pytest.approx(distances.min(axis=1).sum(), rel=1e-4)
    assert model.inertia_ < 32 * 8000


@every_kind
@pytest.mark.parametrize("cells", [np.s_[0], np.s_[0, 2], np.s_[:30, 1]])
@pytest.mark.parametrize(("n_rows", "far"), [(1000, -9999), (10_000, 999_999), (60_000, 1e30)])
def test_extreme_cells_leave_five_clusters_clear(kind, cells, n_rows, far):
    labels = np.arange(n_rows) % 5
    X = normal(n_rows, 4) + 12 * np.eye(5, 4)[labels]
    X[cells] = far
    assert adjusted_rand_score(labels[30:], kind(6, random_state=0).fit_predict(X)[30:]) > 0.99


@every_kind
def test_times_keep_their_seconds(kind):
    labels = np.arange(900) % 3
    times = 1.7e9 + 20 * labels[:, None] + normal(900, 1)
    assert adjusted_rand_score(labels, kind(3, random_state=0).fit_predict(times)) == 1


def bags_of_two_widths(seed):
    labels = np.arange(40) % 2
    return list(normal(40, 200, 8, seed=seed) * (1 + 0.3 * labels)[:, None, None]), labels


@pytest.mark.parametrize("method", ["agmm", "gmm", "fisher-svm"])
@pytest.mark.parametrize("components", [None, 2])
def test_a_missing_value_marker_leaves_a_classifier_right(method, components):
    (bags, labels), (new, _) = bags_of_two_widths(0), bags_of_two_widths(1)
    bags[3][5] = -9999
    model = recipe(method, features="descriptors", data=bags, components=components).fit(bags, labels)
    assert model.score(new, labels) == 1
    for number, bag in enumerate(new):
        bag[7, number % 8 :] = (-9999, 1e6, 500)[number % 3]
    assert model.score(new, labels) == 1


def test_pca_is_that_of_the_ordinary_rows_about_any_origin():
    rows = normal(3000, 6) * [5, 3, 1, 1, 1, 1]
    plain = DescriptorPCA(2).fit([rows])
    spoilt = DescriptorPCA(2).fit([1.7e9 + rows, np.full((1, 6), -9999.0)])
    assert_allclose(spoilt.transform([1.7e9 + rows])[0].descriptors, plain.transform([rows])[0].descriptors, atol=1e-3)


@pytest.mark.parametrize("max_gram_rows", [10_000, 100])
def test_a_linear_svm_minds_neither_the_origin_nor_an_extreme_row(max_gram_rows):
    labels = np.arange(400) % 2
    X = 1.7e9 + normal(400, 3) + 6 * labels[:, None]
    X[0] = 1.7e9 - 9999
    model = HistogramSVM(normalize=False, max_gram_rows=max_gram_rows).fit(X, labels)
    assert model.score(X, labels) == 1
    assert ((X @ model.coef_[0].astype(float) + model.intercept_ > 0) == labels).all()


@pytest.mark.parametrize("kind", [GMMClassifier, AdaptedGMMClassifier])
def test_rare_rows_that_a_component_explains_still_tell_the_class(kind):
    labels, bags = np.arange(60) % 2, normal(60, 300, 6) * [1, 1, 1, 1, 1, 1e-3]
    bags[1::2, :9, 5] = 30 + 5 * normal(30, 9, seed=1)
    assert kind(8, random_state=0).fit(bags[:30], labels[:30]).score(bags[30:], labels[30:]) == 1


@every_kind
@pytest.mark.parametrize("far", [1e12, 1e30])
def test_a_far_row_is_set_aside_beside_a_common_marker(kind, far):
    labels = np.arange(4000) % 4
    X = normal(4000, 5) + 12 * np.eye(5)[labels]
    X[:300, 4], X[0] = -9999, far
    assert adjusted_rand_score(labels[300:], kind(9, random_state=0).fit_predict(X)[300:]) > 0.99


def test_pca_leaves_out_a_far_row_beside_a_common_marker():
    rows = normal(3000, 4) * [5, 3, 1, 1]
    rows[:300, 3] = -9999
    plain, spoilt = (DescriptorPCA(2).fit(bags) for bags in ([rows], [rows, np.full((1, 4), 1e12)]))
    assert_allclose(spoilt.explained_variance_, plain.explained_variance_, rtol=1e-2)


@pytest.mark.parametrize("far", [1e7, 1e10, 1e15])
@pytest.mark.parametrize("max_gram_rows", [200, 10_000])
def test_neither_solver_is_swamped_by_a_far_row(far, max_gram_rows):
    labels = np.arange(300) % 3
    X = normal(300, 8) + 6 * np.eye(8)[labels]
    X[:3] = far * normal(3, 8, seed=1)
    model = HistogramSVM(normalize=False, max_gram_rows=max_gram_rows).fit(X, labels)
    assert model.score(X[3:], labels[3:]) > 0.98


@every_kind
@pytest.mark.parametrize("fill", [1e20, 9.97e36])
@pytest.mark.parametrize("cells", [np.s_[:400], np.s_[:400, 4]])
def test_a_common_fill_value_does_not_overflow(kind, fill, cells):
    labels = np.arange(4000) % 4
    X = normal(4000, 5) + 12 * np.eye(5)[labels]
    X[cells] = fill
    assert adjusted_rand_score(labels[400:], kind(5, random_state=0).fit_predict(X)[400:]) > 0.99
    assert DescriptorPCA(2).fit([X]).explained_variance_ == pytest.approx(37, rel=0.05)


@pytest.mark.parametrize(
    "model", [AdaptedGMMClassifier(2), GMMClassifier(2), make_pipeline(DescriptorPCA(2), GMMClassifier(4))], ids=str
)
def test_rare_bursts_that_tell_the_class_are_not_left_out_of_a_fit(model):
    def bags(seed):
        rows = normal(40, 200, 4, seed=seed) * [0.01, 1, 1, 1]
        rows[::2, :8, 0] = 20 * normal(20, 8, seed=seed + 9)
        return list(rows), np.arange(40) % 2

    assert model.fit(*bags(0)).score(*bags(1)) > 0.95
