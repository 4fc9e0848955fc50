import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from reference import topics as reference
from scipy import sparse

from bagmix import LDA, ClassLDA, ClassSpecificLDA, FlatClassifier, TopicSupervisedLDA
from bagmix.runtime.machine import kernels
from bagmix.topics.kernels import Sweeps, count_words, infer
from bagmix.topics.topics import CountedTopics, WordCounts

SIZES = [1, 3, 17, 70, 130]


def documents_of(X):
    rows = sparse.csr_array(X)
    return kernels.Documents(rows.indptr, rows.indices, rows.data, X.shape[1])


def compare(X, beta, alphas, groups=None, tilts=None, sweeps=3, exact=True):
    documents, topics = documents_of(X), kernels.PackedTopics(np.maximum(beta.T, 1e-25))
    found = infer(topics, documents, alphas, Sweeps(sweeps, 0, exact), None, groups, tilts)
    expected = np.zeros(beta.T.shape)
    for d, n in enumerate(X):
        alpha = alphas if groups is None else alphas[groups[d]]
        gamma, phi = reference.infer(n, beta, alpha, sweeps, 0 if tilts is None else tilts[d])
        expected += n[:, None] * phi
        assert_allclose(found.topic_counts[d], n @ phi, rtol=1e-3, atol=(1e-4 if exact else 1e-3) * n.sum())
        assert_allclose(found.bounds[d], reference.bound(n, beta, alpha, gamma, phi), rtol=1e-4, atol=1e-4)
    count_words(found, counted := np.zeros(expected.shape, np.float32))
    assert_allclose(counted, expected, rtol=1e-3, atol=1e-4 * X.max() if exact else 1e-3 * X.sum(axis=1).max())
    return found


@pytest.mark.parametrize("n_topics", SIZES)
@pytest.mark.parametrize("alpha", [1e-6, 1e-2, 1, 1e3, 1e6])
def test_lda(simd, n_topics, alpha):
    X, beta, _ = reference.ragged_problem(n_topics)
    compare(X, beta, np.full(n_topics, alpha))


@pytest.mark.parametrize("n_topics", SIZES)
def test_an_alpha_for_each_group(simd, n_topics):
    X, beta, rng = reference.ragged_problem(n_topics)
    compare(X, beta, rng.uniform(0.2, 5, (3, n_topics)), groups=np.int32([2, 0, 1, 1, 2, 0]))


@pytest.mark.parametrize("n_topics", SIZES)
def test_a_tilt_for_each_document(simd, n_topics):
    X, beta, rng = reference.ragged_problem(n_topics)
    compare(X, beta, np.ones(n_topics), tilts=rng.normal(size=(len(X), n_topics)))


@given(st.integers(1, 70), st.integers(1, 50), st.floats(-1, 4), st.floats(-2, 5), st.integers(0, 99))
def test_any_shape_and_scale(n_topics, n_words, log_alpha, log_scale, seed):
    X, beta, rng = reference.ragged_problem(n_topics, seed, n_words)
    compare(X * 10**log_scale, beta, 10**log_alpha * rng.uniform(1, 2, n_topics), sweeps=2)


def test_a_word_in_many_documents(simd):
    X, beta, _ = reference.ragged_problem(3, n_words=2, sizes=[2] * 300)
    compare(X, beta, np.ones(3), sweeps=1)


@pytest.mark.parametrize("n_topics", SIZES)
@pytest.mark.parametrize("smoothing", [0, 0.1])
def test_normalise_topics(n_topics, smoothing):
    expected = np.random.default_rng(0).gamma(1, 5, (515, n_topics)).astype(np.float32).astype(np.float64)
    expected[:, 1:2] = expected[7] = 0
    words = np.delete(np.arange(515), 7)
    topics = CountedTopics(WordCounts(words, expected[words].astype(np.float32), 515), smoothing)
    table = topics.packed(np.arange(515)).probabilities
    wanted = expected + smoothing
    wanted[:, 1:2] = 1  # a topic with no mass is uniform
    assert_allclose(table, np.maximum(wanted / wanted.sum(axis=0), 1e-25), rtol=1e-6)
    assert_allclose(topics.components().T, table, rtol=1e-6)
    assert_allclose(topics.log_prior(smoothing), smoothing * np.log(topics.components()).sum(), rtol=1e-6)


@pytest.mark.parametrize("n_topics", [81, 130, 517])
@pytest.mark.parametrize("alpha", [0.005, 0.1])
def test_dropping_topics_loses_under_a_thousandth_of_a_document(simd, n_topics, alpha):
    rng = np.random.default_rng(0)
    beta = 0.99 * rng.dirichlet(np.full(301, 0.02), n_topics) + 0.01 / 301
    X = np.vstack([reference.draw(rng, beta[:3], np.ones(3), 2, length) for length in (0, 1, 30, 500)])
    found = compare(X, beta, np.full(n_topics, alpha), sweeps=12, exact=False)
    assert (found.factors.weights[-1] == 0).mean() > 0.3


@pytest.mark.parametrize(
    ("starts", "words", "counts"),
    [
        ([0, 2], [0, 5], [1, 1]),
        ([0, 2], [0, -1], [1, 1]),
        ([0, 2], [0, 2**32], [1, 1]),
        ([0, 3], [0, 1], [1, 1]),
        ([1, 2], [0, 1], [1, 1]),
        ([0, 3, 2], [0, 1], [1, 1]),
        ([0, 2], [0, 1], [1]),
    ],
)
def test_malformed_documents_are_refused(starts, words, counts):
    with pytest.raises(ValueError):
        kernels.Documents(np.array(starts), np.array(words), np.array(counts), 5)


def test_wrong_shapes_and_indices_are_refused():
    X, beta, _ = reference.ragged_problem(3)
    documents, topics, state = documents_of(X), kernels.PackedTopics(beta.T), np.ones((6, 3))
    good = [documents, topics, state[:1], np.zeros(6, np.int32), state, state, 1, 0, 0, 1]
    *_, factors = kernels.infer_topics(*good)
    for place, wrong in [
        (1, kernels.PackedTopics(beta.T[1:])),
        (1, kernels.PackedTopics(beta.T[:, 1:])),
        (1, kernels.PackedTopics.__new__(kernels.PackedTopics)),
        (2, state[:0]),
        *((3, np.full(*each, np.int32)) for each in ((6, 1), (6, -1), (5, 0))),
        (4, state[1:]),
        (5, state[1:]),
        (6, 0),
    ]:
        with pytest.raises(ValueError):
            kernels.infer_topics(*good[:place], wrong, *good[place + 1 :])
    counts, row = np.ones((37, 3), np.float32), np.ones(3, np.float32)
    for call in (
        lambda: factors.count_words(counts[1:], 1),
        lambda: kernels.TopicFactors().count_words(counts, 1),
        lambda: kernels.count_words_of_phi(documents, topics, np.ones((6, 16), np.float32), counts, 1),
        lambda: kernels.PackedTopics.from_counts(counts, np.int32([38]), row, row, 0, 1),
        lambda: kernels.PackedTopics.from_counts(counts, np.int32([0]), row[1:], row, 0, 1),
        lambda: kernels.sum_counts(counts, 0, 1),
        lambda: kernels.CollapsedCounts(documents, 3, np.int32([37]), np.int32([0]), row[:1], 1),
        lambda: kernels.CollapsedCounts(documents, 3, np.int32([0]), np.int32([3]), row[:1], 1),
    ):
        with pytest.raises(ValueError):
            call()


EDITS = [
    ("components_", lambda value: value[..., :-1]),
    ("components_", lambda value: value * np.nan),
    ("components_", lambda value: -value),
    ("alpha_", lambda value: value[..., :1]),
    ("alpha_", lambda value: -value),
]
QUICK = {"n_topics": 3, "max_iter": 2, "tol": 1e9, "random_state": 0}


@pytest.mark.parametrize(
    "model",
    [LDA(**QUICK), ClassLDA(**QUICK), ClassSpecificLDA(**QUICK), TopicSupervisedLDA(), FlatClassifier()],
    ids=str,
)
def test_a_model_edited_by_hand_is_refused(model):
    X, y = reference.labelled_corpus(each=3)
    model.fit(X, y).score(X, y)
    for name, edit in EDITS:
        if (kept := getattr(model, name, None)) is not None:
            setattr(model, name, edit(kept))
            with pytest.raises(ValueError):
                model.score(X, y)
            setattr(model, name, kept)
