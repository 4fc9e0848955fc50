import numpy as np
import pytest
from reference import encoders as reference
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import bagmix
from bagmix import HistogramSVM
from bagmix.classify.calibration import fit_inverse_temperature
from bagmix.classify.svm import linear, vectors

KERNELS = ["linear", "hellinger", "intersection"]
each_kernel = pytest.mark.parametrize("kernel", KERNELS)


def histograms(count, n_classes=3, width=37, length=100, separation=0.3, seed=0):
    """Counts that vary in ways that have nothing to do with the class, as real ones do."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(n_classes, size=count)
    nuisance = 0.3 * rng.normal(size=(count, 3)) @ rng.normal(size=(3, width))
    logits = 0.7 * rng.normal(size=width) + separation * rng.normal(size=(n_classes, width))[labels] + nuisance
    return rng.multinomial(length, reference.softmax(logits)), labels


@each_kernel
@pytest.mark.parametrize(("n_classes", "normalize", "C"), [(2, True, 10), (3, True, 10), (3, False, 0.001)])
def test_margins_are_those_of_svc(monkeypatch, kernel, n_classes, normalize, C):
    monkeypatch.setattr(vectors, "BLOCK_COLUMNS", 16)
    X, y = histograms(90, n_classes)
    gram = reference.kernel_matrix(X, X[:60], kernel, normalize)
    expected = [
        SVC(C=C, kernel="precomputed").fit(gram[:60], y[:60] == label).decision_function(gram[60:])
        for label in range(n_classes == 2, n_classes)
    ]
    model = HistogramSVM(kernel, C, normalize=normalize).fit(X[:60], y[:60])
    np.testing.assert_allclose(model.decision_function(X[60:]), np.squeeze(np.transpose(expected)), atol=5e-3)


@each_kernel
def test_the_chosen_c_suits_rows_that_are_nearly_parallel(kernel):
    X, y = histograms(800, 2, length=3000, separation=0.04)
    X = X + 1000
    best = max(HistogramSVM(kernel, C).fit(X[:300], y[:300]).score(X[300:], y[300:]) for C in 10.0 ** np.arange(6))
    assert best > 0.7
    assert HistogramSVM(kernel).fit(X[:300], y[:300]).score(X[300:], y[300:]) > best - 0.04


def test_the_chosen_c_follows_the_scale_of_the_rows():
    X, y = histograms(90)
    small, large = (HistogramSVM(normalize=False).fit(X * scale, y) for scale in (1 / 64, 1))
    assert pytest.approx(large.C_ * 64**2) == small.C_


@each_kernel
@pytest.mark.parametrize(("n_classes", "length", "separation"), [(4, 100, 0.25), (2, 3000, 0.04)])
def test_the_linear_time_routes_come_close_to_the_gram_matrix(monkeypatch, kernel, n_classes, length, separation):
    X, y = histograms(2900, n_classes, length=length, separation=separation)

    def accuracy(**options):
        return HistogramSVM(kernel, **options).fit(X[:900], y[:900]).score(X[900:], y[900:])

    exact = accuracy()
    assert 0.6 < exact < 0.97
    assert accuracy(max_gram_rows=300) > exact - 0.025
    monkeypatch.setattr(linear, "_MOST_HELD_VALUES", 0)
    monkeypatch.setattr(linear, "_CHUNK_VALUES", 2**16)
    monkeypatch.delattr(linear, "coordinate_descent")
    assert accuracy(max_gram_rows=300) > exact - 0.025


def test_stochastic_descent_settles_when_classes_are_many_and_close(monkeypatch):
    X, y = histograms(1800, 10, width=500, length=300, separation=0.17)
    exact = HistogramSVM(C=1).fit(X[:600], y[:600]).score(X[600:], y[600:])
    monkeypatch.setattr(linear, "_MOST_HELD_VALUES", 0)
    assert exact > 0.3
    assert HistogramSVM(C=1, max_gram_rows=100).fit(X[:600], y[:600]).score(X[600:], y[600:]) > exact - 0.025


@each_kernel
@pytest.mark.parametrize("max_gram_rows", [30, 1000])
def test_one_result_from_any_container_thread_count_or_batch(tmp_path, kernel, max_gram_rows):
    X, y = histograms(60, length=30)
    model = HistogramSVM(kernel, max_gram_rows=max_gram_rows).fit(X, y)
    expected = model.decision_function(X)
    np.testing.assert_array_equal(model.decision_function(X[7:8]), expected[7:8])
    for threads, container in [(1, sparse.csr_array), (2, sparse.coo_matrix), (7, np.asfortranarray)]:
        with bagmix.config_context(threads=threads):
            bagmix.save(model.fit(container(X), y), tmp_path / "model")
            loaded = bagmix.load(tmp_path / "model")
            np.testing.assert_array_equal(loaded.decision_function(X), expected)
            np.testing.assert_allclose(loaded.decision_function(container(X)), expected, atol=2e-6)


def test_probabilities_are_calibrated_and_change_no_label():
    X, y = histograms(1300)
    model = HistogramSVM("hellinger", calibrate=True).fit(X[:300], y[:300])
    probabilities = model.predict_proba(X[300:])
    plain = HistogramSVM("hellinger").fit(X[:300], y[:300])
    np.testing.assert_array_equal(probabilities.argmax(axis=1), plain.predict(X[300:]))
    assert probabilities.max(axis=1).mean() == pytest.approx(model.score(X[300:], y[300:]), abs=0.05)
    assert not hasattr(plain, "predict_proba")


def test_sharpness_recovers_a_known_temperature():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(3000, 3))
    codes = (2 * scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    assert fit_inverse_temperature(scores, codes) == pytest.approx(2, rel=0.1)


@each_kernel
@pytest.mark.parametrize("X", [np.eye(3), np.ones((3, 3)), np.zeros((3, 3))])
def test_one_example_a_class(kernel, X):
    model = HistogramSVM(kernel, calibrate=True).fit(X, ["a", "b", "c"])
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert len(set(model.predict(X))) == len(np.unique(X, axis=0))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("value", [-1, np.nan, np.inf])
def test_a_bad_row_is_named(container, value):
    X = np.ones((6, 3))
    X[4, 1] = value
    with pytest.raises(ValueError, match="row 4"):
        HistogramSVM("intersection").fit(container(X), [0, 1] * 3)


@each_kernel
def test_a_refused_refit_leaves_the_last_one_working(kernel):
    X, y = histograms(30)
    model = HistogramSVM(kernel, C=1).fit(X, y)
    before = model.decision_function(X)
    with pytest.raises(ValueError, match="row 0"):
        model.fit(X[:, 1:] * np.nan, y)
    np.testing.assert_array_equal(model.decision_function(X), before)


@parametrize_with_checks([HistogramSVM(kernel, calibrate=kernel == "hellinger") for kernel in KERNELS])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_cross_validation_below_chance_is_warned_of():
    labels = np.arange(12) % 2
    opposed = np.eye(12) - (labels[:, None] == labels) / 6  # each class's rows sum to zero
    with pytest.warns(UserWarning, match="worse than chance"):
        HistogramSVM(calibrate=True).fit(opposed, labels)


@each_kernel
@pytest.mark.parametrize("max_gram_rows", [100, "auto"])
def test_very_wide_sparse_rows_are_never_made_dense(monkeypatch, kernel, max_gram_rows):
    X, y = histograms(600, width=200, length=30, separation=0.8)
    expected = HistogramSVM(kernel).fit(X[:300], y[:300]).score(X[300:], y[300:])
    rows = sparse.csr_array(X)
    wide = sparse.csr_array((rows.data, 1000 * rows.indices, rows.indptr), (600, 200_000))
    monkeypatch.delattr(vectors.MatrixVectors, "blocks")
    model = HistogramSVM(kernel, max_gram_rows=max_gram_rows).fit(wide[:300], y[:300])
    assert model.score(wide[300:], y[300:]) == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("n_classes", "weights"), [(2, None), (2, [0.97]), (5, None)])
def test_overlapping_classes_under_a_large_c_reach_the_optimum(container, n_classes, weights):
    X, y = make_classification(4000, n_informative=8, n_classes=n_classes, weights=weights, random_state=0)
    ours = HistogramSVM(C=1000, normalize=False, max_gram_rows=100).fit(container(X), y)
    assert (ours.predict(container(X)) == LinearSVC(C=1000, dual=False).fit(X, y).predict(X)).mean() > 0.99
