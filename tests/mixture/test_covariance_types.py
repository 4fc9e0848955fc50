"""Every family of Gaussians does all that the diagonal one does."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import covariances as reference
from sklearn import mixture
from sklearn.datasets import load_iris
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import adjusted_rand_score

import bagmix
from bagmix import GaussianMixture

each_type = pytest.mark.parametrize("kind", reference.TYPES)
pytestmark = pytest.mark.filterwarnings("ignore:.*did not converge")


def example(kind, n_rows=600, width=5, spread=2):
    """A mixture of this type, its parameters with full covariances, and rows from it."""
    weights, means, full = reference.random_model(rng := np.random.default_rng(0), 3, width, spread=spread)
    own = reference.as_type(full, kind, weights)
    parameters = weights, means, reference.as_full(own, kind, 3, width)
    model = GaussianMixture.from_parameters(weights, means, own, covariance_type=kind, exact=True)
    return model, parameters, reference.draw(rng, n_rows, *parameters)


@each_type
@pytest.mark.parametrize("width", [3, 5])
def test_a_weighted_step_of_em(kind, width):
    model, parameters, X = example(kind, width=width)
    row_weights = np.arange(len(X)) % 4 / 2
    model.set_params(max_iter=1, warm_start=True).fit(X, sample_weight=row_weights)
    counts, means, full = reference.update(X, *parameters, sample_weight=row_weights)
    assert_allclose(model.weights_, counts / counts.sum(), atol=1e-6)
    assert_allclose(model.means_, means, atol=1e-5)
    assert_allclose(model.covariances_, reference.as_type(full, kind, model.weights_), atol=1e-5)
    assert_array_equal(model.variances_, np.diagonal(reference.as_full(model.covariances_, kind, 3, width), 0, 1, 2))


@each_type
def test_adaptation(kind):
    model, parameters, X = example(kind)
    X = 1.2 * X[:90] + 0.3
    counts, means, full = reference.update(X, *parameters, relevance=16)
    for adapted in model.adapt(X), model.adapt(model.statistics(X[:40]) + model.statistics(X[40:])):
        assert adapted.covariance_type == kind
        assert_allclose(adapted.means_, means, atol=1e-5)
        assert_allclose(adapted.covariances_, reference.as_type(full, kind, (counts + 16) / 138), atol=1e-5)
    assert_allclose(model.adapt(X[:0]).covariances_, model.covariances_)


@each_type
def test_conversions_and_criteria(kind):
    X = example(kind)[2]
    theirs = mixture.GaussianMixture(3, covariance_type=kind, random_state=0).fit(X)
    ours = GaussianMixture.from_sklearn(theirs, exact=True)
    for name in "covariances_", "precisions_", "precisions_cholesky_":
        assert_allclose(getattr(ours.to_sklearn(), name), getattr(theirs, name), atol=1e-9)
    assert_allclose([ours.bic(X), ours.aic(X)], [theirs.bic(X), theirs.aic(X)], rtol=1e-6)


@each_type
def test_samples_have_the_models_moments(kind):
    model, (_, means, full), _ = example(kind)
    X, components = model.sample(60_000, random_state=0)
    for k in range(3):
        assert_allclose(X[components == k].mean(axis=0), means[k], atol=0.03)
        assert reference.mismatch(np.cov(X[components == k].T), full[k]) < 0.06


@each_type
def test_streams_and_batches_reach_the_true_model(kind):
    truth, _, X = example(kind, 6000, spread=4)
    blocks, fresh = np.split(X, 12), lambda: GaussianMixture(3, covariance_type=kind, random_state=0)
    whole, online = fresh().fit(X), fresh()
    assert_allclose(fresh().fit(blocks).covariances_, whole.covariances_, atol=1e-5)
    for block in blocks:
        online.partial_fit(block)
    assert min(whole.score(X), online.score(X)) > truth.score(X) - 0.01


@each_type
def test_dask_arrays(kind):
    array = pytest.importorskip("dask.array")
    X = example(kind, spread=4)[2]
    fits = [
        GaussianMixture(3, covariance_type=kind, random_state=0).fit(each)
        for each in (X, array.from_array(X, (200, 5)))
    ]
    assert_allclose(fits[0].covariances_, fits[1].covariances_, atol=1e-5)


@each_type
def test_files(kind, tmp_path):
    model, _, X = example(kind, width=3)  # as many columns as components, so that tied and diagonal shapes agree
    model.set_params(covariance_type="full" if kind == "diag" else "diag")  # which is for the next fit
    for name, value in {"model": model, "statistics": model.statistics(X)}.items():
        bagmix.save(value, tmp_path / name)
    loaded = bagmix.load(tmp_path / "model")
    assert_array_equal(loaded.score_samples(X), model.score_samples(X))
    assert_array_equal(loaded.adapt(bagmix.load(tmp_path / "statistics")).covariances_, model.adapt(X).covariances_)


@each_type
def test_an_edit_takes_effect(kind):
    model, (weights, means, full), X = example(kind)
    model.score(X)
    model.covariances_[...] *= 2
    assert_allclose(model.score_samples(X), reference.log_likelihoods(X, weights, means, 2 * full), atol=1e-4)
    if kind != "diag":
        with pytest.raises(ValueError, match="read-only"):
            model.variances_[0] = 1


_NOISE = np.random.default_rng(0).normal(size=(200, 30))
SINGULAR = {
    "fewer rows than columns": _NOISE[:9],
    "a duplicated column": _NOISE[:, [0, 1, 1]],
    "a sum of columns": np.column_stack([_NOISE[:, :6], _NOISE[:, :6].sum(axis=1)]).astype(np.float32) * 1e5,
    "a constant column": _NOISE[:, :3] * [1, 0, 1],
    "a cluster on one point": np.vstack([_NOISE[:, :5], np.full((50, 5), 9)]),
    "an extreme row": np.vstack([_NOISE[:, :5], np.full(5, 1e12)]),
    "one point": np.ones((20, 3)),
    "zeros": np.zeros((20, 6)),
}


@each_type
@pytest.mark.parametrize("name", SINGULAR)
@pytest.mark.parametrize("count", [1, 4])
@pytest.mark.parametrize("estimator", [GaussianMixture, bagmix.BayesianGaussianMixture, bagmix.compat.GaussianMixture])
def test_singular_rows_give_a_finite_model(estimator, count, name, kind):
    model = estimator(count, covariance_type=kind, random_state=0).fit(X := SINGULAR[name])
    assert np.isfinite(model.score_samples(X)).all() and np.isfinite(model.sample(5)[0]).all()


def test_the_floor_is_on_the_eigenvalues_in_standardised_columns():
    X = _NOISE[:, [0, 1, 1]] * [1, 1e3, 1e-3]
    covariance = GaussianMixture(covariance_type="full", variance_floor=0.01).fit(X).covariances_[0]
    expected = np.maximum(np.linalg.eigvalsh(np.corrcoef(X.T)), 0.01)
    assert_allclose(np.linalg.eigvalsh(covariance / np.outer(X.std(axis=0), X.std(axis=0))), expected, rtol=0.02)


@each_type
def test_a_far_row_leaves_the_clusters_alone(kind):
    labels = np.arange(40_000) % 3
    X = np.vstack([np.random.default_rng(0).normal(size=(40_000, 5)) + 14 * np.eye(3, 5)[labels], np.full(5, -9999)])
    assert (
        adjusted_rand_score(labels, GaussianMixture(4, covariance_type=kind, random_state=0).fit_predict(X)[:-1]) == 1
    )


@pytest.mark.parametrize("seed", range(5))
def test_iris(seed):
    X, species = load_iris(return_X_y=True)
    assert (
        adjusted_rand_score(species, GaussianMixture(3, covariance_type="full", random_state=seed).fit_predict(X)) > 0.9
    )


@pytest.mark.parametrize(
    ("covariances", "fault"),
    [([[1, 2], [2, 1]], "positive-definite"), ([[1, 0.5], [0, 1]], "symmetric"), ([[1, 1]], r"need \(2, 2\)")],
)
def test_bad_covariances_are_refused(covariances, fault):
    with pytest.raises(ValueError, match=fault):
        GaussianMixture.from_parameters([1], [[0, 0]], covariances, covariance_type="tied")


def test_a_model_too_large_for_memory_is_refused_with_its_size():
    with pytest.raises(ValueError, match=r"200,000 columns would need [\d,.]+ GB.*covariance_type='diag'"):
        GaussianMixture(2, covariance_type="full").fit(np.zeros((3, 200_000), np.float32))


def correlated_bags():
    """The classes differ only in the sign of a correlation."""
    rng, labels = np.random.default_rng(0), np.arange(24) % 2
    xy = rng.uniform(0, 10, (60, 2))
    rows = [rng.multivariate_normal([0, 0], [[1, 1.6 * label - 0.8], [1.6 * label - 0.8, 1]], 60) for label in labels]
    return [bagmix.Bag(each, xy, (10, 10)) for each in rows], labels


@pytest.mark.parametrize("kind", ["full", "tied"])
@pytest.mark.parametrize(
    "model",
    [bagmix.GMMClassifier(1), bagmix.AdaptedGMMClassifier(1), bagmix.AdaptedGMMClassifier(2, levels=2, n_steps=2)],
)
def test_classifiers_see_correlations(model, kind, tmp_path):
    bags, labels = correlated_bags()
    model.set_params(covariance_type=kind, calibrate=True, random_state=0).fit(bags[:16], labels[:16])
    bagmix.save(model, tmp_path / "model")
    assert_array_equal(bagmix.load(tmp_path / "model").predict(bags[16:]), labels[16:])


@each_type
@pytest.mark.parametrize("width", [3, 5])
def test_words_and_vlad_take_any_family(kind, width):
    model, parameters, X = example(kind, width=width)
    counts, sums, _ = reference.statistics(X, *parameters)
    labels, frozen = reference.log_joint(X, *parameters).argmax(axis=1), FrozenEstimator(model)
    assert_array_equal(bagmix.BagOfWords(frozen).transform([X])[0], np.bincount(labels))
    assert_allclose(bagmix.BagOfWords(frozen, "soft").transform([X])[0], counts, rtol=1e-4)
    vlad = bagmix.VLAD(frozen, assignment="soft", root=False, intra_norm=False, norm=None)
    assert_allclose(vlad.transform([X])[0], sums.ravel(), atol=1e-3)


@pytest.mark.parametrize("encoder", [bagmix.FisherVector, bagmix.Supervector])
def test_an_encoder_that_needs_diagonals_says_so(encoder):
    model, _, X = example("full")
    with pytest.raises(ValueError, match="needs diagonal covariances"):
        encoder(GaussianMixture(covariance_type="tied")).fit([X])
    with pytest.raises(ValueError, match="needs diagonal covariances"):
        encoder(FrozenEstimator(model)).transform([X] * 9)
    assert np.isfinite(encoder(FrozenEstimator(example("spherical")[0])).transform([X])).all()
