"""Shortlisted class scores against the float64 equations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import mixture as reference
from scipy.special import logsumexp

from bagmix.runtime.machine import kernels


@pytest.mark.parametrize("margin", [0, 3, 1e9])
@pytest.mark.parametrize(("n_rows", "count", "width", "n_classes"), [(1, 1, 1, 2), (77, 5, 17, 17), (601, 19, 7, 3)])
def test_each_class_is_summed_over_the_shortlist_in_the_rows_cell(simd, margin, n_rows, count, width, n_classes):
    rng = np.random.default_rng(0)
    background = reference.random_model(rng, count, width)
    X, cells = reference.draw(rng, n_rows, *background), rng.integers(4, size=n_rows, dtype=np.int32)
    joint = reference.log_joint(X, *background)
    shortlisted = joint >= joint.max(axis=1, keepdims=True) - margin
    table = np.zeros((4, count, 2 * width + 1, -(-n_classes // kernels.PADDING) * kernels.PADDING), np.float32)
    expected = np.empty((n_rows, n_classes))
    for cell, code in np.ndindex(4, n_classes):
        weights, means, variances = model = reference.random_model(rng, count, width)
        block, scales = table[cell, :, :, code], np.sqrt(0.5 / variances)
        block[:, :-1:2], block[:, 1:-1:2] = scales, scales * means
        block[:, -1] = np.log(weights) - 0.5 * np.log(2 * np.pi * variances).sum(axis=1)
        scores = logsumexp(np.where(shortlisted, reference.log_joint(X, *model), -np.inf), axis=1)
        expected[cells == cell, code] = scores[cells == cell]

    packed = kernels.PackedMixture(np.log(background[0]), *background[1:], np.zeros(width), None, 1)
    live = kernels.Posterior.joined([packed.posterior(part, margin, 1) for part in np.array_split(X, 2)])
    found = kernels.score_classes(X, live, cells, table.reshape(4 * count, 2 * width + 1, -1), 2)
    assert_allclose(found[:, :n_classes], expected, rtol=2e-6, atol=1e-5)
