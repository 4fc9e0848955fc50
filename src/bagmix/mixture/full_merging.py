"""Merging Gaussians of full covariance (Runnalls, 2007).

Two components are replaced by one with their joint mean and covariance. If each row belongs to one component, that
lowers the log-likelihood by half of: (w1 + w2) log det(joint) - w1 log det(first) - w2 log det(second).
"""

from dataclasses import replace

import numpy as np

from bagmix.mixture.full import FullGaussians
from bagmix.runtime.machine import one_blas_thread
from bagmix.utils.typing import Floats, Integers


def merged_down(model: FullGaussians, count: int) -> FullGaussians:
    """Each round makes the cheaper half of the merges that are still needed."""
    while (surplus := len(model.means) - count) > 0:
        first, second = _neighbours(model)
        joint, spreads = _joined(model, first, second), model.weights * model.log_determinants
        costs = joint.weights * joint.log_determinants - spreads[first] - spreads[second]
        chosen: list[int] = []
        is_kept = np.ones(len(model.means), bool)
        for pair in np.argsort(costs, kind="stable")[: (surplus + 1) // 2]:
            if is_kept[first[pair]] and is_kept[second[pair]]:
                is_kept[[first[pair], second[pair]]] = False
                chosen.append(pair)
        model = replace(
            model,
            weights=np.concatenate([model.weights[is_kept], joint.weights[chosen]]),
            means=np.concatenate([model.means[is_kept], joint.means[chosen]]),
            covariances=np.concatenate([model.covariances[is_kept], joint.covariances[chosen]]),
        )
    return model


def _neighbours(model: FullGaussians) -> tuple[Integers, Integers]:
    """Pairs each component with the two others that give its mean the highest density."""
    with one_blas_thread():
        offsets = (
            (model.means - mean) @ whitener.T for mean, whitener in zip(model.means, model.whiteners, strict=True)
        )
        distances = np.array([(each**2).sum(axis=1) for each in offsets]).T + model.log_determinants
    np.fill_diagonal(distances, np.inf)
    nearest = np.argsort(distances, axis=1, kind="stable")[:, : min(2, len(distances) - 1)]
    is_pair = np.zeros(distances.shape, bool)
    np.put_along_axis(is_pair, nearest, True, axis=1)
    first, second = np.nonzero(np.triu(is_pair | is_pair.T))
    return first, second


def _joined(model: FullGaussians, first: Integers, second: Integers) -> FullGaussians:
    weights = model.weights[first] + model.weights[second]
    share: Floats = (model.weights[second] / np.maximum(weights, 1e-300))[:, None]
    gaps = model.means[second] - model.means[first]
    within = (1 - share[..., None]) * model.covariances[first] + share[..., None] * model.covariances[second]
    scaled = np.sqrt(share * (1 - share)) * gaps
    covariances = model.constrained(within + model.products(scaled, scaled), weights, model.floors)
    return FullGaussians(weights, model.means[first] + share * gaps, covariances)
