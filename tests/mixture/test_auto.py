"""The search over families and sizes."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.metrics import adjusted_rand_score

import bagmix


def blobs(count, each=60, width=2, gap=12):
    rng, labels = np.random.default_rng(0), np.arange(count * each) % count
    centres = np.pad(gap * np.column_stack(np.divmod(np.arange(count), 4)), [(0, 0), (0, width - 2)])
    return centres[labels] + rng.normal(size=(len(labels), width)), labels


def auto(*arguments, **options):
    return bagmix.AutoGaussianMixture(*arguments, random_state=0, **options)


@pytest.mark.parametrize("count", [1, 4, 14])
def test_it_finds_the_number_even_beyond_nine(count):
    X, labels = blobs(count)
    model = auto().fit(X)
    assert (model.n_components_, model.covariance_type_) == (count, "EII")
    assert adjusted_rand_score(labels, model.predict(X)) == 1
    assert model.results_["bic"].min() == pytest.approx(model.bic(X), abs=0.5)
    assert auto(range(2, 4), ["full", "VEV"]).fit(X).results_.shape == (4, 7)


def test_wine_with_and_without_gaps():
    X, labels = load_wine(return_X_y=True)
    assert adjusted_rand_score(labels, auto().fit_predict(X)) > 0.8
    X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
    assert adjusted_rand_score(labels, auto(allow_missing=True).fit_predict(X)) > 0.7


def test_embeddings_get_useful_clusters(data):
    stored = np.load(data / "title-embeddings.npz")
    model = auto().fit(stored["vectors"])
    assert adjusted_rand_score(stored["tag"], model.predict(stored["vectors"])) > 0.5
    assert set(model.results_.query("covariance_type == 'VVV'")["status"]) == {"too few rows"}


def test_icl_joins_clusters_that_overlap():
    X = blobs(2, each=2000, gap=2)[0]
    assert [auto(range(1, 4), criterion=name).fit(X).n_components_ for name in ("bic", "icl")] == [2, 1]


def test_a_marker_gets_no_cluster_and_a_small_far_group_does():
    X = blobs(3, each=300)[0]
    X[:9, 0], X[9:24, 1] = -9999, X[9:24, 1] % 1 + 3000
    model = auto().fit(X)
    assert model.best_estimator_.noise_weight_ == pytest.approx(0.01)
    assert not set(model.predict(X[9:24])) & set(model.predict(X[24:]))


def test_a_frame_a_file_and_the_threads(tmp_path):
    frame = pd.DataFrame(blobs(3, width=3)[0], columns=list("abc"))
    bagmix.save(model := auto().fit(frame), tmp_path / "m")
    loaded = bagmix.load(tmp_path / "m")
    with bagmix.config_context(threads=1):
        pd.testing.assert_frame_equal(clone(loaded).fit(frame).results_, loaded.results_)
    assert_array_equal(loaded.predict(frame), model.predict(frame))


@pytest.mark.parametrize(
    "X",
    [
        [[1.0, 2]],
        np.ones((30, 3)),
        np.eye(3, 40),
        np.arange(12)[:, None] % 2,
        np.random.default_rng(0).normal(size=(10, 5)),
    ],
)
def test_tiny_and_flat_tables(X):
    model = auto().fit(X)
    assert model.n_components_ <= 2 and np.isfinite(model.score(X))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_components": 7}, "more than the number of rows"),
        ({"n_components": []}, "n_components"),
        ({"n_components": range(1, 10**12)}, "n_components"),
        ({"covariance_types": ["VVV", "XYZ"]}, "covariance_types"),
        ({"n_components": 2, "covariance_types": "full"}, "support none"),
        ({"criterion": "aic"}, "criterion"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        auto(**options).fit(np.eye(5))


def test_a_given_range_is_kept_to():
    assert auto(range(1, 10), "EII").fit(blobs(14)[0]).results_["n_components"].max() == 9
