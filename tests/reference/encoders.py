"""The encoders' equations in plain float64. A mixture is (weights, means, variances), and `xy` runs from 0 to 1."""

import numpy as np


def log_joint(rows, weights, means, variances):
    offsets = np.asarray(rows, np.float64)[:, None] - means
    return np.log(weights) - 0.5 * (offsets**2 / variances + np.log(2 * np.pi * variances)).sum(axis=2)


def softmax(scores):
    shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return shares / shares.sum(axis=-1, keepdims=True)


def assignments(rows, mixture, hard=False):
    scores = log_joint(rows, *mixture)
    return np.eye(scores.shape[1])[scores.argmax(axis=1)] if hard else softmax(scores)


def cells(xy, levels):
    """Each cell's level, and which rows lie in it."""
    for level in range(levels):
        places = np.minimum(np.floor(xy * 2**level), 2**level - 1)
        for row, column in np.ndindex(2**level, 2**level):
            yield level, (places == (column, row)).all(axis=1)


def normalised(vector, norm=None, root=False):
    if root:
        vector = np.sign(vector) * np.sqrt(np.abs(vector))
    return vector if norm is None else vector / (np.linalg.norm(vector, {"l1": 1, "l2": 2}[norm]) or 1)


def pool(shares, pooling):
    if pooling == "max":
        return shares.max(axis=0, initial=0)
    return shares.sum(axis=0) / (max(len(shares), 1) if pooling == "average" else 1)


def histogram(shares, xy, pooling, levels, weight_levels=False, root=False, norm=None):
    weights = {1: [1], 2: [1 / 2, 1 / 2], 3: [1 / 4, 1 / 4, 1 / 2]}[levels] if weight_levels else [1] * levels
    parts = [weights[level] * pool(shares[inside], pooling) for level, inside in cells(xy, levels)]
    return normalised(np.concatenate(parts), norm, root)


def class_posterior(rows, xy, models, levels):
    """Equation 33 under a uniform prior. `models[c][cell]` is a mixture."""
    scores = [
        np.mean(
            [
                np.logaddexp.reduce(log_joint(rows[inside], *mixture), axis=1).sum()
                for mixture, (_, inside) in zip(mixtures, cells(xy, levels), strict=True)
            ]
        )
        for mixtures in models
    ]
    return softmax(np.array(scores))


def predictive_histogram(rows, xy, models, posterior, pooling, levels, root=False, norm=None):
    """Equation 32 in each cell. A cell with no model of its own takes the whole image's."""
    parts = [
        sum(
            share * pool(assignments(rows[inside], mixtures[cell if cell < len(mixtures) else 0]), pooling)
            for share, mixtures in zip(posterior, models, strict=True)
        )
        for cell, (_, inside) in enumerate(cells(xy, levels))
    ]
    return normalised(np.concatenate(parts), norm, root)


def fisher(rows, mixture, improved, weight_terms=False):
    weights, means, variances = mixture
    shares, count = assignments(rows, mixture), max(len(rows), 1)
    z = (rows[:, None] - means) / np.sqrt(variances)
    blocks = [
        np.einsum("nk,nkd->kd", shares, z) / (count * np.sqrt(weights))[:, None],
        np.einsum("nk,nkd->kd", shares, z**2 - 1) / (count * np.sqrt(2 * weights))[:, None],
    ]
    if weight_terms:
        blocks.append((shares - weights).sum(axis=0) / (count * np.sqrt(weights)))
    vector = np.concatenate([block.ravel() for block in blocks])
    return normalised(vector, "l2", root=True) if improved else vector


def fisher_pyramid(rows, xy, mixture, improved, weight_terms, levels):
    return np.concatenate(
        [
            fisher(rows[inside], mixture, improved, weight_terms) / (np.sqrt(levels * 4**level) if improved else 1)
            for level, inside in cells(xy, levels)
        ]
    )


def vlad(rows, centres, shares, root=False, intra_norm=False, norm="l2"):
    offsets = np.einsum("nk,nkd->kd", shares, np.asarray(rows, np.float64)[:, None] - centres)
    return normalised(np.concatenate([normalised(part, "l2" if intra_norm else None, root) for part in offsets]), norm)


def supervector(rows, mixture, parameters, raw, relevance, weight_prior):
    """Equations 22 to 30."""
    weights, means, variances = mixture
    rows = np.asarray(rows, np.float64)
    shares = assignments(rows, mixture)
    counts = shares.sum(axis=0)
    mass = counts[:, None] + relevance
    first, second = (
        (shares.T @ rows + relevance * means) / mass,
        shares.T @ rows**2 + relevance * (variances + means**2),
    )
    new_weights = (counts + weight_prior * weights) / (len(rows) + weight_prior)
    new_means = first if "m" in parameters else means
    new_variances = second / mass - 2 * new_means * first + new_means**2
    roots = np.sqrt(weights)
    blocks = {
        "w": new_weights if raw else (new_weights - weights) / roots,
        "m": new_means if raw else roots[:, None] * (new_means - means) / np.sqrt(variances),
        "v": new_variances if raw else roots[:, None] / np.sqrt(2) * (new_variances - variances) / variances,
    }
    return np.concatenate([block.ravel() for letter, block in blocks.items() if letter in parameters])


def kernel_matrix(left, right, kernel, normalize=True):
    norm = ("l2" if kernel == "linear" else "l1") if normalize else None
    left, right = (np.array([normalised(row, norm) for row in np.float64(rows)]) for rows in (left, right))
    if kernel == "intersection":
        return np.minimum(left[:, None], right).sum(axis=2)
    return normalised(left, root=kernel == "hellinger") @ normalised(right, root=kernel == "hellinger").T
