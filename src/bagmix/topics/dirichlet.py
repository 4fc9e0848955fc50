"""Learning alpha, by Newton's method."""

import numpy as np
from scipy.special import digamma, gammaln, polygamma

from bagmix.utils.typing import Floats


def expected_log_proportions(gamma: Floats) -> Floats:
    return digamma(gamma) - digamma(gamma.sum(axis=-1, keepdims=True))


def fit_alpha(alpha: Floats, mean_logs: Floats, kind: str) -> Floats:
    """Climbs -log B(alpha) + alpha . mean_logs from `alpha`, and never descends.

    The Hessian is a diagonal plus a constant, so a step takes linear time. `kind` is "asymmetric", "symmetric",
    or "proportions", which keeps the sum.
    """

    def objective(value: Floats) -> float:
        return float(gammaln(value.sum()) - gammaln(value).sum() + (value * mean_logs).sum())

    for _ in range(20 if len(alpha) > 1 else 0):
        gradient = digamma(alpha.sum()) - digamma(alpha) + mean_logs
        diagonal, constant = polygamma(1, alpha), polygamma(1, alpha.sum())
        if kind == "symmetric":
            step = np.full_like(alpha, gradient.mean() / (diagonal[0] - len(alpha) * constant))
        elif kind == "proportions":
            step = (gradient - (gradient / diagonal).sum() / (1 / diagonal).sum()) / diagonal
        else:
            step = (gradient + (gradient / diagonal).sum() / (1 / constant - (1 / diagonal).sum())) / diagonal
        trials = (np.clip(alpha + step / 2**halvings, alpha / 10, alpha * 10).clip(1e-8, 1e8) for halvings in range(20))
        if kind == "proportions":
            trials = (trial * (alpha.sum() / trial.sum()) for trial in trials)
        before = objective(alpha)
        better = next((trial for trial in trials if objective(trial) > before), alpha)
        alpha, settled = better, np.allclose(better, alpha, rtol=1e-4, atol=0)
        if settled:
            break
    return alpha
