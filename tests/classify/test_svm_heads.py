import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.utils.estimator_checks import parametrize_with_checks

import bagmix
from bagmix.classify.svm import machines
from bagmix.classify.svm.heads import SVMRegressor, SVMTagger


@pytest.fixture(params=["gram", "streamed"])
def solver(request, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setattr(machines, "_MOST_GRAM_ROWS", 200)


def numbers(count=1500):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(count, 20))
    return X + 3, X[:, :3].sum(axis=1) + 0.3 * rng.normal(size=count)


def tags(count=2400):
    """A common tag, a rare one, one that no row has, and one that all have."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(count, 10))
    return X, X[:, :4] + 0.4 * rng.normal(size=(count, 4)) > [0, 1.5, np.inf, -np.inf]


def test_a_number_is_ridge_regression_in_any_unit(solver):
    X, y = numbers()
    model = SVMRegressor(normalize=False).fit(X[:400], y[:400])
    assert model.score(X[400:], y[400:]) > 0.95
    np.testing.assert_allclose(model.predict(X), Ridge(0.5 / model.C_).fit(X[:400], y[:400]).predict(X), atol=0.02)
    for unit in 1e-40, 1e12:
        scaled = SVMRegressor(normalize=False).fit(X[:400], unit * (y[:400] + 1000))
        np.testing.assert_allclose(scaled.predict(X) / unit - 1000, model.predict(X), atol=0.02)


def test_a_constant_number_is_predicted(solver):
    X = numbers(300)[0]
    np.testing.assert_allclose(SVMRegressor().fit(X, np.full(300, 7)).predict(X), 7)


def test_tags_are_found_and_calibrated(solver):
    X, y = tags()
    model = SVMTagger(normalize=False).fit(X[:600], y[:600])
    probabilities, predicted = model.predict_proba(X[600:]), model.predict(X[600:])
    np.testing.assert_array_equal(predicted, probabilities > 0.5)
    assert ((predicted == y[600:]).mean(axis=0) >= [0.85, 0.94, 1, 1]).all()
    np.testing.assert_allclose(probabilities.mean(axis=0), y[600:].mean(axis=0), atol=0.03)


def test_tags_that_are_random_by_group_get_no_confidence():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(80), 5)
    X = rng.normal(size=(80, 100))[groups] + 0.1 * rng.normal(size=(400, 100))
    model = SVMTagger().fit(X, rng.integers(2, size=(80, 2))[groups], groups)
    assert np.abs(model.predict_proba(rng.normal(size=(200, 100))) - 0.5).mean() < 0.12


@pytest.mark.parametrize("kernel", ["linear", "hellinger", "intersection"])
@pytest.mark.parametrize(("head", "data"), [(SVMRegressor, numbers), (SVMTagger, tags)])
def test_a_saved_head_predicts_the_same(tmp_path, kernel, head, data):
    X, y = data(60)
    model = head(kernel).fit(X := np.abs(X), y)
    bagmix.save(model, tmp_path / "model")
    method = "predict_proba" if head is SVMTagger else "predict"
    np.testing.assert_array_equal(getattr(bagmix.load(tmp_path / "model"), method)(X), getattr(model, method)(X))


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (SVMRegressor(), [1, np.nan, 2], "NaN"),
        (SVMRegressor(), [1, 2], "3 rows but 2 targets"),
        (SVMRegressor("cubic"), [1, 2, 3], "kernel"),
        (SVMTagger(), [0, 1, 1], "a column for each tag"),
        (SVMTagger(), [[0], [1], [2]], "0 and 1"),
    ],
)
def test_bad_input_is_refused(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(np.eye(3), y)


@parametrize_with_checks([SVMRegressor(normalize=False)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)
