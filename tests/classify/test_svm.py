import tracemalloc

import numpy as np
import pytest
from reference import encoders as reference
from reference.svm import best_weights
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import bagmix
from bagmix import HistogramSVM
from bagmix.classify.calibration import fit_inverse_temperature
from bagmix.classify.svm import streamed, vectors
from bagmix.utils import fields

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
def test_margins_are_those_of_the_squared_hinge_on_the_kernel(monkeypatch, kernel, n_classes, normalize, C):
    monkeypatch.setattr(vectors, "BLOCK_COLUMNS", 16)
    X, y = histograms(90, n_classes)
    gram = reference.kernel_matrix(X, X, kernel, normalize)
    values, axes = np.linalg.eigh(gram)
    rows = axes * np.sqrt(values.clip(0))
    machines = [best_weights(rows[:60], 2.0 * (y[:60] == label) - 1, C) for label in range(n_classes == 2, n_classes)]
    expected = np.squeeze(np.transpose([rows[60:] @ each[:-1] + each[-1] for each in machines]))
    margins = HistogramSVM(kernel, C, normalize=normalize).fit(X[:60], y[:60]).decision_function(X[60:])
    if kernel == "intersection":  # its values are rounded to knots
        assert np.corrcoef(margins.ravel(), expected.ravel())[0, 1] > 0.97
    else:
        np.testing.assert_allclose(margins, expected, atol=5e-3)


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
@pytest.mark.parametrize(("n_classes", "width", "length"), [(4, 37, 100), (2, 37, 3000), (3, 500, 20)])
def test_streaming_gives_the_margins_of_the_gram_matrix(monkeypatch, kernel, n_classes, width, length):
    X, y = histograms(500, n_classes, width, length)
    model = HistogramSVM(kernel, C=3)
    expected = model.fit(X[:400], y[:400]).decision_function(X)
    monkeypatch.setattr(vectors, "BATCH_VALUES", 2**13)
    for held in 2**28, 0:
        monkeypatch.setattr(streamed, "_MOST_HELD_VALUES", held)
        margins = model.set_params(max_gram_rows=100).fit(X[:400], y[:400]).decision_function(X)
        assert np.abs(margins - expected).mean() < 0.03  # what 0.1% of the objective allows


@pytest.mark.parametrize("normalize", [True, False])
def test_a_memory_map_is_never_copied(monkeypatch, tmp_path, normalize):
    monkeypatch.setattr(vectors, "BATCH_VALUES", 2**16)
    monkeypatch.setattr(streamed, "_MOST_HELD_VALUES", 0)
    X, y = np.memmap(tmp_path / "rows", np.float32, "w+", shape=(10_000, 500)), np.arange(10_000) % 2
    X[:] = np.random.default_rng(0).normal(size=X.shape) + 0.2 * y[:, None]
    tracemalloc.start()
    with bagmix.config_context(threads=2):
        accuracy = HistogramSVM(normalize=normalize, max_gram_rows=200).fit(X, y).score(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert accuracy > 0.97 and peak < X.nbytes / 2


def test_a_model_of_the_intersection_knows_no_value_of_its_table():
    """Two tables whose values all differ give one model, so it cannot tell them apart."""
    rng = np.random.default_rng(0)
    X = 128.0 * (rng.integers(1, 16, size=(30, 3)) ** 2)
    y = X[:, 0] > X[:, 1]
    first, second = (
        HistogramSVM("intersection", normalize=False).fit(X + rng.uniform(-50, 50, X.shape), y) for _ in "ab"
    )
    np.testing.assert_equal(fields.dump(first), fields.dump(second))
    assert first.score(X, y) > 0.9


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
    if estimator.kernel == "intersection" and check.func.__name__ == "check_class_weight_classifiers":
        pytest.skip("this check ignores the positive_only tag")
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
