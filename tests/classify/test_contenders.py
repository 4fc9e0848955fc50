"""Estimating the scores of classes that are far behind changes no label, and hardly a probability."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from bagmix import GMMClassifier
from bagmix.mixture.kernels import Scorer


def bags_of(classes, n_rows, seed):
    rng = np.random.default_rng(seed)
    return [rng.normal(0.25 * code, 1, (n_rows, 6)) for code in classes]


@pytest.fixture(scope="module")
def model():
    labels = np.arange(80) % 8
    return GMMClassifier(2, calibrate=True, random_state=0).fit(bags_of(labels, 100, 0), labels)


def test_labels_and_probabilities_follow_the_full_scores(model):
    bags = bags_of(np.linspace(0, 7, 29), 1500, 1)
    scores = model.decision_function(bags)
    assert_array_equal(model.predict(bags), scores.argmax(axis=1))
    assert_allclose(model.predict_proba(bags), softmax(model.sharpness_ * scores / 1500, axis=1), atol=0.01)
    assert_allclose(scores[0], model.row_log_likelihoods(bags[0]).sum(axis=0) + model.class_log_prior_)


def test_most_rows_are_spared_unless_it_is_exact(model, monkeypatch):
    lengths, score = [], Scorer.log_likelihoods
    monkeypatch.setattr(Scorer, "log_likelihoods", lambda self, rows: lengths.append(len(rows)) or score(self, rows))
    model.predict(bags := bags_of([2], 4000, 1))
    assert sum(lengths) < 0.5 * 8 * 4000
    lengths.clear()
    monkeypatch.setattr(model, "exact", True)
    model.predict(bags)
    assert sum(lengths) == 8 * 4000


@pytest.mark.parametrize("place", range(0, 2000, 250))
def test_a_few_rows_can_still_decide_a_bag(place):
    rng = np.random.default_rng(0)
    plain, marked = rng.normal(size=(2, 3000, 4))
    marked[:1500, 0] += 30
    bag = rng.normal(size=(2000, 4))
    bag[place : place + 8, 0] += 30
    model = GMMClassifier(2, random_state=0).fit([plain, marked], ["plain", "marked"])
    assert model.decision_function([bag])[0] < -100
    assert model.predict([bag])[0] == "marked"
