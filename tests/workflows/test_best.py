"""`best` suits itself to the training data."""

from pathlib import Path

import numpy as np
import pytest
from cli.harness import cli
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import bagmix
from bagmix.encoding.kernel_weights import tuned_weights
from bagmix.encoding.small_bags import SmallBagKernels, _squashed
from bagmix.encoding.views import chosen_weights

__all__ = ["cli"]


def test_a_kernel_of_noise_loses_its_weight():
    rng, codes = np.random.default_rng(0), np.arange(150) % 3
    telling, noise = rng.normal(0.2 * rng.normal(size=(3, 200))[codes]), rng.normal(size=(150, 200))
    weights = tuned_weights([each @ each.T for each in (noise, telling)], codes, [1.0, 0.25])
    assert weights[1] > weights[0]


def test_pictures_that_differ_as_mirror_images_are_told_apart(tmp_path):
    rng, labels = np.random.default_rng(0), np.arange(40) % 2
    pictures = rng.random((40, 64, 64)) / 4
    pictures[:, :, :24] += np.arange(64)[:, None] % 8 / 12
    pictures[labels == 1] = pictures[labels == 1, :, ::-1]
    model = bagmix.recipe("best", components=4).fit(list(pictures[:24]), labels[:24])
    assert model.score(list(pictures[24:]), labels[24:]) == 1
    assert sum(share for name, share in chosen_weights(model[0]).items() if name.startswith("shape in")) > 0.5
    vectors = model[0].transform(list(pictures[:2]))
    assert vectors.shape[1] == len(model[0].get_feature_names_out())
    bagmix.save(model, tmp_path / "m")
    assert_array_equal(bagmix.load(tmp_path / "m")[0].transform(list(pictures[:2])), vectors)


def small_bags(count, seed):
    """A bag is positive if one of its rows lies in a small region."""
    rng, labels = np.random.default_rng(seed), np.arange(count) % 2
    bags = [rng.normal(size=(rng.integers(2, 9), 6)) for _ in labels]
    for bag in bags[1::2]:
        bag[0] = rng.normal([2, -2, 2, -2, 2, -2], 0.2)
    return [bag * 10.0 ** np.arange(6) + 1e4 for bag in bags], labels


def test_the_vectors_of_small_bags_give_the_sum_of_the_kernels():
    bags = small_bags(30, 0)[0]
    encoder = SmallBagKernels(random_state=0).fit(bags)
    scaled = [_squashed((bag - encoder.origin_) / encoder.units_) for bag in bags]
    extremes = np.array([np.r_[bag.min(0), bag.max(0)] for bag in scaled])
    of_extremes = np.exp(-encoder.rates_[0] * cdist(extremes, extremes, "sqeuclidean"))
    pairs = np.array([[np.exp(-encoder.rates_[1] * cdist(a, b, "sqeuclidean")).sum() for b in scaled] for a in scaled])
    of_rows = pairs / np.sqrt(np.outer(pairs.diagonal(), pairs.diagonal()))
    expected = sum(kernel / (3 * (1 - kernel.mean())) for kernel in (of_extremes, of_rows))
    vectors = encoder.transform(bags)
    last = vectors[:, -len(encoder.projection_) :]
    assert_allclose(last @ last.T, expected, atol=2e-3)
    assert vectors.var(axis=0).sum() == pytest.approx(1, abs=0.01)


def test_small_bags_are_classified_and_saved(tmp_path):
    (bags, labels), (new, truth) = small_bags(120, 0), small_bags(100, 1)
    model = bagmix.recipe("best", features="descriptors", data=bags).fit(bags, labels)
    assert isinstance(model["encoder"], SmallBagKernels) and model.score(new, truth) > 0.9
    odd = [np.zeros((0, 6)), np.vstack(new), new[0] + 1e12]
    bagmix.save(model, tmp_path / "m")
    assert_array_equal(found := bagmix.load(tmp_path / "m").predict_proba(odd), model.predict_proba(odd))
    assert np.isfinite(found).all()


@pytest.mark.parametrize(("shape", "expected"), [((2, 150), 2), ((24, 150), 4), ((12, 30), 10)])
@pytest.mark.parametrize(("method", "factor"), [("fisher-svm", 1), ("vlad-svm", 2)])
def test_there_are_two_training_rows_for_each_entry_of_the_vector(method, factor, shape, expected):
    encoder = bagmix.recipe(method, features="descriptors", data=[np.zeros(shape)] * 100)["encoder"]
    assert getattr(encoder, encoder._wraps[0])._n_components == factor * expected


def test_small_bags_of_many_clusters_get_a_large_mixture():
    rng, labels = np.random.default_rng(0), np.arange(400) % 10
    centres = rng.normal(0, 6, (40, 8)) + rng.normal(0, 0.7, (10, 40, 8))
    bags = [rng.normal(centres[label, rng.integers(40, size=12)]) for label in labels]
    model = bagmix.recipe("best", features="descriptors", data=bags[:200]).fit(bags[:200], labels[:200])
    assert model.score(bags[200:], labels[200:]) > 0.7


def test_weights_stay_as_they_began_with_one_example_a_class():
    rows = np.random.default_rng(0).normal(size=(10, 50))
    assert tuned_weights([rows @ rows.T, np.ones((10, 10))], np.arange(10), [1.0, 1.0]).tolist() == [1, 1]


def test_the_views_can_be_fitted_without_labels():
    pictures = list(np.random.default_rng(0).random((6, 64, 64)))
    assert len(bagmix.recipe("best", components=2)[:-1].fit_transform(pictures)) == 6


def test_train_says_what_it_chose(cli):
    assert "weighed the views: " in cli("train", "pictures", "--method", "best", "--components", 2, "-o", "m").err
    Path("t.csv").write_text("".join(f"{n % 2},{n % 8},{n % 5 / 3}\n" for n in range(24)))
    columns = "--label-column", 0, "--bag-column", 1
    assert "The bags are small" in cli("train", "t.csv", "--method", "best", "-o", "m", *columns).err
