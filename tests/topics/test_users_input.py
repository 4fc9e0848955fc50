"""What every estimator of counts must stand."""

import pickle
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import topics as reference
from scipy import sparse
from scipy.special import softmax
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

import bagmix

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, Y = reference.labelled_corpus()
QUICK = {"n_topics": 4, "max_iter": 4, "random_state": 0}
ITERATIVE = [
    kind(**QUICK)
    for kind in (bagmix.LDA, bagmix.ClassLDA, bagmix.ClassSpecificLDA, bagmix.SupervisedLDA, bagmix.MedLDA)
]
MODELS = [
    *ITERATIVE,
    bagmix.FlatClassifier(),
    bagmix.TopicSupervisedLDA(),
    bagmix.TopicHistogram(bagmix.LDA(**QUICK)),
    bagmix.TopicHistogramSVM(bagmix.ClassSpecificLDA(**QUICK), C=10.0),
    bagmix.TopicHistogramSVM(bagmix.LDA(**QUICK), "intersection", C=10.0),
]


@pytest.fixture(params=MODELS, ids=lambda model: type(model).__name__)
def model(request):
    return clone(request.param)


def output(model, counts):
    result = model.decision_function(counts) if is_classifier(model) else model.transform(counts)
    return result.toarray() if sparse.issparse(result) else result


EXEMPTIONS = {"check_decision_proba_consistency": "it ignores the positive_only tag, and fits on negative counts"}


def exemptions(estimator):
    if hasattr(estimator, "class_weight"):
        return {**EXEMPTIONS, "check_class_weight_classifiers": "it fits on negative counts too"}
    return EXEMPTIONS if hasattr(estimator, "predict_proba") else {}


@parametrize_with_checks(MODELS[:-1], expected_failed_checks=exemptions)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_save_load_and_pickle(model, tmp_path):
    bagmix.save(model.fit(X, Y), tmp_path / "model")
    for copy in (bagmix.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(output(copy, X), output(model, X))
        if hasattr(model, "partial_fit"):
            assert_array_equal(copy.partial_fit(X).components_, clone(model).fit(X).partial_fit(X).components_)


def test_every_container_gives_the_same_result(model, tmp_path):
    np.save(tmp_path / "counts.npy", X)
    forms = [X.astype(np.uint8), X.astype(np.float16), X.tolist(), np.asfortranarray(X), np.repeat(X, 2, 1)[:, ::2]]
    forms += [sparse.csc_matrix(X), sparse.coo_array(X), np.load(tmp_path / "counts.npy", mmap_mode="r")]
    wanted = output(model.fit(X, Y), X)
    for form in forms:
        assert_array_equal(output(model.fit(form, Y), form), wanted)


@pytest.mark.parametrize(("library", "container"), [("pandas", "DataFrame"), ("torch", "tensor")])
def test_frames_and_tensors(model, library, container):
    form = getattr(pytest.importorskip(library), container)(X)
    assert_array_equal(output(clone(model).fit(form, Y), form), output(model.fit(X, Y), X))


@pytest.mark.parametrize("scale", [1e-3, 0.37, 1e6])
def test_fractions_unseen_words_empty_documents_and_odd_labels(model, scale):
    counts, labels = np.pad(X * scale, ((0, 2), (0, 1))), np.array([*np.array(["b", "猫", "=1"])[Y], "b", "lone"])
    model.fit(counts, labels)
    assert np.isfinite(output(model, np.vstack([counts, 50 * scale * np.eye(25)[-1]]))).all()
    if is_classifier(model):
        assert list(model.classes_) == ["=1", "b", "lone", "猫"]
        assert set(model.predict(counts)) <= set(labels)


def test_a_corpus_with_no_words(model):
    assert np.isfinite(output(model.fit(0 * X, Y), X)).all()


@pytest.mark.parametrize("model", [*filter(is_classifier, MODELS)], ids=lambda model: type(model).__name__)
def test_labels_with_gaps_come_back_and_probabilities_follow_the_scores(model):
    model = clone(model).fit(X, 7 * Y - 3)
    assert model.score(X, 7 * Y - 3) > 0.85
    if hasattr(model, "predict_proba"):
        assert_allclose(model.predict_proba(X), softmax(model.decision_function(X), axis=1))


@pytest.mark.parametrize("kind", [bagmix.FlatClassifier, bagmix.ClassLDA, bagmix.ClassSpecificLDA])
def test_an_empty_document_gets_the_prior(kind):
    model = kind(class_prior=[1, 2, 5], **({} if kind is bagmix.FlatClassifier else QUICK)).fit(X, Y)
    assert_allclose(model.predict_proba(0 * X[:1]), [[1 / 8, 2 / 8, 5 / 8]])


def test_a_very_long_document_scores_as_it_does_alone(model):
    counts = np.vstack([X, 1000 * X[:1]])
    together = output(model.fit(counts, Y[[*range(len(X)), 0]]), counts)
    assert_allclose(together[-1:], output(model, counts[-1:]), rtol=1e-6, atol=1e-6)
    assert_allclose(together[:-1], output(model, X), rtol=1e-6, atol=1e-6)


def test_bad_counts_are_named_and_leave_the_old_fit_usable(model):
    wanted = output(model.fit(X, Y), X)
    for value in (-1, np.nan, np.inf, 1e300):
        wrong = X.copy()
        wrong[3, 5] = value
        for call in (lambda rows: model.fit(rows[:, :9], Y), lambda rows: output(model, sparse.csr_array(rows))):
            with pytest.raises(ValueError, match="document 3, word 5"):
                call(wrong)
    for index in (-1, 24, 10**9):
        malformed = sparse.csr_array(X)
        malformed.indices[4] = index
        for call in (lambda rows: model.fit(rows, Y), lambda rows: output(model, rows)):
            with pytest.raises(ValueError, match="malformed"):
                call(malformed)
    with pytest.raises(ValueError, match=r"9 features.*24"):
        output(model, X[:, :9])
    if is_classifier(model):
        with pytest.raises(ValueError, match="45 documents but 44 labels"):
            model.fit(X[:, :9], Y[1:])
    assert_array_equal(output(model, X), wanted)


@pytest.mark.parametrize("model", ITERATIVE, ids=str)
def test_a_model_too_large_is_refused_with_its_size(model):
    model = clone(model).fit(X, Y)
    wanted = output(model, X)
    with pytest.raises(ValueError, match=r"would need [\d,.]+ GB"):
        model.set_params(n_topics=10**12).fit(X[:, :9], Y)
    with pytest.raises(ValueError, match=r"would need [\d,.]+ GB"):
        model.set_params(n_topics=10**6).fit(sparse.csr_array((10**6, 1)), np.arange(10**6) % 2)
    assert_array_equal(output(model, X), wanted)


@pytest.mark.parametrize("model", ITERATIVE, ids=str)
def test_only_an_unconverged_fit_warns(model):
    with pytest.warns(ConvergenceWarning, match="4 iterations"):
        assert not clone(model).set_params(tol=0).fit(X, Y).converged_
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert clone(model).set_params(max_iter=100, tol=1e-3).fit(X, Y).converged_


def test_threads_change_no_bit(model):
    counts, labels = reference.labelled_corpus(each=70, length=600, n_words=200)
    results = set()
    for count in (1, 2, 7):
        with bagmix.config_context(threads=count):
            results.add(output(model.fit(counts, labels), counts).tobytes())
    with ThreadPoolExecutor(4) as pool:
        results.update(pool.map(lambda _: output(model, counts).tobytes(), range(4)))
    assert len(results) == 1


def test_fork_and_ctrl_c():
    script = """
import multiprocessing, os, signal, threading
import numpy as np, bagmix
X, y = np.random.default_rng(0).poisson(1, (200, 200)), np.arange(200) % 2
def fit():
    return bagmix.ClassSpecificLDA(3, max_iter=2, random_state=0).fit(X, y).components_.tobytes()
parent = fit()
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(fit).get(120) == parent)
signal.signal(signal.SIGINT, signal.default_int_handler)
for kind in (bagmix.LDA, bagmix.ClassSpecificLDA, bagmix.SupervisedLDA):
    model = kind(3, max_iter=10**9, tol=0)
    try:
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        model.fit(X, y)
    except KeyboardInterrupt:
        print(not hasattr(model, "n_features_in_"))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=180)
    assert done.stdout.split() == ["True"] * 4, done.stderr


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_weights_that_the_smoothing_outweighs_are_warned_of(data):
    weights = TfidfTransformer().fit_transform(bagmix.read_corpus(data / "ap" / "ap.dat"))
    with pytest.warns(UserWarning, match="hardly used, because smoothing=0.1"):
        bagmix.LDA(20, random_state=0).fit(weights)
