"""Numbers, tags and groups in Python."""

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.pipeline import make_pipeline

import bagmix
from bagmix.data.outcome import Outcome
from bagmix.data.scores import number_summary, tag_summary
from bagmix.workflows.pipeline import Recipe
from bagmix.workflows.recipes.table import METHODS

RNG = np.random.default_rng(0)
TAGS = pd.DataFrame([[0, 0], [1, 0], [0, 1], [1, 1]] * 10, columns=["dent", "crack"])
BAGS = [RNG.normal(2 * shift, 0.5, (40, 2)) for shift in TAGS.to_numpy()]
VALUES = TAGS.to_numpy() @ [100.5, 30.25]


@pytest.mark.parametrize("method", [name for name, method in METHODS.items() if method.any_target])
def test_every_method_with_a_linear_svm_takes_any_target(method):
    options = {"features": "descriptors", "components": 4} | ({"topics": 4} if "lda" in method else {})
    for target, labels in ("number", VALUES), ("tags", TAGS):
        assert bagmix.recipe(method, target=target, **options).fit(BAGS, labels).score(BAGS, labels) > 0.8


def test_a_frame_names_the_tags_in_any_order(tmp_path):
    dataset = bagmix.Dataset(BAGS, labels=TAGS)
    bagmix.save(bagmix.recipe(features="descriptors", data=dataset).fit(dataset), tmp_path / "m")
    model = bagmix.load(tmp_path / "m")
    assert model.classes_.tolist() == ["dent", "crack"]
    np.testing.assert_array_equal(model.predict(BAGS), TAGS)
    assert bagmix.evaluate(model, bagmix.Dataset(BAGS, labels=TAGS[["crack", "dent"]])).mean_f1 == 1


@pytest.mark.parametrize("labels, target", [(VALUES, "number"), (TAGS, "tags")])
def test_a_classifier_says_which_target_its_labels_need(labels, target):
    with pytest.raises(ValueError, match=f'target="{target}"'):
        bagmix.recipe("best", features="descriptors").fit(BAGS, labels)


def test_groups_reach_every_step_that_takes_them_and_no_split_divides_them():
    seen = []

    class Spy(DummyRegressor):
        def fit(self, X, y, groups=None):
            seen.append(groups)
            return super().fit(X, y)

    groups = np.arange(40) // 4
    dataset = bagmix.Dataset(BAGS, labels=VALUES, groups=groups)
    pipeline = make_pipeline(bagmix.FisherVector(bagmix.GaussianMixture(1)), Spy())
    Recipe(pipeline.steps).fit(dataset).fit(BAGS, VALUES, groups=groups)
    np.testing.assert_array_equal(seen, [groups, groups])
    tested = bagmix.evaluate(pipeline, dataset, splits=1).predictions["id"].astype(int) - 1
    np.testing.assert_array_equal(seen[2], np.delete(groups, tested))
    assert set(seen[2]).isdisjoint(groups[tested])


def test_scores_agree_with_sums_by_hand():
    number = number_summary([Outcome(np.arange(3), np.array([0.0, 3, 6]), np.array([1.0, 3, 4]), np.zeros(3))])
    assert (number["r2"], number["mean_absolute_error"], number["baseline_error"]) == pytest.approx((13 / 18, 1, 2))
    truth, strengths = np.array([[1, 0], [0, 0], [1, 0], [1, 0]]), np.array([[0.9, 0], [0.8, 0], [0.4, 0], [0.3, 0]])
    tags = tag_summary([Outcome(np.arange(4), truth, strengths > 0.5, strengths)], np.array(["a", "absent"]))
    assert list(tags["tag_scores"]["a"].values()) == pytest.approx([1 / 2, 1 / 3, 0.4, (1 + 2 / 3 + 3 / 4) / 3])
    assert tags["tag_scores"]["absent"]["f1"] is None and tags["mean_f1"] == pytest.approx(0.4)
