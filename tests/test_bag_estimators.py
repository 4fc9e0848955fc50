"""One set of checks for every public estimator of bags."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

import bagmix
from bagmix import Bag, GaussianMixture, KMeans
from bagmix.data.inputs import takes_bags

WIDTH = 5
ESTIMATORS = {
    "words": bagmix.BagOfWords(KMeans(4)),
    "words-pyramid": bagmix.BagOfWords(GaussianMixture(3), "soft", "average", 2),
    "predictive": bagmix.PredictiveHistogram(bagmix.GMMClassifier(2)),
    "predictive-pyramid": bagmix.PredictiveHistogram(bagmix.AdaptedGMMClassifier(3, 2), "max", 2),
    "fisher": bagmix.FisherVector(GaussianMixture(3), weight_terms=True),
    "fisher-pyramid": bagmix.FisherVector(GaussianMixture(3), positions=True, levels=2),
    "vlad": bagmix.VLAD(KMeans(3), "soft", intra_norm=True),
    "supervector": bagmix.Supervector(GaussianMixture(3), parameters="wmv", raw=True),
    "gmm": bagmix.GMMClassifier(2),
    "adapted": bagmix.AdaptedGMMClassifier(3),
    "adapted-pyramid": bagmix.AdaptedGMMClassifier(3, 2),
    "pca": bagmix.DescriptorPCA(3, passthrough=1),
}
PARTS = {
    "words": "codebook",
    "predictive": "classifier",
    "fisher": "mixture",
    "fisher-pyramid": "mixture",
    "vlad": "codebook",
    "supervector": "mixture",
}
PYRAMIDS = [name for name in ESTIMATORS if "pyramid" in name]
CLASSIFIERS = [name for name in ESTIMATORS if is_classifier(ESTIMATORS[name])]
each_estimator = pytest.mark.parametrize("name", ESTIMATORS)


def make_bag(number, n_rows):
    """Whole numbers, which every type holds exactly."""
    rng = np.random.default_rng(number)
    rows = rng.poisson(np.where(np.arange(WIDTH) == number % 3, 30, 15), (n_rows, WIDTH))
    return Bag(np.float32(rows), rng.uniform(0, 100, (n_rows, 2)), (100, 100))


BAGS = [make_bag(number, 20 + 7 * number) for number in range(12)]
LABELS = np.arange(12) % 3


def unfitted(name):
    return clone(ESTIMATORS[name]).set_params(random_state=0)


@cache
def fitted(name):
    return unfitted(name).fit(BAGS, LABELS)


def output(estimator, bags):
    if is_classifier(estimator):
        return list(estimator.decision_function(bags))
    return [each.descriptors if isinstance(each, Bag) else each for each in estimator.transform(bags)]


def assert_same(left, right):
    for one, other in zip(left, right, strict=True):
        assert np.isfinite(one).all()
        assert_array_equal(one, other)


def assert_as_fitted(estimator, name):
    assert_same(output(estimator, BAGS), output(fitted(name), BAGS))


def with_rows(bag, rows):
    return Bag(rows, bag.xy, bag.image_size)


def test_every_public_estimator_of_bags_is_here():
    public = {
        kind
        for name in bagmix.__all__
        for kind in [getattr(bagmix, name)]
        if isinstance(kind, type) and takes_bags(kind)
    }
    assert public == {type(estimator) for estimator in ESTIMATORS.values()}


@each_estimator
def test_a_clone_is_unfitted_and_fits_alike(name):
    copy = clone(fitted(name))
    with pytest.raises(NotFittedError):
        output(copy, BAGS)
    assert_as_fitted(copy.fit(BAGS, LABELS), name)
    assert copy.n_features_in_ == WIDTH
    assert pickle.dumps(copy.get_params()) == pickle.dumps(unfitted(name).get_params())


@each_estimator
def test_pickle_save_and_load(name, tmp_path):
    assert_as_fitted(pickle.loads(pickle.dumps(fitted(name))), name)
    bagmix.save(fitted(name), tmp_path / "model")
    assert_as_fitted(bagmix.load(tmp_path / "model"), name)


@each_estimator
def test_pipeline_and_grid_search(name):
    last = bagmix.GMMClassifier(1, random_state=0) if name == "pca" else bagmix.HistogramSVM(C=10)
    pipeline = Pipeline([("first", unfitted(name))] + [("last", last)] * (name not in CLASSIFIERS))
    search = GridSearchCV(pipeline, {"first__random_state": [0, 1]}, cv=2, error_score="raise").fit(BAGS, LABELS)
    unseen = [make_bag(number, 80) for number in range(12, 24)]
    assert_same(output(search, unseen), output(pipeline.set_params(**search.best_params_).fit(BAGS, LABELS), unseen))
    if name != "predictive":  # mixtures fitted apart share no words, so their histograms do not tell the classes apart
        assert search.score(unseen, LABELS) > 0.8


@each_estimator
def test_frozen_whole(name):
    assert_as_fitted(clone(FrozenEstimator(fitted(name))).fit(BAGS[:3], LABELS[:3]), name)


@pytest.mark.parametrize(("name", "part"), PARTS.items())
def test_a_frozen_part_needs_no_fit_and_survives_one(name, part, tmp_path):
    encoder = unfitted(name).set_params(**{part: FrozenEstimator(getattr(fitted(name), part + "_"))})
    assert_as_fitted(encoder, name)
    bagmix.save(encoder, tmp_path / "model")
    assert_as_fitted(bagmix.load(tmp_path / "model"), name)
    assert_as_fitted(clone(encoder).fit(BAGS[:3], LABELS[:3]), name)
    assert len(encoder.get_feature_names_out()) == encoder.transform(BAGS).shape[1]


@pytest.mark.parametrize(("name", "part"), [*PARTS.items(), ("adapted", "background")])
def test_discarding_a_fitted_part_warns(name, part):
    estimator = unfitted(name).set_params(**{part: getattr(fitted(name), part + "_")})
    with pytest.warns(UserWarning, match=f"{part} is already fitted.*FrozenEstimator"):
        estimator.fit(BAGS, LABELS)


@each_estimator
def test_input_is_left_unchanged(name):
    bags, labels = pickle.loads(pickle.dumps((BAGS, LABELS)))
    output(unfitted(name).fit(bags, labels), bags)
    assert_same([bag.descriptors for bag in bags], [bag.descriptors for bag in BAGS])
    assert_same([labels, *(bag.xy for bag in bags)], [LABELS, *(bag.xy for bag in BAGS)])


@each_estimator
def test_a_result_is_independent_of_its_batch(name):
    bags = [*BAGS, make_bag(0, 20_000), make_bag(0, 0), make_bag(1, 1), *BAGS]
    assert_same(output(fitted(name), bags), [output(fitted(name), [bag])[0] for bag in bags])
    assert output(fitted(name), []) == []


@each_estimator
def test_bit_identical_on_any_threads(name):
    bags, results = [*BAGS[:-1], make_bag(11, 5000)], []
    for threads in (1, 2, 7):
        with bagmix.config_context(threads=threads):
            results.append(output(unfitted(name).fit(bags, LABELS), bags))
    assert_same(results[0], results[1])
    assert_same(results[0], results[2])


@each_estimator
def test_callers_on_four_threads(name):
    estimator = unfitted(name).fit(BAGS, LABELS)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(assert_as_fitted, [estimator] * 4, [name] * 4))


@pytest.mark.parametrize("name", [name for name in ESTIMATORS if name not in (*CLASSIFIERS, "pca")])
def test_an_encoder_takes_an_iterator(name):
    assert_same(unfitted(name).fit_transform(iter(BAGS), LABELS), output(fitted(name), BAGS))


@each_estimator
@pytest.mark.parametrize("empty", [np.zeros((0, WIDTH)), []])
def test_an_empty_bag(name, empty):
    estimator = unfitted(name).fit([empty, *BAGS], [0, *LABELS])
    if name in CLASSIFIERS:
        np.testing.assert_allclose(estimator.predict_proba([empty]), [[1 / 3] * 3])
    else:
        (result,) = output(estimator, [empty])
        assert result.shape == ((0, 4) if name == "pca" else output(estimator, BAGS)[0].shape)
        assert not result.any()


@pytest.mark.parametrize("name", PYRAMIDS)
def test_an_empty_cell(name):
    rows = BAGS[0].descriptors[:3]
    (result,) = output(fitted(name), [Bag(rows, [[90, 10]] * 3, (100, 100))])
    if name in CLASSIFIERS:
        scores = [
            sum(fitted(name).class_mixture(c, cell).score_samples(rows).sum() for cell in (0, 2)) for c in range(3)
        ]
        np.testing.assert_allclose(result, np.array(scores) / 5 - np.log(3), rtol=1e-4)
    else:
        assert result.reshape(5, -1).any(axis=1).tolist() == [True, False, True, False, False]


@pytest.mark.parametrize("name", PYRAMIDS)
def test_a_bag_with_no_positions_is_named(name):
    with pytest.raises(ValueError, match=r"bag 1.*no positions"):
        output(fitted(name), [BAGS[0], BAGS[1].descriptors])
    with pytest.raises(ValueError, match=r"bag 0.*no positions"):
        unfitted(name).fit([bag.descriptors for bag in BAGS], LABELS)


@each_estimator
@pytest.mark.parametrize("value", [None, np.nan, np.inf, 1e300])
def test_a_bad_bag_is_named(name, value):
    rows = np.float64(BAGS[2].descriptors)
    rows[7, 1] = value or 0
    bags = [*BAGS[:2], with_rows(BAGS[2], rows if value else rows[:, 1:]), *BAGS[3:]]
    message = r"bag 2.*row 7" if value else r"bag 2.*4 columns, but 5"
    with pytest.raises(ValueError, match=message):
        output(fitted(name), bags)
    with pytest.raises(ValueError, match=message):
        unfitted(name).fit(bags, LABELS)


@each_estimator
def test_a_refused_refit_leaves_the_last_one_working(name):
    estimator, narrower = unfitted(name).fit(BAGS, LABELS), [with_rows(bag, bag.descriptors[:, 1:]) for bag in BAGS]
    narrower[-1] = with_rows(BAGS[-1], narrower[-1].descriptors * np.nan)
    with pytest.raises(ValueError, match="bag 11"):
        estimator.fit(narrower, LABELS + 1)
    assert_as_fitted(estimator, name)


@each_estimator
def test_one_bag_in_place_of_a_sequence(name):
    for one in (BAGS[0], BAGS[0].descriptors, BAGS[0].descriptors.tolist(), pd.DataFrame(BAGS[0].descriptors)):
        with pytest.raises(ValueError, match=r"\[bag\]"):
            output(fitted(name), one)
        with pytest.raises(ValueError, match=r"\[bag\]"):
            unfitted(name).fit(one, np.arange(20) % 2)


@each_estimator
def test_a_far_row_gives_a_finite_result(name):
    rows = BAGS[0].descriptors.copy()
    rows[3] = 1e7
    assert np.isfinite(output(fitted(name), [with_rows(BAGS[0], rows)])).all()


def read_only(rows):
    return np.broadcast_to(rows, rows.shape)


@each_estimator
@pytest.mark.parametrize("convert", [np.uint8, np.float16, np.float64, np.ndarray.tolist, pd.DataFrame, read_only])
def test_any_container_gives_the_float32_result(name, convert):
    bags = [with_rows(bag, convert(bag.descriptors)) if name in PYRAMIDS else convert(bag.descriptors) for bag in BAGS]
    assert_same(output(unfitted(name).fit(bags, LABELS), bags), output(fitted(name), BAGS))


@each_estimator
def test_torch_tensors(name, skip_unless):
    skip_unless(find_spec("torch"), "torch is not installed")
    import torch

    bags = [torch.tensor(bag.descriptors, dtype=torch.bfloat16, requires_grad=True) for bag in BAGS]
    if name in PYRAMIDS:
        bags = list(map(with_rows, BAGS, bags))
    assert_same(output(unfitted(name).fit(bags, LABELS), bags), output(fitted(name), BAGS))


@each_estimator
def test_a_series_of_bags_with_its_own_index(name):
    bags, labels = (pd.Series(values, index=range(50, 38, -1)) for values in (BAGS, LABELS))
    assert_same(output(unfitted(name).fit(bags, labels), bags), output(fitted(name), BAGS))


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("classes", [["猫", "b", "=A1"], [40, -3, 7]])
def test_odd_labels_and_a_class_of_one(name, classes):
    bags = [bag for number, bag in enumerate(BAGS) if number % 3 or number == 9]
    labels = [classes[number % 3] for number in range(12) if number % 3 or number == 9]
    assert unfitted(name).fit(bags, labels).predict(bags).tolist() == labels


@each_estimator
def test_too_few_rows(name):
    with pytest.raises(ValueError, match=r"\d.*\d"):
        unfitted(name).fit([make_bag(0, 1), make_bag(1, 1)], [0, 1])
