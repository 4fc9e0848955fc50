"""Arguments and attributes mean what they mean in scikit-learn."""

import doctest
import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import covariances as reference
from scipy import sparse
from sklearn import cluster, decomposition, mixture
from sklearn.utils.estimator_checks import parametrize_with_checks

import bagmix
from bagmix import compat

PAIRS = [
    (getattr(compat, theirs.__name__), theirs)
    for theirs in (
        mixture.GaussianMixture,
        mixture.BayesianGaussianMixture,
        cluster.KMeans,
        decomposition.LatentDirichletAllocation,
    )
]
_RNG = np.random.default_rng(0)
PARAMETERS = reference.random_model(_RNG, 3, 5)
ROWS = reference.draw(_RNG, 900, *PARAMETERS)
COUNTS = _RNG.poisson(60 * _RNG.dirichlet([0.3] * 4, 150) @ _RNG.dirichlet([0.1] * 70, 4))
RANDOM_START = {"check_sample_weight_equivalence_on_dense_data", "check_sample_weight_equivalence_on_sparse_data"}
pytestmark = pytest.mark.filterwarnings("ignore:.*did not converge")


@parametrize_with_checks(
    [ours() for ours, _ in PAIRS],
    expected_failed_checks=lambda _: dict.fromkeys(RANDOM_START, "repeated rows give another random start"),
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("ours", "theirs"), PAIRS)
def test_signatures_and_attributes(ours, theirs):
    def described(cls):
        return [(each.name, each.kind, each.default) for each in inspect.signature(cls).parameters.values()]

    assert described(ours) == described(theirs)
    ours, theirs = ours().fit(COUNTS[:, :9]), theirs().fit(COUNTS[:, :9])
    for name in (name for name in dir(theirs) if not name.startswith("_")):
        assert hasattr(ours, name), name
        if name.endswith("_") and isinstance(value := getattr(theirs, name), np.ndarray):
            assert (getattr(ours, name).shape, getattr(ours, name).dtype) == (value.shape, value.dtype), name


@pytest.mark.parametrize("name", compat.__all__)
def test_the_example_runs(name):
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(getattr(compat, name)), {"np": np}, name, None, 0)
    assert example.examples and not doctest.DocTestRunner(verbose=False).run(example).failed


@pytest.mark.parametrize("kind", reference.TYPES)
@pytest.mark.parametrize("options", [{"tol": 1e-3}, {"tol": 0, "max_iter": 7, "reg_covar": 0.2}])
def test_em_tracks_scikit_learns(kind, options):
    precisions = reference.as_type(np.array([np.eye(5)] * 3), kind, np.full(3, 1 / 3))
    start = {"weights_init": [0.2, 0.3, 0.5], "means_init": ROWS[:3], "precisions_init": 2 * precisions}
    ours, theirs = (cls(3, covariance_type=kind, **start, **options).fit(ROWS) for cls in PAIRS[0])
    assert (ours.n_iter_, ours.converged_) == (theirs.n_iter_, theirs.converged_)
    for name in "weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_", "lower_bound_":
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-4, atol=1e-4, err_msg=name)
    assert ours.bic(ROWS) == pytest.approx(theirs.bic(ROWS))


def test_a_mixture_may_be_set_by_hand():
    model = compat.GaussianMixture(3)
    model.weights_, model.means_, model.covariances_ = PARAMETERS
    model.precisions_cholesky_ = np.linalg.cholesky(np.linalg.inv(doubled := 2 * PARAMETERS[2]))
    assert_allclose(model.score_samples(ROWS), reference.log_likelihoods(ROWS, *PARAMETERS[:2], doubled), atol=1e-4)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, sparse.coo_matrix])
@pytest.mark.parametrize("options", [{}, {"tol": 0}, {"tol": 0.05}, {"max_iter": 2}])
def test_lloyd_tracks_scikit_learns(container, options):
    X, weights = container(ROWS * (ROWS > 0)), np.arange(900) % 3 + 1
    ours, theirs = (cls(6, init=np.abs(ROWS[:6]), **options).fit(X, sample_weight=weights) for cls in PAIRS[2])
    assert ours.n_iter_ == theirs.n_iter_ and ours.inertia_ == pytest.approx(theirs.inertia_)
    assert_array_equal(ours.labels_, theirs.labels_)
    assert_array_equal(ours.predict(X), theirs.labels_)
    assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-5)
    assert ours.score(X) == pytest.approx(theirs.score(X))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "init", ["k-means++", "random", lambda X, count, random_state: X[random_state.choice(90, count)]]
)
def test_each_start_of_k_means_finds_plain_clusters(container, init):
    X = np.eye(3, 5)[np.arange(900) % 3] * (50 + ROWS)
    assert np.bincount(compat.KMeans(3, init=init, random_state=0).fit_predict(container(X))).tolist() == [300] * 3


def test_a_wide_sparse_matrix_is_never_made_dense():
    X = sparse.csr_array((np.ones(90_000), np.arange(90_000) % 2 * 999_999, np.arange(90_001)), (90_000, 10**6))
    assert compat.KMeans(2, random_state=0).fit(X).inertia_ == 0


@pytest.mark.parametrize("prior", [None, 0.005])
def test_topics_are_pseudo_counts_and_score_as_in_scikit_learn(prior):
    ours, theirs = (cls(4, topic_word_prior=prior, random_state=0).fit(COUNTS[:100]) for cls in PAIRS[3])
    assert_allclose(ours.components_.sum(axis=0), COUNTS[:100].sum(axis=0) + 4 * ours.topic_word_prior_, rtol=1e-4)
    assert ours.n_iter_ == 10 and ours.bound_ < theirs.bound_
    theirs.components_, theirs.exp_dirichlet_component_ = ours.components_, ours.exp_dirichlet_component_
    assert_allclose(
        ours.transform(COUNTS[:100], normalize=False), theirs.transform(COUNTS[:100], normalize=False), atol=0.05
    )
    assert ours.score(COUNTS) == pytest.approx(theirs.score(COUNTS), rel=1e-4)
    assert ours.perplexity(COUNTS, sub_sampling=True) == pytest.approx(
        theirs.perplexity(COUNTS, sub_sampling=True), rel=1e-3
    )


def test_online_steps_track_scikit_learns():
    options = {"total_samples": 500, "batch_size": 40, "learning_decay": 0.6, "learning_offset": 3, "random_state": 0}
    ours, theirs = (cls(4, **options).partial_fit(COUNTS) for cls in PAIRS[3])
    theirs.components_, theirs.exp_dirichlet_component_ = ours.components_.copy(), ours.exp_dirichlet_component_
    assert_allclose(ours.partial_fit(COUNTS).components_, theirs.partial_fit(COUNTS).components_, rtol=0.01, atol=0.05)
    assert ours.n_batch_iter_ == theirs.n_batch_iter_


def test_lda_stops_once_the_perplexity_settles():
    assert compat.LatentDirichletAllocation(4, max_iter=99, evaluate_every=2, random_state=0).fit(COUNTS).n_iter_ < 20


@pytest.mark.parametrize("options", [{"n_init": "auto"}, {"init": "random"}])
def test_our_k_means_explains_scikit_learns_values(options):
    with pytest.raises(ValueError, match=r"bagmix\.compat"):
        bagmix.KMeans(**options).fit(ROWS)
