"""Tables on which a fit of higher likelihood is not the fit that scikit-learn's users expect."""

import numpy as np
import pytest
from sklearn import mixture
from sklearn.datasets import load_iris, make_blobs
from sklearn.metrics import adjusted_rand_score

import bagmix
from bagmix import compat


@pytest.mark.parametrize("n_rows", [2000, 9000])
@pytest.mark.parametrize("kind", ["full", "diag"])
@pytest.mark.parametrize("estimator", [compat.GaussianMixture, compat.BayesianGaussianMixture])
def test_an_unrelated_flag_does_not_decide_the_clusters(estimator, kind, n_rows):
    rng = np.random.default_rng(0)
    labels, flag = rng.integers(2, size=(2, n_rows))
    X = np.c_[rng.normal(6 * labels), flag]
    found = estimator(n_components=2, covariance_type=kind, random_state=0).fit_predict(X)
    assert adjusted_rand_score(labels, found) > 0.95


@pytest.mark.parametrize("distance", [2e4, 1e5])
def test_a_far_cluster_does_not_merge_the_near_ones(distance):
    X, labels = make_blobs(2800, centers=[[0, 0], [8, 0], [0, 8], [distance, distance]], random_state=1)
    assert adjusted_rand_score(labels, compat.GaussianMixture(4, random_state=0).fit_predict(X)) > 0.95


def test_small_probabilities_are_kept():
    X = load_iris().data
    ours, theirs = compat.GaussianMixture(3, random_state=0).fit(X), mixture.GaussianMixture(3)
    for name in "weights_", "means_", "precisions_cholesky_":
        setattr(theirs, name, getattr(ours, name))
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), rtol=1e-3, atol=1e-33)


def test_samples_follow_edited_covariances():
    model = compat.GaussianMixture(random_state=0).fit(X := load_iris().data)
    model.covariances_ *= 0.01
    np.testing.assert_allclose(model.sample(5000)[0].std(axis=0), X.std(axis=0) / 10, rtol=0.05)


def test_what_would_be_another_model_is_refused(tmp_path):
    X = load_iris().data
    with pytest.raises(ValueError, match="Bayesian"):
        bagmix.GaussianMixture.from_sklearn(mixture.BayesianGaussianMixture().fit(X))
    with pytest.raises(ValueError, match="partial_fit goes on from 'diag'"):
        bagmix.GaussianMixture().fit(X).set_params(covariance_type="full").partial_fit(X)
    with pytest.raises(ValueError, match="use pickle"):
        bagmix.save(compat.KMeans(), tmp_path / "model")
