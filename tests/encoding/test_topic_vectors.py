import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import topics as reference
from sklearn.frozen import FrozenEstimator

from bagmix import LDA, ClassSpecificLDA, HistogramSVM, TopicHistogram, TopicHistogramSVM

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

OPTIONS = {"n_topics": 3, "max_iter": 3, "max_sweeps": 5, "sweep_tol": 0, "random_state": 0}


@pytest.mark.parametrize("kind", [LDA, ClassSpecificLDA])
def test_histograms_follow_the_equations(kind):
    X, y = reference.labelled_corpus(each=4)
    X[2] = 0
    encoder = TopicHistogram(kind(**OPTIONS)).fit(X, y)
    model, found = encoder.model_, encoder.transform(X)
    sets = model.components_.reshape(-1, 3, X.shape[1])
    wanted = [np.ravel([reference.histogram(n, beta, model.alpha_, 5) for beta in sets]) for n in X]
    assert_allclose(found.toarray(), wanted, rtol=1e-3, atol=1e-5)
    assert found.dtype == np.float32 and found.has_canonical_format
    assert (TopicHistogram(FrozenEstimator(model)).transform(X) != found).nnz == 0
    with pytest.raises(ValueError, match="9 words, but the model has 24"):
        TopicHistogram(FrozenEstimator(model)).fit(X[:, :9])


@pytest.mark.parametrize("n_words", [24, 4200])
@pytest.mark.parametrize("kernel", ["hellinger", "intersection"])
@pytest.mark.parametrize("kind", [LDA, ClassSpecificLDA])
def test_the_svm_in_one_step_equals_the_two(kind, kernel, n_words):
    (X, y), (unseen, _) = (reference.labelled_corpus(seed, 5, 300, n_words) for seed in (0, 1))
    X[2] = 0
    model, queries = FrozenEstimator(kind(**OPTIONS).fit(X, y)), np.vstack([X, unseen])
    encode = TopicHistogram(model).transform
    wanted = HistogramSVM(kernel, C=10.0).fit(encode(X), y).decision_function(encode(queries))
    assert_allclose(TopicHistogramSVM(model, kernel, C=10.0).fit(X, y).decision_function(queries), wanted, atol=5e-3)
