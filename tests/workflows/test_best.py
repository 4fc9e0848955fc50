"""`best` suits itself to the training data."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cli.harness import cli
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import bagmix
from bagmix.encoding.kernel_weights import Targets, _Trial, tuned_weights
from bagmix.encoding.summaries.encoder import BagSummaries

__all__ = ["cli"]


def centred_gram(rows):
    gram = (rows := rows - rows.mean(axis=0)) @ rows.T
    return gram / gram.diagonal().mean()


def classes(codes, groups=None):
    return Targets(np.eye(codes.max() + 1)[codes], np.arange(len(codes)) if groups is None else groups, codes)


def fitted(bags, y, method="best", **options):
    return bagmix.recipe(method, features="descriptors", data=bags).fit(bags, y, **options)


def test_a_kernel_of_noise_loses_its_weight():
    rng, codes = np.random.default_rng(0), np.arange(150) % 3
    telling, noise = rng.normal(0.2 * rng.normal(size=(3, 200))[codes]), rng.normal(size=(150, 200))
    weights = tuned_weights([centred_gram(noise), centred_gram(telling)], classes(codes), [1.0, 0.25])
    assert weights[1] > weights[0]


def test_a_kernel_that_only_knows_the_groups_gains_no_weight():
    rng, groups = np.random.default_rng(0), np.arange(200) // 5
    codes = groups % 2
    grams = [centred_gram(np.eye(40)[groups]), centred_gram(rng.normal(0.5 * codes[:, None], size=(200, 10)))]
    assert tuned_weights(grams, classes(codes), [0, 1])[0] > 0
    assert tuned_weights(grams, classes(codes, groups), [0, 1])[0] == 0


@given(st.lists(st.integers(0, 5), min_size=4, max_size=20).filter(lambda groups: len(set(groups)) > 1))
def test_the_closed_form_is_a_fit_without_each_group(groups):
    rng, groups = np.random.default_rng(0), np.array(groups)
    gram, values = centred_gram(rng.normal(size=(len(groups), 3))), rng.normal(size=(len(groups), 2))
    trial = _Trial(gram[None], Targets(values, groups), np.arange(len(groups)))
    found = trial._held_out_residuals(np.ones(1), 0.1)
    for held in groups == np.unique(groups)[:, None]:
        multipliers = np.linalg.solve(1 + gram[~held][:, ~held] + 0.1 * np.eye((~held).sum()), trial.values[~held])
        assert_allclose(found[held], trial.values[held] - (1 + gram[held][:, ~held]) @ multipliers, atol=1e-6)


@pytest.mark.parametrize("colours", [[(0.9, 0.2, 0.2), (0.2, 0.556, 0.2)], [(0.3,) * 3, (0.6,) * 3]])
def test_one_texture_in_two_colours(colours):
    rng, labels = np.random.default_rng(0), np.arange(48) % 2
    pictures = [np.array(colours[label]) * rng.uniform(0.6, 1, (48, 48, 1)) for label in labels]
    model = bagmix.recipe("best", data=pictures[:24]).fit(pictures[:24], labels[:24])
    assert model.score(pictures[24:], labels[24:]) == 1


@pytest.mark.parametrize("width", [8, 200])
@pytest.mark.parametrize("method", ["best", "fisher-svm", "vlad-svm"])
def test_a_few_rows_of_a_kind_of_their_own_decide(method, width):
    rng, labels = np.random.default_rng(0), np.arange(140) % 2
    centres = rng.normal(size=(6, width)) * (1 if width > 100 else 5)
    kinds = rng.integers(5, size=(140, 300))
    kinds[labels == 1, :6] = 5
    bags = list(rng.normal(centres[kinds]).astype(np.float32))
    assert fitted(bags[:80], labels[:80], method).score(bags[80:], labels[80:]) > 0.9


def test_the_weights_show_when_the_mean_would_do():
    rng = np.random.default_rng(0)
    bags = list(rng.normal(rng.normal(size=(150, 1, 6)), size=(150, 20, 6)))
    views = bagmix.recipe("best", features="descriptors", data=bags)[0].set_params(target="number")
    assert views.fit(bags, [bag.mean() for bag in bags]).shares_["mean"] > 0.8


def test_the_model_file_holds_no_training_row(tmp_path):
    rng = np.random.default_rng(0)
    bags = list(rng.uniform(2e4, 9e4, (50, 4, 3)))
    bagmix.save(model := fitted(bags, np.arange(50) % 2), tmp_path / "m")
    rows = np.vstack(bags)
    with np.load(tmp_path / "m") as stored:
        values = np.concatenate([stored[name].ravel() for name in stored.files if name != "model.json"])
    for spelling in rows, model[0].views_[0][1][-1]._scale.standardised(rows):
        assert not np.isin(spelling.astype(np.float32), values.astype(np.float32)).all(axis=1).any()


@pytest.mark.parametrize("together", [1, 2])
def test_odd_rows_cannot_be_read_from_components_of_their_own(together, tmp_path):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(1000, 10))
    rows[: 3 * together] += np.repeat(8 * rng.normal(size=(3, 10)), together, axis=0)
    bags = list(rows.reshape(200, 5, 10))
    bagmix.save(model := fitted(bags, np.arange(200) % 2), tmp_path / "m")
    encoder = bagmix.load(tmp_path / "m")[0].views_[0][1][-1]
    odd = encoder._scale.standardised(rows[: 3 * together]).reshape(3, together, 10).mean(axis=1)
    centres = 4 * encoder._words.directions / encoder._words.offsets[:, None]
    assert cdist(odd, centres).min() > 0.1
    assert cdist(odd, np.vstack([each.mixture_.means_ for each in encoder.encoders_])).min() > 0.1
    assert len(model[0].get_feature_names_out()) == model[0].transform(bags[:2]).shape[1]


def test_vectors_that_outgrow_memory_go_to_disk_and_give_the_same_model(monkeypatch):
    bags, labels = small_bags(700, 0)
    held = fitted(bags, labels)
    monkeypatch.setattr("bagmix.runtime.scratch.MOST_HELD_BYTES", 1000)
    assert isinstance(held[0].transform(bags[:9]), np.memmap)
    assert_allclose(fitted(bags, labels).decision_function(bags[:50]), held.decision_function(bags[:50]), atol=1e-4)


def test_the_vectors_of_training_are_those_of_transform():
    bags, labels = small_bags(640, 0)
    views = bagmix.recipe("best", features="descriptors", data=bags)[0]
    assert_array_equal(views.fit_transform(iter(bags), labels), views.transform(bags))


def test_feature_names_say_their_summary_and_component():
    bags = [pd.DataFrame(bag[:, :2], columns=["mass", "charge"]) for bag in small_bags(40, 0)[0]]
    views = bagmix.recipe("best", features="descriptors", data=bags)[0].fit(bags)
    vectors = pd.DataFrame(views.transform(bags), columns=views.get_feature_names_out())
    assert vectors.columns.is_unique and "bags__fisher_variance_component3_mass_of4" in vectors
    assert np.corrcoef(vectors["bags__greatest_charge"], [bag.charge.max() for bag in bags])[0, 1] > 0.99


def test_pictures_that_differ_as_mirror_images_are_told_apart(tmp_path):
    rng, labels = np.random.default_rng(0), np.arange(40) % 2
    pictures = rng.random((40, 64, 64)) / 4
    pictures[:, :, :24] += np.arange(64)[:, None] % 8 / 12
    pictures[labels == 1] = pictures[labels == 1, :, ::-1]
    model = bagmix.recipe("best", components=4).fit(list(pictures[:24]), labels[:24])
    assert model.score(list(pictures[24:]), labels[24:]) == 1
    assert sum(share for name, share in model[0].shares_.items() if name.endswith("cells")) > 0.3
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


def test_random_features_give_the_gaussian_kernels():
    bags = small_bags(30, 0)[0]
    encoder = BagSummaries(random_state=0).fit(bags)
    ends = np.cumsum([part.length for part in encoder._parts()])
    blocks = dict(zip([part.name for part in encoder._parts()], np.hsplit(encoder.transform(bags), ends), strict=False))
    scaled = list(map(encoder._scale.standardised, bags))
    rates = [(24 * each.unit) ** 2 / 2 for each in (encoder._extremes_kernel, encoder._row_kernel)]
    of_extremes = np.exp(-rates[0] * cdist(blocks["extremes"], blocks["extremes"], "sqeuclidean"))
    pairs = np.array([[np.exp(-rates[1] * cdist(a, b, "sqeuclidean")).sum() for b in scaled] for a in scaled])
    of_rows = pairs / np.sqrt(np.outer(pairs.diagonal(), pairs.diagonal()))
    for name, expected in {"kernel on extremes": of_extremes, "kernel on rows": of_rows}.items():
        assert np.abs(blocks[name] @ blocks[name].T - expected).mean() < 0.03 < expected.std() / 3


def test_small_bags_are_classified_and_saved(tmp_path):
    (bags, labels), (new, truth) = small_bags(120, 0), small_bags(100, 1)
    model = bagmix.recipe("best", features="descriptors", data=bags).fit(bags, labels)
    assert model.score(new, truth) > 0.9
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
    grams = [centred_gram(rows), centred_gram(rows[:, :2])]
    assert tuned_weights(grams, classes(np.arange(10)), [1.0, 1.0]).tolist() == [0.5, 0.5]


def test_the_views_can_be_fitted_without_labels():
    pictures = list(np.random.default_rng(0).random((6, 64, 64)))
    assert len(bagmix.recipe("best", components=2)[:-1].fit_transform(pictures)) == 6


def test_train_says_what_it_chose(cli):
    assert "weighed the summaries: " in cli("train", "pictures", "--method", "best", "--components", 2, "-o", "m").err
    Path("t.csv").write_text("".join(f"{n % 2},{n % 8},{n % 5 / 3}\n" for n in range(24)))
    columns = "--label-column", 0, "--bag-column", 1
    assert " extremes " in cli("train", "t.csv", "--method", "best", "-o", "m", *columns).err


@pytest.mark.parametrize("method", ["best", "fisher-svm", "agmm"])
def test_where_a_slide_lies_does_not_hide_its_label(method, tmp_path):
    rng, labels = np.random.default_rng(0), np.arange(60) % 2
    grid = 256 * np.indices((8, 8)).reshape(2, -1).T
    frames = [pd.DataFrame(rng.normal(0.4 * label, 1, (64, 4)), columns=list("abcd")) for label in labels]
    slides = [frame.join(pd.DataFrame(grid + rng.integers(10**5, size=2), columns=["X", "Y"])) for frame in frames]
    bagmix.save(fitted(slides[:30], labels[:30], method), tmp_path / "m")
    found = bagmix.load(tmp_path / "m").decision_function(slides[30:])
    assert_allclose(found, fitted(frames[:30], labels[:30], method).decision_function(frames[30:]), atol=0.5)
    assert ((found > 0) == labels[30:]).mean() > 0.9


def test_the_coordinates_of_a_point_cloud_are_features():
    clouds = [pd.DataFrame(np.arange(70).reshape(10, 7), columns=list("xyzabcd"))]
    assert bagmix.DescriptorFiles().fit_transform(clouds)[0].descriptors.shape == (10, 7)
