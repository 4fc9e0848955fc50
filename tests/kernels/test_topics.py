import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import topics as reference
from scipy import sparse

from bagmix import LDA, ClassLDA, ClassSpecificLDA, FlatClassifier, TopicSupervisedLDA
from bagmix.runtime.machine import kernels
from bagmix.topics.kernels import Sweeps, Topics, expected_counts, infer

SIZES = [1, 3, 17, 70, 130]


def documents_of(X):
    rows = sparse.csr_array(X)
    return kernels.Documents(rows.indptr, rows.indices, rows.data, X.shape[1])


def compare(X, beta, alphas, groups=None, tilts=None, sweeps=3):
    documents, topics = documents_of(X), Topics.of(beta)
    found = infer(topics, documents, alphas, Sweeps(sweeps), None, groups, tilts)
    expected = np.zeros(beta.T.shape)
    for d, n in enumerate(X):
        alpha = alphas if groups is None else alphas[groups[d]]
        gamma, phi = reference.infer(n, beta, alpha, sweeps, 0 if tilts is None else tilts[d])
        expected += n[:, None] * phi
        assert_allclose(found.topic_counts[d], n @ phi, rtol=1e-3, atol=1e-4 * n.sum())
        assert_allclose(found.bounds[d], reference.bound(n, beta, alpha, gamma, phi), rtol=1e-4, atol=1e-4)
    counted = expected_counts(topics, documents, found)
    assert_allclose(counted, expected, rtol=1e-3, atol=1e-4 * X.max())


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
    table = Topics.from_counts(expected, smoothing).by_word
    wanted = expected + smoothing
    wanted[:, 1:2] = 1  # a topic with no mass is uniform
    assert_allclose(table, np.maximum(wanted / wanted.sum(axis=0), 1e-25), rtol=1e-6)


def test_perturb():
    rng = np.random.default_rng(0)
    (now, before), noise = rng.gamma(0.5, 5, (2, 19, 16)), rng.normal(size=400).astype(np.float32)
    expected, previous = now.copy(), before.copy()
    kernels.perturb(expected, previous, noise, 0.85, 0.5, 2)
    moved = np.maximum(now + 0.85 * (now - before), 0.3 * now)
    assert_allclose(expected, np.maximum(moved + 0.5 * moved**0.5 * noise[:304].reshape(19, 16), 0), atol=1e-5)
    assert_array_equal(previous, now)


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
    good = [documents, topics, state[:1], np.zeros(6, np.int32), state, state, 1, 0, False, 1]
    *_, weights, ratios = kernels.infer_topics(*good)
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
    counts, noise = np.ones((37, 3)), np.ones(topics.size, np.float32)
    for call in (
        lambda: kernels.expected_counts(documents, topics, weights[1:], ratios, 1),
        lambda: kernels.expected_counts(documents, topics, weights, ratios[1:], 1),
        lambda: kernels.expected_counts_of_phi(documents, topics, np.ones((6, 16), np.float32), 1),
        lambda: kernels.PackedTopics.from_counts(counts[:0], 0, 0, 1),
        lambda: kernels.perturb(counts, counts[1:], noise, 0, 0, 1),
        lambda: kernels.perturb(counts, counts, noise[1:], 0, 0, 1),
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
