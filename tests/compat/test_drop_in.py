"""Programs that were written for scikit-learn's classes work on ours."""

import copy
import pickle
import subprocess
import sys
from unittest import mock

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize

from bagmix import compat
from bagmix.compat.base import original_of

_RNG = np.random.default_rng(0)
ROWS = _RNG.normal(size=(603, 5)) @ _RNG.normal(size=(5, 5)) + 4 * _RNG.normal(size=(3, 5))[np.arange(603) % 3]
COUNTS = _RNG.poisson(60 * _RNG.dirichlet([0.3] * 3, 50) @ _RNG.dirichlet([0.1] * 30, 3))
each_mixture = pytest.mark.parametrize("cls", [compat.GaussianMixture, compat.BayesianGaussianMixture])
each_family = pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
pytestmark = pytest.mark.filterwarnings("ignore:.*did not converge")


def rebuilt(model, cls):
    other = cls(**model.get_params())
    vars(other).update((name, copy.deepcopy(value)) for name, value in vars(model).items() if name.endswith("_"))
    return other


def assert_scores_as_in_scikit_learn(model, X=ROWS, tolerance=1e-10):
    theirs = rebuilt(model, original_of(type(model)))
    with np.errstate(divide="ignore"):
        for method in "score_samples", "predict_proba", "predict", "score":
            assert_allclose(getattr(model, method)(X), getattr(theirs, method)(X), tolerance, tolerance, err_msg=method)


@each_mixture
@each_family
def test_the_fitted_attributes_are_the_model(cls, kind):
    model = cls(n_components=3, covariance_type=kind, random_state=0).fit(ROWS)
    for each in model, rebuilt(model, cls), pickle.loads(pickle.dumps(model)):
        assert_scores_as_in_scikit_learn(each)
    model.precisions_cholesky_ *= 0.7
    model.means_[0] += 1
    model.weights_ = np.array([0.33, 0.33, 0])
    assert_scores_as_in_scikit_learn(model)
    assert_scores_as_in_scikit_learn(model, ROWS.astype(np.float32), 1e-3)
    assert model.set_params(warm_start=True).fit(ROWS).weights_.sum() == pytest.approx(1)


def test_a_component_may_be_pruned():
    model = compat.GaussianMixture(3, random_state=0).fit(ROWS)
    for name in "weights_", "means_", "covariances_", "precisions_cholesky_":
        setattr(model, name, getattr(model, name)[:2])
    assert_scores_as_in_scikit_learn(model)
    assert model.set_params(n_components=2, warm_start=True).fit(ROWS).means_.shape == (2, 5)


def test_an_optimiser_finds_the_mode():
    model = compat.GaussianMixture().fit(ROWS)
    found = minimize(lambda row: -model.score_samples([row])[0], ROWS[0])
    assert_allclose(found.x, model.means_[0], atol=1e-3)
    assert model.sample(1e3)[0].shape == (1000, 5)


@each_mixture
def test_a_subclass_s_own_step_is_called(cls):
    class Centred(cls):
        def _m_step(self, *arguments, **keywords):
            super()._m_step(*arguments, **keywords)
            self.means_[0] = 0

    assert not Centred(n_components=2).fit(ROWS).means_[0].any()
    assert cls(n_components=2).fit(ROWS)._estimate_weighted_log_prob(ROWS).shape == (603, 2)


@pytest.mark.parametrize("is_on_class", [False, True])
def test_a_step_may_be_replaced_after_a_first_fit(is_on_class):
    model = type("Own", (compat.GaussianMixture,), {})(2).fit(ROWS)
    with mock.patch.object(type(model) if is_on_class else model, "_m_step") as step:
        model.fit(ROWS)
    assert step.called


@pytest.mark.parametrize(
    ("cls", "method"), [(compat.GaussianMixture, "predict"), (compat.KMeans, "transform"), (compat.KMeans, "score")]
)
def test_a_series_is_refused_with_the_remedy(cls, method):
    with pytest.raises(ValueError, match="Pass a DataFrame"):
        getattr(cls(2).fit(ROWS[:, :1]), method)(pd.Series(ROWS[:, 0]))


def test_k_means_in_float64_on_dask_and_with_weights():
    weights = np.arange(603) % 2 + 1.0
    model = compat.KMeans(3, random_state=0)
    distances = model.fit_transform(ROWS, None, weights)
    assert_allclose(distances, np.linalg.norm(ROWS[:, None] - model.cluster_centers_, axis=2), rtol=1e-11)
    assert model.inertia_ == pytest.approx(weights @ distances.min(axis=1) ** 2, rel=1e-12)
    assert model.score(ROWS) == pytest.approx(-(distances.min(axis=1) ** 2).sum(), rel=1e-12)
    assert_array_equal(model.fit(da.from_array(ROWS, (200, 5))).labels_, model.predict(ROWS))
    frame = model.set_output(transform="pandas").fit_transform(pd.DataFrame(ROWS, index=np.arange(603) + 7))
    assert frame.index[0] == 7 and list(frame) == ["kmeans0", "kmeans1", "kmeans2"]


def test_many_given_centres_make_scikit_learn_s_iterations():
    X = np.random.default_rng(0).normal(size=(12000, 6))
    ours, theirs = (cls(1100, init=X[:1100]).fit(X) for cls in (compat.KMeans, original_of(compat.KMeans)))
    assert ours.n_iter_ == theirs.n_iter_
    assert_array_equal(ours.labels_, theirs.labels_)


def test_topics_may_be_normalised_in_place():
    model = compat.LatentDirichletAllocation(3, random_state=0).fit(COUNTS)
    before = model.transform(COUNTS)
    assert model.perplexity(COUNTS).round(1) > 1
    model.components_ /= model.components_.sum(axis=1, keepdims=True)
    assert_array_equal(model.transform(COUNTS), before)


def test_patching_reaches_a_library_that_was_imported_earlier():
    library = pytest.importorskip("skimage.feature")
    theirs = sklearn.mixture.GaussianMixture
    compat.patch_sklearn()
    try:
        mixture = library.learn_gmm([ROWS], n_modes=3)
        assert type(mixture) is compat.GaussianMixture and library.fisher_vector(ROWS, mixture).shape == (33,)
        assert type(pickle.loads(pickle.dumps(theirs()))) is theirs
    finally:
        compat.unpatch_sklearn()
    assert sklearn.mixture.GaussianMixture is theirs is type(library.learn_gmm([ROWS], n_modes=3))


def test_a_script_runs_unchanged(tmp_path):
    (tmp_path / "beside.py").write_text("from sklearn.cluster import KMeans")
    script = "import sys, beside\nprint(__name__, beside.KMeans.__module__, sys.argv[1:])\nsys.exit(3)"
    (tmp_path / "script.py").write_text(script)
    command = [sys.executable, "-m", "bagmix.compat", tmp_path / "script.py", "-h", "x"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout) == (3, "__main__ bagmix.compat.kmeans ['-h', 'x']\n")
