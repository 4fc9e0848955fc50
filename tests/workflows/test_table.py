import numpy as np
import pytest
from sklearn.base import clone

from bagmix import recipe
from bagmix.workflows.recipes.table import METHODS

VALUES = {"topics": 7, "alpha": 0.37, "topic_source": "unsupervised", "levels": 2, "pooling": "max"}


def settings(pipeline):
    return {name: value for name, value in clone(pipeline).get_params().items() if isinstance(value, str | int | float)}


@pytest.mark.parametrize("method", METHODS)
def test_an_option_changes_the_pipeline_or_is_refused(method):
    usual = settings(recipe(method))
    kernel = "hellinger" if method in ("fisher-svm", "vlad-svm", "bow-svm") else "intersection"
    for option, value in {**VALUES, "kernel": kernel}.items():
        if option in METHODS[method].options:
            assert settings(recipe(method, **{option: value})) != usual, option
        else:
            with pytest.raises(ValueError, match=f"does not use `{option}`"):
                recipe(method, **{option: value})
    for option in ("components", "max_side", "seed"):
        assert settings(recipe(method, **{option: 77})) != usual, option


@pytest.mark.parametrize("method", ["fisher-svm", "vlad-svm"])
def test_a_few_bags_of_well_separated_embeddings_are_classified(method):
    rng = np.random.default_rng(0)
    labels, centres = np.arange(48) % 3, rng.normal(size=(3, 200))
    bags = [centres[label] + rng.normal(size=(100, 200)) for label in labels]
    model = recipe(method, features="descriptors", data=bags[:18]).fit(bags[:18], labels[:18])
    assert model.score(bags[18:], labels[18:]) == 1


@pytest.mark.parametrize("method", ["fisher-svm", "best"])
def test_a_few_pictures_get_a_confidence_near_their_accuracy(method, data):
    folders = [sorted((data / "corel50" / "train" / name).iterdir()) for name in ("1000", "10000", "100000")]
    train, test = ([file for files in folders for file in files[span]] for span in (slice(8), slice(8, 16)))
    labels = np.repeat([0, 1, 2], 8)
    model = recipe(method, data=train).fit(train, labels)
    assert model.predict_proba(test).max(axis=1).mean() == pytest.approx(model.score(test, labels), abs=0.25)
