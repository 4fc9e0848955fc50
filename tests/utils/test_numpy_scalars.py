"""A grid given as an array hands each estimator NumPy's scalars, which must count as Python's."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import bagmix
from bagmix import GaussianMixture, KMeans

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

RNG, LABELS = np.random.default_rng(0), np.arange(18) % 3
COUNTS = RNG.poisson(2 + 3 * np.eye(3, 8)[LABELS])
BAGS = [bagmix.Bag(RNG.normal(label, 1, (30, 4)), RNG.uniform(0, 9, (30, 2)), (9, 9)) for label in LABELS]
PICTURES = list(RNG.integers(256, size=(18, 40, 40, 3), dtype=np.uint8))
CASES = [
    *((model, COUNTS) for model in (GaussianMixture(2), KMeans(2), bagmix.LDA(2), bagmix.HistogramSVM())),
    *((cls(2), COUNTS) for cls in (bagmix.ClassLDA, bagmix.ClassSpecificLDA, bagmix.SupervisedLDA, bagmix.MedLDA)),
    *((cls(), COUNTS) for cls in (bagmix.FlatClassifier, bagmix.TopicSupervisedLDA)),
    (bagmix.TopicHistogram(bagmix.LDA(2)), COUNTS),
    (bagmix.TopicHistogramSVM(bagmix.ClassSpecificLDA(2)), COUNTS),
    *((cls(GaussianMixture(2)), BAGS) for cls in (bagmix.VLAD, bagmix.Supervector)),
    (bagmix.PredictiveHistogram(bagmix.GMMClassifier(2)), BAGS),
    *((cls(GaussianMixture(2), levels=2), BAGS) for cls in (bagmix.BagOfWords, bagmix.FisherVector)),
    *((bagmix.AdaptedGMMClassifier(2, levels), BAGS) for levels in (1, 2)),
    (make_pipeline(bagmix.DenseSIFT(), bagmix.DescriptorPCA(3), bagmix.GMMClassifier(2)), PICTURES),
    (make_pipeline(bagmix.ColorDCT(), bagmix.GMMClassifier(2)), PICTURES),
]


def test_a_grid_of_arrays_scores_as_one_of_lists():
    grid = {"kernel": ["linear", "hellinger"], "C": [0.01, 10.0], "random_state": [0]}
    of_lists, of_arrays = (
        GridSearchCV(bagmix.HistogramSVM(), each, cv=2, error_score="raise").fit(COUNTS, LABELS)
        for each in (grid, {name: np.array(values) for name, values in grid.items()})
    )
    assert isinstance(of_arrays.best_params_["kernel"], np.str_)
    assert_array_equal(of_arrays.cv_results_["mean_test_score"], of_lists.cv_results_["mean_test_score"])


@pytest.mark.parametrize(("model", "X"), CASES, ids=[type(model).__name__ for model, _ in CASES])
def test_every_parameter_may_be_a_numpy_scalar(model, X, tmp_path):
    plain = clone(model).set_params(**{name: 0 for name in model.get_params() if name.endswith("random_state")})
    scalars = {name: np.array(v)[()] for name, v in plain.get_params().items() if isinstance(v, int | float | str)}
    bagmix.save(fitted := clone(plain).set_params(**scalars).fit(X, LABELS), tmp_path / "m")
    method = next(name for name in ("decision_function", "transform", "score_samples") if hasattr(model, name))
    models = plain.fit(X, LABELS), fitted, bagmix.load(tmp_path / "m")
    expected, *found = (sparse.coo_array(getattr(each, method)(X)).toarray() for each in models)
    assert_array_equal(found, [expected, expected])
