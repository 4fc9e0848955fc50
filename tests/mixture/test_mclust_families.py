"""Each of mclust's families is a mixture like any other."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import families, gaps
from sklearn.metrics import adjusted_rand_score

import bagmix
from bagmix.mixture.families import CODES

pytestmark = pytest.mark.parametrize("code", CODES)


def drawn(code, n_rows=1800):
    rng = np.random.default_rng(1)
    covariances = families.covariances(0.4 * rng.normal(size=families.n_free(code, 3, 3)), code, 3, 3)
    labels = rng.integers(3, size=n_rows)
    noise = np.einsum("nab,nb->na", np.linalg.cholesky(covariances)[labels], rng.normal(size=(n_rows, 3)))
    return 12 * np.eye(3)[labels] + noise, labels, covariances


def mixture(code, **options):
    return bagmix.GaussianMixture(3, covariance_type=code, random_state=0, **options)


def test_a_fit_finds_the_covariances_and_keeps_them_through_a_file(code, tmp_path):
    X, labels, covariances = drawn(code)
    bagmix.save(mixture(code).fit(X), tmp_path / "m")
    model = bagmix.load(tmp_path / "m")
    found = gaps.as_matrices(model)[model.predict(12 * np.eye(3))]
    assert adjusted_rand_score(labels, model.predict(X)) > 0.99 and families.is_member(found, code)
    assert_allclose(found, covariances, rtol=0.2, atol=0.25)
    assert model.bic(X) - model.aic(X) == pytest.approx((11 + families.n_free(code, 3, 3)) * (np.log(len(X)) - 2))
    assert model.score(model.sample(4000)[0]) == pytest.approx(model.score(X), abs=0.1)
    assert model.to_sklearn().score(X) == pytest.approx(model.score(X), abs=1e-3)


def test_weights_streams_and_dask_give_the_same_mixture(code):
    X, counts = drawn(code)[0], np.arange(1800) % 3
    repeated = X.repeat(counts, axis=0)[np.random.default_rng(0).permutation(1800)]
    stream, best = mixture(code), mixture(code).fit(repeated).score(repeated)
    for batch in np.split(repeated, 6):
        stream.partial_fit(batch)
    for model in (
        stream,
        mixture(code).fit(X, sample_weight=counts),
        mixture(code).fit(da.from_array(repeated, (700, 3))),
    ):
        assert model.score(repeated) == pytest.approx(best, abs=0.02) and families.is_member(
            gaps.as_matrices(model), code
        )
