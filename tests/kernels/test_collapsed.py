"""The collapsed pass, against its equations in float64."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import topics as reference
from scipy import sparse

import bagmix
from bagmix.topics.kernels import Documents, collapsed_counts


def after_passes(X, n_topics, n_passes, alpha=0.05, momentum=0.0):
    rng, rows = np.random.default_rng(0), sparse.csr_array(X)
    start = sparse.random_array((n_topics, X.shape[1]), density=min(1, 9 / n_topics), rng=rng) * X.max()
    state = collapsed_counts(Documents(rows.indptr, rows.indices, rows.data, X.shape[1]), start)
    for seed in range(n_passes):
        state.update(alpha, 0.01, X.shape[1] + 5, momentum, True, seed)
    return state


def check_a_pass(X, n_topics, alpha):
    state = after_passes(X, n_topics, 3, alpha)
    word_counts = state.word_counts().astype(np.float64)
    state.update(alpha, 0.01, X.shape[1] + 5, 0, True, 3)
    listed, expected, topic_counts, score = state.topic_counts(), 0, [], 0
    for n, own in zip(X, listed, strict=True):
        phi, normalisers = reference.collapsed_phi(n, word_counts, own, alpha, 0.01, X.shape[1] + 5)
        topic_counts.append(n @ phi)
        # The smoothing's part of a topic that the document does not list goes to no word.
        phi *= np.where(own >= 0, 1, word_counts / (word_counts + 0.01))
        expected, score = expected + n[:, None] * phi, score + n @ np.log(normalisers)
    assert state.log_likelihood() == pytest.approx(score, rel=1e-4, abs=1e-3)
    found, least_kept = state.word_counts(), np.maximum(X.sum(axis=0)[:, None] / 48, 0.003)
    assert_allclose(found[found > 0], expected[found > 0], rtol=2e-3, atol=1e-5)
    assert (expected <= 1.01 * least_kept)[found == 0].all()
    state.update(alpha, 0.01, X.shape[1] + 5, 0, True, 4)
    still = (listed >= 0) & (state.topic_counts() >= 0)
    assert_allclose(state.topic_counts()[still], np.array(topic_counts)[still], rtol=2e-3, atol=1e-5 * X.max())
    return listed


@pytest.mark.parametrize("n_topics", [1, 3, 17, 70, 130, 517])
def test_a_pass_follows_the_equations(simd, n_topics):
    listed = check_a_pass(reference.ragged_problem(n_topics)[0], n_topics, 0.05)
    assert n_topics < 130 or (listed >= 0).mean() < 0.3


@given(st.integers(1, 150), st.integers(1, 50), st.floats(-2, 1), st.floats(-1, 3), st.integers(0, 99))
def test_any_shape_and_scale(n_topics, n_words, log_alpha, log_scale, seed):
    check_a_pass(reference.ragged_problem(n_topics, seed, n_words)[0] * 10**log_scale, n_topics, 10**log_alpha)


def test_a_document_comes_to_list_the_topics_that_it_was_drawn_from(simd):
    rng, beta = np.random.default_rng(0), np.kron(np.eye(150), np.full(4, 0.25))
    X = reference.draw(rng, beta, np.full(150, 0.02), 300, 60)
    rows = sparse.csr_array(X)
    state = collapsed_counts(Documents(rows.indptr, rows.indices, rows.data, 600), sparse.coo_array(100 * beta))
    for seed in range(8):  # with more smoothing, a topic's only token in a document would rightly be in doubt
        state.update(0.02, 1e-4, 600, 0, seed > 1, seed)
    truth = X.reshape(300, 150, 4).sum(axis=2)
    assert np.isclose(state.topic_counts(), truth, rtol=0.1)[truth > 1].mean() > 0.95  # offers are drawn at random


def test_the_same_bits_on_any_number_of_threads(simd):
    X, found = np.random.default_rng(0).poisson(0.1, (400, 900)).astype(float), []
    for threads in 1, 2, 5:
        with bagmix.config_context(threads=threads):
            found.append(after_passes(X, 200, 5, momentum=0.9).word_counts())
    assert_array_equal(found[0], found[1])
    assert_array_equal(found[0], found[2])
