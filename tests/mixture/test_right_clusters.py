"""Default fits find the groups that are there, in every family and class that can express them."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import mixture
from sklearn.metrics import adjusted_rand_score as ari

import bagmix
from bagmix import BayesianGaussianMixture, GaussianMixture, KMeans, compat

pytestmark = pytest.mark.filterwarnings("ignore:.*did not converge")

CLASSES = [GaussianMixture, BayesianGaussianMixture, compat.GaussianMixture, compat.BayesianGaussianMixture]
TYPES = ["full", "tied", "diag", "spherical"]


def makers(classes=CLASSES, types=TYPES, k_means=()):
    cases = {cls.__module__: cls for cls in k_means}
    for cls, kind in product(classes, types):
        cases[f"{cls.__module__}.{cls.__name__}-{kind}"] = partial(made, cls, kind)
    return pytest.mark.parametrize("make", cases.values(), ids=cases)


def made(cls, kind, count, **options):
    return cls(n_components=count, covariance_type=kind, **options)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@pytest.mark.parametrize("cls", [GaussianMixture, compat.GaussianMixture])
def test_the_penguins(cls, data):
    table = pd.read_csv(data / "tables" / "penguins.csv").iloc[:, [0, 2, 3, 4, 5]].dropna()
    for seed in range(20):
        found = cls(3, covariance_type="full", random_state=seed).fit_predict(table.iloc[:, 1:])
        assert ari(table["species"], found) > 0.95


@makers(types=["full", "tied"])
@pytest.mark.parametrize("n_rows", [600, 40_000])
def test_two_long_groups_side_by_side(make, n_rows):
    labels = np.arange(n_rows) % 2
    X = (normal(n_rows, 2) * [1, 15] + [6, 0] * labels[:, None]) @ [[1, 1], [-1, 1]]
    assert ari(labels, make(2, random_state=0).fit_predict(X)) > 0.98


@makers(types=["full", "tied", "diag"])
@pytest.mark.parametrize("n_rows", [60, 2000])
def test_two_groups_beside_a_wide_column_of_noise(make, n_rows):
    labels = np.arange(n_rows) % 2
    X = normal(n_rows, 2) * [1, 20] + [8, 0] * labels[:, None]
    assert ari(labels, make(2, random_state=0).fit_predict(X)) > 0.99


DISCRETE = {
    "coin": lambda rng: rng.integers(2, size=900),
    "large coin": lambda rng: 1000 * rng.integers(2, size=900),
    "flag": lambda rng: rng.random(900) < 0.05,
    "one-hot": lambda rng: np.eye(4)[rng.integers(4, size=900)],
    "mostly zero": lambda rng: rng.exponential(100, 900) * (rng.random(900) < 0.3),
}


@makers(types=["full", "tied", "diag"])
@pytest.mark.parametrize("column", DISCRETE)
def test_a_discrete_column_does_not_hide_two_groups(make, column):
    labels = np.arange(900) % 2
    X = np.column_stack([normal(900) + 20 * labels, DISCRETE[column](np.random.default_rng(1))])
    assert ari(labels, make(2, random_state=0).fit_predict(X)) == 1


@pytest.mark.parametrize("kind", ["diag", "full"])
def test_flags_do_not_capture_the_customers(kind, data):
    table = pd.read_csv(data / "tables" / "customers.csv", sep=";").select_dtypes("number").drop(columns="ID").dropna()
    labels = GaussianMixture(4, covariance_type=kind, random_state=0).fit_predict(table)
    flags = [name for name in table if table[name].nunique() == 2]
    assert len(flags) > 5 and max(ari(table[name], labels) for name in flags) < 0.2


def test_embeddings_with_two_tiny_columns(data):
    stored = np.load(data / "title-embeddings.npz")
    assert ari(stored["tag"], GaussianMixture(20, random_state=0).fit_predict(stored["vectors"])) > 0.5


def three_groups(n_rows=600, seed=0):
    labels = np.arange(n_rows) % 3
    return normal(n_rows, 3, seed=seed) + 12 * np.eye(3)[labels], labels


@makers(CLASSES[:2], ["full", "tied", "diag"])
@settings(max_examples=5)
@given(st.lists(st.integers(-130, 130), min_size=3, max_size=3), st.sampled_from([0, 1e6]))
def test_each_column_may_have_any_units(make, exponents, offset):
    (X, labels), scales = three_groups(), 10.0 ** np.array(exponents)
    model, plain = (make(3, random_state=0).fit(rows) for rows in ((X + offset) * scales, X))
    assert ari(labels, model.predict((X + offset) * scales)) == 1
    assert model.score((X + offset) * scales) + np.log(scales).sum() == pytest.approx(plain.score(X), abs=1e-3)


@makers(k_means=[KMeans, compat.KMeans])
@pytest.mark.parametrize("scale", [2e17, 1e100])
def test_times_in_nanoseconds(make, scale, tmp_path):
    X, labels = three_groups()
    model = make(3, random_state=0).fit(X * scale)
    assert ari(labels, model.predict(X * scale)) == 1
    if "compat" not in type(model).__module__:
        bagmix.save(model, tmp_path / "model")
        assert_array_equal(bagmix.load(tmp_path / "model").predict(X * scale), model.predict(X * scale))


@makers(CLASSES[:3], k_means=[KMeans])
def test_a_far_cluster_does_not_merge_the_near_ones(make):
    labels, far = np.arange(2800) % 4, 2e4
    X = normal(2800, 2) + np.array([[0, 0], [8, 0], [0, 8], [far, far]])[labels]
    assert ari(labels, make(4, random_state=0).fit_predict(X)) > 0.99


@makers(CLASSES[:3], ["full", "tied", "diag"], [KMeans])
@pytest.mark.parametrize("value", [100, 1e7])
def test_a_column_that_was_constant_changes_no_label(make, value):
    X = np.column_stack([three_groups()[0], np.zeros(600)])
    model = make(3, random_state=0).fit(X)
    assert_array_equal(model.predict(X + [0, 0, 0, value]), model.predict(X))  # noqa: RUF005


def test_a_column_that_was_constant_still_counts_in_the_score():
    X = np.column_stack([three_groups()[0], np.zeros(600)])
    model, moved = GaussianMixture(3, exact=True, random_state=0).fit(X), X + np.array([0, 0, 0, 0.01])
    assert_allclose(model.score_samples(moved), model.to_sklearn().score_samples(moved), rtol=1e-5)
    assert_allclose(model.statistics(moved).sums.sum(axis=0), moved.sum(axis=0), rtol=1e-5)


@makers(CLASSES[:1])
def test_overlapping_groups_get_their_weights(make):
    X = normal(4000, 2)
    X[:1000] += 1.5
    assert make(2, random_state=0).fit(X).weights_.min() == pytest.approx(0.25, abs=0.04)


@makers(CLASSES[:2])
@pytest.mark.parametrize("n_marked", [1, 12])
def test_markers_take_no_component_from_the_groups(make, n_marked):
    X, labels = three_groups()
    marked = X.copy()
    marked[np.arange(n_marked), np.arange(n_marked) % 3] = -9999
    model = make(3, random_state=0).fit(marked)
    assert model.noise_weight_ == pytest.approx(n_marked / 600)
    assert model.score(X) == pytest.approx(make(3, random_state=0).fit(X).score(X), abs=0.01)
    scores = model.score_samples(marked)
    assert -400 < scores[:n_marked].min() <= scores[:n_marked].max() < scores[n_marked:].min()
    assert ari(labels, model.predict(X)) == 1


@makers(CLASSES[:1], ["full", "diag"])
def test_tight_groups_keep_their_size_beside_a_wide_one(make):
    labels = np.arange(3000) % 3
    X = normal(3000, 2) * np.array([0.01, 0.01, 10])[labels, None] + np.array([[0, 0], [0.2, 0], [80, 0]])[labels]
    model = make(3, random_state=0).fit(X)
    assert ari(labels, model.predict(X)) == 1 and model.variances_.min() < 2e-4


def scaled_groups(count, n_rows):
    """The groups lie apart in the narrow columns alone."""
    rng, labels = np.random.default_rng(0), np.arange(n_rows) % count
    centres = np.column_stack([8 * rng.normal(size=(count, 6)), np.zeros((count, 2))])
    return (centres[labels] + rng.normal(size=(n_rows, 8))) * ([1] * 6 + [100] * 2), labels


@pytest.mark.parametrize(
    ("count", "n_rows", "least"),
    [
        (16, 4000, 0.99),
        (17, 4000, 0.99),
        (20, 32_768, 0.99),
        (20, 32_769, 0.99),
        (256, 20_000, 0.9),
        (257, 20_000, 0.9),
    ],
)
def test_unequal_scales_hide_the_groups_at_no_size(count, n_rows, least):
    X, labels = scaled_groups(count, n_rows)
    assert ari(labels, GaussianMixture(count, random_state=0).fit_predict(X)) > least


def test_more_centres_give_less_inertia():
    X = normal(20_000, 16)
    assert KMeans(1025, random_state=0).fit(X).inertia_ < KMeans(1000, random_state=0).fit(X).inertia_


def test_bic_finds_no_groups_in_noise():
    X = normal(43, 12)
    criteria = [GaussianMixture(count, covariance_type="full", random_state=0).fit(X).bic(X) for count in range(1, 10)]
    assert np.argmin(criteria) == 0


@pytest.mark.parametrize("kind", ["full", "tied"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_bound_rises_though_a_column_is_the_sum_of_two_others(kind, dtype):
    X = three_groups(3000)[0] / 3
    X = np.column_stack([X, X[:, 0] + X[:, 1]]).astype(dtype)
    model = BayesianGaussianMixture(5, covariance_type=kind, exact=True, random_state=0).fit(X)
    assert np.diff(model.lower_bounds_).min() > -0.1


def test_conversions_keep_the_columns_names():
    table = pd.DataFrame(three_groups()[0], columns=list("abc"))
    ours = GaussianMixture.from_sklearn(mixture.GaussianMixture(3, random_state=0).fit(table))
    assert ours.feature_names_in_.tolist() == ours.to_sklearn().feature_names_in_.tolist() == list("abc")
