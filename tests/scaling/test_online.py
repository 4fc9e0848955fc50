import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.frozen import FrozenEstimator

import bagmix
from bagmix import AdaptedGMMClassifier, Bag, DenseSIFT, GaussianMixture, KMeans


def one_pass(model, rows, first, size):
    for batch in np.split(rows, range(first, len(rows), size)):
        model.partial_fit(batch)
    return model


@pytest.mark.parametrize(("first", "size"), [(1000, 1000), (100, 100), (100, 7), (100, 1), (10, 10)])
@pytest.mark.parametrize("kind", [GaussianMixture, KMeans])
def test_one_pass_comes_near_the_batch_fit(kind, first, size, rows):
    rows = rows[: 800 * size]
    online = one_pass(kind(4, random_state=0), rows, first, size)
    assert online.score(rows) == pytest.approx(kind(4, random_state=0).fit(rows).score(rows), rel=0.02)


@pytest.fixture(scope="module")
def sift(data):
    paths = sorted((data / "scene15" / "train").glob("*/*"))[::100]
    rows = np.concatenate([bag.descriptors for bag in DenseSIFT().transform(paths)])
    return np.random.default_rng(0).permutation(rows)[:10_000]


@pytest.mark.parametrize("size", [1000, 20])
@pytest.mark.parametrize("make", [lambda count: GaussianMixture(count, variance_floor=0.01), KMeans])
def test_one_pass_over_sift_gains_nearly_as_much_as_the_batch_fit(make, size, sift):
    plain, batch = (make(count).set_params(random_state=0).fit(sift).score(sift) for count in (1, 16))
    online = one_pass(make(16).set_params(random_state=0), sift, size, size).score(sift)
    assert online - plain > 0.9 * (batch - plain)


@pytest.mark.parametrize("levels", [1, 2])
def test_new_bags_and_classes_give_the_adaptation_to_all_at_once(levels, rows):
    rng = np.random.default_rng(0)
    bags = [Bag(block, rng.random((len(block), 2)), (1, 1)) for block in np.split(rows, 10)]
    labels = np.array(["m", "m", "z", "m", "z", "a longer name", "m", "n", "n", "z"])
    options = {"levels": levels, "background": FrozenEstimator(GaussianMixture(4, random_state=0).fit(rows))}
    whole = AdaptedGMMClassifier(**options, class_prior="empirical").fit(bags, labels)
    grown = AdaptedGMMClassifier(**options, class_prior="empirical")
    for span in (slice(2), slice(2, 5), slice(5, 10)):
        grown.partial_fit(bags[span], labels[span].tolist()).predict(bags[:1])
    assert grown.classes_.tolist() == whole.classes_.tolist()
    assert_allclose(grown.class_log_prior_, whole.class_log_prior_)
    assert_allclose(grown.decision_function(bags), whole.decision_function(bags), rtol=1e-5, atol=1e-5)


def test_train_adds_a_folder_to_a_model(command, pictures, tmp_path):
    shutil.copytree(pictures, tmp_path / "old")
    (tmp_path / "new" / "down").mkdir(parents=True)
    for moved in ("across", "down/0.png"):
        (tmp_path / "old" / moved).rename(tmp_path / "new" / moved)
    command("train", tmp_path / "old", "-o", tmp_path / "model", "--method", "agmm-sp", "--components", 4)
    background = bagmix.load(tmp_path / "model")[-1].background_
    command("train", tmp_path / "new", "-o", tmp_path / "model", "--add-to", tmp_path / "model")

    grown, paths = bagmix.load(tmp_path / "model"), sorted(pictures.glob("*/*"))
    bags = grown[:-1].transform(paths)
    whole = AdaptedGMMClassifier(levels=3, shortlist=grown[-1].shortlist, background=FrozenEstimator(background))
    whole.fit(bags, [path.parent.name for path in paths])
    assert grown[-1].class_count_.tolist() == [4, 4, 4]
    assert_allclose(grown.decision_function(paths), whole.decision_function(bags), rtol=1e-4, atol=1e-4)
