"""A prior for each topic and word, and seed words."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import topics as reference
from scipy import sparse

import bagmix
from bagmix import LDA
from bagmix.topics.priors import seeded_smoothing

BETA = np.kron(np.eye(6), np.full(10, 0.1))  # word w belongs to topic w // 10
X = reference.draw(np.random.default_rng(0), BETA, np.full(6, 0.1), 400, 40)
PRIOR = seeded_smoothing(X, [[41, 42], [], [5], [33, 34, 35]], 6, 0.1)


def in_batches(model):
    for first in range(0, len(X), 20):
        model.partial_fit(X[first : first + 20])
    return model


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "fit",
    [
        lambda model: model.fit(X),
        lambda model: model.set_params(n_init=2, alpha=np.linspace(0.05, 0.2, 6)).fit(X),
        lambda model: model.set_params(warm_start=True).fit(X).fit(X),
        lambda model: model.fit([sparse.csr_array(X[:150]), sparse.csr_array(X[150:])]),
        lambda model: in_batches(model.fit(X)),
        in_batches,
    ],
)
def test_a_topic_stays_with_its_seeds(fit, seed):
    found = (fit(LDA(6, smoothing=PRIOR, random_state=seed)).components_ @ BETA.T).argmax(axis=1)
    assert found[[0, 2, 3]].tolist() == [4, 0, 3]
    assert sorted(found) == list(range(6))


def test_the_m_step_and_the_objective_have_the_whole_prior():
    prior = np.random.default_rng(0).gamma(0.3, 50, (1, 60))
    model, counts = LDA(1, smoothing=prior).fit(X), X.sum(axis=0) + prior
    assert_allclose(model.components_, counts / counts.sum(), rtol=1e-5)
    assert_allclose(model.objectives_[-1], (counts * np.log(model.components_)).sum(), rtol=1e-5)
    model.set_params(warm_start=True).fit(X)
    assert_allclose(model.objectives_[0], model.objectives_[-1], rtol=1e-5)
    assert_allclose(model.partial_fit(X[:1]).components_, counts / counts.sum(), rtol=0.05)


def test_a_stream_never_forgets_the_prior():
    prior = np.append(np.full(60, 0.1), 500.0)[None]
    counts = np.pad(X, ((0, 0), (0, 1)))
    model = LDA(1, smoothing=prior).fit(counts[:50]).partial_fit(counts[50:])
    assert_allclose(model.components_[0, -1], 500 / (X.sum() + prior.sum()), rtol=1e-4)


def test_a_saved_model_goes_on_with_its_prior(tmp_path):
    model = LDA(6, smoothing=PRIOR, random_state=0).fit(X)
    bagmix.save(model, tmp_path / "model")
    loaded = bagmix.load(tmp_path / "model")
    assert_array_equal(loaded.smoothing, PRIOR)
    assert_array_equal(loaded.partial_fit(X).components_, model.partial_fit(X).components_)


@pytest.mark.parametrize("smoothing", [PRIOR.T, PRIOR[0], -PRIOR, PRIOR * np.nan, [["a"]], [], [[1], [1, 2]]])
def test_a_bad_prior_is_refused(smoothing):
    with pytest.raises((ValueError, TypeError), match="smoothing"):
        LDA(6, smoothing=smoothing).fit(X)


def test_seeds_keep_their_share_of_any_corpus():
    assert_allclose(seeded_smoothing(100 * X, [[1]], 6, 0), 100 * seeded_smoothing(X, [[1]], 6, 0))
    with pytest.raises(ValueError, match="seed words for 3 topics"):
        seeded_smoothing(X, [[1], [2], [3]], 2, 0.1)


def test_a_copy_does_not_change_as_the_original_learns():
    model = LDA(6, random_state=0).fit(X).partial_fit(X[:50])
    copied, before = copy.copy(model), model.transform(X)
    model.partial_fit(X[50:])
    assert_array_equal(copied.transform(X), before)
