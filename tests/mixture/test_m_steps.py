"""mclust's M steps against a numerical optimiser, which is too slow for the emulators that run tests/kernels."""

import numpy as np
import pytest
from reference import families
from scipy.optimize import minimize

from bagmix.mixture.families import CODES, FAMILIES


@pytest.fixture(scope="module", params=CODES)
def optimum(request):
    rng, code = np.random.default_rng(0), request.param
    roots = rng.normal(size=(3, 3, 6)) * rng.uniform(0.5, 2, (3, 3, 1))
    scatters, weights = roots @ roots.swapaxes(1, 2) / 3, np.array([0.5, 0.3, 0.2])

    def objective(free):
        return families.objective(families.covariances(free, code, 3, 3), scatters, weights)

    starts = 0.5 * rng.normal(size=(2, families.n_free(code, 3, 3)))
    return code, scatters, weights, min(minimize(objective, start, method="BFGS").fun for start in starts)


def test_each_m_step_reaches_what_an_optimiser_does(simd, optimum):
    code, scatters, weights, least = optimum
    family = FAMILIES[code]
    found = family.constrained(np.array(scatters if family.is_correlated else scatters.diagonal(0, 1, 2)), weights, 0.0)
    found = np.broadcast_to(found, scatters.shape) if family.is_correlated else found[:, None] * np.eye(3)
    assert families.is_member(found, code)
    assert families.objective(found, scatters, weights) == pytest.approx(least, abs=1e-6)
    assert family.count_covariance_parameters(3, 3) == families.n_free(code, 3, 3)
