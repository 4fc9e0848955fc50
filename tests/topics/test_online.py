"""`partial_fit`, and inference that reads only the words that it needs."""

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import topics as reference
from scipy import sparse
from scipy.optimize import linear_sum_assignment

import bagmix
from bagmix import LDA
from bagmix.topics import online

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

RNG = np.random.default_rng(0)
BETA, ALPHA = RNG.dirichlet(np.full(60, 0.1), 4), np.array([0.1, 0.2, 0.4, 0.8])
X = reference.draw(RNG, BETA, ALPHA, 800, 500)


def test_one_pass_comes_close_to_fit(data):
    counts = bagmix.read_corpus(data / "ap" / "ap.dat")
    model = LDA(30, smoothing=0.01, random_state=0)
    whole = model.fit(counts[:2000]).perplexity(counts[2000:])
    model = streamed(LDA(30, smoothing=0.01, random_state=0), counts[:2000], 100)
    assert model.perplexity(counts[2000:]) < 1.03 * whole


def streamed(model, counts, size):
    for first in range(0, counts.shape[0], size):
        model.partial_fit(counts[first : first + size])
    return model


def test_a_stream_with_few_documents_for_each_topic_keeps_its_topics_and_matches_fit(data):
    counts = bagmix.read_corpus(data / "ap" / "ap.dat")
    training, held_out = counts[:1024], counts[2000:]
    whole = LDA(100, 0.05, smoothing=0.01, random_state=0).fit(training)
    model = streamed(LDA(100, 0.05, smoothing=0.01, random_state=0), training[:768], 256)
    before = model.transform(training[:768]).argmax(axis=1)
    after = model.partial_fit(training[768:]).transform(training[:768]).argmax(axis=1)
    assert np.mean(before == after) > 0.7
    assert model.perplexity(held_out) < 1.01 * whole.perplexity(held_out)


def test_topics_keep_their_numbers_when_they_are_seeded_again():
    model = LDA(4, random_state=0).partial_fit(X[:200])
    before = model.components_.copy()
    assert_allclose(model.partial_fit(X[200:]).components_, before, atol=0.05)


def test_a_rare_topics_alpha_is_learned_under_given_topics():
    model = LDA.from_parameters(BETA, 0.5, learn_alpha=True)
    for batch in np.split(X, 8):
        model.partial_fit(batch)
    assert_allclose(model.alpha_, ALPHA, rtol=0.3)


def test_the_topics_are_worked_out_only_when_read(tmp_path):
    lazy, read = (LDA.from_parameters(BETA, ALPHA) for _ in range(2))
    for batch in np.split(X, 4):
        lazy.partial_fit(batch).transform(batch)
        assert read.partial_fit(batch).components_.shape == BETA.shape
    assert "components_" not in vars(lazy)
    bagmix.save(lazy, tmp_path / "m")
    assert_allclose(bagmix.load(tmp_path / "m").components_, read.components_, rtol=1e-3, atol=1e-8)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_an_edit_in_place_takes_effect(method):
    model = getattr(LDA(4, random_state=0).fit(X), method)(X[:50])
    before = model.transform(X[:3])
    model.components_[:] = model.components_[::-1].copy()
    assert_allclose(model.transform(X[:3]), before[:, ::-1], atol=1e-3)


def test_an_interrupted_batch_changes_nothing(monkeypatch):
    model = LDA.from_parameters(BETA, ALPHA).partial_fit(X[:100])
    before, add, calls = model.transform(X[:9]), online.RunningCounts._add, []

    def interrupted(*arguments):
        calls.append(add(*arguments))
        if len(calls) == 2:
            raise KeyboardInterrupt
        return calls[-1]

    monkeypatch.setattr(online.RunningCounts, "_add", interrupted)
    with pytest.raises(KeyboardInterrupt):
        model.partial_fit(X)
    assert_array_equal(model.transform(X[:9]), before)


def test_a_topic_with_a_fiftieth_of_the_words_is_found():
    rng = np.random.default_rng(0)
    beta = rng.dirichlet(np.full(300, 0.1), 8)
    counts = sparse.csr_array(reference.draw(rng, beta, np.r_[0.02, np.full(7, 0.14)], 1000, 100))
    found = 0
    for seed in range(6):
        distances = abs(beta[:, None] - LDA(8, random_state=seed).fit(counts).components_).sum(axis=2) / 2
        found += distances[0, linear_sum_assignment(distances)[1][0]] < 0.3
    assert found >= 5


def short_documents(n_documents):
    rng = np.random.default_rng(0)
    return reference.draw(rng, rng.dirichlet(np.full(300, 0.05), 6), np.full(6, 0.2), n_documents, 60)


@pytest.mark.parametrize("learn_alpha", [False, True])
@pytest.mark.parametrize("n_empty", [0, 3])
def test_a_stream_recovers_from_a_tiny_first_batch(learn_alpha, n_empty):
    counts, held_out = np.split(short_documents(500), [300])
    whole, model = (LDA(6, learn_alpha=learn_alpha, random_state=0) for _ in range(2))
    for batch in np.split(np.vstack([0 * counts[:n_empty], counts]), [1, 2, 3, *range(10, 300, 10)]):
        model.partial_fit(batch)
    assert model.perplexity(held_out) < 1.03 * whole.fit(counts).perplexity(held_out)


def test_topics_keep_their_numbers_when_they_are_seeded_afresh():
    counts = short_documents(400)
    model = LDA(6, random_state=0).partial_fit(counts[:100])
    before = model.components_.copy()
    assert_allclose(model.partial_fit(counts[100:]).components_, before, atol=0.05)


def test_alpha_is_learned_from_one_document_at_a_time():
    counts = short_documents(300)
    model = LDA(6, learn_alpha=True, random_state=0).fit(counts[:100])
    for document in counts[100:]:
        model.partial_fit(document[None])
    assert_allclose(model.alpha_, 0.2, rtol=0.6)


def test_a_new_smoothing_leaves_the_fitted_topics_alone():
    model = LDA.from_parameters(BETA, ALPHA).partial_fit(X[:50])
    before = model.score(X[:9])
    assert model.set_params(smoothing=50).score(X[:9]) == before


def test_a_stream_goes_on_from_a_read_only_copy(tmp_path):
    model = LDA.from_parameters(BETA, ALPHA).partial_fit(X[:50])
    joblib.dump(model, tmp_path / "m")
    loaded = joblib.load(tmp_path / "m", mmap_mode="r")
    assert_array_equal(loaded.partial_fit(X[50:99]).components_, model.partial_fit(X[50:99]).components_)


@pytest.mark.parametrize("first", ["fit", "partial_fit"])
def test_a_stream_keeps_its_number_of_topics_and_reports_no_earlier_fit(first):
    model = getattr(LDA(4, random_state=0), first)(X[:100]).partial_fit(X[100:110])
    assert (model.n_iter_, model.converged_, hasattr(model, "objectives_")) == (0, False, False)
    with pytest.raises(ValueError, match="goes on from 4 topics, but n_topics is 5"):
        model.set_params(n_topics=5).partial_fit(X[110:120])
