"""Gaussian mixtures with full covariances, in plain float64. A model is a tuple (weights, means, covariances)."""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import logsumexp, softmax
from scipy.stats import ortho_group

TYPES = ["full", "tied", "diag", "spherical"]


def as_full(covariances, covariance_type, count, width):
    if covariance_type in ("full", "tied"):
        return np.broadcast_to(covariances, (count, width, width))
    return np.broadcast_to(np.reshape(covariances, (count, -1)), (count, width))[:, :, None] * np.eye(width)


def as_type(full, covariance_type, weights):
    """The most likely covariances of this type, given each component's own."""
    diagonals = np.diagonal(full, 0, 1, 2)
    forms = {"full": full, "tied": np.tensordot(weights, full, 1), "diag": diagonals, "spherical": diagonals.mean(1)}
    return forms[covariance_type]


def log_joint(X, weights, means, covariances):
    columns = []
    for weight, mean, factor in zip(weights, means, np.linalg.cholesky(covariances), strict=True):
        whitened = solve_triangular(factor, (np.asarray(X, np.float64) - mean).T, lower=True)
        columns.append(np.log(weight) - np.log(np.sqrt(2 * np.pi) * factor.diagonal()).sum() - (whitened**2).sum(0) / 2)
    return np.column_stack(columns)


def log_likelihoods(X, *model):
    return logsumexp(log_joint(X, *model), axis=1)


def statistics(X, weights, means, covariances, sample_weight=1.0):
    """The sums of r, r z and r z z', where z = x - mean."""
    shares = softmax(log_joint(X, weights, means, covariances), axis=1).T * sample_weight
    offsets = np.asarray(X, np.float64) - means[:, None]
    weighted = shares[:, :, None] * offsets
    return shares.sum(axis=1), weighted.sum(axis=1), weighted.swapaxes(1, 2) @ offsets


def update(X, weights, means, covariances, relevance=0.0, sample_weight=1.0):
    """Each component's count, and its mean and covariance where the old ones count as `relevance` rows."""
    counts, first, second = statistics(X, weights, means, covariances, sample_weight)
    totals = (counts + relevance)[:, None]
    shifts = first / totals
    return (
        counts,
        means + shifts,
        (second + relevance * covariances) / totals[:, None] - shifts[:, None] * shifts[..., None],
    )


def random_model(rng, count, width, condition=10.0, spread=1.0, tied=False):
    """Each covariance has random axes, and eigenvalues from 1 down to 1 / `condition`."""
    axes = [ortho_group.rvs(width, random_state=rng) if width > 1 else np.ones((1, 1)) for _ in range(count)]
    values = np.geomspace(1, 1 / condition, width)
    covariances = np.array([each * values @ each.T for each in ([axes[0]] * count if tied else axes)])
    covariances = (covariances + covariances.swapaxes(1, 2)) / 2
    # The means differ along the first covariance's axes, so that tied components overlap however thin they are.
    means = spread * rng.normal(size=(count, width)) @ np.linalg.cholesky(covariances[0]).T
    return rng.dirichlet(np.full(count, 9.0)), means, covariances


def draw(rng, n_rows, weights, means, covariances):
    components = rng.choice(len(weights), n_rows, p=weights)
    noise = rng.normal(size=(n_rows, means.shape[1]))
    return means[components] + np.einsum("nab,nb->na", np.linalg.cholesky(covariances)[components], noise)


def mismatch(found, expected):
    """The largest relative error of a variance, in any direction."""
    whiteners = np.linalg.inv(np.linalg.cholesky(expected))
    return np.abs(np.linalg.eigvalsh(whiteners @ (found - expected) @ whiteners.swapaxes(-1, -2))).max()
