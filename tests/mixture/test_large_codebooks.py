"""Seeding by splitting, and truncated EM."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn import cluster
from sklearn.metrics import adjusted_rand_score

from bagmix import GaussianMixture, KMeans, config_context, load, save
from bagmix.data.source import Source
from bagmix.mixture.families.centres import Centres
from bagmix.mixture.fit.truncation import Cells

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def clusters(count, each, width, seed=0):
    rng, labels = np.random.default_rng(seed), np.arange(count * each) % count
    return (5 * rng.normal(size=(count, width))[labels] + 0.3 * rng.normal(size=(len(labels), width))), labels


def means_of(model):
    return model.means_ if isinstance(model, GaussianMixture) else model.cluster_centers_


@pytest.mark.parametrize("kind", [KMeans, GaussianMixture])
@pytest.mark.parametrize("count", [300, 1100])
def test_planted_clusters_are_found_on_any_number_of_threads(kind, count):
    X, labels = clusters(count, 12, 8)
    with config_context(threads=1):
        model = kind(count, random_state=0).fit(X)
    assert adjusted_rand_score(labels, model.predict(X)) > 0.97
    with config_context(threads=3):
        assert_array_equal(means_of(kind(count, random_state=0).fit(X)), means_of(model))


@pytest.mark.parametrize("width", [2, 6, 40])
def test_truncation_costs_little_inertia(width):
    X = np.random.default_rng(0).normal(size=(12_000, width))
    truncated, exact = (KMeans(1100, 4, 0, exact, init=X[:1100]).fit(X) for exact in (False, True))
    assert truncated.inertia_ < 1.015 * exact.inertia_


def test_only_a_large_inexact_fit_of_rows_with_structure_is_truncated():
    rng = np.random.default_rng(0)
    flat, noise = rng.normal(size=(3000, 3)), rng.normal(size=(3000, 40))

    def cells(X, count, exact=False):
        return Cells.of(Centres.checked(X[:count]), Source.of(X[count:]), exact)

    assert cells(flat, 1100) is not None
    assert [cells(flat, 1024), cells(flat, 1100, exact=True), cells(noise, 1100)] == [None] * 3


@pytest.mark.parametrize("n_distinct", [1, 40, 400])
def test_as_many_centres_as_distinct_rows_or_more(n_distinct):
    X = np.tile(clusters(n_distinct, 1, 5)[0], (800 // n_distinct, 1))
    model = KMeans(400, random_state=0).fit(X)
    assert model.cluster_centers_.shape == (400, 5) and model.inertia_ < 1e-6


def test_leaving_out_the_labels_changes_no_centre():
    X, _ = clusters(30, 20, 5)
    with_labels, without = (KMeans(30, compute_labels=flag, random_state=0).fit(X) for flag in (True, False))
    assert_array_equal(without.cluster_centers_, with_labels.cluster_centers_)
    assert without.labels_ is None and without.inertia_ == pytest.approx(with_labels.inertia_, rel=1e-2)
    assert_array_equal(without.fit_predict(X), with_labels.labels_)
    assert without.partial_fit(X).labels_ is None and not hasattr(without, "inertia_")


def test_the_seeding_alone_is_a_usable_codebook():
    X, labels = clusters(300, 12, 8)
    model = KMeans(300, max_iter=0, compute_labels=False, random_state=0).fit(X)
    assert model.n_iter_ == 0 and adjusted_rand_score(labels, model.predict(X)) > 0.8


def test_the_seeding_alone_can_be_saved(tmp_path):
    model = KMeans(4, max_iter=0, compute_labels=False).fit(clusters(4, 12, 8)[0])
    save(model, tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").cluster_centers_, model.cluster_centers_)


@pytest.mark.parametrize(("width", "count"), [(3, 200), (1, 300), (3, 1100)])
def test_a_heavy_tail_gets_its_share_of_the_centres(width, count):
    X = np.random.default_rng(2).lognormal(0, 2, (20_000, width))
    inertia = KMeans(count, random_state=0).fit(X).inertia_
    assert inertia < 1.3 * cluster.KMeans(count, random_state=0).fit(X).inertia_
