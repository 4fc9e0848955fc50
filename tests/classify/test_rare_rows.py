"""A marker carries no evidence and a burst does, under every classifier, encoder and family."""

from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

import bagmix as bm

FAMILIES = ["diag", "spherical", "tied", "full"]
METHODS = ["gmm", "agmm", "fisher-svm", "vlad-svm", "bow-svm", "ph-svm-sp", "best"]
LABELS = np.arange(40) % 2

CLASSIFIERS = {
    **{f"gmm-{name}": bm.GMMClassifier(2, covariance_type=name) for name in FAMILIES},
    **{f"agmm-{name}": bm.AdaptedGMMClassifier(2, covariance_type=name) for name in FAMILIES},
    "agmm-screened": bm.AdaptedGMMClassifier(48),
    "agmm-sp": bm.AdaptedGMMClassifier(2, levels=2),
    "agmm-steps": bm.AdaptedGMMClassifier(2, levels=2, n_steps=2),
}
CODEBOOKS = {"centres": bm.KMeans(2), **{name: bm.GaussianMixture(2, covariance_type=name) for name in FAMILIES}}
ENCODERS = {
    **{
        f"{kind.__name__}-{name}-{assignment}": kind(codebook, assignment)
        for kind in (bm.VLAD, bm.BagOfWords)
        for name, codebook in CODEBOOKS.items()
        for assignment in ("hard", "soft")
    },
    "words-average": bm.BagOfWords(bm.KMeans(48), "hard", "average", levels=2),
    "words-max": bm.BagOfWords(bm.GaussianMixture(48), "soft", "max", levels=2),
    "fisher": bm.FisherVector(bm.GaussianMixture(2), weight_terms=True),
    "fisher-pyramid": bm.FisherVector(bm.GaussianMixture(2), positions=True, levels=2),
    "supervector": bm.Supervector(bm.GaussianMixture(2), parameters="wmv"),
    "predictive-gmm": bm.PredictiveHistogram(bm.GMMClassifier(2)),
    "predictive-agmm": bm.PredictiveHistogram(bm.AdaptedGMMClassifier(2, levels=2), levels=2),
}


def normal(*shape, seed):
    return np.random.default_rng(seed).normal(size=shape)


def plain(seed, n_rows=60, width=12):
    return (normal(40, n_rows, width, seed=seed) + 0.6 * LABELS[:, None, None]).astype(np.float32)


def marked(bags, marker=-9999):
    """With one cell of each bag overwritten, in any column."""
    bags = bags.copy()
    bags[np.arange(len(bags)), -1, np.arange(len(bags)) // 3 % bags.shape[2]] = marker
    return bags


def placed(bags):
    xy = np.random.default_rng(0).random((2000, 2))
    return [bm.Bag(bag, xy[: len(bag)], (1, 1)) for bag in bags]


def with_bursts(seed, n_rows=100):
    bags = normal(40, n_rows, 4, seed=seed)
    bags[1::2, 0, 0] = np.random.default_rng(seed).uniform(100, 200, 20)
    return list(bags)


@cache
def fitted(name):
    return clone((CLASSIFIERS | ENCODERS)[name]).set_params(random_state=0).fit(placed(plain(0)), LABELS)


def output(model, bags):
    return model.transform(placed(bags)) if hasattr(model, "transform") else model.decision_function(placed(bags))


def by_method(method, bags, labels=LABELS, **options):
    return bm.recipe(method, features="descriptors", data=list(bags), **options).fit(list(bags), labels)


@pytest.mark.parametrize("name", CLASSIFIERS | ENCODERS)
def test_a_marked_row_changes_no_score_or_vector(name):
    model, new = fitted(name), plain(1)
    for marker in -9999, 1e30:
        assert_allclose(output(model, marked(new, marker)), output(model, new[:, :-1]), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("name", CLASSIFIERS | ENCODERS)
def test_a_marked_training_row_changes_nothing(name):
    bags, new = plain(0), plain(1)
    extended = marked(np.concatenate([bags, bags[:, :1]], axis=1))
    model = clone(fitted(name)).fit(placed(extended), LABELS)
    assert_allclose(output(model, marked(new)), output(fitted(name), new[:, :-1]), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("name", CLASSIFIERS | ENCODERS)
def test_a_shifted_bag_is_taken_as_it_is_in_any_batch(name):
    model, new = fitted(name), plain(1)[:4]
    batch = [new[0] + 100, marked(new)[1], new[2] - 100, new[3]]
    together = output(model, batch)
    assert_array_equal(together, np.concatenate([output(model, [bag]) for bag in batch]))
    assert np.abs(together[0]).max() > 0.01


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_bags_score_is_the_sum_of_its_rows(name):
    model = fitted(name)
    for bag in placed([marked(plain(1))[0], plain(1)[1] + 100]):
        lead = np.diff(model.row_log_likelihoods(bag).sum(axis=0)) * (2 / 5 if getattr(model, "levels", 1) > 1 else 1)
        assert_allclose(model.decision_function([bag]), lead, rtol=1e-3)


@pytest.mark.parametrize("kind", [bm.GMMClassifier, bm.AdaptedGMMClassifier])
@pytest.mark.parametrize("family", FAMILIES)
def test_exact_scores_have_no_noise(kind, family):
    model = kind(2, covariance_type=family, exact=True, random_state=0).fit(plain(0), LABELS)
    bag = marked(plain(1), 80)[0]
    mixtures = model.mixtures_ if kind is bm.GMMClassifier else map(model.class_mixture, (0, 1))
    expected = np.column_stack([each.to_sklearn().score_samples(bag.astype(float)) for each in mixtures])
    assert_allclose(model.row_log_likelihoods(bag), expected, rtol=1e-4)
    assert_allclose(model.decision_function([bag]), np.diff(expected.sum(axis=0)), rtol=1e-3)


@pytest.mark.parametrize("assignment", ["hard", "soft"])
def test_exact_codebooks_have_no_noise(assignment):
    for codebook in bm.KMeans(2, exact=True), bm.GaussianMixture(2, exact=True):
        encoder = bm.BagOfWords(codebook, assignment, random_state=0).fit(plain(0))
        assert_allclose(encoder.transform(marked(plain(1))).sum(axis=1), 60, rtol=1e-5)


def test_given_centres_leave_out_a_marker():
    encoder = bm.VLAD(FrozenEstimator(bm.KMeans.from_parameters(normal(8, 12, seed=2))))
    assert_allclose(encoder.transform(marked(plain(1))), encoder.transform(plain(1)[:, :-1]), atol=1e-6)


def test_many_markers_do_not_sway_the_estimate_for_a_long_bag():
    bags = plain(1, n_rows=1200)
    bags[:, ::8, 3] = -9999
    assert_array_equal(fitted("gmm-diag").predict(bags), LABELS)


@pytest.mark.parametrize(("method", "n_rows"), [*((method, 60) for method in METHODS), ("best", 8), ("best", 2)])
def test_every_method_gives_a_marked_bag_the_clean_bags_label(method, n_rows):
    new = plain(1, n_rows) + 0.6 * LABELS[:, None, None]
    bags = plain(0, n_rows) + 0.6 * LABELS[:, None, None]
    size = {"components": 1} if method == "vlad-svm" else {}  # a class with its own centre has no offsets to show
    for model in by_method(method, bags, **size), by_method(method, marked(bags), **size):
        assert model.score(list(new), LABELS) > 0.9
        assert_array_equal(model.predict(list(marked(new))), model.predict(list(new)))


@pytest.mark.parametrize(
    ("family", "count"),
    [*product(["diag", "full"], [1, 2, 8]), ("spherical", 2), ("spherical", 8), ("tied", 1), ("tied", 8)],
)
def test_one_burst_tells_the_class(family, count):
    """One spherical component, or two tied ones, cannot span the bursts."""
    model = bm.GMMClassifier(count, covariance_type=family, random_state=0).fit(with_bursts(0), LABELS)
    assert model.score(with_bursts(1), LABELS) == 1
    adapted = bm.AdaptedGMMClassifier(count, covariance_type=family, random_state=0).fit(with_bursts(0), LABELS)
    bursts = np.array([bag[0] for bag in with_bursts(1)[1::2]])
    assert np.diff(adapted.row_log_likelihoods(bursts)).mean() > 0.5


def test_bursts_in_only_some_of_a_classs_bags_cost_the_others_nothing():
    bags = [bag + 0.3 * label for bag, label in zip(with_bursts(0), LABELS, strict=True)]
    bags[1] = bags[1][1:]
    new = normal(40, 100, 4, seed=1) + 0.3 * LABELS[:, None, None]
    assert bm.GMMClassifier(2, random_state=0).fit(bags, LABELS).score(new, LABELS) > 0.95


def test_a_model_of_the_first_release_still_notices_bursts():
    """`AdaptedGMMClassifier(1, random_state=0)`, which 0.1 fitted to `with_bursts(0)`."""
    assert bm.load(Path(__file__).with_name("bursts-0.1.bagmix")).score(with_bursts(1), LABELS) == 1


@pytest.mark.parametrize(("method", "n_rows"), [("gmm", 100), ("best", 20)])
def test_one_burst_tells_the_class_under_a_method(method, n_rows):
    assert by_method(method, with_bursts(0, n_rows)).score(with_bursts(1, n_rows), LABELS) > 0.95


@pytest.mark.parametrize("family", FAMILIES)
def test_adaptation_and_the_score_of_a_bag(family):
    mixture = bm.GaussianMixture(2, covariance_type=family, random_state=0).fit(list(plain(0)))
    bag = plain(1, n_rows=200)[0]
    spoilt = marked(bag[None])[0]
    assert_allclose(mixture.adapt(spoilt, n_steps=2).means_, mixture.adapt(bag[:-1], n_steps=2).means_, atol=1e-5)
    assert mixture.adapt(bag + 100).means_.max() > 50
    clean, with_marker, odd, far, further = mixture.score_bags([bag, spoilt, 2 * bag, bag + 100, bag + 200])
    assert clean > with_marker > clean - 2 > odd > far > further / 3


@pytest.mark.parametrize("parameters", ["m", "wmv"])
@pytest.mark.parametrize("silence", [-2, -4, -50])
def test_digital_silence_lets_no_impostor_in(parameters, silence):
    voices = 0.5 * normal(30, 1, 12, seed=2)
    background = FrozenEstimator(bm.GaussianMixture(8, random_state=0).fit(list(voices + normal(30, 200, 12, seed=3))))
    enrolments, claims = voices + normal(30, 300, 12, seed=4), voices + normal(30, 110, 12, seed=5)
    enrolments[:, :30] = claims[:, :10] = silence
    verifier = bm.AdaptedGMMClassifier(background=background, parameters=parameters).fit(enrolments, range(30))
    ratios = verifier.log_likelihood_ratio(claims)
    assert_allclose(ratios, verifier.log_likelihood_ratio(claims[:, 10:]))
    assert ((ratios > 0.2) == np.eye(30)).mean() > 0.97
    assert not verifier.log_likelihood_ratio(claims[:, :10]).any()


@pytest.mark.parametrize("counts", [[200, 3, 3, 3, 3], [100, 3]])
def test_a_large_class_does_not_win_by_its_size(counts):
    rng = np.random.default_rng(0)
    centres = 3 * rng.normal(size=(8, 8)) + 0.3 * rng.normal(size=(len(counts), 8, 8))

    def bags(labels):
        return [centres[label, rng.integers(8, size=100)] + rng.normal(size=(100, 8)) for label in labels]

    labels, new = np.repeat(range(len(counts)), counts), np.arange(50) % len(counts)
    assert by_method("gmm", bags(labels), labels).score(bags(new), new) > 0.95


@pytest.mark.parametrize("method", METHODS)
def test_bags_of_sentence_embeddings(data, method):
    stored = np.load(data / "title-embeddings.npz")
    bags = np.array(
        [stored["vectors"][stored["tag"] == tag].reshape(10, 10, -1) for tag in np.unique(stored["tag"])[:8]]
    )
    old, new = (np.concatenate(half) for half in np.split(bags, 2, axis=1))
    labels = np.repeat(range(8), 5)
    assert by_method(method, old, labels).score(list(marked(new)), labels) > 0.9


@pytest.mark.parametrize("method", ["gmm", "agmm", "fisher-svm"])
@pytest.mark.parametrize("n_categories", [1, 3])
def test_a_discrete_column_hides_no_class(method, n_categories):
    def bags(seed):
        rng = np.random.default_rng(seed)
        groups = rng.random((40, 100, 1)) < 0.3 + 0.4 * LABELS[:, None, None]
        flags = np.eye(3)[rng.integers(max(n_categories, 2), size=(40, 100)), :n_categories]
        return list(np.concatenate([rng.normal(size=(40, 100, 2)) + 20 * groups, flags], axis=2))

    assert by_method(method, bags(0)).score(bags(1), LABELS) > 0.95


@pytest.mark.parametrize("name", CLASSIFIERS | ENCODERS)
def test_columns_of_next_to_nothing_do_no_harm(name):
    """Sentence embeddings have some that are about 1e-33."""
    units = np.array([1e-33, 1e-33, *[1] * 10], np.float32)
    model = clone(fitted(name)).fit(placed(plain(0) * units), LABELS)
    new = output(model, plain(1) * units)
    if name in ENCODERS:
        new = bm.HistogramSVM(C=10).fit(output(model, plain(0) * units), LABELS).decision_function(new)
    assert ((new > 0) == LABELS).mean() > 0.8
