"""The variational mixture. scikit-learn's, in float64, is the reference."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import covariances as reference
from sklearn import mixture

import bagmix
from bagmix import BayesianGaussianMixture

PRIOR_TYPES = ["dirichlet_process", "dirichlet_distribution"]
POSTERIOR = "weights_", "means_", "covariances_", "weight_concentration_", "mean_precision_", "degrees_of_freedom_"
pytestmark = pytest.mark.filterwarnings("ignore:.*did not converge")


def rows(n_rows=700, width=3, spread=3):
    rng = np.random.default_rng(1)
    return reference.draw(rng, n_rows, *reference.random_model(rng, 3, width, spread=spread)) + 100


@pytest.mark.parametrize("kind", reference.TYPES)
@pytest.mark.parametrize("prior_type", PRIOR_TYPES)
@pytest.mark.parametrize("width", [1, 3, 6])
@pytest.mark.parametrize("has_own_priors", [False, True])
def test_iterations_track_scikit_learns(kind, prior_type, width, has_own_priors):
    X, options = rows(width=width), {"covariance_type": kind, "weight_concentration_prior_type": prior_type}
    if has_own_priors:
        scatter = {"spherical": 3.0, "diag": np.arange(width) + 1.0}.get(kind, np.eye(width) + 1)
        options |= {"weight_concentration_prior": 7.0, "mean_precision_prior": 0.3, "mean_prior": X[0]}
        options |= {"degrees_of_freedom_prior": width + 2.5, "covariance_prior": scatter}
    options |= {"n_components": 4, "max_iter": 1, "tol": 0, "reg_covar": 0.01, "warm_start": True, "random_state": 0}
    ours, theirs = (
        bagmix.compat.BayesianGaussianMixture(**options).fit(X),
        mixture.BayesianGaussianMixture(**options).fit(X),
    )
    for name in (*POSTERIOR, "precisions_cholesky_"):
        setattr(ours, name, getattr(theirs, name))
    for model in ours, theirs:
        model.set_params(max_iter=5).fit(X)
    for name in (*POSTERIOR, "precisions_", "precisions_cholesky_", "mean_prior_", "covariance_prior_"):
        assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name))
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-4, atol=1e-4, err_msg=name)
    assert ours.lower_bound_ == pytest.approx(theirs.lower_bound_, abs=5e-3)
    assert_allclose(ours.score_samples(X), theirs.score_samples(X), atol=2e-4)
    assert ours.score(X) == pytest.approx(theirs.score(X), abs=1e-5)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-4)


def test_spare_components_fade_and_the_bound_rises():
    model = BayesianGaussianMixture(8, max_iter=1000, random_state=0).fit(rows(spread=6))
    assert model.converged_ and (model.weights_ > 0.02).sum() == 3
    assert np.diff(model.lower_bounds_).min() > -1e-2


def test_a_large_fit_converges_though_float32_blurs_its_bound():
    assert BayesianGaussianMixture(3, random_state=0).fit(rows(400_000, spread=5)).converged_


def test_a_weight_counts_as_so_many_rows_and_blocks_as_one_array():
    X, fresh = rows(spread=9), lambda: BayesianGaussianMixture(3, random_state=0)
    weighted, repeated = fresh().fit(X, sample_weight=np.full(len(X), 2)), fresh().fit([X, X])
    assert weighted.lower_bound_ == pytest.approx(repeated.lower_bound_, abs=0.01)
    assert_allclose(weighted.score_samples(X), repeated.score_samples(X), atol=1e-4)


@pytest.mark.parametrize("kind", reference.TYPES)
@pytest.mark.parametrize("prior_type", PRIOR_TYPES)
def test_files(kind, prior_type, tmp_path):
    model = BayesianGaussianMixture(4, covariance_type=kind, weight_concentration_prior_type=prior_type).fit(
        X := rows()
    )
    bagmix.save(model, tmp_path / "model")
    loaded = bagmix.load(tmp_path / "model")
    assert vars(loaded).keys() >= vars(model).keys() - {"_early"} and loaded.lower_bounds_ == model.lower_bounds_
    assert_array_equal(loaded.score_samples(X), model.score_samples(X))


@pytest.mark.parametrize(
    "options",
    [
        {"degrees_of_freedom_prior": 2},
        {"weight_concentration_prior": 0},
        {"mean_prior": [0, 0]},
        {"covariance_prior": -np.eye(3)},
        {"covariance_prior": 1.0},
        {"weight_concentration_prior_type": "uniform"},
    ],
)
def test_a_bad_prior_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        BayesianGaussianMixture(**options).fit(rows())
