"""Large fits, whose rows remember shortlists and whose start is refined on parts of the rows."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bagmix import GaussianMixture, KMeans, config_context

MAKERS = {kind: partial(GaussianMixture, covariance_type=kind) for kind in ("full", "tied", "diag", "spherical")}
each_family = pytest.mark.parametrize("make", [*MAKERS.values(), KMeans], ids=[*MAKERS, "centres"])


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    return (rng.normal(size=(9000, 20)) + 3 * rng.normal(size=(200, 20))[rng.integers(200, size=9000)]).astype("f4")


@each_family
def test_shortlists_cost_almost_nothing(make, rows, monkeypatch):
    fitted = make(160, random_state=0).fit(rows)
    monkeypatch.setattr("bagmix.mixture.tuning.MOST_SHORTLISTED_PAIRS", 0)
    assert fitted.score(rows) == pytest.approx(make(160, random_state=0).fit(rows).score(rows), rel=5e-4)


@each_family
def test_neither_threads_nor_blocks_change_the_fit(make, rows):
    fitted = make(160, random_state=0).fit(rows)
    with config_context(threads=1):
        assert_array_equal(make(160, random_state=0).fit(rows).score(rows), fitted.score(rows))
    assert_allclose(make(160, random_state=0).fit(np.split(rows, [10, 4000])).score(rows), fitted.score(rows), 1e-5)


def test_no_wide_component_starves_on_small_parts():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30_000, 60)) * rng.lognormal(0, 0.3, (8, 60))[rng.integers(8, size=30_000)]
    model = GaussianMixture(64, covariance_type="full", max_iter=2, tol=1e3, random_state=0).fit(X)
    assert np.quantile(model.weights_, 0.1) * len(X) > 60


def test_a_loader_that_shuffles_for_each_pass(rows):
    class Loader:
        rng = np.random.default_rng(0)

        def __iter__(self):
            return iter(np.split(self.rng.permutation(rows), 3))

    make = partial(MAKERS["tied"], 160, random_state=0)
    assert make().fit(Loader()).score(rows) == pytest.approx(make().fit(rows).score(rows), abs=0.3)
