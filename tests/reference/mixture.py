"""Diagonal Gaussian mixtures in plain float64. Equation numbers are those of Dixit, Rasiwasia and Vasconcelos (2011).

A model is a tuple (weights, means, variances).
"""

import numpy as np
from scipy.special import logsumexp, softmax


def log_joint(X, weights, means, variances):
    """[rows, components] of log w_k G(x; mean_k, variance_k)."""
    X = np.asarray(X, np.float64)
    squares = np.stack([((X - m) ** 2 / v).sum(axis=1) for m, v in zip(means, variances, strict=True)], axis=1)
    with np.errstate(divide="ignore"):
        return np.log(weights) - 0.5 * (np.log(2 * np.pi * variances).sum(axis=1) + squares)


def log_likelihoods(X, weights, means, variances):
    """Equation 4."""
    return logsumexp(log_joint(X, weights, means, variances), axis=1)


def responsibilities(X, weights, means, variances):
    """Equation 16."""
    joint = log_joint(X, weights, means, variances)
    return softmax(joint, axis=1) if len(joint) else joint


def statistics(X, weights, means, variances, sample_weight=None):
    """The sums of r, r x and r x^2: equations 6 to 8 before the division."""
    X = np.asarray(X, np.float64)
    shares = responsibilities(X, weights, means, variances)
    if sample_weight is not None:
        shares = shares * np.asarray(sample_weight, np.float64)[:, None]
    return shares.sum(axis=0), shares.T @ X, shares.T @ X**2


def em_step(X, weights, means, variances, sample_weight=None):
    """Equations 9 to 11."""
    counts, sums, squares = statistics(X, weights, means, variances, sample_weight)
    means = sums / counts[:, None]
    return counts / counts.sum(), means, squares / counts[:, None] - means**2


def adapt(X, weights, means, variances, relevance=16, weight_prior=1000, parameters="wmv", n_steps=1):
    """Equations 22 to 30. Where the means stay, a variance is the spread about the mean that stays."""
    model, n = (weights, means, variances), len(X)
    for _ in range(n_steps if n else 0):
        counts, sums, squares = statistics(X, *model)
        n_k = counts[:, None]
        first, second = sums / np.maximum(n_k, 1e-300), squares / np.maximum(n_k, 1e-300)
        alpha_w, alpha = n / (n + weight_prior), n_k / (n_k + relevance)
        w = alpha_w * counts / n + (1 - alpha_w) * weights
        m = alpha * first + (1 - alpha) * means
        v = alpha * second + (1 - alpha) * (variances + means**2) - m**2
        if "m" not in parameters:
            m, v = means, alpha * (second - 2 * first * means + means**2) + (1 - alpha) * variances
        model = (w if "w" in parameters else weights, m, v if "v" in parameters else variances)
    return model


def squared_distances(X, centres):
    X = np.asarray(X, np.float64)
    return np.stack([((X - centre) ** 2).sum(axis=1) for centre in centres], axis=1)


def pyramid_cells(xy, image_size, levels):
    """A mask of the rows in each cell: level by level, and row by row within a level."""
    masks = []
    for level in range(levels):
        side = 2**level
        column, row = np.minimum(np.floor(np.asarray(xy, np.float64) / image_size * side), side - 1).T
        masks += [(row == j) & (column == i) for j in range(side) for i in range(side)]
    return masks


def pyramid_log_likelihood(X, masks, models):
    """Equation 33, from each cell's mask and model."""
    cells = zip(masks, models, strict=True)
    return sum(log_likelihoods(X[mask], *model).sum() for mask, model in cells if mask.any()) / len(masks)


def random_model(rng, count, width, spread=1.0):
    """Components of about unit variance, whose means have deviation `spread`."""
    weights = rng.dirichlet(np.full(count, 5.0))
    return weights, spread * rng.normal(size=(count, width)), rng.uniform(0.5, 2, (count, width))


def draw(rng, n_rows, weights, means, variances):
    components = rng.choice(len(weights), n_rows, p=weights)
    return rng.normal(means[components], np.sqrt(variances[components])).astype(np.float32)
