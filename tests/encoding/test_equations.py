"""Every encoder, with every option, against the float64 equations."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import encoders as reference
from sklearn.frozen import FrozenEstimator

import bagmix
from bagmix import Bag

FRAME = (64, 32)
BOTH = (False, True)
NORMS = (None, "l1", "l2")
POOLINGS = ("count", "average", "max")
RAGGED = [(1, 1, 1), (3, 5, 7), (17, 33, 131), (49, 13, 67)]


def problem(count, width, n_rows, scale=1.0, exact=True):
    """A mixture whose components overlap, frozen and as arrays, and a bag with its positions from 0 to 1."""
    rng = np.random.default_rng([count, width, n_rows])
    means = (scale * rng.normal(size=(count, width)) * 2 / width**0.5).astype(np.float32).astype(np.float64)
    mixture = rng.dirichlet(np.full(count, 5)), means, scale**2 * rng.uniform(0.8, 1.2, means.shape)
    rows, xy = np.float32(scale * rng.normal(size=(n_rows, width))), rng.integers(0, 9, (n_rows, 2)) / 8
    frozen = FrozenEstimator(bagmix.GaussianMixture.from_parameters(*mixture, exact=exact))
    return frozen, mixture, Bag(rows, xy * FRAME, FRAME), xy


def codebooks(count, width, n_rows):
    frozen, mixture, bag, xy = problem(count, width, n_rows)
    yield frozen, mixture, bag, xy
    kmeans = bagmix.KMeans(count, exact=True, random_state=0).fit(problem(count, width, 300)[2].descriptors)
    centres = kmeans.cluster_centers_
    yield FrozenEstimator(kmeans), (np.ones(count), centres, np.full(centres.shape, kmeans.variance_)), bag, xy


def assert_encodes(encoder, bag, expected, root=False, tolerance=1e-4):
    """Roots are undone first, since they magnify the rounding of entries near zero."""
    (vector,) = encoder.transform([bag])
    assert vector.dtype == np.float32
    if root:
        vector, expected = vector * np.abs(vector), expected * np.abs(expected)
    np.testing.assert_allclose(vector, expected, rtol=0, atol=tolerance * np.abs(expected).max() + 1e-7)


@pytest.mark.parametrize("sizes", RAGGED)
@pytest.mark.parametrize("assignment", ["hard", "soft"])
def test_histograms_and_vlad_at_ragged_sizes(simd, sizes, assignment):
    for frozen, mixture, bag, xy in codebooks(*sizes):
        shares = reference.assignments(bag.descriptors, mixture, assignment == "hard")
        for pooling in POOLINGS:
            expected = reference.histogram(shares, xy, pooling, 3)
            assert_encodes(bagmix.BagOfWords(frozen, assignment, pooling, 3), bag, expected)
        assert_encodes(bagmix.VLAD(frozen, assignment), bag, reference.vlad(bag.descriptors, mixture[1], shares))


@pytest.mark.parametrize("sizes", RAGGED)
def test_fisher_vectors_and_supervectors_at_ragged_sizes(simd, sizes):
    frozen, mixture, bag, xy = problem(*sizes)
    expected = reference.fisher_pyramid(bag.descriptors, xy, mixture, True, True, 2)
    assert_encodes(bagmix.FisherVector(frozen, weight_terms=True, levels=2), bag, expected, root=True)
    expected = reference.supervector(bag.descriptors, mixture, "wmv", False, 16, 1000)
    assert_encodes(bagmix.Supervector(frozen, parameters="wmv"), bag, expected)


def test_histogram_options():
    frozen, mixture, bag, xy = problem(5, 3, 40)
    for hard, pooling, levels, weighted, root, norm in product(BOTH, POOLINGS, (1, 2, 3), BOTH, BOTH, NORMS):
        options = {"weight_levels": weighted, "root": root, "norm": norm}
        encoder = bagmix.BagOfWords(frozen, "hard" if hard else "soft", pooling, levels, **options)
        shares = reference.assignments(bag.descriptors, mixture, hard)
        assert_encodes(encoder, bag, reference.histogram(shares, xy, pooling, levels, **options), root)


def test_vlad_options():
    for frozen, mixture, bag, _ in codebooks(5, 3, 40):
        for hard, root, intra_norm, norm in product(BOTH, BOTH, BOTH, NORMS):
            options = {"root": root, "intra_norm": intra_norm, "norm": norm}
            shares = reference.assignments(bag.descriptors, mixture, hard)
            expected = reference.vlad(bag.descriptors, mixture[1], shares, **options)
            assert_encodes(bagmix.VLAD(frozen, "hard" if hard else "soft", **options), bag, expected, root)


def test_vlad_does_not_magnify_the_rounding_of_rows_that_lie_on_centres():
    rows = problem(1, 7, 5)[2].descriptors + np.float32(3)
    encoder = bagmix.VLAD(bagmix.KMeans(5), root=True, intra_norm=True, random_state=0)
    assert not encoder.fit_transform([rows, rows]).any()


@pytest.mark.parametrize("assignment", ["hard", "soft"])
def test_a_refitted_encoder_uses_its_new_codebook(assignment):
    first, second = ([problem(1, 3, n_rows)[2]] for n_rows in (50, 60))
    used, fresh = (bagmix.BagOfWords(bagmix.KMeans(4), assignment, random_state=0) for _ in range(2))
    used.fit_transform(first)
    np.testing.assert_array_equal(used.fit_transform(second), fresh.fit_transform(second))


def test_a_tie_counts_once():
    twins = bagmix.GaussianMixture.from_parameters([0.5, 0.5], np.zeros((2, 3)), np.ones((2, 3)))
    assert bagmix.BagOfWords(FrozenEstimator(twins)).transform([np.ones((4, 3))]).tolist() == [[4, 0]]


def test_fisher_options():
    frozen, mixture, bag, xy = problem(5, 4, 40)
    for improved, weight_terms, positions, levels in product(BOTH, BOTH, BOTH, (1, 2, 3)):
        given_rows = bag.descriptors[:, :2] if positions else bag.descriptors
        rows = np.hstack([given_rows, xy - 0.5]) if positions else given_rows
        encoder = bagmix.FisherVector(
            frozen, improved=improved, weight_terms=weight_terms, positions=positions, levels=levels
        )
        expected = reference.fisher_pyramid(rows, xy, mixture, improved, weight_terms, levels)
        assert_encodes(encoder, Bag(given_rows, bag.xy, FRAME), expected, improved)


def test_supervector_options():
    frozen, mixture, bag, _ = problem(5, 3, 40)
    for parameters, raw, relevance, prior in product(["w", "m", "v", "vw", "mv", "wm", "wmv"], BOTH, (0, 4), (0, 30)):
        encoder = bagmix.Supervector(frozen, parameters=parameters, raw=raw, relevance=relevance, weight_prior=prior)
        assert_encodes(encoder, bag, reference.supervector(bag.descriptors, mixture, parameters, raw, relevance, prior))


def test_the_default_screen_stays_close_to_the_equations(simd):
    frozen, mixture, bag, _ = problem(67, 19, 301, exact=False)
    expected = reference.fisher(bag.descriptors, mixture, False)
    assert_encodes(bagmix.FisherVector(frozen, improved=False), bag, expected, tolerance=1e-2)


@given(
    sizes=st.tuples(st.integers(1, 20), st.integers(1, 40), st.integers(1, 70)),
    scale=st.sampled_from([1e-4, 1, 1e4]),
    layout=st.sampled_from([np.asfortranarray, np.float64, lambda rows: np.repeat(rows, 2, axis=1)[::-1, ::2]]),
)
def test_any_shape_scale_and_layout(sizes, scale, layout):
    frozen, mixture, bag, _ = problem(*sizes, scale)
    rows, shares = bag.descriptors, reference.assignments(bag.descriptors, mixture)
    for encoder, expected in [
        (bagmix.BagOfWords(frozen, "soft"), shares.sum(axis=0)),
        (bagmix.VLAD(frozen, "soft"), reference.vlad(rows, mixture[1], shares)),
        (bagmix.FisherVector(frozen, improved=False), reference.fisher(rows, mixture, False)),
        (bagmix.Supervector(frozen, parameters="mv"), reference.supervector(rows, mixture, "mv", False, 16, 1000)),
    ]:
        assert_encodes(encoder, layout(rows), expected)


@pytest.mark.parametrize("model_levels", [None, 1, 2])
def test_predictive_histograms(simd, model_levels):
    bags = [problem(1, 5, n_rows)[2] for n_rows in range(60, 66)]
    if model_levels is None:
        classifier = bagmix.GMMClassifier(3, exact=True, random_state=0).fit(bags, [0, 1, 2] * 2)
        mixtures = [[mixture] for mixture in classifier.mixtures_]
    else:
        classifier = bagmix.AdaptedGMMClassifier(3, model_levels, exact=True, random_state=0).fit(bags, [0, 1, 2] * 2)
        mixtures = [[classifier.class_mixture(c, cell) for cell in range(4 * model_levels - 3)] for c in range(3)]
    models = [[(each.weights_, each.means_, each.variances_) for each in row] for row in mixtures]
    _, _, bag, xy = problem(1, 5, 7)
    posterior = reference.class_posterior(bag.descriptors, xy, models, model_levels or 1)
    assert posterior.max() < 0.99  # so that the weighting matters
    for pooling, levels, (root, norm) in product(POOLINGS, (1, 2, 3), [(False, None), (True, "l2"), (False, "l1")]):
        encoder = bagmix.PredictiveHistogram(FrozenEstimator(classifier), pooling, levels, root=root, norm=norm)
        expected = reference.predictive_histogram(bag.descriptors, xy, models, posterior, pooling, levels, root, norm)
        assert_encodes(encoder, bag, expected, root)


@pytest.mark.parametrize(
    ("encoder", "named"),
    [
        (bagmix.BagOfWords(16), "codebook"),
        (bagmix.BagOfWords(bagmix.KMeans(2), pooling="mean"), "pooling"),
        (bagmix.BagOfWords(bagmix.KMeans(2), levels=0), "levels"),
        (bagmix.VLAD(bagmix.KMeans(2), "fuzzy"), "assignment"),
        (bagmix.VLAD(bagmix.KMeans(2), norm="l3"), "norm"),
        (bagmix.FisherVector(bagmix.KMeans(2)), "mixture"),
        (bagmix.Supervector(bagmix.GaussianMixture(2), parameters=""), "parameters"),
        (bagmix.Supervector(bagmix.GaussianMixture(2), relevance=-1), "relevance"),
    ],
)
def test_a_bad_option_is_named(encoder, named):
    with pytest.raises(ValueError, match=f"^{named} must"):
        encoder.fit([np.eye(4)])


def test_vlad_takes_a_codebook_made_elsewhere():
    codebook = FrozenEstimator(bagmix.KMeans.from_parameters([[0, 0], [10, 10]]))
    bag = [[1, 0], [0, 2], [10, 13]]
    assert bagmix.VLAD(codebook, norm=None).transform([bag]).tolist() == [[1, 2, 0, 3]]
    with pytest.raises(ValueError, match="variance_"):
        bagmix.VLAD(codebook, "soft").transform([bag])


@pytest.mark.parametrize("kind", [bagmix.FisherVector, bagmix.VLAD])
def test_shares_follow_the_residuals(kind):
    mixture = FrozenEstimator(bagmix.GaussianMixture.from_parameters([0.5, 0.5], [[0.0], [9.0]], [[1.0], [1.0]]))
    bags = [np.array([[0.5], [9.5], [8.0], [9.0]]), np.zeros((0, 1))]
    vectors = kind(mixture, shares=True).transform(bags)
    np.testing.assert_allclose(vectors[:, :-2], kind(mixture).transform(bags), atol=1e-6)
    np.testing.assert_allclose(vectors[:, -2:] ** 2, [[0.25, 0.75], [0, 0]], atol=1e-6)
