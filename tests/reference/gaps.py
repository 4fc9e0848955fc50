"""Mixtures of rows with missing values, a row and a component at a time. Covariances are whole matrices."""

import numpy as np
from scipy.special import logsumexp


def conditional(row, mean, covariance):
    """The log-density of the observed values, the filled row, and the covariance of what was filled in."""
    seen, spread = ~np.isnan(row), covariance.copy()
    if not seen.any():
        return 0.0, mean, spread
    block = covariance[np.ix_(seen, seen)]
    slopes = np.linalg.solve(block, covariance[seen])
    filled = mean + (row - mean)[seen] @ slopes
    distance = (row - mean)[seen] @ np.linalg.solve(block, (row - mean)[seen])
    return -(distance + np.linalg.slogdet(2 * np.pi * block)[1]) / 2, filled, spread - covariance[:, seen] @ slopes


def expectations(X, weights, means, covariances, sample_weight=None):
    """The log-likelihoods, responsibilities and imputed rows; and the counts, sums and products about the means."""
    parts = [[conditional(row, *each) for each in zip(means, covariances, strict=True)] for row in X]
    densities, filled, spreads = (np.array([[each[n] for each in row] for row in parts]) for n in range(3))
    scores = logsumexp(densities + np.log(weights), axis=1)
    shares = np.exp(densities + np.log(weights) - scores[:, None])
    r, offsets = shares * (1 if sample_weight is None else sample_weight[:, None]), filled - means
    products = np.einsum("nk,nka,nkb->kab", r, offsets, offsets) + np.einsum("nk,nkab->kab", r, spreads)
    sums = r.sum(axis=0), np.einsum("nk,nkd->kd", r, offsets), products
    return scores, shares, np.einsum("nk,nkd->nd", shares, filled), sums


def as_matrices(mixture):
    """A fitted mixture's covariances, whatever its family."""
    if np.shape(mixture.covariances_)[-2:] == 2 * mixture.means_.shape[1:] and mixture._fitted_family.is_correlated:
        return np.broadcast_to(mixture.covariances_, (len(mixture.means_), *mixture.covariances_.shape[-2:]))
    return np.array([np.diag(each) for each in mixture.variances_])
