"""The smallest family, encoder and topic model that the recipes in CONTRIBUTING.md give."""

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference.topics import labelled_corpus
from sklearn import mixture

import bagmix
from bagmix.classify.topics.base import CountClassifier
from bagmix.data.bag_lists import each_bag
from bagmix.data.blocks import Block
from bagmix.encoding.base import BagEncoder
from bagmix.mixture.base import MixtureEstimator
from bagmix.mixture.families.diagonal import DiagonalGaussians
from bagmix.mixture.kernels import scorer_of
from bagmix.topics.base import EM_HISTORY, TOPICS, em_of, set_fitted_topics
from bagmix.topics.corpus import Corpus
from bagmix.topics.em import Expectation, TopicModel
from bagmix.topics.inference import posterior_under, proportions
from bagmix.topics.seeding import plain_lda
from bagmix.utils import fields
from bagmix.utils.fitting import seeded

ROOT = Path(__file__).parents[1]
ROWS = np.random.default_rng(0).normal(size=(600, 3)) * [1, 2, 3] + 30 * (np.arange(600) % 2)[:, None]


@dataclass(eq=False)
class SphericalGaussians(DiagonalGaussians):
    @classmethod
    def constrained(cls, covariances, weights, floors):
        return np.maximum(covariances, floors).mean(axis=1, keepdims=True) + np.zeros(covariances.shape)


class SphericalMixture(MixtureEstimator[SphericalGaussians]):
    _family, _size_parameter = SphericalGaussians, "n_components"
    _fields: ClassVar = {
        "weights": fields.probabilities("components"),
        "means": fields.floats("components", "features"),
        "variances": fields.floats("components", "features", lowest=0),
    }

    def __init__(self, n_components=2, max_iter=50, n_init=1, exact=False, random_state=0, verbose=False):
        self.n_components, self.max_iter, self.n_init = n_components, max_iter, n_init
        self.exact, self.random_state, self.verbose = exact, random_state, verbose

    def fit(self, X, y=None):
        with self._fitting(X, None) as rows:
            self._fit(rows, 1e-6)
        return self

    def _given_start(self, seeding):
        return None

    def _set_mixture(self, model):
        self.weights_, self.means_, self.variances_ = model.weights, model.means, model.variances

    def _scorer(self):
        return scorer_of(self, ("weights_", "means_", "variances_"), SphericalGaussians, self.exact)


def occupancies(scorer, bag):
    return scorer.statistics(Block(bag.descriptors)).counts


class Occupancies(BagEncoder):
    _wraps = "codebook", (bagmix.KMeans,)
    _fields: ClassVar = {"codebook": fields.estimator(bagmix.KMeans)}

    def __init__(self, codebook, max_rows=1000, random_state=0):
        self.codebook, self.max_rows, self.random_state = codebook, max_rows, random_state

    def _cell_length(self, n_components, n_features):
        return n_components

    def _encoder(self, model):
        return each_bag(partial(occupancies, model._scorer()))


class LeastSquaresModel(TopicModel):
    def __init__(self, alpha, targets):
        self.alpha, self.targets = alpha, targets

    def expectation(self):
        return Expectation(self.alpha, keep_topic_counts=True)

    def maximise(self, totals, topics):
        self.weights = np.linalg.lstsq(proportions(np.concatenate(totals.rows)), self.targets)[0]
        return 0.0


class LeastSquaresLDA(CountClassifier):
    _fields: ClassVar = {**TOPICS, **EM_HISTORY, "coef": fields.array("classes", "topics")}

    def __init__(self, smoothing=0.01, max_iter=100, tol=1e-3, max_sweeps=100, sweep_tol=1e-4):
        self.smoothing, self.max_iter, self.tol = smoothing, max_iter, tol
        self.max_sweeps, self.sweep_tol = max_sweeps, sweep_tol

    def _fit(self, counts, codes, n_classes):
        self.alpha_, corpus, em = np.ones(6), Corpus(counts, 6), em_of(self)
        model = LeastSquaresModel(self.alpha_, np.eye(n_classes)[codes])
        set_fitted_topics(self, em.run(corpus, plain_lda(corpus, self.alpha_, em, seeded(0)).topics, model))
        self.coef_ = model.weights.T

    def _score_counts(self, counts):
        return proportions(posterior_under(self, counts).topic_counts) @ self.coef_.T


@pytest.fixture
def saved_and_loaded(monkeypatch, tmp_path):
    def made_public(model):
        monkeypatch.setattr(bagmix, "__all__", [*bagmix.__all__, type(model).__name__])
        monkeypatch.setattr(bagmix, type(model).__name__, type(model), raising=False)
        bagmix.save(model, tmp_path / "m")
        return bagmix.load(tmp_path / "m")

    return made_public


def test_a_new_family(saved_and_loaded):
    ours = saved_and_loaded(SphericalMixture().fit(np.split(ROWS, 3)))
    theirs = mixture.GaussianMixture(2, covariance_type="spherical", means_init=ours.means_).fit(ROWS)
    assert_allclose(ours.variances_[:, 0], theirs.covariances_, rtol=1e-4)
    assert_array_equal(ours.predict(ROWS), theirs.predict(ROWS))


def test_a_new_encoder(saved_and_loaded):
    bags = np.split(ROWS, [5, 12, 100])
    encoder = saved_and_loaded(Occupancies(bagmix.KMeans(3)).fit(bags))
    expected = [np.bincount(encoder.codebook_.predict(bag), minlength=3) for bag in bags]
    assert_array_equal(encoder.transform(bags), expected)


def test_a_new_topic_model(saved_and_loaded):
    X, y = labelled_corpus()
    assert saved_and_loaded(LeastSquaresLDA().fit(X, y)).score(X, y) > 0.8


def test_the_files_that_the_guide_names_exist():
    paths = set(
        re.findall(r"`([a-z_/]+\.(?:py|pyi|pyx|pxi|pxd|h|hpp|cpp|md))`", (ROOT / "CONTRIBUTING.md").read_text())
    )
    folders = ROOT, ROOT / "src/bagmix", ROOT / "cext"
    assert paths and not [path for path in paths if not any((folder / path).exists() for folder in folders)]
