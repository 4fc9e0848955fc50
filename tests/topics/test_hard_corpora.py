"""Corpora on which the plain equations lose topics, or misjudge alpha."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import topics as reference
from scipy import sparse

from bagmix import LDA

BETA = np.random.default_rng(1).dirichlet(np.full(500, 0.05), 10)


def drawn(alpha, n_documents, length):
    return reference.draw(np.random.default_rng(2), BETA, np.full(10, alpha), n_documents, length)


@pytest.mark.parametrize("how", ["whole", "blocks", "online"])
def test_one_vast_document_takes_no_topics(how):
    counts, vast = drawn(0.1, 1000, 60), np.random.default_rng(0).multinomial(10**7, BETA.mean(axis=0), 1)
    model = LDA(10, random_state=0)
    if how == "online":
        model.partial_fit(counts).partial_fit(np.sort(vast))
    else:
        model.fit(np.vstack([counts, vast]) if how == "whole" else [sparse.csr_array(counts), sparse.csr_array(vast)])
    assert (np.sqrt(BETA) @ np.sqrt(model.components_).T).max(axis=1).min() > 0.95


def test_an_exact_fit_gives_a_vast_document_its_full_weight():
    counts = np.array([[9, 1]] * 100 + [[0, 10**6]])
    assert_allclose(LDA(1, smoothing=0, exact=True).fit(counts).components_[0], counts.sum(axis=0) / counts.sum(), 1e-5)


@pytest.mark.parametrize("learn", [True, "symmetric"])
@pytest.mark.parametrize(("alpha", "n_documents", "length"), [(0.5, 5000, 8), (0.05, 2000, 8), (1, 1000, 60)])
def test_alpha_is_learned_from_documents_of_any_length(alpha, n_documents, length, learn):
    model = LDA(10, learn_alpha=learn, random_state=0).fit(drawn(alpha, n_documents, length))
    assert_allclose(model.alpha_.mean(), alpha, rtol=0.25)


def test_documents_of_one_word_leave_alpha_as_it_was():
    assert_allclose(LDA(3, 0.3, learn_alpha="symmetric", random_state=0).fit(drawn(0.1, 200, 1)).alpha_, 0.3)


def test_no_topic_is_empty_among_few_long_documents():
    rng = np.random.default_rng(0)
    topics = 0.5 * rng.dirichlet(np.full(4000, 0.1), 12) + 0.5 * rng.dirichlet(np.full(4000, 0.3))
    counts = reference.draw(rng, topics, np.full(12, 0.1), 80, 1500)
    shares = LDA(20, random_state=0).fit(counts).transform(counts).mean(axis=0)
    assert shares.min() > 0.05 / 20
