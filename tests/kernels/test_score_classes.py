"""Shortlisted class scores against the float64 equations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import mixture as reference
from scipy.special import logsumexp

from bagmix.mixture.families.diagonal import DiagonalGaussians
from bagmix.mixture.kernels import ClassTable, Scorer


@pytest.mark.parametrize("margin", [0, 3, 1e9])
@pytest.mark.parametrize(
    ("n_rows", "count", "width", "n_classes"), [(1, 1, 1, 2), (77, 5, 17, 17), (601, 19, 7, 3), (9, 40, 33, 35)]
)
def test_each_class_is_summed_over_the_shortlist_in_the_rows_cell(simd, margin, n_rows, count, width, n_classes):
    rng = np.random.default_rng(0)
    background = reference.random_model(rng, count, width)
    X, cells = reference.draw(rng, n_rows, *background), rng.integers(4, size=n_rows, dtype=np.int32)
    joint = reference.log_joint(X, *background)
    shortlisted = joint >= joint.max(axis=1, keepdims=True) - margin
    models = [[reference.random_model(rng, count, width) for _ in range(n_classes)] for _ in range(4)]
    expected = np.empty((n_rows, n_classes))
    for cell, code in np.ndindex(4, n_classes):
        scores = logsumexp(np.where(shortlisted, reference.log_joint(X, *models[cell][code]), -np.inf), axis=1)
        expected[cells == cell, code] = scores[cells == cell]

    scorer = Scorer(DiagonalGaussians.checked(*background), exact=True)
    table = ClassTable(scorer, 4, n_classes, lambda cell: [DiagonalGaussians.checked(*each) for each in models[cell]])
    found, _ = table.scores(X, cells[None], sorted({0, n_rows // 2, n_rows}), margin)
    assert_allclose(found, expected, rtol=2e-6, atol=1e-5)
