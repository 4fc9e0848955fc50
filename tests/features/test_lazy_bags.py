import tracemalloc

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from bagmix import AdaptedGMMClassifier, Bag, DenseSIFT, DescriptorPCA, config_context
from bagmix.data.bag_lists import sample_rows
from bagmix.data.bags import LazyBag
from bagmix.data.inputs import as_training_bags


def peak_memory(work):
    tracemalloc.start()
    try:
        with config_context(threads=1):
            work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_grid_search_needs_no_more_memory_than_a_fit():
    images, labels = list(np.random.default_rng(0).random((24, 90, 90), np.float32)), [0, 1] * 12
    pca, classifier = DescriptorPCA(4, max_rows=500), AdaptedGMMClassifier(2, max_rows=500, random_state=0)
    pipeline = make_pipeline(DenseSIFT(step=2), pca, classifier).fit(images, labels)
    search = GridSearchCV(pipeline, {"adaptedgmmclassifier__relevance": [4, 16]}, cv=2, error_score="raise")
    plain = peak_memory(lambda: pipeline.fit(images, labels).predict(images))
    assert plain < 24 * DenseSIFT(step=2).transform(images)[0].descriptors.nbytes / 4
    assert peak_memory(lambda: search.fit(images, labels)) < 1.2 * plain


def test_short_bags_leave_their_share_of_a_sample_to_the_others():
    bags = [np.full((length, 1), number) for number, length in enumerate([0, 10, 500, 900])]
    sample = sample_rows(as_training_bags(bags)[0], 210, np.random.default_rng(0))
    assert np.bincount(sample[:, 0].astype(int)).tolist() == [0, 10, 100, 100]


def test_a_sample_of_short_lazy_bags_is_not_cut_short():
    bags = [LazyBag(None, Bag, np.full((4, 1), number)) for number in range(300)]
    assert len(sample_rows(as_training_bags(bags)[0], 1000, np.random.default_rng(0))) == 1000


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2],), "2-D"),
        (([["a"]],), "real numbers"),
        (([[1]], [[1, 2, 3]]), "xy has shape"),
        (([[1]], [[np.nan, 0]]), "row 0"),
        (([[1]], [[0, 0]], (0, 5)), "image_size"),
    ],
)
def test_wrong_bags(arguments, message):
    with pytest.raises(ValueError, match=message):
        Bag(*arguments)
