"""One kind of input must not be taken for another."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import bagmix
from bagmix.data import bag_lists

PAIRS = [[], [(0, 2), (1, 1)], [(3, 1), (4, 2), (5, 1)]]
COUNTS = np.array([[0] * 6, [2, 1, 0, 0, 0, 0], [0, 0, 0, 1, 2, 1]])


class Stream:
    def __init__(self, read):
        self.read = read

    def __iter__(self):
        return self.read()


@pytest.mark.parametrize("corpus", [PAIRS, Stream(lambda: iter(PAIRS))])
def test_a_gensim_corpus_is_documents_of_words(corpus):
    model, expected = (bagmix.LDA(2, random_state=0).fit(X) for X in (corpus, COUNTS))
    assert_array_equal(model.components_, expected.components_)
    assert_array_equal(model.transform(PAIRS[1:2]), model.transform(COUNTS[1:2]))
    with pytest.raises(ValueError, match="document 0 has the word 6"):
        model.transform([[(6, 1)]])


@pytest.mark.parametrize(
    ("X", "remedy"),
    [([[[0, 2], [1, 1]]], "pairs as tuples"), (["a text"], "CountVectorizer"), ([["a", "text"]], "CountVectorizer")],
)
def test_what_cannot_be_counts_is_refused_with_the_remedy(X, remedy):
    with pytest.raises(ValueError, match=remedy):
        bagmix.LDA(2).fit(X)


@pytest.mark.parametrize("kind", [bagmix.LDA, bagmix.KMeans, bagmix.GaussianMixture])
def test_a_frames_columns_are_not_taken_for_methods(kind):
    frame = pd.DataFrame(COUNTS, columns=["detach", "chunks", "dask", "toarray", "load", "num_terms"])
    assert kind(2, random_state=0).fit(frame).score(frame) == kind(2, random_state=0).fit(COUNTS).score(COUNTS)


def test_a_stream_that_fills_one_buffer_gives_each_bag():
    rows = np.random.default_rng(0).normal(size=(6, 50, 4))

    def read(buffer=rows[0].copy()):  # noqa: B008
        for bag in rows:
            buffer[:] = bag
            yield buffer

    pca = bagmix.DescriptorPCA(2, max_rows=100, random_state=0)
    together = pca.fit_transform(Stream(read))
    for found, expected in zip(together, pca.fit(Stream(read)).transform(list(rows)), strict=True):
        assert_array_equal(found.descriptors, expected.descriptors)


@pytest.mark.parametrize(("max_rows", "expected"), [("auto", 100), (450_000, 1000), (500, 500)])
def test_only_the_default_sample_is_cut_for_memory(monkeypatch, max_rows, expected):
    monkeypatch.setattr(bag_lists, "SAMPLE_BYTES", 4 * 100 * 8)
    bags = list(np.random.default_rng(0).normal(size=(10, 100, 8)))
    assert len(bagmix.VLAD(bagmix.KMeans(4), max_rows=max_rows).fit(bags).codebook_.labels_) == expected


@pytest.mark.parametrize(
    "fit",
    [
        lambda X: bagmix.KMeans(2).fit(X),
        lambda X: bagmix.KMeans(2).fit([X, X]),
        lambda X: bagmix.GMMClassifier(1).fit([X, X + 1], [0, 1]),
        lambda X: bagmix.HistogramSVM(C=1).fit(X, [0, 0, 1]),
    ],
)
def test_values_under_a_mask_are_not_taken_for_data(fit):
    fit(np.ma.masked_equal(COUNTS, 99))
    with pytest.raises(ValueError, match=r"masked.*\(1, 0\).*filled"):
        fit(np.ma.masked_equal(COUNTS, 2))
