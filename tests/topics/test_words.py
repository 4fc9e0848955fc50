"""Top words and coherence."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import bagmix

COUNTS = np.random.default_rng(0).poisson(np.kron(np.eye(2), np.full((10, 4), 6)) + 0.1)
LABELS, WORDS = np.repeat(["x", "y"], 10), list("abcdefgh")


def plain_npmi(words, counts):
    def pair(a, b):
        both = np.mean(a & b)
        return -1 if both == 0 else 1 if both == 1 else np.log(both / (a.mean() * b.mean())) / -np.log(both)

    return np.mean([pair(a, b) for a, b in combinations(counts.T[words] > 0, 2)])


@given(st.sampled_from([1, 7, 300, 4100]), st.integers(2, 14), st.sampled_from([0.02, 0.7, 30]), st.booleans())
def test_coherence_is_the_mean_npmi_of_the_top_words(n_documents, n_words, rate, in_blocks):
    rng = np.random.default_rng(n_documents)
    model, counts = bagmix.LDA.from_parameters(rng.random((3, 12)), 1), rng.poisson(rate, (n_documents, 12))
    X = [sparse.csr_array(counts[:1]), sparse.csr_array(counts[1:])] if in_blocks and n_documents > 1 else counts
    expected = [plain_npmi(np.argsort(-topic)[:n_words], counts) for topic in model.components_]
    np.testing.assert_allclose(model.coherence(X, n_words), expected, atol=1e-12)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model",
    [
        bagmix.LDA(2, random_state=0),
        bagmix.FlatClassifier(),
        bagmix.TopicSupervisedLDA(),
        bagmix.ClassLDA(2, random_state=0),
        bagmix.SupervisedLDA(2, random_state=0),
        bagmix.MedLDA(2, random_state=0),
        bagmix.ClassSpecificLDA(1),
        bagmix.TopicHistogram(bagmix.LDA(2), random_state=0),
        bagmix.TopicHistogramSVM(bagmix.ClassSpecificLDA(1)),
    ],
    ids=lambda model: type(model).__name__,
)
def test_every_model_with_topics_gives_their_words(model):
    tops = model.fit(pd.DataFrame(COUNTS, columns=WORDS), LABELS).top_words(4)
    assert sorted(map(sorted, np.reshape(tops, (2, 4)).tolist())) == [WORDS[:4], WORDS[4:]]
    model.fit(COUNTS, LABELS)
    assert np.array(WORDS)[model.top_words(4)].tolist() == tops == model.top_words(4, WORDS)
    assert model.top_words(4, {word: WORDS.index(word) for word in reversed(WORDS)}) == tops


def test_a_new_fit_forgets_the_vocabulary():
    model = bagmix.LDA(2, random_state=0).fit(COUNTS)
    model.vocabulary_ = np.array(WORDS)
    assert model.top_words(1)[0][0] in WORDS
    assert model.fit(COUNTS).top_words(1)[0][0] in range(8)


@pytest.mark.parametrize("relevance", [0, 0.6, 1])
def test_words_are_ranked_by_relevance(relevance):
    counts = np.random.default_rng(0).poisson(np.random.default_rng(1).gamma(1, 9, (2, 30))[[0] * 50 + [1] * 5])
    model = bagmix.LDA(2, random_state=0).fit(counts)
    topics, overall = model.components_, counts.sum(axis=1) @ model.transform(counts) @ model.components_
    expected = np.argsort(-relevance * np.log(topics) - (1 - relevance) * np.log(topics / overall))[:, :5]
    assert model.top_words(5, relevance=relevance) == expected.tolist()
    np.testing.assert_allclose(model.coherence(counts, 5, relevance), [plain_npmi(top, counts) for top in expected])
    with pytest.raises(ValueError, match=r"relevance.* from 0 to 1"):
        model.top_words(relevance=1.5)
