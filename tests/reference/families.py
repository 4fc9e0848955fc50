"""mclust's families, as maps from free parameters to covariances."""

from math import comb

import numpy as np
from scipy.linalg import expm


def sizes(code, count, width):
    """How many copies there are of the volume, the shape and the axes, and the free numbers in each."""
    return list(
        zip([{"I": 0, "E": 1, "V": count}[letter] for letter in code], (1, width - 1, comb(width, 2)), strict=True)
    )


def n_free(code, count, width):
    return sum(copies * size for copies, size in sizes(code, count, width))


def covariances(free, code, count, width):
    parts = []
    for copies, size in sizes(code, count, width):
        own, free = free[: copies * size], free[copies * size :]
        parts.append(np.broadcast_to(own.reshape(copies, size) if copies else 0.0, (count, size)))
    skew = np.zeros((count, width, width))
    skew[:, *np.triu_indices(width, 1)] = parts[2]
    axes = expm(skew - skew.swapaxes(1, 2))
    variances = np.exp(parts[0] + np.hstack([parts[1], -parts[1].sum(axis=1, keepdims=True)]))
    return axes * variances[:, None, :] @ axes.swapaxes(1, 2)


def objective(covariances, scatters, weights):
    """What an M step minimises."""
    traces = np.trace(np.linalg.solve(covariances, scatters), axis1=1, axis2=2)
    return weights @ (np.linalg.slogdet(covariances)[1] + traces)


def is_member(covariances, code, tolerance=1e-5):
    eigenvalues = np.linalg.eigvalsh(covariances)
    volumes = np.exp(np.log(eigenvalues).mean(axis=1))
    units, shapes = covariances / volumes[:, None, None], eigenvalues / volumes[:, None]
    deviations = [
        volumes / volumes[0] - 1 if code[0] == "E" else 0,
        {"I": shapes - 1, "V": 0, "E": shapes / shapes[0] - 1 if code[2] == "V" else units - units[0]}[code[1]],
        {"I": units * (1 - np.eye(units.shape[1])), "E": units @ units[0] - units[0] @ units, "V": 0}[code[2]],
    ]
    return all(np.abs(each).max() < tolerance for each in deviations)
