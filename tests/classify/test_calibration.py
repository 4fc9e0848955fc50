import numpy as np
import pytest
from scipy.special import softmax
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

import bagmix
from bagmix.classify.calibration import fit_inverse_temperature
from bagmix.data.outcome import Outcome


def examples(kind, count, rng):
    """The rows of one bag share a quirk, so a model that takes them for independent is far too sure."""
    labels = np.arange(count) % 3
    centres = 0.9 * np.eye(3, 6)[labels] + rng.normal(0, 0.6, (count, 6))
    if kind == "bags":
        return [centre + rng.normal(size=(40, 6)) for centre in centres], labels
    return rng.poisson(60 * np.exp(centres)), labels


@pytest.mark.parametrize(
    ("kind", "model"),
    [
        ("bags", bagmix.AdaptedGMMClassifier(2, random_state=0)),
        ("bags", bagmix.AdaptedGMMClassifier(2, n_steps=2, random_state=0)),
        ("bags", bagmix.GMMClassifier(1, random_state=0)),
        ("counts", bagmix.FlatClassifier()),
        ("counts", bagmix.ClassSpecificLDA(2, max_iter=9, tol=0.01, random_state=0)),
    ],
)
def test_calibration_mends_the_confidence_and_keeps_the_labels(kind, model):
    rng = np.random.default_rng(0)
    training, (items, truth) = examples(kind, 900, rng), examples(kind, 1200, rng)
    errors, labels = [], []
    for calibrate in (False, True):
        fitted = clone(model).set_params(calibrate=calibrate).fit(*training)
        probabilities = fitted.predict_proba(items)
        labels += [fitted.predict(items), probabilities.argmax(axis=1)]
        errors.append(Outcome(np.arange(len(truth)), truth, labels[-1], probabilities.max(axis=1)).calibration_error())
    assert errors[0] > 0.15 and errors[1] < 0.07
    assert all(np.array_equal(labels[0], each) for each in labels)


def test_a_few_confident_mistakes_do_not_make_everything_certain():
    leads = np.r_[np.linspace(0.1, 0.2, 22), -5, -5]  # no softmax can doubt the mistakes and trust the rest
    scores = np.column_stack([leads, np.zeros(24), np.zeros(24)])
    confidence = softmax(fit_inverse_temperature(scores, np.zeros(24, int)) * scores, axis=1).max(axis=1)
    assert 0.8 < confidence.mean() < 0.95
    leads[-2:] = -0.15
    scores = np.column_stack([leads, np.zeros(24), np.full(24, -0.01)])
    assert softmax(fit_inverse_temperature(scores, np.zeros(24, int)) * scores, axis=1).max(axis=1).mean() < 0.95


def test_subtracting_held_bags_equals_fitting_without_them():
    rng = np.random.default_rng(0)
    bags = [bagmix.Bag(bag, rng.random((40, 2))) for bag in examples("bags", 18, rng)[0]]
    codes, held = np.arange(18) % 3, np.arange(6)
    model = bagmix.AdaptedGMMClassifier(4, levels=2, exact=True, random_state=0).fit(bags, codes)
    other = clone(model).set_params(background=FrozenEstimator(model.background_)).fit(bags[6:], codes[6:])
    found = model._without(bags, codes, held).decision_function(bags)
    np.testing.assert_allclose(found, other.decision_function(bags), rtol=1e-5)


@pytest.mark.parametrize(
    ("kind", "model"),
    [
        ("bags", bagmix.AdaptedGMMClassifier(2, random_state=0)),
        ("bags", bagmix.GMMClassifier(1, random_state=0)),
        ("counts", bagmix.FlatClassifier()),
        ("counts", bagmix.ClassLDA(2, tol=0.01, random_state=0)),
        ("counts", bagmix.ClassSpecificLDA(2, max_iter=9, tol=0.01, random_state=0)),
    ],
)
class TestCalibrated:
    @pytest.mark.parametrize("count", [3, 4, 12])  # every class has one example, two of them have, none has
    def test_an_empty_example_gets_the_prior(self, kind, model, count):
        fitted = clone(model).set_params(calibrate=True, class_prior=np.array([2, 3, 5]))
        fitted.fit(*examples(kind, count, np.random.default_rng(0)))
        empty = [np.zeros((0, 6))] if kind == "bags" else np.zeros((1, 6))
        np.testing.assert_allclose(fitted.predict_proba(empty), [[0.2, 0.3, 0.5]], atol=1e-5)

    def test_an_interrupted_calibration_leaves_the_last_fit(self, kind, model, monkeypatch):
        def interrupt(*_):
            raise KeyboardInterrupt

        items, labels = examples(kind, 12, np.random.default_rng(0))
        fitted = clone(model).set_params(calibrate=True).fit(items, labels)
        before = fitted.predict_proba(items)
        monkeypatch.setattr("bagmix.classify.base.held_out_inverse_temperature", interrupt)
        with pytest.raises(KeyboardInterrupt):
            fitted.fit(items, labels % 2)
        np.testing.assert_array_equal(fitted.predict_proba(items), before)
