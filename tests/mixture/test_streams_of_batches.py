"""`partial_fit` reaches the quality of `fit`, in any order and from batches of any size."""

import pickle
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score as ari

import bagmix
from bagmix import GaussianMixture, KMeans

MAKERS = {kind: partial(GaussianMixture, covariance_type=kind) for kind in ("full", "tied", "diag", "spherical")}
each_family = pytest.mark.parametrize("make", [*MAKERS.values(), KMeans], ids=[*MAKERS, "centres"])


def fed(model, X, first, size):
    for batch in np.split(X, range(first, len(X), size)):
        model.partial_fit(batch)
    return model


def thin_clusters(seed, n_rows=10_000):
    rng = np.random.default_rng(seed)
    labels = rng.integers(5, size=n_rows)
    shapes = np.linalg.qr(rng.normal(size=(5, 6, 6)))[0] * np.array([4, 1, 0.1, 0.1, 0.1, 0.1])
    return np.einsum("nab,nb->na", shapes[labels], rng.normal(size=(n_rows, 6))) + 3 * rng.normal(size=(5, 6))[labels]


@pytest.mark.parametrize(("first", "size"), [(500, 500), (20, 500), (20, 20)])
@pytest.mark.parametrize("seed", range(6))
def test_thin_clusters(seed, first, size):
    X, make = thin_clusters(seed), partial(MAKERS["full"], 5, random_state=seed)
    assert fed(make(), X, first, size).score(X) > make().fit(X).score(X) - 0.3


@each_family
@pytest.mark.parametrize("gap", [6, 12, 100])
@pytest.mark.parametrize(("count", "size"), [(2, 500), (3, 100)])
def test_a_file_that_is_sorted_by_cluster(make, gap, count, size):
    labels = np.repeat(np.arange(count), 5000)
    X = np.random.default_rng(0).normal(size=(len(labels), 3)) + gap * np.eye(3)[labels]
    model = fed(make(count, random_state=0), X, size, size)
    assert ari(labels, model.predict(X)) > 0.98
    assert_allclose(getattr(model, "weights_", 1 / count), 1 / count, atol=0.03)


@each_family
@pytest.mark.parametrize("first", [20, 300, 3000])
def test_a_stream_that_is_saved_goes_on_as_the_unbroken_one(make, first, tmp_path):
    X = thin_clusters(0, 4000)
    model = make(5, random_state=0).partial_fit(X[:first])
    bagmix.save(model, tmp_path / "model")
    pickled = pickle.dumps(model)
    assert sum(row.tobytes() in pickled for row in X[:first]) <= first / 10
    models = model, bagmix.load(tmp_path / "model"), pickle.loads(pickled)
    unbroken, *others = (fed(each, X[first:], 100, 100).score(X) for each in models)
    assert others == [unbroken] * 2


@each_family
def test_the_size_cannot_change_in_mid_stream(make):
    X = thin_clusters(0, 200)
    model = make(3, random_state=0).partial_fit(X)
    before = model.predict(X)
    model.set_params(**{"n_clusters" if make is KMeans else "n_components": 4})
    with pytest.raises(ValueError, match="goes on from 3 components"):
        model.partial_fit(X)
    assert_array_equal(model.predict(X), before)


def test_what_fit_reported_is_not_kept():
    X = thin_clusters(0, 2000)
    model = GaussianMixture(5, random_state=0).fit(X)
    expected = model.score(1.1 * X)
    model.partial_fit(1.1 * X)
    assert not model.converged_ and model.lower_bound_ == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("kind", MAKERS)
@pytest.mark.parametrize("size", [20, 500])
def test_markers_spoil_no_stream(kind, size):
    labels = np.arange(6000) % 3
    X = np.random.default_rng(0).normal(size=(6000, 3)) + 12 * np.eye(3)[labels]
    marked = X.copy()
    marked[7::100, 1] = -9999
    model = fed(MAKERS[kind](3, random_state=0), marked, size, size)
    assert model.score(X) > MAKERS[kind](3, random_state=0).fit(X).score(X) - 0.05
    assert model.noise_weight_ == pytest.approx(0.01, abs=0.003)
