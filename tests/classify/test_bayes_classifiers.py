import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import mixture as reference
from sklearn.frozen import FrozenEstimator

from bagmix import AdaptedGMMClassifier, Bag, GaussianMixture, GMMClassifier

MODEL = reference.random_model(np.random.default_rng(0), 50, 13)
FRAME = (40, 30)


def make_bags(seed, count, n_rows=60, shift=0.4):
    rng = np.random.default_rng(seed)
    labels, shifts = np.arange(count) % 3, shift * np.random.default_rng(9).normal(size=(3, 13))
    rows = [reference.draw(rng, n_rows, MODEL[0], MODEL[1] + shifts[label], MODEL[2]) for label in labels]
    return [Bag(each, rng.random((n_rows, 2)) * FRAME, FRAME) for each in rows], labels


BAGS, LABELS = make_bags(1, 12)
NEW_BAGS, NEW_LABELS = make_bags(2, 6)


def adapted_classifier(**options):
    return AdaptedGMMClassifier(background=FrozenEstimator(GaussianMixture.from_parameters(*MODEL)), **options)


@pytest.fixture(params=["gmm", "agmm", "agmm-sp", "agmm-sp exact"])
def classifier(request):
    if request.param == "gmm":
        return GMMClassifier(2, random_state=0)
    return AdaptedGMMClassifier(4, 1 + ("sp" in request.param), exact="exact" in request.param, random_state=0)


def equation_33(levels, n_steps):
    masks = [reference.pyramid_cells(bag.xy, FRAME, levels) for bag in BAGS]
    scores = np.full((len(NEW_BAGS), 3), np.log(1 / 3))
    for label in range(3):
        members = np.flatnonzero(label == LABELS)
        cells = [np.vstack([BAGS[i].descriptors[masks[i][cell]] for i in members]) for cell in range(len(masks[0]))]
        models = [reference.adapt(rows, *MODEL, n_steps=n_steps) for rows in cells]
        for i, bag in enumerate(NEW_BAGS):
            inside = reference.pyramid_cells(bag.xy, FRAME, levels)
            scores[i, label] += reference.pyramid_log_likelihood(bag.descriptors, inside, models)
    return scores


@pytest.mark.parametrize(("levels", "n_steps"), [(1, 1), (3, 1), (2, 3)])
def test_scores_follow_equation_33(levels, n_steps):
    expected = equation_33(levels, n_steps)
    for options, tolerance in (({"exact": True}, 1e-6), ({"shortlist": 1000}, 1e-5), ({}, 1e-4)):
        model = adapted_classifier(levels=levels, n_steps=n_steps, **options).fit(BAGS, LABELS)
        assert_allclose(model.decision_function(NEW_BAGS), expected, rtol=tolerance)


def test_the_shortlist_keeps_the_exact_labels_when_classes_are_close():
    model, (bags, _) = adapted_classifier(levels=2).fit(*make_bags(3, 30, shift=0.05)), make_bags(4, 1000, 10, 0.05)
    assert np.mean(model.predict(bags) == model.set_params(exact=True).predict(bags)) >= 0.999


def test_a_class_mixture_is_adapted_to_its_cell():
    model = adapted_classifier(levels=2, exact=True).fit(BAGS, LABELS)
    rows = np.vstack([bag.descriptors[reference.pyramid_cells(bag.xy, FRAME, 2)[2]] for bag in BAGS[1::3]])
    assert_allclose(model.class_mixture(1, cell=2).means_, reference.adapt(rows, *MODEL)[1], atol=1e-5)


def test_a_cell_that_a_class_never_fills_keeps_the_background():
    bags = [Bag(bag.descriptors, bag.xy / 4, FRAME) for bag in BAGS]
    mixture = adapted_classifier(levels=2).fit(bags, LABELS).class_mixture(0, cell=4)
    for found, expected in zip((mixture.weights_, mixture.means_, mixture.variances_), MODEL, strict=True):
        assert_allclose(found, expected, rtol=1e-12)


def test_separate_mixtures_follow_equation_2():
    model = GMMClassifier(3, exact=True, class_prior=[1, 1, 2], random_state=0).fit(BAGS, LABELS)
    mixtures = [(each.weights_, each.means_, each.variances_) for each in model.mixtures_]
    expected = [[reference.log_likelihoods(bag.descriptors, *each).sum() for each in mixtures] for bag in NEW_BAGS]
    assert_allclose(model.decision_function(NEW_BAGS), expected + np.log([0.25, 0.25, 0.5]), rtol=1e-6)


@pytest.mark.parametrize("names", [["b", "c", "a"], [40, -3, 7]])
def test_labels_come_back_as_given(classifier, names):
    labels = [names[label] for label in LABELS]
    assert classifier.fit(BAGS[:5], labels[:5]).predict(BAGS[:5]).tolist() == labels[:5]


def test_a_bag_with_no_rows_gets_the_prior(classifier):
    classifier.set_params(class_prior="empirical").fit([Bag([]), *BAGS[:3]], [0, 0, 1, 2])
    assert_allclose(classifier.predict_proba([np.zeros((0, 13)), Bag([]), []]), [[0.5, 0.25, 0.25]] * 3)
    assert classifier.predict([]).shape == (0,)


def test_a_score_depends_on_neither_the_batch_nor_pickling(classifier):
    together = classifier.fit(BAGS, LABELS).decision_function(NEW_BAGS * 5)[:6]
    copy = pickle.loads(pickle.dumps(classifier))
    assert_array_equal(together, [copy.decision_function([bag])[0] for bag in NEW_BAGS])


@pytest.mark.parametrize("distance", [1e6, 1e30])
def test_a_far_row_gives_probabilities(classifier, distance):
    bag = Bag(np.full((2, 13), distance), [[0, 0], [1, 1]])
    assert_allclose(classifier.fit(BAGS, LABELS).predict_proba([bag]).sum(), 1)


def test_faults_name_their_bag(classifier):
    rows, xy = BAGS[0].descriptors.copy(), BAGS[0].xy
    rows[17, 2] = np.nan
    classifier.fit(BAGS, LABELS)
    for bag, message in ((Bag(rows, xy), "bag 4: row 17 holds NaN"), (Bag(rows[:, 3:], xy), "bag 4: .*10 columns")):
        with pytest.raises(ValueError, match=message):
            classifier.predict([*BAGS[:4], bag])
        with pytest.raises(ValueError, match=message):
            classifier.fit([*BAGS[:4], bag], LABELS[:5])
    with pytest.raises(ValueError, match=r"\[bag\]"):
        classifier.predict(rows)


def test_a_pyramid_needs_positions():
    with pytest.raises(ValueError, match="bag 2: it has no positions"):
        adapted_classifier(levels=2).fit([*BAGS[:2], BAGS[2].descriptors], LABELS[:3])


def test_a_model_too_large_for_memory_is_refused_with_its_size():
    with pytest.raises(ValueError, match="GB of memory"):
        AdaptedGMMClassifier(100_000, levels=10).fit(BAGS, LABELS)


def test_a_class_whose_best_component_is_off_the_shortlist_still_wins():
    """Both components are narrow, so each is far off the other's list, but the class "wide" has widened the second."""
    background = GaussianMixture.from_parameters([0.5, 0.5], [[0.0], [3.0]], [[0.01], [0.01]])
    rng = np.random.default_rng(0)
    wide = np.concatenate([rng.normal(0, 0.001, (4000, 1)), rng.choice([1.6, 4.4], (4000, 1))])
    narrow = rng.normal(0, 0.05, (4000, 1))
    model = AdaptedGMMClassifier(background=FrozenEstimator(background)).fit([narrow, wide], ["narrow", "wide"])
    bag = np.full((5, 1), 0.3)
    assert model.predict([bag]) == model.set_params(exact=True).predict([bag]) == ["wide"]
