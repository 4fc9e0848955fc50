"""Fisher vectors and VLAD against other libraries' under the same model."""

import numpy as np
import pytest
from reference import encoders as reference
from skimage.feature import fisher_vector
from sklearn.frozen import FrozenEstimator

import bagmix
from bench.peers import vlfeat

COUNT, WIDTH = 7, 13
ROWS = np.random.default_rng(0).normal(size=(501, WIDTH)).astype(np.float32)


@pytest.fixture(scope="module")
def mixture():
    rng = np.random.default_rng(1)
    means = rng.normal(0, 0.7, (COUNT, WIDTH))
    weights, variances = rng.dirichlet(np.full(COUNT, 5)), rng.uniform(0.7, 1.4, means.shape)
    return bagmix.GaussianMixture.from_parameters(weights, means, variances, exact=True)


@pytest.mark.parametrize("improved", [False, True])
def test_fisher_vectors_are_vlfeats(skip_unless, mixture, improved):
    skip_unless(vlfeat.available(), "VLFeat is not installed")
    (ours,) = bagmix.FisherVector(FrozenEstimator(mixture), improved=improved).transform([ROWS])
    theirs = vlfeat.fisher(ROWS, mixture.weights_, mixture.means_, mixture.variances_, improved)
    np.testing.assert_allclose(ours, theirs.ravel(), atol=2e-5)


@pytest.mark.parametrize("assignment", ["hard", "soft"])
@pytest.mark.parametrize("root", [False, True])
@pytest.mark.parametrize("intra_norm", [False, True])
def test_vlad_is_vlfeats(skip_unless, mixture, assignment, root, intra_norm):
    skip_unless(vlfeat.available(), "VLFeat is not installed")
    (ours,) = bagmix.VLAD(FrozenEstimator(mixture), assignment, root=root, intra_norm=intra_norm).transform([ROWS])
    shares = reference.assignments(ROWS, (mixture.weights_, mixture.means_, mixture.variances_), assignment == "hard")
    np.testing.assert_allclose(ours, vlfeat.vlad(ROWS, mixture.means_, shares, root, intra_norm).ravel(), atol=2e-5)


@pytest.mark.parametrize("improved", [False, True])
def test_scikit_image_puts_the_weights_first_and_negates_the_variances(mixture, improved):
    (ours,) = bagmix.FisherVector(FrozenEstimator(mixture), improved=improved, weight_terms=True).transform([ROWS])
    means, variances, weights = np.split(ours, [COUNT * WIDTH, 2 * COUNT * WIDTH])
    theirs = fisher_vector(np.float64(ROWS), mixture.to_sklearn(), improved=improved)
    np.testing.assert_allclose(np.concatenate([weights, means, -variances]), theirs, atol=2e-5)
